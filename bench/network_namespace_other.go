//go:build !linux

package main

import (
	"context"
	"errors"
)

var errNamespacesUnsupported = errors.New("network namespaces require Linux")

func canCreateNetworkNamespace() bool { return false }

func runInNetworkNamespace(context.Context, []string) error { return errNamespacesUnsupported }

func enableLoopback() error { return errNamespacesUnsupported }

func requireOnlyLoopback() error { return errNamespacesUnsupported }
