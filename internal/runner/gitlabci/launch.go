package gitlabci

import (
	"slices"
	"time"

	"example.com/broker/internal/platform/postgres/store"
	"example.com/broker/internal/session"
)

const (
	minPollInterval = 2 * time.Second
	maxPollInterval = time.Minute
	// recentHeartbeatAge is the age below which a heartbeat proves that the pipeline is alive.
	recentHeartbeatAge = 5 * time.Second
)

// launch is the state of one launch and its session, at the database time now.
type launch struct {
	id  int64
	now time.Time
	// isClosed is set once the launch needs no further reconciliation.
	isClosed  bool
	createdAt time.Time

	// attemptCount is the number of attempts that may have created the pipeline. The next must wait until nextAttemptAt.
	attemptCount  int32
	nextAttemptAt time.Time
	// projectID is the runner project of the latest attempt. pipelineID is 0 until a pipeline is recorded.
	projectID, pipelineID int64
	// lastPipelineID is the highest pipeline ID among all launches of the session, including replaced pipelines.
	lastPipelineID int64

	session   session.RunSnapshot
	endReason session.EndReason
	// isSuperseded is set if the session has queued a later run.
	isSuperseded bool
}

func newLaunch(row store.GetLaunchRow) *launch {
	return &launch{
		id:             row.Launch.ID,
		now:            row.Now,
		isClosed:       row.Launch.DueAt == nil,
		createdAt:      row.Launch.CreatedAt,
		attemptCount:   row.Launch.Tries,
		nextAttemptAt:  row.Launch.TryAfter,
		projectID:      row.Launch.ProjectID,
		pipelineID:     row.Launch.PipelineID,
		lastPipelineID: row.LastPipelineID,
		session: session.RunSnapshot{
			SessionID: row.Launch.SessionID, Status: session.Status(row.Status), TouchedAt: row.TouchedAt,
		},
		endReason:    session.EndReason(row.EndReason),
		isSuperseded: row.LatestRun != row.Launch.Run,
	}
}

// action is the next step of a launch.
type action int

const (
	// actionCreatePipeline attempts to create the pipeline.
	actionCreatePipeline action = iota
	// actionWaitForAttempt waits, because GitLab may still complete the previous attempt.
	actionWaitForAttempt
	// actionWaitForHeartbeat waits, because the job has just sent a heartbeat.
	actionWaitForHeartbeat
	// actionPollPipeline checks whether the pipeline has ended without a report.
	actionPollPipeline
	// actionCancelPipeline cancels the pipeline of a run that the broker ended.
	actionCancelPipeline
	// actionClose closes the launch.
	actionClose
)

// brokerEndReasons are the reasons for which the broker ends a run whose job may still be running. A job that ended its
// own run exits by itself.
var brokerEndReasons = []session.EndReason{
	session.EndReasonCanceled, session.EndReasonTimedOut, session.EndReasonNotClaimed,
	session.EndReasonHeartbeatLost, session.EndReasonAccessLost,
}

// decideNextAction returns the next step of l. It performs no I/O.
func (l *launch) decideNextAction() action {
	if l.pipelineID == 0 {
		switch {
		case l.now.Before(l.nextAttemptAt):
			return actionWaitForAttempt
		case l.hasRunEnded():
			return actionClose
		}
		return actionCreatePipeline
	}
	if l.hasRunEnded() {
		if !l.isSuperseded && slices.Contains(brokerEndReasons, l.endReason) {
			return actionCancelPipeline
		}
		return actionClose
	}
	if l.session.Status.HasLiveRun() && l.now.Sub(l.session.TouchedAt) < recentHeartbeatAge {
		return actionWaitForHeartbeat
	}
	return actionPollPipeline
}

// hasRunEnded reports whether the run of l is neither queued nor live.
func (l *launch) hasRunEnded() bool {
	status := l.session.Status
	return l.isSuperseded || (status != session.StatusCreated && !status.HasLiveRun())
}

func (l *launch) getAge() time.Duration { return l.now.Sub(l.createdAt) }

// getPollInterval returns the delay until the next reconciliation. It grows with the age of l, so that a long CI queue
// does not exhaust GitLab's rate limit.
func (l *launch) getPollInterval() time.Duration {
	return min(max(l.getAge()/4, minPollInterval), maxPollInterval)
}
