package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"syscall"
	"time"

	gopsutil "github.com/shirou/gopsutil/v4/process"
)

const (
	readyTimeout         = 2 * time.Minute
	readyPollInterval    = 5 * time.Millisecond
	shutdownTimeout      = 10 * time.Second
	memorySampleInterval = 50 * time.Millisecond
	logTailBytes         = 1500
	bytesPerMiB          = 1 << 20
)

// serverProcess is the process of a server under measurement.
type serverProcess struct {
	cmd     *exec.Cmd
	logPath string
	// exited is closed when the process has exited.
	exited chan struct{}
}

// startServerProcess starts cmd with its output in a log file, and waits until readyURL responds with status 200. The
// process is stopped when the run ends.
func (r *benchmarkRun) startServerProcess(ctx context.Context, cmd *exec.Cmd, readyURL string) (*serverProcess, error) {
	logFile, err := os.CreateTemp(r.tempDirectory, "*.log")
	if err != nil {
		return nil, err
	}
	defer logFile.Close()
	cmd.Stdout, cmd.Stderr = logFile, logFile
	cmd.WaitDelay = shutdownTimeout
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	process := &serverProcess{cmd: cmd, logPath: logFile.Name(), exited: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // The log has the cause of a failure.
		close(process.exited)
	}()
	r.addCleanup(process.stop)
	if err := process.waitUntilReady(ctx, readyURL); err != nil {
		return nil, process.attachLogTail(err)
	}
	return process, nil
}

// waitUntilReady polls readyURL until it responds with status 200, the process exits, or readyTimeout elapses.
func (p *serverProcess) waitUntilReady(ctx context.Context, readyURL string) error {
	ctx, cancel := context.WithTimeout(ctx, readyTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, readyURL, nil)
	if err != nil {
		return err
	}
	request.Close = true
	for {
		if response, err := http.DefaultClient.Do(request); err == nil {
			_ = response.Body.Close()
			if response.StatusCode == http.StatusOK {
				return nil
			}
		}
		select {
		case <-p.exited:
			return fmt.Errorf("wait for %s: the server exited", readyURL)
		case <-ctx.Done():
			return fmt.Errorf("wait for %s: %w", readyURL, ctx.Err())
		case <-time.After(readyPollInterval):
		}
	}
}

// stop sends SIGTERM, and SIGKILL after shutdownTimeout, and waits for the process to exit. It is idempotent.
func (p *serverProcess) stop() {
	_ = p.cmd.Cancel() // This fails if the process has already exited.
	killTimer := time.AfterFunc(shutdownTimeout, func() { _ = p.cmd.Process.Kill() })
	defer killTimer.Stop()
	<-p.exited
}

// attachLogTail adds the end of the server's log to err, because the log is deleted with the run. It returns nil if err
// is nil.
func (p *serverProcess) attachLogTail(err error) error {
	if err == nil {
		return nil
	}
	content, _ := os.ReadFile(p.logPath)
	return fmt.Errorf("%w\nEnd of the log of %s:\n%s", err, p.cmd.Path, content[max(0, len(content)-logTailBytes):])
}

// readResidentMiB returns the resident set size of the process in MiB.
func (p *serverProcess) readResidentMiB() (float64, error) {
	info, err := (&gopsutil.Process{Pid: int32(p.cmd.Process.Pid)}).MemoryInfo()
	if err != nil {
		return 0, fmt.Errorf("read the resident set size of process %d: %w", p.cmd.Process.Pid, err)
	}
	return float64(info.RSS) / bytesPerMiB, nil
}

// measurePeakMiB calls fn, and returns the largest resident set size during the call in MiB. It samples the size, which
// works on every operating system.
func (p *serverProcess) measurePeakMiB(fn func() error) (float64, error) {
	done := make(chan error)
	go func() { done <- fn() }()
	var peakMiB float64
	for {
		residentMiB, sampleErr := p.readResidentMiB()
		peakMiB = max(peakMiB, residentMiB)
		select {
		case err := <-done:
			return peakMiB, p.attachLogTail(errors.Join(err, sampleErr))
		case <-time.After(memorySampleInterval):
		}
	}
}

// findFreeAddress returns a loopback address with an unused TCP port.
func findFreeAddress(ctx context.Context) (string, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	return listener.Addr().String(), listener.Close()
}
