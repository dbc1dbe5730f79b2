package sandbox

import (
	"errors"
	"fmt"
	"net"
	"os"
	"syscall"
	"time"
)

// The worker and a supervisor exchange these messages on the control socket, in this order:
//
//  1. The supervisor sends one byte when it is ready.
//  2. The worker sends a launchRequest.
//  3. The supervisor sends a listener for each of launchRequest.ListenAddresses.
//  4. The supervisor sends an Exit when the command has exited.
//
// When the worker closes its side of the socket, or dies, the supervisor terminates all processes of the job.

// The file descriptors that a supervisor inherits. The next one is the pipe of the cleanupProcess, which the supervisor
// only holds open.
const (
	controlFD = 3 + iota
	stdoutFD
	stderrFD
)

// launchRequest describes the command of a job. It is sent on the socket, so that neither the arguments nor the
// environment of bubblewrap contain anything of the job.
type launchRequest struct {
	Arguments   []string
	Environment []string
	Directory   string
	// Credential is the user of the command, or nil for the user of the supervisor.
	Credential *syscall.Credential
	// MaxProcesses is 0 for no limit.
	MaxProcesses uint64
	// Deadline, unless it is zero, is when the supervisor terminates the job, even if the worker is suspended.
	Deadline        time.Time
	ListenAddresses []string
}

// Exit describes how the command of a job ended.
type Exit struct {
	// Code is the exit status, or -1 if Signal is set.
	Code int
	// Signal is the signal that killed the command, or 0.
	Signal syscall.Signal
}

// IsSuccess reports whether the command exited with status 0.
func (e Exit) IsSuccess() bool { return e.Code == 0 }

// String returns a description such as "exit status 1" or "signal 9 (killed)".
func (e Exit) String() string {
	if e.Signal != 0 {
		return fmt.Sprintf("signal %d (%s)", int(e.Signal), e.Signal)
	}
	return fmt.Sprintf("exit status %d", e.Code)
}

// createSocketPair returns the two ends of a new control socket.
func createSocketPair() (workerEnd *net.UnixConn, supervisorEnd *os.File, err error) {
	// The lock keeps a concurrently started process from inheriting the descriptors.
	syscall.ForkLock.RLock()
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err == nil {
		syscall.CloseOnExec(fds[0])
		syscall.CloseOnExec(fds[1])
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return nil, nil, os.NewSyscallError("socketpair", err)
	}
	supervisorEnd = os.NewFile(uintptr(fds[1]), "control socket")
	if workerEnd, err = adoptControlSocket(fds[0]); err != nil {
		return nil, nil, errors.Join(err, supervisorEnd.Close())
	}
	return workerEnd, supervisorEnd, nil
}

// adoptControlSocket returns a connection for the Unix socket fd, and closes fd.
func adoptControlSocket(fd int) (*net.UnixConn, error) {
	file := os.NewFile(uintptr(fd), "control socket")
	defer file.Close()
	connection, err := net.FileConn(file)
	if err != nil {
		return nil, err
	}
	control, isUnix := connection.(*net.UnixConn)
	if !isUnix {
		return nil, fmt.Errorf("file descriptor %d is not a Unix socket", fd)
	}
	return control, nil
}

// sendListener listens on address, and passes the socket through control. The socket stays in the network namespace of
// the sandbox, so the worker accepts the connections of the job without a forwarding process.
func sendListener(control *net.UnixConn, address string) error {
	tcpAddress, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return err
	}
	listener, err := net.ListenTCP("tcp", tcpAddress)
	if err != nil {
		return err
	}
	defer listener.Close()
	rawListener, err := listener.SyscallConn()
	if err != nil {
		return err
	}
	var sendErr error
	err = rawListener.Control(func(fd uintptr) {
		_, _, sendErr = control.WriteMsgUnix([]byte{0}, syscall.UnixRights(int(fd)), nil)
	})
	return errors.Join(err, sendErr)
}

// receiveListener returns the listener that sendListener passed through control.
func receiveListener(control *net.UnixConn) (net.Listener, error) {
	const fdBytes = 4
	ancillaryData := make([]byte, syscall.CmsgSpace(fdBytes))
	_, ancillaryLength, _, _, err := control.ReadMsgUnix(make([]byte, 1), ancillaryData)
	if err != nil {
		return nil, err
	}
	messages, err := syscall.ParseSocketControlMessage(ancillaryData[:ancillaryLength])
	if err != nil || len(messages) == 0 {
		return nil, errors.Join(errors.New("the supervisor sent no listener"), err)
	}
	fds, err := syscall.ParseUnixRights(&messages[0])
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(fds[0]), "listener")
	defer file.Close()
	return net.FileListener(file)
}
