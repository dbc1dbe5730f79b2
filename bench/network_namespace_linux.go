package main

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"
)

// canCreateNetworkNamespace reports whether runInNetworkNamespace has the privileges that it needs.
func canCreateNetworkNamespace() bool {
	return os.Geteuid() == 0
}

// runInNetworkNamespace runs this executable with args in a new network namespace, which its child processes inherit.
func runInNetworkNamespace(ctx context.Context, args []string) error {
	executablePath, err := os.Executable()
	if err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, executablePath, args...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET}
	// SIGTERM lets the child process stop its servers.
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("run in a new network namespace: %w", err)
	}
	return nil
}

// enableLoopback brings up the loopback interface, which is down in a new network namespace.
func enableLoopback() error {
	if err := requireOnlyLoopback(); err != nil {
		return err
	}
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer func() { _ = unix.Close(socket) }()
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP)
	return unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request)
}

// requireOnlyLoopback returns an error if an interface other than loopback is up. It inspects the interfaces, and does
// not rely on --isolated. It ignores those that are down, because some kernels add tunnel devices to every namespace.
func requireOnlyLoopback() error {
	interfaces, err := net.Interfaces()
	if err != nil {
		return err
	}
	for _, networkInterface := range interfaces {
		isUp := networkInterface.Flags&net.FlagUp != 0
		isLoopback := networkInterface.Flags&net.FlagLoopback != 0
		if isUp && !isLoopback {
			return fmt.Errorf("network interface %s is up, but a peer may run only with loopback", networkInterface.Name)
		}
	}
	return nil
}
