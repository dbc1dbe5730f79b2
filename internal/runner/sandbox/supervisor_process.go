package sandbox

import (
	"bytes"
	"encoding/gob"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"time"
)

// supervisorStartTimeout is how long a supervisor may take to become ready.
const supervisorStartTimeout = time.Minute

// supervisorProcess is the worker's handle on a supervisor.
type supervisorProcess struct {
	control *net.UnixConn
	// stdout and stderr are the read ends of the output pipes of the command.
	stdout, stderr *os.File
	// stop makes the supervisor terminate the job, and waits until it has exited. The error includes what the supervisor
	// or bubblewrap printed.
	stop func() error
}

// startSupervisor starts cmd, which must execute RunSupervisor, and waits until it is ready. The output pipes belong to
// pipeOwner unless that is nil, so that the job can open /dev/stdout. The caller must call close.
func startSupervisor(cmd *exec.Cmd, cleanupPipe *os.File, pipeOwner *syscall.Credential) (*supervisorProcess, error) {
	control, supervisorEnd, socketErr := createSocketPair()
	stdoutReader, stdoutWriter, stdoutErr := createOutputPipe(pipeOwner)
	stderrReader, stderrWriter, stderrErr := createOutputPipe(pipeOwner)
	supervisor := &supervisorProcess{control: control, stdout: stdoutReader, stderr: stderrReader}

	var diagnostics bytes.Buffer
	cmd.Stderr = &diagnostics
	cmd.ExtraFiles = []*os.File{supervisorEnd, stdoutWriter, stderrWriter, cleanupPipe}
	err := errors.Join(socketErr, stdoutErr, stderrErr)
	if err == nil {
		err = cmd.Start()
	}
	_, _, _ = supervisorEnd.Close(), stdoutWriter.Close(), stderrWriter.Close()
	if err != nil {
		supervisor.close()
		return nil, err
	}
	supervisor.stop = sync.OnceValue(func() error {
		_ = control.CloseWrite()
		// A job without isolation can suspend its supervisor.
		timer := time.AfterFunc(terminationGracePeriod+2*killTimeout, func() { _ = cmd.Process.Kill() })
		defer timer.Stop()
		if err := cmd.Wait(); err != nil {
			return fmt.Errorf("%s (%w)", strings.TrimSpace(diagnostics.String()), err)
		}
		return nil
	})
	if err := supervisor.waitUntilReady(); err != nil {
		defer supervisor.close()
		return nil, supervisor.explainError(err)
	}
	return supervisor, nil
}

func createOutputPipe(owner *syscall.Credential) (reader, writer *os.File, err error) {
	reader, writer, err = os.Pipe()
	if err == nil && owner != nil {
		err = writer.Chown(int(owner.Uid), int(owner.Gid))
	}
	return reader, writer, err
}

func (s *supervisorProcess) waitUntilReady() error {
	_ = s.control.SetReadDeadline(time.Now().Add(supervisorStartTimeout))
	_, err := s.control.Read(make([]byte, 1))
	return errors.Join(err, s.control.SetReadDeadline(time.Time{}))
}

// launch starts the command of request, and returns a listener for each of request.ListenAddresses.
func (s *supervisorProcess) launch(request launchRequest) ([]net.Listener, error) {
	if err := gob.NewEncoder(s.control).Encode(request); err != nil {
		return nil, s.explainError(err)
	}
	var listeners []net.Listener
	for range request.ListenAddresses {
		listener, err := receiveListener(s.control)
		if err != nil {
			for _, listener := range listeners {
				_ = listener.Close()
			}
			return nil, s.explainError(err)
		}
		listeners = append(listeners, listener)
	}
	return listeners, nil
}

// waitForExit waits until the command has exited. Its descendants may still be running.
func (s *supervisorProcess) waitForExit() (Exit, error) {
	var exit Exit
	if err := gob.NewDecoder(s.control).Decode(&exit); err != nil {
		return Exit{}, s.explainError(err)
	}
	return exit, nil
}

// explainError stops the supervisor, and returns its own error if it has one, because that is the cause of socketErr.
func (s *supervisorProcess) explainError(socketErr error) error {
	if err := s.stop(); err != nil {
		return err
	}
	return socketErr
}

// close releases the worker's file descriptors.
func (s *supervisorProcess) close() {
	_, _ = s.stdout.Close(), s.stderr.Close()
	if s.control != nil {
		_ = s.control.Close()
	}
}
