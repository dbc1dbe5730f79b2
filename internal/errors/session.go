package errors

import (
	"strconv"
	"time"

	brokerv1 "example.com/broker/gen/broker/v1"
)

// This file has the refusals that concern the state of a session.

// NewSessionLimitReached refuses a start for username, who already has limit active sessions.
func NewSessionLimitReached(username string, limit int32) *Refusal {
	return newRefusal(brokerv1.Reason_SESSION_LIMIT_REACHED, VariantDefault,
		newEntry("user", username), newEntry("limit", strconv.Itoa(int(limit))))
}

// NewRequestIDReused refuses a start whose request ID already created sessionID with other arguments.
func NewRequestIDReused(sessionID int64) *Refusal {
	return newRefusal(brokerv1.Reason_REQUEST_ID_REUSED, VariantDefault, newSessionIDEntry(sessionID))
}

// NewSessionNotFound refuses a sessionID that does not exist or that the caller may not read.
func NewSessionNotFound(sessionID int64) *Refusal {
	return newRefusal(brokerv1.Reason_SESSION_NOT_FOUND, VariantDefault, newSessionIDEntry(sessionID))
}

// NewSessionNotWaiting refuses an answer to a session that is in status and has no pending question.
func NewSessionNotWaiting(sessionID int64, status string) *Refusal {
	return newStatusRefusal(brokerv1.Reason_SESSION_NOT_WAITING, VariantDefault, sessionID, status)
}

// NewStaleQuestion refuses an answer to a question that a newer one has replaced.
func NewStaleQuestion(sessionID int64, status string) *Refusal {
	return newStatusRefusal(brokerv1.Reason_SESSION_NOT_WAITING, VariantStaleQuestion, sessionID, status)
}

// NewSessionEnded refuses a call on a session that has the final status.
func NewSessionEnded(sessionID int64, status string) *Refusal {
	return newStatusRefusal(brokerv1.Reason_SESSION_ENDED, VariantDefault, sessionID, status)
}

// NewRunEnded refuses a call from a run that has ended, in a session that is in status and has not ended.
func NewRunEnded(sessionID int64, status string) *Refusal {
	return newStatusRefusal(brokerv1.Reason_SESSION_ENDED, VariantRunEnded, sessionID, status)
}

// NewSessionAlreadyClaimed refuses a claim on a session that is in status and has no queued run.
func NewSessionAlreadyClaimed(sessionID int64, status string) *Refusal {
	return newStatusRefusal(brokerv1.Reason_SESSION_ALREADY_CLAIMED, VariantDefault, sessionID, status)
}

// NewRunNotReady refuses a CI job's claim that arrives before the pipeline of sessionID is recorded.
func NewRunNotReady(sessionID int64) *Refusal {
	return newRefusal(brokerv1.Reason_RUN_NOT_READY, VariantDefault, newSessionIDEntry(sessionID)).
		WithRetryAfter(time.Second)
}

// NewRunHalted converts halted, the HALTED refusal of a CI job's claim of sessionID, to one that the job retries. Its
// exit would fail the run.
func NewRunHalted(sessionID int64, halted *Refusal) *Refusal {
	metadata := append([]MetadataEntry{newSessionIDEntry(sessionID)}, halted.metadata...)
	return newRefusal(brokerv1.Reason_RUN_NOT_READY, VariantHaltedRun, metadata...).
		WithRemedy(halted.getRemedy()).WithRetryAfter(time.Second)
}

func newStatusRefusal(reason brokerv1.Reason, variant Variant, sessionID int64, status string) *Refusal {
	return newRefusal(reason, variant, newSessionIDEntry(sessionID), newEntry("status", status))
}
