package store

import "context"

// AuditActorBroker is the actor of the changes that the broker makes without a caller.
const AuditActorBroker = "broker"

// The values of audit_events.action. They are stored, so they must never change.
const (
	AuditSessionStarted    = "session.started" // repeated as a literal in db/queries
	AuditSessionClaimed    = "session.claimed"
	AuditSessionAsked      = "session.asked"
	AuditSessionAnswered   = "session.answered"
	AuditSessionEnded      = "session.ended"
	AuditToolAdmitted      = "tool.admitted"
	AuditGitLabWrite       = "gitlab.write"
	AuditSessionRefused    = "session.refused"
	AuditRefusalsTruncated = "session.refusals_truncated"
	AuditTokenCreated      = "token.created"
	AuditTokenRevoked      = "token.revoked"
	AuditSetupApplied      = "setup.applied"
	AuditSettingChanged    = "setting.changed"
	AuditHalted            = "broker.halted"
	AuditResumed           = "broker.resumed"
	AuditKeyCreated        = "key.created"
	AuditKeyRetired        = "key.retired"
)

// ListAuditActions returns every value of audit_events.action.
func ListAuditActions() []string {
	return []string{
		AuditSessionStarted, AuditSessionClaimed, AuditSessionAsked, AuditSessionAnswered, AuditSessionEnded,
		AuditSessionRefused, AuditRefusalsTruncated,
		AuditToolAdmitted, AuditGitLabWrite, AuditTokenCreated, AuditTokenRevoked, AuditSetupApplied,
		AuditSettingChanged, AuditHalted, AuditResumed, AuditKeyCreated, AuditKeyRetired,
	}
}

// RecordAuditEvents inserts events that belong to no session. Call it in the transaction of the change that the events
// describe, so that both commit together.
func (q *Queries) RecordAuditEvents(ctx context.Context, events ...InsertAuditEventsParams) error {
	_, err := q.InsertAuditEvents(ctx, events)
	return err
}
