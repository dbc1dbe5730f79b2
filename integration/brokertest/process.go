package brokertest

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"regexp"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Exit codes of the broker program.
const (
	ExitFailure = 1
	ExitUsage   = 2
	ExitRefused = 3
)

// loggedStderrBytes is the length of the stderr suffix that is logged for each process of a failed test.
const loggedStderrBytes = 4000

// Process is a child process that runs until it exits or its test ends.
type Process struct {
	Cmd            *exec.Cmd
	Stdout, Stderr OutputBuffer

	t      *testing.T
	exited chan struct{}
}

// StartCommand starts the broker program with args. Its environment contains only PATH and env.
func StartCommand(t *testing.T, env []string, args ...string) *Process {
	t.Helper()
	return StartProgram(t, GetProgramPath(t, "broker"), env, args...)
}

// StartProgram starts the executable at path with args. Its environment contains only PATH and env. When t ends, the
// process is killed, and t fails if stderr reports a data race, a panic or an internal error.
func StartProgram(t *testing.T, path string, env []string, args ...string) *Process {
	t.Helper()
	cmd := exec.CommandContext(context.WithoutCancel(t.Context()), path, args...)
	process := &Process{Cmd: cmd, t: t, exited: make(chan struct{})}
	cmd.Env = append([]string{"PATH=" + os.Getenv("PATH")}, env...)
	cmd.Stdout, cmd.Stderr = &process.Stdout, &process.Stderr
	require.NoError(t, cmd.Start())
	go func() {
		_ = cmd.Wait()
		close(process.exited)
	}()
	t.Cleanup(func() {
		process.Kill()
		stderr := process.Stderr.String()
		assert.NotContains(t, stderr, "DATA RACE")
		assert.NotContains(t, stderr, "panic serving")
		assert.NotContains(t, stderr, `"reason":"INTERNAL"`)
		if t.Failed() {
			t.Logf("stderr of %v:\n%s", args, stderr[max(len(stderr)-loggedStderrBytes, 0):])
		}
	})
	return process
}

// WaitForStdout waits until stdout matches the regular expression pattern. It returns the last capture group, or the
// whole match if pattern has no group.
func (p *Process) WaitForStdout(pattern string) string {
	p.t.Helper()
	return p.waitForOutput(&p.Stdout, pattern)
}

// WaitForStderr is like WaitForStdout, for stderr, where the broker writes its log.
func (p *Process) WaitForStderr(pattern string) string {
	p.t.Helper()
	return p.waitForOutput(&p.Stderr, pattern)
}

func (p *Process) waitForOutput(output *OutputBuffer, pattern string) string {
	p.t.Helper()
	expression := regexp.MustCompile(pattern)
	var match []string
	WaitUntil(p.t, "the process prints "+pattern, func() bool {
		hasExited := p.HasExited() // Checked first, so that the output is complete if it is true.
		match = expression.FindStringSubmatch(output.String())
		return match != nil || hasExited
	})
	require.NotNil(p.t, match, "the process exited without printing %s: %s", pattern, p.Stderr.String())
	return match[len(match)-1]
}

// HasExited reports whether the process has exited.
func (p *Process) HasExited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// WaitForExit waits until the process exits and returns its exit code.
func (p *Process) WaitForExit() int {
	p.t.Helper()
	WaitUntil(p.t, "the process exits", p.HasExited)
	return p.Cmd.ProcessState.ExitCode()
}

// RequireSuccess waits for exit code 0 and returns stdout.
func (p *Process) RequireSuccess() string {
	p.t.Helper()
	p.RequireExitCode(0)
	return p.Stdout.String()
}

// RequireExitCode waits for the expected exit code and returns stderr.
func (p *Process) RequireExitCode(expected int) string {
	p.t.Helper()
	actual := p.WaitForExit()
	require.Equal(p.t, expected, actual, p.Stderr.String())
	return p.Stderr.String()
}

// Terminate sends SIGTERM and does not wait.
func (p *Process) Terminate() {
	p.t.Helper()
	require.NoError(p.t, p.Cmd.Process.Signal(syscall.SIGTERM))
}

// Kill sends SIGKILL and waits until the process has exited.
func (p *Process) Kill() {
	_ = p.Cmd.Process.Kill()
	<-p.exited
}

// OutputBuffer is an io.Writer that accumulates text and is safe for concurrent use.
type OutputBuffer struct {
	mutex  sync.Mutex
	buffer bytes.Buffer
}

// Write appends data to the buffer.
func (b *OutputBuffer) Write(data []byte) (int, error) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return b.buffer.Write(data)
}

// String returns everything that has been written.
func (b *OutputBuffer) String() string {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return b.buffer.String()
}
