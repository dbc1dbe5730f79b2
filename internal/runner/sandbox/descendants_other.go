//go:build !linux

package sandbox

import "syscall"

// restrictDescendants does nothing, because the restrictions require Linux.
func restrictDescendants(launchRequest) (onLaunched func(), err error) { return func() {}, nil }

// signalDescendants sends signal to the process group of commandPID. Only on Linux can a supervisor find the
// descendants that have left it.
func signalDescendants(commandPID int, signal syscall.Signal) { _ = syscall.Kill(-commandPID, signal) }
