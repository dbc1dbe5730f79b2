package session

import "example.com/broker/internal/platform/postgres/store"

// Status is the state of a session. transitions.go defines the legal changes.
type Status string

// The statuses. No transition leads to StatusPaused, which exists for compatibility with GitLab's API.
const (
	StatusCreated                  = Status(store.StatusCreated)
	StatusRunning                  = Status(store.StatusRunning)
	StatusPaused                   = Status(store.StatusPaused)
	StatusFinished                 = Status(store.StatusFinished)
	StatusFailed                   = Status(store.StatusFailed)
	StatusStopped                  = Status(store.StatusStopped)
	StatusInputRequired            = Status(store.StatusInputRequired)
	StatusPlanApprovalRequired     = Status(store.StatusPlanApprovalRequired)
	StatusToolCallApprovalRequired = Status(store.StatusToolCallApprovalRequired)
	StatusIdle                     = Status(store.StatusIdle)
)

// IsFinal reports whether a session in status s has ended.
func (s Status) IsFinal() bool { return store.Status(s).IsFinal() }

// HasLiveRun reports whether a session in status s has a run with a valid token.
func (s Status) HasLiveRun() bool { return store.Status(s).HasLiveRun() }

// EndReason says why a session ended.
type EndReason string

// The end reasons. A session that has not ended has EndReasonNone.
const (
	EndReasonNone          = EndReason(store.EndReasonNone)
	EndReasonCompleted     = EndReason(store.EndReasonCompleted)
	EndReasonCanceled      = EndReason(store.EndReasonCanceled)
	EndReasonJobFailed     = EndReason(store.EndReasonJobFailed)
	EndReasonTimedOut      = EndReason(store.EndReasonTimedOut)
	EndReasonNotClaimed    = EndReason(store.EndReasonNotClaimed)
	EndReasonHeartbeatLost = EndReason(store.EndReasonHeartbeatLost)
	EndReasonNotAnswered   = EndReason(store.EndReasonNotAnswered)
	EndReasonAccessLost    = EndReason(store.EndReasonAccessLost)
	EndReasonLaunchFailed  = EndReason(store.EndReasonLaunchFailed)
	// EndReasonBudgetExceeded replaces EndReasonJobFailed if a budget refused the job's latest model request.
	EndReasonBudgetExceeded = EndReason(store.EndReasonBudgetExceeded)
)
