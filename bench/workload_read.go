package main

import (
	"context"
	"fmt"
	"strconv"
	"strings"
)

var readWorkloads = []workload{
	newWorkload("get", withSmallDirectory(benchmarkGetSession)),
	newWorkload("list", withSmallDirectory(benchmarkListSessions)),
	newWorkload("list-filters", withSmallDirectory(benchmarkListFilters)),
	newWorkload("get-cli", withSmallDirectory(withLatencyOnly(benchmarkGetSessionCommand))),
}

// selectSession returns the ID and the owner of the seeded session that the operation at index reads.
func (s *seedData) selectSession(index int) (sessionID string, owner *user) {
	sessionIndex := scatterIndex(index) % s.sessionCount
	return strconv.Itoa(sessionIndex + 1), s.getUser(sessionIndex)
}

// benchmarkGetSession measures GetSession on the seeded sessions.
func benchmarkGetSession(ctx context.Context, run *benchmarkRun, broker *brokerServer) (result, error) {
	getEndpoint := newRPCEndpoint("SessionService/GetSession")
	return broker.measureReads(ctx, run, 0, func(conn *connection, index int) error {
		sessionID, owner := broker.seed.selectSession(index)
		session := conn.call(getEndpoint, owner.token, `{"sessionId":"%s"}`, sessionID)
		return session.expectOK(formatJSONField("id", sessionID), formatJSONField("username", owner.username))
	})
}

// benchmarkGetSessionCommand measures `broker session get`, from the start of the process to its exit.
func benchmarkGetSessionCommand(ctx context.Context, run *benchmarkRun, broker *brokerServer) (result, error) {
	return broker.measureReads(ctx, run, 0, func(_ *connection, index int) error {
		sessionID, owner := broker.seed.selectSession(index)
		cmd := broker.newCommand(ctx, "session", "get", sessionID)
		cmd.Env = append(cmd.Env, "BROKER_TOKEN="+owner.token)
		output, err := captureOutput(cmd)
		if err != nil {
			return err
		}
		if !strings.Contains(output, owner.project) {
			return fmt.Errorf("expected %q in the output, got %q", owner.project, output)
		}
		return nil
	})
}

// benchmarkListSessions measures ListSessions on a user's seeded sessions.
func benchmarkListSessions(ctx context.Context, run *benchmarkRun, broker *brokerServer) (result, error) {
	listEndpoint := newRPCEndpoint("SessionService/ListSessions")
	return broker.measureReads(ctx, run, 0, func(conn *connection, index int) error {
		owner := broker.seed.getUser(scatterIndex(index))
		sessions := conn.call(listEndpoint, owner.token, `{"project":"%s"}`, owner.project)
		return sessions.expectOccurrences(formatJSONField("username", owner.username), seededSessionsPerUser)
	})
}

// benchmarkListFilters measures the session and audit filters in rotation. No seeded row matches them, so a filter
// without an index reads its whole table.
func benchmarkListFilters(ctx context.Context, run *benchmarkRun, broker *brokerServer) (result, error) {
	sessionFilters := []string{
		`"updatedAfter":"2100-01-01T00:00:00Z"`, `"flow":"unknown"`, `"owner":"#999999999"`,
		`"statuses":["SESSION_STATUS_RUNNING","SESSION_STATUS_STOPPED"]`, `"statuses":["SESSION_STATUS_PAUSED"]`,
	}
	auditFilters := []string{
		`"since":"2100-01-01T00:00:00Z"`, `"until":"2000-01-01T00:00:00Z"`, `"user":"unknown"`, `"user":"#999999999"`,
		`"project":"unknown/project"`, `"action":"broker.halted"`, `"actor":"unknown"`,
	}
	sessionsEndpoint := newRPCEndpoint("SessionService/ListSessions")
	auditEndpoint := newRPCEndpoint("AdminService/ListAuditEvents")
	return broker.measureReads(ctx, run, 0, func(conn *connection, index int) error {
		if index%2 == 0 {
			filter := sessionFilters[index/2%len(sessionFilters)]
			return conn.call(sessionsEndpoint, adminToken, "{%s}", filter).expectOccurrences(`"id"`, 0)
		}
		filter := auditFilters[index/2%len(auditFilters)]
		return conn.call(auditEndpoint, adminToken, "{%s}", filter).expectOccurrences(`"id"`, 0)
	})
}
