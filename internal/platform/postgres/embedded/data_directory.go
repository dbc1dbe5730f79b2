package embedded

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"time"
)

const (
	clusterDirName = "postgres"
	logFileName    = "postgres.log"

	// lockTimeout allows for the shutdown of a server whose broker was just killed.
	lockTimeout      = 5 * time.Second
	lockPollInterval = 20 * time.Millisecond
)

// dataDirectory is the open and locked data directory.
type dataDirectory struct {
	file *os.File
	// serverUser is the user that runs Postgres if the broker runs as root, which Postgres refuses. Otherwise it is nil.
	serverUser *syscall.Credential
}

// openDataDirectory creates the directory at path if necessary, and locks it.
func openDataDirectory(ctx context.Context, path string) (*dataDirectory, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(path, 0o700); err != nil {
		return nil, fmt.Errorf("create the data directory (choose another with --data-dir): %w", err)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	dataDir := &dataDirectory{file: file}
	err = dataDir.acquireLock(ctx)
	if err == nil && os.Geteuid() == 0 {
		err = dataDir.configureServerUser()
	}
	if err != nil {
		dataDir.close()
		return nil, err
	}
	return dataDir, nil
}

// acquireLock locks d exclusively, waiting up to lockTimeout. The server inherits the lock, which is therefore held
// until the server has also exited.
func (d *dataDirectory) acquireLock(ctx context.Context) error {
	lockCtx, cancel := context.WithTimeout(ctx, lockTimeout)
	defer cancel()
	for {
		err := syscall.Flock(int(d.file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if !errors.Is(err, syscall.EWOULDBLOCK) {
			return err
		}
		select {
		case <-lockCtx.Done():
			return fmt.Errorf(
				"another broker is using %s: stop it, or choose another data directory with --data-dir", d.file.Name(),
			)
		case <-time.After(lockPollInterval):
		}
	}
}

// configureServerUser sets d.serverUser, and lets that user traverse d.
func (d *dataDirectory) configureServerUser() error {
	serverUser, err := findServerUser()
	if err != nil {
		return err
	}
	d.serverUser = serverUser
	info, err := d.file.Stat()
	if err != nil {
		return err
	}
	// This lets every user traverse the directory, but each entry in it has private permissions of its own.
	return d.file.Chmod(info.Mode() | 0o011)
}

// findServerUser returns the credentials of the user postgres, or else of the user nobody.
func findServerUser() (*syscall.Credential, error) {
	account, err := user.Lookup("postgres")
	if err != nil {
		account, err = user.Lookup("nobody")
	}
	if err != nil {
		return nil, errors.New("cannot run Postgres as root: add a user named postgres, or run the broker as another user")
	}
	uid, uidErr := strconv.ParseInt(account.Uid, 10, 64)
	gid, gidErr := strconv.ParseInt(account.Gid, 10, 64)
	if err := errors.Join(uidErr, gidErr); err != nil {
		return nil, fmt.Errorf("parse the UID and GID of the user %s: %w", account.Username, err)
	}
	return &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}, nil
}

// close releases the broker's reference to the lock.
func (d *dataDirectory) close() { _ = d.file.Close() }

// getPath returns the absolute path of the entry name in d.
func (d *dataDirectory) getPath(name string) string { return filepath.Join(d.file.Name(), name) }

// getServerPath returns the path of the entry name in d for a command from newCommand. d.serverUser may be unable to
// traverse the parents of d, such as root's home directory, so on Linux the path uses the inherited file descriptor.
func (d *dataDirectory) getServerPath(name string) string {
	if d.serverUser != nil && runtime.GOOS == "linux" {
		return "/proc/self/fd/3/" + name
	}
	return d.getPath(name)
}

// readMajorVersion returns the Postgres major version of the cluster in d, or the empty string if there is no cluster.
func (d *dataDirectory) readMajorVersion() string {
	version, _ := os.ReadFile(filepath.Join(d.getPath(clusterDirName), "PG_VERSION"))
	return strings.TrimSpace(string(version))
}

// recreateServerDirectory replaces path with an empty directory that only the user that runs Postgres can access.
func (d *dataDirectory) recreateServerDirectory(path string) error {
	if err := os.RemoveAll(path); err != nil {
		return err
	}
	// Unlike MkdirAll, Mkdir fails if another user has created path since its removal.
	if err := os.Mkdir(path, 0o700); err != nil {
		return err
	}
	if d.serverUser == nil {
		return nil
	}
	return os.Chown(path, int(d.serverUser.Uid), int(d.serverUser.Gid))
}

// newCommand returns a command that runs program as d.serverUser, with d as file descriptor 3 and without the broker's
// environment. It has its own process group, so that it does not receive the terminal's SIGINT.
func (d *dataDirectory) newCommand(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...) //nolint:noctx // the process must outlive the context of Start
	cmd.Dir = "/"
	cmd.Env = []string{"PATH=/usr/bin:/bin", "LC_ALL=C"}
	cmd.ExtraFiles = []*os.File{d.file}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: d.serverUser, Setpgid: true}
	return cmd
}
