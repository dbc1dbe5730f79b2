package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"example.com/broker/internal/runner/sandbox/egress"
)

// The subdirectories of a job directory.
const (
	workName = "work"
	homeName = "home"
	tempName = "tmp"
)

// outputDrainTimeout is how long the children of an exited command may continue to write its output, as `tee` does.
const outputDrainTimeout = time.Second

// Command is what a job executes.
type Command struct {
	Arguments []string
	// Environment is complete, and has NAME=value entries.
	Environment    []string
	Stdout, Stderr io.Writer
	// Proxy serves the network connections of a sandbox. If it is nil, the sandbox can reach nothing.
	Proxy *egress.Proxy
}

// Job is a private directory and a supervisor, which can run one command.
type Job struct {
	workspace *Workspace
	slot      *slot
	// path is the job directory as the worker sees it.
	path       string
	variables  map[string]string
	supervisor *supervisorProcess
}

// prepare creates the directory, and starts the supervisor.
func (j *Job) prepare() error {
	if err := j.workspace.ensureUID(j.slot); err != nil {
		return err
	}
	if err := j.createDirectory(); err != nil {
		return fmt.Errorf("%w in %s; TMPDIR must have free space: %w", errCannotRunJob, j.workspace.directory.path, err)
	}
	var err error
	if j.variables, err = j.buildVariables(); err != nil {
		return fmt.Errorf("%w: %w", errCannotRunJob, err)
	}
	j.supervisor, err = startSupervisor(j.newSupervisorCommand(), j.workspace.directory.cleanup.pipe, j.slot.credential)
	switch {
	case err == nil:
		return nil
	case j.isSandboxed():
		return fmt.Errorf("%w: %w", ErrSandboxUnavailable, err)
	}
	return fmt.Errorf("%w; TMPDIR must allow the execution of programs: %w", errCannotRunJob, err)
}

func (j *Job) isSandboxed() bool { return j.workspace.bubblewrap != nil }

func (j *Job) createDirectory() (err error) {
	if j.path, err = os.MkdirTemp(j.workspace.directory.path, "job-"); err != nil {
		return err
	}
	for _, name := range []string{workName, homeName, tempName} {
		path := filepath.Join(j.path, name)
		if err := errors.Join(os.Mkdir(path, 0o700), j.transferOwnership(path)); err != nil {
			return err
		}
	}
	return j.transferOwnership(j.path)
}

// transferOwnership makes the user of the job the owner of path.
func (j *Job) transferOwnership(path string) error {
	if j.slot.credential == nil {
		return nil
	}
	return os.Lchown(path, int(j.slot.credential.Uid), int(j.slot.credential.Gid))
}

// newSupervisorCommand returns the command that starts the supervisor. Outside a sandbox, the supervisor keeps the
// user of the worker, so that a job with a separate UID cannot kill it.
func (j *Job) newSupervisorCommand() *exec.Cmd {
	commandLine := []string{filepath.Join(j.workspace.directory.path, binName, executableName), SupervisorArgument}
	attributes := &syscall.SysProcAttr{Setsid: true}
	if j.isSandboxed() {
		commandLine = j.workspace.bubblewrap.buildCommandLine(j.path)
		attributes.Credential = j.slot.credential
	}
	//nolint:noctx // The supervisor must outlive the worker.
	cmd := exec.Command(commandLine[0], commandLine[1:]...)
	cmd.Dir = "/"
	// GOMAXPROCS bounds the threads of the supervisor, which count toward the limit of the job.
	cmd.Env = []string{"GOMAXPROCS=1"}
	cmd.SysProcAttr = attributes
	return cmd
}

// getVisiblePath returns the path at which the job sees the entry name of its directory.
func (j *Job) getVisiblePath(name string) string {
	if j.isSandboxed() {
		return filepath.Join(sandboxJobPath, name)
	}
	return filepath.Join(j.path, name)
}

// WriteFile creates the file name in the job directory, and returns the path at which the job sees it. It must be
// called before Run.
func (j *Job) WriteFile(name string, content []byte) (visiblePath string, err error) {
	path := filepath.Join(j.path, name)
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return "", err
	}
	_, err = file.Write(content)
	return j.getVisiblePath(name), errors.Join(err, file.Close(), j.transferOwnership(path))
}

// Run executes command, and returns when all of its processes have exited and their output has been copied. When ctx
// is done, or the command itself has exited, the remaining processes receive SIGTERM, and SIGKILL after a grace period.
// An error means that the command could not be started or supervised.
func (j *Job) Run(ctx context.Context, command Command) (Exit, error) {
	if err := j.launchCommand(ctx, command); err != nil {
		return Exit{}, err
	}
	unregister := context.AfterFunc(ctx, func() { _ = j.supervisor.stop() })
	defer unregister()
	outputCopied := j.copyOutput(command)

	exit, err := j.supervisor.waitForExit()
	select {
	case <-outputCopied:
	case <-time.After(outputDrainTimeout):
	}
	if j.supervisor.stop() != nil {
		// A process may have survived, and would keep the pipes open.
		deadline := time.Now().Add(outputDrainTimeout)
		_, _ = j.supervisor.stdout.SetReadDeadline(deadline), j.supervisor.stderr.SetReadDeadline(deadline)
	}
	<-outputCopied
	return exit, err
}

// launchCommand makes the supervisor start command, and connects the sandbox to the proxy of command.
func (j *Job) launchCommand(ctx context.Context, command Command) error {
	request := launchRequest{
		Arguments:   command.Arguments,
		Environment: command.Environment,
		Directory:   j.getVisiblePath(workName),
	}
	request.Deadline, _ = ctx.Deadline()
	if j.isSandboxed() {
		request.MaxProcesses = j.workspace.config.MaxProcesses
	} else {
		request.Credential = j.slot.credential
	}
	if j.isSandboxed() && command.Proxy != nil {
		request.ListenAddresses = command.Proxy.ListListenAddresses()
	}
	listeners, err := j.supervisor.launch(request)
	if len(listeners) > 0 {
		command.Proxy.Serve(listeners)
	}
	return err
}

// copyOutput copies the output pipes to the writers of command. It closes the result when both pipes have ended.
func (j *Job) copyOutput(command Command) <-chan struct{} {
	var copies sync.WaitGroup
	copies.Go(func() { _, _ = io.Copy(command.Stdout, j.supervisor.stdout) })
	copies.Go(func() { _, _ = io.Copy(command.Stderr, j.supervisor.stderr) })
	copied := make(chan struct{})
	go func() {
		copies.Wait()
		close(copied)
	}()
	return copied
}

// Close stops the supervisor, removes the directory, and frees the slot.
func (j *Job) Close() {
	if j.supervisor != nil {
		if j.supervisor.stop() != nil {
			j.slot.releaseUID() // A process may have survived, and the next job must not share its UID.
		}
		j.supervisor.close()
	}
	if j.path != "" {
		removeDirectory(j.path)
	}
	j.workspace.freeSlots <- j.slot
}
