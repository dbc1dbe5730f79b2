package session

import (
	"slices"

	"example.com/broker/internal/platform/postgres/store"
)

// transition is a legal change of status. No transition starts from a final status, so an ended session stays ended.
type transition struct {
	from        []Status
	to          Status
	endReason   EndReason
	auditAction string
}

// newTransition returns a transition after which the session continues.
func newTransition(from []Status, to Status, auditAction string) *transition {
	return &transition{from: from, to: to, endReason: EndReasonNone, auditAction: auditAction}
}

// newFinalTransition returns a transition that ends the session with endReason.
func newFinalTransition(from []Status, to Status, endReason EndReason) *transition {
	return &transition{from: from, to: to, endReason: endReason, auditAction: store.AuditSessionEnded}
}

// The sets of statuses from which transitions start.
var (
	fromQueued       = []Status{StatusCreated}
	fromRunning      = []Status{StatusRunning}
	fromToolApproval = []Status{StatusToolCallApprovalRequired}
	fromIdle         = []Status{StatusIdle}
	// A run stays live while one of its tool calls waits for approval.
	fromLiveRun     = slices.Concat(fromRunning, fromToolApproval)
	fromBetweenRuns = []Status{StatusInputRequired, StatusPlanApprovalRequired, StatusIdle}
	fromUnanswered  = []Status{StatusInputRequired, StatusPlanApprovalRequired, StatusToolCallApprovalRequired}
	fromActive      = slices.Concat(fromQueued, fromLiveRun, fromBetweenRuns)
)

// The transitions that a caller causes.
var (
	claimTransition             = newTransition(fromQueued, StatusRunning, store.AuditSessionClaimed)
	answerTransition            = newTransition(fromBetweenRuns, StatusCreated, store.AuditSessionAnswered)
	requestApprovalTransition   = newTransition(fromRunning, StatusToolCallApprovalRequired, store.AuditSessionAsked)
	answerApprovalTransition    = newTransition(fromToolApproval, StatusRunning, store.AuditSessionAnswered)
	cancelTransition            = newFinalTransition(fromActive, StatusStopped, EndReasonCanceled)
	queuedAccessLostTransition  = newFinalTransition(fromQueued, StatusStopped, EndReasonAccessLost)
	runningAccessLostTransition = newFinalTransition(fromLiveRun, StatusStopped, EndReasonAccessLost)
)

// reportTransitions maps each status with which a job can end its run to the transition.
var reportTransitions = map[Status]*transition{
	StatusFinished:             newFinalTransition(fromLiveRun, StatusFinished, EndReasonCompleted),
	StatusFailed:               newFinalTransition(fromLiveRun, StatusFailed, EndReasonJobFailed),
	StatusInputRequired:        newTransition(fromLiveRun, StatusInputRequired, store.AuditSessionAsked),
	StatusPlanApprovalRequired: newTransition(fromLiveRun, StatusPlanApprovalRequired, store.AuditSessionAsked),
	StatusIdle:                 newTransition(fromLiveRun, StatusIdle, store.AuditSessionAsked),
}

// The transitions that a background job causes.
var (
	launchFailedTransition     = newFinalTransition(fromQueued, StatusFailed, EndReasonLaunchFailed)
	runTimeoutTransition       = newFinalTransition(fromLiveRun, StatusFailed, EndReasonTimedOut)
	heartbeatTimeoutTransition = newFinalTransition(fromLiveRun, StatusFailed, EndReasonHeartbeatLost)
	claimTimeoutTransition     = newFinalTransition(fromQueued, StatusFailed, EndReasonNotClaimed)
	answerTimeoutTransition    = newFinalTransition(fromUnanswered, StatusStopped, EndReasonNotAnswered)
	// An idle session has delivered its result, so it counts as completed if its owner sends nothing more.
	idleTimeoutTransition = newFinalTransition(fromIdle, StatusFinished, EndReasonCompleted)
)
