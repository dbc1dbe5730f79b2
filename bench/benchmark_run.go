package main

import (
	"context"
	"fmt"
	"os"
	"slices"
)

// benchmarkRun is one round of one workload against one server binary. It has its own processes and databases, so that
// it inherits no rows or heap from another run, and no other server is running while it measures.
type benchmarkRun struct {
	env     *environment
	variant brokerVariant
	// tempDirectory is initially empty, and is removed after the run.
	tempDirectory   string
	connectionCount int
	cleanupFuncs    []func()
}

// runWorkload runs one round of workload against the broker of variant, and releases everything that it created.
func (e *environment) runWorkload(ctx context.Context, workload workload, variant brokerVariant) (result, error) {
	tempDirectory, err := os.MkdirTemp(e.workDirectory, workload.name)
	if err != nil {
		return nil, fmt.Errorf("create a temporary directory: %w", err)
	}
	defer os.RemoveAll(tempDirectory)
	run := &benchmarkRun{env: e, variant: variant, tempDirectory: tempDirectory, connectionCount: e.options.Connections}
	defer run.runCleanups()
	// Canceling runCtx closes the run's connections, which would otherwise delay the server's graceful shutdown.
	runCtx, cancel := context.WithCancel(ctx)
	defer cancel()
	return workload.benchmark(runCtx, run)
}

// addCleanup registers cleanup to be called when the run ends.
func (r *benchmarkRun) addCleanup(cleanup func()) {
	r.cleanupFuncs = append(r.cleanupFuncs, cleanup)
}

// runCleanups calls the registered functions in reverse order.
func (r *benchmarkRun) runCleanups() {
	for _, cleanup := range slices.Backward(r.cleanupFuncs) {
		cleanup()
	}
}
