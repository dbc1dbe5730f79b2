package session

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// pathsToStatus lists, for each reachable status, transitions that lead to it from StatusCreated.
var pathsToStatus = map[Status][]*transition{
	StatusCreated:                  {},
	StatusRunning:                  {claimTransition},
	StatusToolCallApprovalRequired: {claimTransition, requestApprovalTransition},
	StatusInputRequired:            {claimTransition, reportTransitions[StatusInputRequired]},
	StatusPlanApprovalRequired:     {claimTransition, reportTransitions[StatusPlanApprovalRequired]},
	StatusIdle:                     {claimTransition, reportTransitions[StatusIdle]},
	StatusFinished:                 {claimTransition, reportTransitions[StatusFinished]},
	StatusFailed:                   {launchFailedTransition},
	StatusStopped:                  {cancelTransition},
}

// newTestChange returns the change that applies transition to sessionID, with a pending ID if its status requires one.
func newTestChange(transition *transition, sessionID int64) statusChange {
	change := statusChange{transition: transition, sessionID: sessionID}
	if transition.to == StatusIdle || slices.Contains(fromUnanswered, transition.to) {
		change.pendingID = 1
	}
	return change
}

func insertSessionWithStatus(t *testing.T, s *sessionStore, ownerID int64, status Status) *Session {
	t.Helper()
	session := insertQueuedSession(t, s, ownerID)
	for _, transition := range pathsToStatus[status] {
		var err error
		session, err = s.changeStatus(t.Context(), newTestChange(transition, session.ID))
		require.NoError(t, err)
	}
	require.Equal(t, status, session.Status)
	return session
}

func TestTransitions_ApplyOnlyFromLegalStatuses(t *testing.T) {
	t.Parallel()
	queued := []Status{StatusCreated}
	live := []Status{StatusRunning, StatusToolCallApprovalRequired}
	betweenRuns := []Status{StatusInputRequired, StatusPlanApprovalRequired, StatusIdle}
	unanswered := []Status{StatusInputRequired, StatusPlanApprovalRequired, StatusToolCallApprovalRequired}
	s := newTestStore(t, 10)
	var ownerID int64

	for name, test := range map[string]struct {
		transition *transition
		from       []Status
		to         Status
		endReason  EndReason
	}{
		"claim":               {claimTransition, queued, StatusRunning, EndReasonNone},
		"answer":              {answerTransition, betweenRuns, StatusCreated, EndReasonNone},
		"request approval":    {requestApprovalTransition, live[:1], StatusToolCallApprovalRequired, EndReasonNone},
		"answer approval":     {answerApprovalTransition, live[1:], StatusRunning, EndReasonNone},
		"cancel":              {cancelTransition, slices.Concat(queued, live, betweenRuns), StatusStopped, EndReasonCanceled},
		"queued access lost":  {queuedAccessLostTransition, queued, StatusStopped, EndReasonAccessLost},
		"running access lost": {runningAccessLostTransition, live, StatusStopped, EndReasonAccessLost},
		"report finished":     {reportTransitions[StatusFinished], live, StatusFinished, EndReasonCompleted},
		"report failed":       {reportTransitions[StatusFailed], live, StatusFailed, EndReasonJobFailed},
		"report question":     {reportTransitions[StatusInputRequired], live, StatusInputRequired, EndReasonNone},
		"report plan":         {reportTransitions[StatusPlanApprovalRequired], live, StatusPlanApprovalRequired, EndReasonNone},
		"report idle":         {reportTransitions[StatusIdle], live, StatusIdle, EndReasonNone},
		"launch failed":       {launchFailedTransition, queued, StatusFailed, EndReasonLaunchFailed},
		"run timeout":         {runTimeoutTransition, live, StatusFailed, EndReasonTimedOut},
		"heartbeat timeout":   {heartbeatTimeoutTransition, live, StatusFailed, EndReasonHeartbeatLost},
		"claim timeout":       {claimTimeoutTransition, queued, StatusFailed, EndReasonNotClaimed},
		"answer timeout":      {answerTimeoutTransition, unanswered, StatusStopped, EndReasonNotAnswered},
		"idle timeout":        {idleTimeoutTransition, []Status{StatusIdle}, StatusFinished, EndReasonCompleted},
	} {
		for status := range pathsToStatus {
			t.Run(name+" from "+string(status), func(t *testing.T) {
				ownerID++
				before := insertSessionWithStatus(t, s, ownerID, status)
				eventCount := countRows(t, s, "audit_events WHERE session_id = $1", before.ID)

				_, changeErr := s.changeStatus(t.Context(), newTestChange(test.transition, before.ID))

				after, err := s.getSession(t.Context(), before.ID)
				require.NoError(t, err)
				if slices.Contains(test.from, status) {
					require.NoError(t, changeErr)
					assert.Equal(t, test.to, after.Status)
					assert.Equal(t, test.endReason, after.EndReason)
					eventCount++
				} else {
					require.ErrorIs(t, changeErr, errPreconditionFailed)
					assert.Equal(t, before, after)
				}
				assert.Equal(t, eventCount, countRows(t, s, "audit_events WHERE session_id = $1", before.ID))
				assert.Equal(t, after.Status.IsFinal(), after.EndedAt != nil)
				assert.Equal(t, after.Status.IsFinal(), countActiveSessions(t, s, ownerID) == 0)
			})
		}
	}
}

func TestChangeStatus_ChecksTokenAndVersion(t *testing.T) {
	t.Parallel()
	s := newTestStore(t, 10)
	session := insertSessionWithStatus(t, s, 1, StatusRunning)
	matching := statusChange{
		transition: cancelTransition, sessionID: session.ID,
		ifTokenID: session.lease.TokenID, ifTouchedAt: session.touchedAt,
	}
	otherToken, olderVersion := matching, matching
	otherToken.ifTokenID = "other"
	olderVersion.ifTouchedAt = session.touchedAt.Add(-time.Microsecond)

	results := s.changeStatuses(t.Context(), []statusChange{otherToken, olderVersion, matching})

	assert.ErrorIs(t, results[0].Err, errPreconditionFailed)
	assert.ErrorIs(t, results[1].Err, errPreconditionFailed)
	assert.NoError(t, results[2].Err)
}

func TestChangeStatuses_ClaimsRunOnce(t *testing.T) {
	t.Parallel()
	s := newTestStore(t, 10)
	claim := newTestChange(claimTransition, insertQueuedSession(t, s, 1).ID)

	results := s.changeStatuses(t.Context(), []statusChange{claim, claim})

	assert.NoError(t, results[0].Err)
	assert.ErrorIs(t, results[1].Err, errPreconditionFailed)
}
