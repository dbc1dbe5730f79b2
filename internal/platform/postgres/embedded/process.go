package embedded

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

const (
	readinessPollInterval = 10 * time.Millisecond
	restartCheckInterval  = time.Second
)

// supervisorScript runs the server until its standard input closes, which happens however the broker exits. It repeats
// the signal, because a server that is still starting ignores it. Its arguments are the socket directory and the
// server's command line.
const supervisorScript = `
socket_dir=$1; shift
exec 9<&0
"$@" & server_pid=$!
{ read -r _ <&9; while kill -INT $server_pid 2>/dev/null; do sleep 1 3<&-; done; } & watcher_pid=$!
wait $server_pid
kill $watcher_pid 2>/dev/null
rm -rf "$socket_dir"`

// serverProcess is one execution of the server under supervisorScript.
type serverProcess struct {
	stdinPipe io.Closer
	// exited is closed when the supervisor has exited.
	exited chan struct{}
}

// startProcess starts the server from binDir on the cluster in dataDir, listening in socketDir. It does not wait for
// the server to accept connections.
func startProcess(dataDir *dataDirectory, binDir, socketDir string) (*serverProcess, error) {
	if err := dataDir.recreateServerDirectory(socketDir); err != nil {
		return nil, err
	}
	logFile, err := os.OpenFile(dataDir.getPath(logFileName), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer logFile.Close()

	supervisor := dataDir.newCommand(
		"/bin/sh", "-c", supervisorScript, "broker-postgres", socketDir,
		filepath.Join(binDir, "postgres"), "-D", dataDir.getServerPath(clusterDirName),
		"-k", socketDir, "-h", "", "-p", serverPort,
	)
	supervisor.Stderr = logFile
	stdinPipe, err := supervisor.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := supervisor.Start(); err != nil {
		return nil, err
	}
	process := &serverProcess{stdinPipe: stdinPipe, exited: make(chan struct{})}
	go func() {
		_ = supervisor.Wait() // the log file has the cause
		close(process.exited)
	}()
	return process, nil
}

// waitUntilReady waits until the server accepts a connection at serverURL, p exits, or ctx is done. It has no timeout
// of its own, because the duration of crash recovery is unbounded.
func (p *serverProcess) waitUntilReady(ctx context.Context, serverURL string) error {
	for {
		if conn, err := pgconn.Connect(ctx, serverURL); err == nil {
			return conn.Close(ctx)
		}
		select {
		case <-p.exited:
			return errors.New("the server exited before it accepted a connection")
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(readinessPollInterval):
		}
	}
}

func (p *serverProcess) hasExited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// stop shuts the server down, and waits until it has exited.
func (p *serverProcess) stop() {
	_ = p.stdinPipe.Close()
	<-p.exited
}

// restartOnExit replaces process with the result of start whenever it has exited. The cause of the exit is in the log
// file. When ctx is done, it stops the current process and returns.
func restartOnExit(ctx context.Context, process *serverProcess, start func() (*serverProcess, error)) {
	for {
		select {
		case <-ctx.Done():
			process.stop()
			return
		case <-time.After(restartCheckInterval):
		}
		if !process.hasExited() {
			continue
		}
		// After an error, the next iteration retries.
		if replacement, err := start(); err == nil {
			process = replacement
		}
	}
}
