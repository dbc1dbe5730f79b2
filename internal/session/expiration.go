package session

import (
	"context"
	"errors"
	"time"

	"github.com/riverqueue/river"
)

// The timeouts that a session can exceed. The values are those of the query ListExpiredSessions.
const (
	runTimeout       = "run"
	heartbeatTimeout = "heartbeat"
	claimTimeout     = "claim"
)

// ExpirationArgs is the periodic River job that ends the sessions that have exceeded a timeout.
type ExpirationArgs struct{}

// Kind returns the job's name in the table river_job.
func (ExpirationArgs) Kind() string { return "expire_sessions" }

// ExpirationWorker executes ExpirationArgs.
type ExpirationWorker struct {
	river.WorkerDefaults[ExpirationArgs]
	Runs *RunService
}

// Work calls ExpireSessions.
func (w *ExpirationWorker) Work(ctx context.Context, _ *river.Job[ExpirationArgs]) error {
	return w.Runs.ExpireSessions(ctx)
}

// GetExpirationInterval returns the period of the job ExpirationArgs: a sixth of the shortest timeout, and at most 5 s.
func (l Limits) GetExpirationInterval() time.Duration {
	return min(5*time.Second, min(l.ClaimTimeout, l.HeartbeatTimeout, l.WaitTimeout)/6)
}

// ExpireSessions ends every session that has exceeded a timeout. After an outage of the broker or the database, it
// suspends the claim, heartbeat and wait timeouts for up to HeartbeatTimeout, so that clients can reconnect.
func (s *RunService) ExpireSessions(ctx context.Context) error {
	if err := s.renewHaltedRuns(ctx); err != nil {
		return err
	}
	s.presence.recordBusyWorkers(ctx)
	for ctx.Err() == nil {
		expiredSessions, err := s.store.listExpiredSessions(ctx, s.limits)
		if err != nil {
			return err
		}
		if err := s.renewBlockedRuns(ctx, expiredSessions); err != nil {
			return err
		}
		changes := make([]statusChange, len(expiredSessions))
		for i, expired := range expiredSessions {
			changes[i] = newTimeoutChange(expired)
		}
		endedCount := 0
		for _, result := range s.store.changeStatuses(ctx, changes) {
			if result.Err == nil {
				endedCount++
			} else if !errors.Is(result.Err, errPreconditionFailed) {
				return result.Err
			}
		}
		if endedCount == 0 {
			break
		}
	}
	return ctx.Err()
}

// expiredSession is a session that has exceeded the named timeout.
type expiredSession struct {
	RunSnapshot
	timeout string
}

// newTimeoutChange returns the change that ends expired, unless it is updated first.
func newTimeoutChange(expired expiredSession) statusChange {
	change := statusChange{sessionID: expired.SessionID, ifTouchedAt: expired.TouchedAt}
	switch {
	case expired.timeout == runTimeout:
		change.transition = runTimeoutTransition
		if expired.Status == StatusToolCallApprovalRequired {
			change.message = new("The run timed out while a tool call was waiting for its owner's approval.")
		}
	case expired.timeout == heartbeatTimeout:
		change.transition = heartbeatTimeoutTransition
	case expired.timeout == claimTimeout:
		change.transition = claimTimeoutTransition
	case expired.Status == StatusIdle:
		change.transition = idleTimeoutTransition
	default:
		change.transition = answerTimeoutTransition
	}
	return change
}

// RequeueRun restarts the claim timeout of the queued run of sessionID, for at most 24 hours after it was queued. Call
// it when an outage prevents the run from starting, so that the run does not expire.
func (s *RunService) RequeueRun(ctx context.Context, sessionID int64) {
	// An error means that the database is unavailable, and ExpireSessions allows for that.
	_ = s.store.requeueRun(ctx, sessionID)
}

// RunSnapshot is the state of a session at the time that a background job read it.
type RunSnapshot struct {
	SessionID int64
	Status    Status
	// TouchedAt is the time of the session's last update or heartbeat.
	TouchedAt time.Time
}

// FailRun ends a queued or live run whose job will never report, and stores message as the cause. It does nothing if
// the session has changed since snapshot.
func (s *RunService) FailRun(ctx context.Context, snapshot RunSnapshot, message string) error {
	change := statusChange{
		transition:  reportTransitions[StatusFailed],
		sessionID:   snapshot.SessionID,
		ifTouchedAt: snapshot.TouchedAt,
		message:     &message,
	}
	if snapshot.Status == StatusCreated {
		change.transition = launchFailedTransition
	}
	if _, err := s.store.changeStatus(ctx, change); !errors.Is(err, errPreconditionFailed) {
		return err
	}
	return nil
}
