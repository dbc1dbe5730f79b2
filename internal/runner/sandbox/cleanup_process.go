package sandbox

import (
	"errors"
	"os"
	"os/exec"
	"syscall"
)

// cleanupScript waits for EOF on standard input, and then removes the directory $1. It ignores the signals that a
// service manager sends to all processes of a service.
const cleanupScript = `
trap '' HUP INT TERM
read -r _
rm -rf "$1" || { chmod -R u+rwx "$1"; rm -rf "$1"; }`

// cleanupProcess is a shell that runs cleanupScript. The worker and each supervisor hold pipe open, and the kernel
// closes it when they exit, so the cleanup also happens after a crash or SIGKILL, and never before a job has ended.
type cleanupProcess struct {
	cmd  *exec.Cmd
	pipe *os.File
}

// startCleanupProcess starts the process that will remove directoryPath.
func startCleanupProcess(directoryPath string) (*cleanupProcess, error) {
	reader, writer, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	cmd := newCleanupCommand(directoryPath)
	cmd.Stdin = reader
	if err := cmd.Start(); err != nil {
		return nil, errors.Join(err, writer.Close())
	}
	return &cleanupProcess{cmd: cmd, pipe: writer}, nil
}

// triggerAndWait starts the cleanup, and waits until it has finished.
func (p *cleanupProcess) triggerAndWait() {
	_ = p.pipe.Close()
	_ = p.cmd.Wait()
}

// removeDirectory removes directoryPath, including subdirectories whose permissions a job has removed. It ignores
// errors: what remains of a job is removed with the workspace.
func removeDirectory(directoryPath string) {
	if err := os.RemoveAll(directoryPath); err != nil {
		_ = newCleanupCommand(directoryPath).Run()
	}
}

func newCleanupCommand(directoryPath string) *exec.Cmd {
	//nolint:noctx // The process must outlive the worker.
	cmd := exec.Command("/bin/sh", "-c", cleanupScript, "broker-cleanup", directoryPath)
	cmd.Dir = "/"
	cmd.Env = []string{"PATH=/usr/bin:/bin"}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return cmd
}
