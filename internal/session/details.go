package session

import (
	"context"
	"time"

	"example.com/broker/internal/access"
	"example.com/broker/internal/identity"
	"example.com/broker/internal/platform/postgres/store"
)

const (
	maxTimelineEvents = 200
	// MaxTimelineCharacters is the length to which a timeline cuts a question or an answer. A longer text keeps one more
	// character, so that a reader can tell that it was cut.
	MaxTimelineCharacters = 2000
)

// Details is a session with its history, and the actions that are available to the caller.
type Details struct {
	Session *Session
	// Timeline is ordered oldest first. Truncated reports that earlier events may be missing.
	Timeline  []TimelineEvent
	Truncated bool
	// These flags select the controls to display. Each action is authorized again when it is performed.
	CanAnswer, CanApprove, CanCancel bool
}

// TimelineEvent is one audit event of a session.
type TimelineEvent struct {
	HappenedAt    time.Time
	Action        TimelineAction
	Actor, Detail string
	// Exchange is set for TimelineAsked and TimelineAnswered.
	Exchange *Exchange
}

// TimelineAction is the audit action of a TimelineEvent.
type TimelineAction string

// The actions in a timeline.
const (
	TimelineStarted           TimelineAction = store.AuditSessionStarted
	TimelineClaimed           TimelineAction = store.AuditSessionClaimed
	TimelineAsked             TimelineAction = store.AuditSessionAsked
	TimelineAnswered          TimelineAction = store.AuditSessionAnswered
	TimelineEnded             TimelineAction = store.AuditSessionEnded
	TimelineApprovedToolCall  TimelineAction = store.AuditToolAdmitted
	TimelineGitLabWrite       TimelineAction = store.AuditGitLabWrite
	TimelineRefused           TimelineAction = store.AuditSessionRefused
	TimelineRefusalsTruncated TimelineAction = store.AuditRefusalsTruncated
)

// GetDetails is Get, and also returns the timeline of the session and the actions that caller may perform.
func (s *Service) GetDetails(ctx context.Context, caller *identity.Caller, sessionID int64) (*Details, error) {
	session, err := s.Get(ctx, caller, sessionID)
	if err != nil {
		return nil, err
	}
	timeline, err := s.store.readTimeline(ctx, sessionID)
	if err != nil {
		return nil, err
	}
	ownership, level, err := loadSessionAccess(ctx, caller, session)
	if err != nil {
		return nil, err
	}
	canCancel := caller.Authorize(access.ActionCancel) == nil && caller.CanControlSession(ownership, level)
	canAnswer := caller.Authorize(access.ActionAnswer) == nil &&
		caller.AuthorizeOwnerOrStarter(ownership, access.ActionAnswer) == nil
	needsApprover := session.Status == StatusToolCallApprovalRequired
	return &Details{
		Session:    session,
		Timeline:   timeline,
		Truncated:  len(timeline) == maxTimelineEvents,
		CanAnswer:  canAnswer,
		CanApprove: canAnswer && (!needsApprover || caller.AuthorizeApprover(ownership) == nil),
		CanCancel:  !session.Status.IsFinal() && canCancel,
	}, nil
}
