package gitlabci

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"example.com/broker/internal/session"
)

func TestDecideNextAction_DependsOnPipelineAndRun(t *testing.T) {
	t.Parallel()
	const pipelineID = 1
	for name, test := range map[string]struct {
		pipelineID                 int64
		status                     session.Status
		endReason                  session.EndReason
		attemptDelay, heartbeatAge time.Duration
		isSuperseded               bool
		expected                   action
	}{
		"queued run":        {status: session.StatusCreated, expected: actionCreatePipeline},
		"attempt in flight": {status: session.StatusCreated, attemptDelay: time.Second, expected: actionWaitForAttempt},
		"canceled during an attempt": {
			status: session.StatusStopped, attemptDelay: time.Second, expected: actionWaitForAttempt,
		},
		"canceled before any attempt": {status: session.StatusStopped, expected: actionClose},
		"superseded without pipeline": {status: session.StatusCreated, isSuperseded: true, expected: actionClose},
		"pipeline not yet claimed":    {pipelineID: pipelineID, status: session.StatusCreated, expected: actionPollPipeline},
		"recent heartbeat":            {pipelineID: pipelineID, status: session.StatusRunning, expected: actionWaitForHeartbeat},
		"old heartbeat": {
			pipelineID: pipelineID, status: session.StatusRunning, heartbeatAge: recentHeartbeatAge,
			expected: actionPollPipeline,
		},
		"job asked a question": {pipelineID: pipelineID, status: session.StatusInputRequired, expected: actionClose},
		"job reported a failure": {
			pipelineID: pipelineID, status: session.StatusFailed, endReason: session.EndReasonJobFailed,
			expected: actionClose,
		},
		"broker ended the run": {
			pipelineID: pipelineID, status: session.StatusFailed, endReason: session.EndReasonTimedOut,
			expected: actionCancelPipeline,
		},
		"later run was canceled": {
			pipelineID: pipelineID, status: session.StatusStopped, endReason: session.EndReasonCanceled, isSuperseded: true,
			expected: actionClose,
		},
	} {
		now := time.Now()
		l := &launch{
			now: now, nextAttemptAt: now.Add(test.attemptDelay), pipelineID: test.pipelineID,
			session:   session.RunSnapshot{Status: test.status, TouchedAt: now.Add(-test.heartbeatAge)},
			endReason: test.endReason, isSuperseded: test.isSuperseded,
		}
		assert.Equal(t, test.expected, l.decideNextAction(), name)
	}
}

func TestGetPollInterval_GrowsWithAge(t *testing.T) {
	t.Parallel()
	for age, expected := range map[time.Duration]time.Duration{
		0: 2 * time.Second, time.Minute: 15 * time.Second, time.Hour: time.Minute,
	} {
		now := time.Now()
		assert.Equal(t, expected, (&launch{now: now, createdAt: now.Add(-age)}).getPollInterval(), age)
	}
}
