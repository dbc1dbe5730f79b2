package main

import (
	"context"
	"fmt"
	"time"

	"example.com/broker/internal/platform/postgres"
	"example.com/broker/internal/platform/postgres/store"
)

const claimRequestBody = `{"waitSeconds":10}`

var (
	claimEndpoint  = newRPCEndpoint("RunService/ClaimSession")
	reportEndpoint = newRPCEndpoint("RunService/ReportSession")
)

var lifecycleWorkloads = []workload{
	newWorkload("life", withSmallDirectory(benchmarkSessionLifecycle),
		newMinimum(metricRate, 1).withReference("hydra-issue")),
	newWorkload("start-to-claim", withSmallDirectory(withLatencyOnly(benchmarkStartToClaim)),
		newMaximum(metricP50, 20)),
	newWorkload("claim", withSmallDirectory(withLatencyOnly(benchmarkClaim))),
	newWorkload("sweep", withSmallDirectory(withLatencyOnly(benchmarkExpirationQuery))).markBypassesBroker(),
}

// enqueueSession starts a session of workerFlow for owner, with the goal for index.
func (c *connection) enqueueSession(owner *user, index int) error {
	started := c.startSession(owner.token, owner.project, workerFlow, index)
	return started.expectOK(formatJSONField("goal", formatGoal(index)), "SESSION_STATUS_CREATED")
}

// expectClaimed returns an error unless r is a successful claim of the session with the goal for index.
func (r response) expectClaimed(index int) error {
	return r.expectOK(formatJSONField("goal", formatGoal(index)), tokenFieldPrefix)
}

// benchmarkSessionLifecycle measures three calls as one operation: a client starts a session, claims the oldest queued
// session, and reports that one as finished.
func benchmarkSessionLifecycle(ctx context.Context, run *benchmarkRun, broker *brokerServer) (result, error) {
	const reportBody = `{"status":"SESSION_STATUS_FINISHED","message":"Done."}`
	return broker.measureWrites(ctx, run, "finished", 3, func(conn *connection, index int) error {
		if err := conn.enqueueSession(broker.seed.getUser(index), index); err != nil {
			return err
		}
		sessionToken, err := conn.call(claimEndpoint, broker.seed.workerToken, claimRequestBody).extractField("token")
		if err != nil {
			return err
		}
		return conn.call(reportEndpoint, sessionToken, reportBody).expectOK("END_REASON_COMPLETED")
	})
}

// benchmarkStartToClaim measures the time from sending a start until a waiting worker receives the session.
func benchmarkStartToClaim(ctx context.Context, run *benchmarkRun, broker *brokerServer) (result, error) {
	// longPollDelay gives the worker's claim time to find the queue empty and start waiting.
	const longPollDelay = 20 * time.Millisecond
	workerConn, err := dialConnection(ctx, broker.address)
	if err != nil {
		return nil, err
	}
	return broker.measureWrites(ctx, run, "running", 2, func(conn *connection, index int) error {
		if err := workerConn.sendRequest(claimEndpoint, broker.seed.workerToken, []byte(claimRequestBody)); err != nil {
			return err
		}
		time.Sleep(longPollDelay)
		conn.operationStart = time.Now()
		if err := conn.enqueueSession(broker.seed.getUser(index), index); err != nil {
			return err
		}
		return workerConn.readResponse().expectClaimed(index)
	})
}

// benchmarkClaim measures the claim of a session that is already queued.
func benchmarkClaim(ctx context.Context, run *benchmarkRun, broker *brokerServer) (result, error) {
	return broker.measureWrites(ctx, run, "running", 2, func(conn *connection, index int) error {
		if err := conn.enqueueSession(broker.seed.getUser(index), index); err != nil {
			return err
		}
		conn.operationStart = time.Now()
		return conn.call(claimEndpoint, broker.seed.workerToken, claimRequestBody).expectClaimed(index)
	})
}

// benchmarkExpirationQuery measures the broker's query for expired sessions, among running sessions of which none has
// expired. No API triggers that query, so this process runs it.
func benchmarkExpirationQuery(ctx context.Context, run *benchmarkRun, broker *brokerServer) (result, error) {
	db, err := postgres.Open(ctx, broker.database.url)
	if err != nil {
		return nil, err
	}
	defer db.Close()
	now := time.Now()
	cutoff := new(now.Add(-time.Minute))
	params := store.ListExpiredSessionsParams{Now: now, HeartbeatCutoff: cutoff, ClaimCutoff: cutoff, WaitCutoff: cutoff}
	return broker.measureSessionReads(ctx, run, func(*connection, runningSession) error {
		expiredSessions, err := store.New(db.Pool).ListExpiredSessions(ctx, params)
		if err != nil {
			return err
		}
		if len(expiredSessions) > 0 {
			return fmt.Errorf("expected no expired sessions, got %d", len(expiredSessions))
		}
		return nil
	})
}
