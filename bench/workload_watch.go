package main

import (
	"context"
	"errors"
	"fmt"
	"time"
)

const (
	// idleDelay is how long the broker is left idle before its resource usage is read.
	idleDelay = time.Second

	countConnectionsSQL = `
SELECT count(*) FROM pg_stat_activity
WHERE datname = current_database() AND backend_type = 'client backend' AND pid <> pg_backend_pid()`
)

var (
	metricMemoryPerWatcher = metric{name: "memory per watcher", unit: " KiB", decimalPlaces: 1, direction: lowerIsBetter}

	metricConnectionsBefore   = metric{name: "database connections before"}
	metricConnectionsWatching = metric{name: "database connections while watching"}
)

var watchWorkloads = []workload{
	newWorkload("watchers", withSmallDirectory(benchmarkIdleWatchers),
		newMaximum(metricMemoryPerWatcher, 64),
		newMaximum(metricConnectionsWatching, 50)),
}

// resourceUsage is a snapshot of the resources that a broker uses.
type resourceUsage struct {
	residentMiB             float64
	databaseConnectionCount int
}

// benchmarkIdleWatchers opens one connection per running session, and measures the resources that the broker adds when
// each connection opens a WatchSession stream.
func benchmarkIdleWatchers(ctx context.Context, run *benchmarkRun, broker *brokerServer) (result, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*responseTimeout)
	defer cancel()
	sessions, err := broker.startRunningSessions(ctx)
	if err != nil {
		return nil, err
	}
	// Without a restart, the watchers would reuse the heap that the starts freed, which would hide their memory usage.
	broker.process.stop()
	if err := broker.startProcess(ctx, run); err != nil {
		return nil, err
	}

	watchers, err := openIdleConnections(ctx, broker.address, len(sessions))
	if err != nil {
		return nil, err
	}
	before, err := broker.readIdleUsage(ctx)
	if err != nil {
		return nil, err
	}
	for index, watcher := range watchers {
		if err := watcher.watchSession(sessions[index]); err != nil {
			return nil, broker.process.attachLogTail(err)
		}
	}
	watching, err := broker.readIdleUsage(ctx)
	if err != nil {
		return nil, err
	}
	if err := broker.cancelWatchedSessions(ctx, sessions, watchers); err != nil {
		return nil, broker.process.attachLogTail(err)
	}
	measured := result{
		metricMemory:              watching.residentMiB,
		metricMemoryPerWatcher:    (watching.residentMiB - before.residentMiB) * 1024 / float64(len(watchers)),
		metricConnectionsBefore:   float64(before.databaseConnectionCount),
		metricConnectionsWatching: float64(watching.databaseConnectionCount),
	}
	expected := expectedWrites{sessionCount: len(sessions), status: "stopped", eventsPerSession: 2}
	return measured, broker.verifyWrites(ctx, expected)
}

// openIdleConnections opens connectionCount connections to address, and completes one request on each.
func openIdleConnections(ctx context.Context, address string, connectionCount int) ([]*connection, error) {
	connections := make([]*connection, connectionCount)
	for index := range connections {
		conn, err := dialConnection(ctx, address)
		if err != nil {
			return nil, err
		}
		if err := conn.call(newGetEndpoint("/healthz"), "", "").expectOK(); err != nil {
			return nil, err
		}
		connections[index] = conn
	}
	return connections, nil
}

// watchSession opens a WatchSession stream for session, and reads its first message.
func (c *connection) watchSession(session runningSession) error {
	watchEndpoint := newPostEndpoint("/broker.v1.SessionService/WatchSession", "application/connect+json")
	body := appendEnvelope(nil, fmt.Appendf(nil, `{"sessionId":"%s"}`, session.id))
	if err := c.sendRequest(watchEndpoint, session.owner.token, body); err != nil {
		return err
	}
	header, err := c.readHeader()
	if err != nil {
		return err
	}
	if !header.isChunked {
		return fmt.Errorf("watch session %s: expected a chunked response, got an unchunked one with status %d",
			session.id, header.statusCode)
	}
	return c.readStreamUntil("SESSION_STATUS_RUNNING")
}

// cancelWatchedSessions cancels each of sessions, and waits until the watcher at the same index receives the change.
// This verifies that every stream was still open.
func (b *brokerServer) cancelWatchedSessions(
	ctx context.Context,
	sessions []runningSession,
	watchers []*connection,
) error {
	cancelEndpoint := newRPCEndpoint("SessionService/CancelSession")
	return runUntimed(ctx, b.address, len(sessions), func(conn *connection, index int) error {
		session := sessions[index]
		if err := conn.call(cancelEndpoint, session.owner.token, `{"sessionId":"%s"}`, session.id).expectOK(); err != nil {
			return err
		}
		return watchers[index].readStreamUntil("SESSION_STATUS_STOPPED")
	})
}

// readIdleUsage waits for idleDelay, and returns the broker's resource usage.
func (b *brokerServer) readIdleUsage(ctx context.Context) (resourceUsage, error) {
	time.Sleep(idleDelay)
	residentMiB, memoryErr := b.process.readResidentMiB()
	connectionCount, queryErr := b.database.queryValue[int](ctx, countConnectionsSQL)
	usage := resourceUsage{residentMiB: residentMiB, databaseConnectionCount: connectionCount}
	return usage, errors.Join(memoryErr, queryErr)
}
