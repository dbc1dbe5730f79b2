package main

import (
	"context"
	"fmt"
	"os"
	"strconv"
)

// workerFlowSetupFormat replaces the version of workerFlow with one that has the given YAML keys.
const workerFlowSetupFormat = "flows: [{ id: 2, name: " + workerFlow +
	", foundational: true, versions: [{ version: 1.0.0, %s }] }]"

// startWorker sets the keys of workerFlow's version to versionKeys, and starts `broker worker` with flags.
func (b *brokerServer) startWorker(
	ctx context.Context, run *benchmarkRun, versionKeys string, flags ...string,
) (*serverProcess, error) {
	if err := b.applySetup(ctx, fmt.Sprintf(workerFlowSetupFormat, versionKeys)); err != nil {
		return nil, err
	}
	cmd := b.newCommand(ctx, append([]string{"worker"}, flags...)...)
	cmd.Env = append(cmd.Env, "BROKER_TOKEN="+b.seed.workerToken)
	return run.startServerProcess(ctx, cmd, b.getURL()+"/readyz") // A worker has no readiness endpoint of its own.
}

// runJob starts a session of workerFlow, and returns the output of `broker session watch` when it has ended.
func (b *brokerServer) runJob(ctx context.Context) (watchOutput string, err error) {
	owner := b.seed.getUser(0)
	err = runOnConnection(ctx, b.address, func(conn *connection) error { return conn.enqueueSession(owner, 0) })
	if err != nil {
		return "", err
	}
	cmd := b.newCommand(ctx, "session", "watch", strconv.Itoa(b.seed.sessionCount+1))
	cmd.Env = append(cmd.Env, "BROKER_TOKEN="+owner.token)
	return captureOutput(cmd)
}

// createSharedDirectory returns a directory that every user can write to, until the run ends. Jobs and some peers run
// as other users.
func (r *benchmarkRun) createSharedDirectory() (string, error) {
	path, err := os.MkdirTemp("", "broker-bench-")
	if err != nil {
		return "", err
	}
	r.addCleanup(func() { _ = os.RemoveAll(path) })
	return path, os.Chmod(path, 0o777)
}
