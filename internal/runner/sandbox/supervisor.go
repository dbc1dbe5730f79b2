package sandbox

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/signal"
	"runtime"
	"strconv"
	"syscall"
	"time"
)

// SupervisorArgument is the only argument of a process that must call RunSupervisor.
const SupervisorArgument = "supervise-job"

const (
	// terminationGracePeriod is the time between SIGTERM and SIGKILL when a job is stopped.
	terminationGracePeriod = 3 * time.Second
	// killTimeout is how long a supervisor repeats SIGKILL. A process can outlast it only in an uninterruptible system
	// call, or after it has become another user.
	killTimeout  = 10 * time.Second
	pollInterval = 20 * time.Millisecond
)

// launchScript executes its arguments. The shell only resolves the program, with the PATH and the permissions of the
// job. Without the first check, a directory in PATH that the job cannot search would give "Permission denied".
const launchScript = `command -v "$1" >/dev/null || { printf '%s: command not found\n' "$1" >&2; exit 127; }; exec "$@"`

// RunSupervisor runs one job for the worker that started this process, and returns when none of its processes is left.
func RunSupervisor() error {
	// Some restrictions are attributes of a thread, so the same thread must start the command.
	runtime.LockOSThread()
	// Only the control socket stops a supervisor. A handler, unlike an ignored signal, is not inherited by the command.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM)
	if err := markFileDescriptorsCloseOnExec(); err != nil {
		return err
	}
	control, err := adoptControlSocket(controlFD)
	if err != nil {
		return fmt.Errorf("only a worker can start a supervisor: %w", err)
	}
	if _, err := control.Write([]byte{0}); err != nil {
		return err
	}
	var request launchRequest
	if err := gob.NewDecoder(control).Decode(&request); errors.Is(err, io.EOF) {
		return nil // The worker stopped before it claimed a run.
	} else if err != nil {
		return err
	}
	for _, address := range request.ListenAddresses {
		if err := sendListener(control, address); err != nil {
			return err
		}
	}
	commandPID, err := launchCommand(request)
	if err != nil {
		return fmt.Errorf("start the command: %w", err)
	}
	return superviseCommand(control, commandPID, request.Deadline)
}

// markFileDescriptorsCloseOnExec keeps the command from inheriting any file descriptor but the standard three. That
// includes those that the worker has inherited from its own parent, which may refer to anything on the machine.
func markFileDescriptorsCloseOnExec() error {
	directory, err := os.Open("/dev/fd")
	if err != nil {
		return err
	}
	defer directory.Close()
	names, err := directory.Readdirnames(0)
	for _, name := range names {
		if fd, _ := strconv.Atoi(name); fd > syscall.Stderr {
			syscall.CloseOnExec(fd)
		}
	}
	return err
}

// launchCommand starts the command of request, and returns its process ID.
func launchCommand(request launchRequest) (commandPID int, err error) {
	defer syscall.Close(stdoutFD)
	defer syscall.Close(stderrFD)
	onLaunched, err := restrictDescendants(request)
	if err != nil {
		return 0, err
	}
	defer onLaunched()
	arguments := append([]string{"/bin/sh", "-c", launchScript, "job"}, request.Arguments...)
	return syscall.ForkExec(arguments[0], arguments, &syscall.ProcAttr{
		Dir:   request.Directory,
		Env:   request.Environment,
		Files: []uintptr{uintptr(syscall.Stdin), stdoutFD, stderrFD},
		// Setsid gives the command its own process group, and no controlling terminal.
		Sys: &syscall.SysProcAttr{Setsid: true, Credential: request.Credential},
	})
}

// superviseCommand reports the exit of commandPID on control, and waits until all processes of the job have exited. It
// terminates them when control is closed, or at deadline unless that is zero.
func superviseCommand(control *net.UnixConn, commandPID int, deadline time.Time) error {
	runningCtx, markAllExited := context.WithCancel(context.Background())
	go func() {
		defer markAllExited()
		reapDescendants(commandPID, func(exit Exit) { _ = gob.NewEncoder(control).Encode(exit) })
	}()
	context.AfterFunc(runningCtx, func() { _ = control.CloseRead() })
	_ = control.SetReadDeadline(deadline)
	_, _ = control.Read(make([]byte, 1))

	waitForAllExited := func(timeout time.Duration) bool {
		select {
		case <-runningCtx.Done():
			return true
		case <-time.After(timeout):
			return false
		}
	}
	if runningCtx.Err() == nil {
		signalDescendants(commandPID, syscall.SIGTERM)
	}
	if waitForAllExited(terminationGracePeriod) {
		return nil
	}
	for range killTimeout / pollInterval {
		signalDescendants(commandPID, syscall.SIGKILL)
		if waitForAllExited(pollInterval) {
			return nil
		}
	}
	return fmt.Errorf("a process of the job still runs %s after SIGKILL", killTimeout)
}

// reapDescendants waits until the job has no process left, and calls onCommandExit when commandPID exits.
func reapDescendants(commandPID int, onCommandExit func(Exit)) {
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, 0, nil)
		if err != nil && !errors.Is(err, syscall.EINTR) {
			break
		}
		if pid == commandPID {
			onCommandExit(newExit(status))
		}
	}
	// Only on Linux do orphans become children of the supervisor. Elsewhere, the process group may still have members.
	for syscall.Kill(-commandPID, 0) == nil {
		time.Sleep(pollInterval)
	}
}

func newExit(status syscall.WaitStatus) Exit {
	if status.Signaled() {
		return Exit{Code: -1, Signal: status.Signal()}
	}
	return Exit{Code: status.ExitStatus()}
}
