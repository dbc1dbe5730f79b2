package sandbox

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"syscall"
)

const (
	workspacePrefix = "broker-jobs-"
	// binName is the directory of a workspace that contains executableName.
	binName        = "bin"
	executableName = "broker"
)

// workspaceDirectory is the parent directory of the job directories of one worker.
type workspaceDirectory struct {
	path    string
	cleanup *cleanupProcess
	// lock is the open directory. Its file lock tells other workers that the directory is in use.
	lock *os.File
}

// createWorkspaceDirectory creates a directory in the temporary directory, with a copy of the running executable. The
// caller must call remove.
func createWorkspaceDirectory() (*workspaceDirectory, error) {
	removeAbandonedWorkspaces()
	parentPath, err := filepath.Abs(os.TempDir())
	if err != nil {
		return nil, err
	}
	path, err := os.MkdirTemp(parentPath, workspacePrefix)
	if err != nil {
		return nil, err
	}
	cleanup, err := startCleanupProcess(path)
	if err != nil {
		return nil, errors.Join(err, os.Remove(path))
	}
	directory := &workspaceDirectory{path: path, cleanup: cleanup}
	if directory.lock, err = lockWorkspace(path); err == nil {
		// Jobs may traverse the directory, but not list it.
		err = errors.Join(os.Chmod(path, 0o711), installExecutable(filepath.Join(path, binName)))
	}
	if err != nil {
		directory.remove()
		return nil, err
	}
	return directory, nil
}

// lockWorkspace opens and locks the directory at path. It fails if another process holds the lock.
func lockWorkspace(path string) (*os.File, error) {
	directory, err := os.OpenFile(path, os.O_RDONLY|syscall.O_DIRECTORY|syscall.O_NOFOLLOW, 0)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(directory.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		return nil, errors.Join(err, directory.Close())
	}
	return directory, nil
}

// removeAbandonedWorkspaces removes the workspaces of this user whose worker and cleanup process were both killed, as
// in a power failure.
func removeAbandonedWorkspaces() {
	// A worker creates binName after it has locked its workspace, so this pattern cannot match one that is being created.
	binPaths, _ := filepath.Glob(filepath.Join(os.TempDir(), workspacePrefix+"*", binName))
	for _, binPath := range binPaths {
		path := filepath.Dir(binPath)
		var stat syscall.Stat_t
		if syscall.Lstat(path, &stat) != nil || int(stat.Uid) != os.Geteuid() {
			continue
		}
		if lock, err := lockWorkspace(path); err == nil {
			removeDirectory(path)
			_ = lock.Close()
		}
	}
}

// installExecutable copies the running executable to a new directory at binPath. The copy is the supervisor, and the
// `broker` command of jobs. They may have no access to the original, and an upgrade may replace it.
func installExecutable(binPath string) error {
	sourcePath, err := os.Executable()
	if err != nil {
		return err
	}
	source, err := os.Open(sourcePath)
	if err != nil {
		return err
	}
	defer source.Close()
	// The explicit Chmod calls override the umask.
	if err := errors.Join(os.Mkdir(binPath, 0o755), os.Chmod(binPath, 0o755)); err != nil {
		return err
	}
	destination, err := os.Create(filepath.Join(binPath, executableName))
	if err != nil {
		return err
	}
	_, err = io.Copy(destination, source)
	return errors.Join(err, destination.Chmod(0o755), destination.Close())
}

// remove waits until every supervisor has exited, and removes the directory.
func (d *workspaceDirectory) remove() {
	d.cleanup.triggerAndWait()
	_ = d.lock.Close()
}
