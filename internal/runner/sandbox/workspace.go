package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
)

var (
	// ErrSandboxUnavailable is wrapped by the error of a machine on which bubblewrap is missing or fails.
	ErrSandboxUnavailable = errors.New("this machine cannot build the sandbox")
	errCannotRunJob       = errors.New("this machine cannot run a job")
)

// Workspace holds the local resources of a worker: a directory, and one slot for each concurrent job.
type Workspace struct {
	config    Config
	directory *workspaceDirectory
	freeSlots chan *slot
	// bubblewrap is nil unless the isolation is IsolationSandbox.
	bubblewrap *bubblewrap
}

// NewWorkspace creates a workspace in the temporary directory, and verifies that it can run a job as config demands.
// The caller must call Close.
func NewWorkspace(ctx context.Context, config Config) (*Workspace, error) {
	if config.Isolation == IsolationUser && os.Geteuid() != 0 {
		return nil, errors.New("--isolation user needs root, to run each job under a separate UID. Otherwise a job can " +
			"read this process's variables and tokens. Run it as root, or choose --isolation sandbox, or pass " +
			"--trust-jobs if you trust every flow that it may run")
	}
	directory, err := createWorkspaceDirectory()
	if err != nil {
		return nil, fmt.Errorf("%w; TMPDIR must be a writable directory with free space: %w", errCannotRunJob, err)
	}
	workspace := &Workspace{config: config, directory: directory, freeSlots: make(chan *slot, config.MaxConcurrentJobs)}
	if err := workspace.initialize(ctx); err != nil {
		workspace.Close()
		return nil, addSandboxRemedy(err)
	}
	return workspace, nil
}

// initialize creates the slots, and runs the self-test.
func (w *Workspace) initialize(ctx context.Context) (err error) {
	if w.config.Isolation == IsolationSandbox {
		if w.bubblewrap, err = newBubblewrap(w.config, w.directory.path); err != nil {
			return err
		}
	}
	for range w.config.MaxConcurrentJobs {
		newSlot := &slot{}
		if err := w.ensureUID(newSlot); err != nil {
			return err
		}
		w.freeSlots <- newSlot
	}
	return w.runSelfTest(ctx)
}

// ensureUID gives jobSlot a dedicated UID if it has none and the worker is root. A sandbox needs one too: its user is
// the one that starts bubblewrap, and root would keep its access to the files that the sandbox mounts.
func (w *Workspace) ensureUID(jobSlot *slot) error {
	if os.Geteuid() != 0 || jobSlot.credential != nil {
		return nil
	}
	return jobSlot.reserveUID()
}

// runSelfTest verifies that a job can run, and that it cannot read any of the private files.
func (w *Workspace) runSelfTest(ctx context.Context) error {
	exit, err := w.runTestCommand(ctx, "/bin/sh", "-c", ":")
	if err != nil {
		return err
	}
	if !exit.IsSuccess() {
		return fmt.Errorf("%w: an empty shell script ended with %s", errCannotRunJob, exit)
	}
	for _, path := range w.config.PrivateFiles {
		absolutePath, err := filepath.Abs(path)
		if err != nil {
			return err
		}
		// A sandbox may mount the target of a symbolic link without the link.
		targetPath, _ := filepath.EvalSymlinks(absolutePath)
		const script = `test -r "$1" || test -r "$2"`
		exit, err := w.runTestCommand(ctx, "/bin/sh", "-c", script, "self-test", absolutePath, targetPath)
		if err != nil {
			return err
		}
		if exit.IsSuccess() {
			return fmt.Errorf("a job could read %s, which contains a token. Make it readable only by root "+
				"(chmod 600), or keep it outside the directories that a sandbox mounts", path)
		}
	}
	return nil
}

func (w *Workspace) runTestCommand(ctx context.Context, arguments ...string) (Exit, error) {
	job, err := w.PrepareJob(ctx)
	if err != nil {
		return Exit{}, err
	}
	defer job.Close()
	return job.Run(ctx, Command{Arguments: arguments, Stdout: io.Discard, Stderr: io.Discard})
}

// addSandboxRemedy appends the remedies to err if it wraps ErrSandboxUnavailable.
func addSandboxRemedy(err error) error {
	if !errors.Is(err, ErrSandboxUnavailable) {
		return err
	}
	return fmt.Errorf("%w\nInstall bubblewrap 0.8 or later on Linux, and permit unprivileged user namespaces. "+
		"TMPDIR and each --mount must be accessible to the user of a job. To run jobs without a sandbox, "+
		"choose --isolation user", err)
}

// PrepareJob waits for a free slot, and prepares a job in it, up to the start of its command. A worker calls it before
// it claims a run, so the run does not wait for the sandbox, and a machine that cannot run a job claims none. The
// caller must call Job.Close.
func (w *Workspace) PrepareJob(ctx context.Context) (*Job, error) {
	if err := ctx.Err(); err != nil {
		return nil, err // The select would choose randomly between a free slot and the cancellation.
	}
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case freeSlot := <-w.freeSlots:
		job := &Job{workspace: w, slot: freeSlot}
		if err := job.prepare(); err != nil {
			job.Close()
			return nil, err
		}
		return job, nil
	}
}

// Close removes the directory, and releases the UIDs. Every job must have been closed.
func (w *Workspace) Close() {
	w.directory.remove()
	for len(w.freeSlots) > 0 {
		freeSlot := <-w.freeSlots
		freeSlot.releaseUID()
	}
}
