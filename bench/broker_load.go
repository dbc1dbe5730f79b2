package main

import "context"

// measureLoad runs operation under load against the broker. See benchmarkRun.generateLoad.
func (b *brokerServer) measureLoad(
	ctx context.Context,
	run *benchmarkRun,
	operation operationFunc,
) (loadResult, error) {
	return run.generateLoad(ctx, b.process, b.address, operation)
}

// measureWrites measures an operation that creates one session, and verifies that each of these sessions has status and
// eventsPerSession audit events.
func (b *brokerServer) measureWrites(
	ctx context.Context,
	run *benchmarkRun,
	status string,
	eventsPerSession int,
	operation operationFunc,
) (result, error) {
	load, err := b.measureLoad(ctx, run, operation)
	if err != nil {
		return nil, err
	}
	expected := expectedWrites{sessionCount: load.operationCount, status: status, eventsPerSession: eventsPerSession}
	return load.metrics, b.verifyWrites(ctx, expected)
}

// measureReads measures operation, and verifies that it wrote nothing. runningCount is the number of sessions that the
// run started beforehand.
func (b *brokerServer) measureReads(
	ctx context.Context,
	run *benchmarkRun,
	runningCount int,
	operation operationFunc,
) (result, error) {
	load, err := b.measureLoad(ctx, run, operation)
	if err != nil {
		return nil, err
	}
	expected := expectedWrites{sessionCount: runningCount, status: "running", eventsPerSession: 1}
	return load.metrics, b.verifyWrites(ctx, expected)
}

// measureSessionReads starts runningSessionCount sessions, and measures a read-only operation on each of them in turn.
func (b *brokerServer) measureSessionReads(
	ctx context.Context,
	run *benchmarkRun,
	operation func(conn *connection, session runningSession) error,
) (result, error) {
	sessions, err := b.startRunningSessions(ctx)
	if err != nil {
		return nil, err
	}
	return b.measureReads(ctx, run, len(sessions), func(conn *connection, index int) error {
		return operation(conn, sessions[index%len(sessions)])
	})
}
