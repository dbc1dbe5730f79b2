package session

import (
	"strconv"
	"time"

	"example.com/broker/internal/access"
	"example.com/broker/internal/directory"
	"example.com/broker/internal/identity"
	"example.com/broker/internal/platform/postgres/store"
)

// Session is one task of an agent in one project. It consists of one or more runs, each with its own token. A Session
// that a service returns may be shared between requests, so it must not be modified.
type Session struct {
	// ID is 0 in the result of a dry run.
	ID        int64
	Status    Status
	EndReason EndReason
	Usage     Usage

	// The names in these fields are those at the start. A session outlives the directory entries that it refers to.
	Project        ProjectRef
	Flow           FlowRef
	Owner          Principal
	ServiceAccount Principal
	// StartedBy is the identity of the service that started the session, or empty if its owner did.
	StartedBy string

	Runner    access.Runner
	Source    access.Source
	RequestID string
	Goal      string

	// Message is the job's latest report, or the cause for which the broker ended the session.
	Message   string
	Artifacts []Artifact
	// Pending is nil unless the session waits for its owner's input.
	Pending *PendingInput
	// JobURL is the page of the CI pipeline of the latest run.
	JobURL string
	// Wait is set by the methods of Service that return a session to a reader.
	Wait Wait

	CreatedAt, UpdatedAt time.Time
	EndedAt              *time.Time

	// lease belongs to the latest run, and runIndex is the zero-based index of that run.
	lease    identity.Lease
	runIndex int32
	// touchedAt is the time of the last update or heartbeat. It serves as the version for optimistic locking.
	touchedAt time.Time
	// statusChangedAt is nil until the first change of status.
	statusChangedAt *time.Time
}

// ProjectRef identifies the project of a session.
type ProjectRef struct {
	ID         int64
	Path       string
	TopGroupID int64
}

// FlowRef identifies the flow version that a session runs, and the consumer that enabled it.
type FlowRef struct {
	ID, ConsumerID int64
	Name, Version  string
}

// Principal identifies a user or a service account.
type Principal struct {
	ID       int64
	Username string
}

// PendingInput is the question or the tool call that a session's owner must answer.
type PendingInput struct {
	ID int64
	// Tool and Arguments are set only in StatusToolCallApprovalRequired. Arguments is JSON.
	Tool, Arguments string
}

// Artifact is a link to something that a job created, such as a merge request.
type Artifact struct {
	Kind, Title, URL string
}

// Exchange is a question or an approval request of a run, and the owner's answer to it.
type Exchange struct {
	// Status is the status in which the session waited for the answer.
	Status Status
	// Tool is set for an approval request. Question then holds the arguments of the call.
	Tool, Question string
	Approved       bool
	Answer         string
}

// FormatWebURL returns the URL of the console page of sessionID, on the broker at publicURL.
func FormatWebURL(publicURL string, sessionID int64) string {
	return publicURL + "/sessions/" + formatID(sessionID)
}

// IsRetryable reports whether the session ended for a transient cause, so that a new session may succeed.
func (s *Session) IsRetryable() bool {
	return s.EndReason == EndReasonNotClaimed || s.EndReason == EndReasonHeartbeatLost ||
		s.EndReason == EndReasonLaunchFailed
}

// GetTokenLevel returns the access level with which the token of the latest run was issued.
func (s *Session) GetTokenLevel() access.Level { return s.lease.Level }

// isLiveRun reports whether job is the session's current run, and that run has not ended.
func (s *Session) isLiveRun(job *access.Job) bool {
	return s.Status.HasLiveRun() && s.lease.TokenID == job.TokenID
}

func (s *Session) getOwnership() access.SessionOwnership {
	return access.SessionOwnership{
		SessionID: s.ID, OwnerID: s.Owner.ID, OwnerUsername: s.Owner.Username,
		TopGroupID: s.Project.TopGroupID, StartedBy: s.StartedBy,
	}
}

func (s *Session) getBinding() directory.SessionBinding {
	return directory.SessionBinding{
		ProjectID: s.Project.ID, ProjectPath: s.Project.Path,
		FlowID: s.Flow.ID, FlowName: s.Flow.Name, FlowVersion: s.Flow.Version,
		OwnerID: s.Owner.ID, ServiceAccountID: s.ServiceAccount.ID,
	}
}

// Usage is what the model requests of a session have been charged.
type Usage struct {
	Tokens access.TokenCounts
	Cost   access.Microusd
}

// redactToStatus returns only the ID and the status, for a caller that may act on the session but may not read it.
func (s *Session) redactToStatus() *Session {
	return &Session{ID: s.ID, Status: s.Status, EndReason: s.EndReason}
}

// redactJobOutput returns a copy without the text that the job wrote, for a caller that started the session and may no
// longer read it.
func (s *Session) redactJobOutput() *Session {
	redacted := *s
	redacted.Message, redacted.Artifacts = "", nil
	if s.Pending != nil {
		redacted.Pending = &PendingInput{ID: s.Pending.ID, Tool: s.Pending.Tool}
	}
	return &redacted
}

// newRunEndedError returns SESSION_ENDED for a call that requires a live run.
func (s *Session) newRunEndedError() error {
	return identity.NewRunEndedError(s.ID, store.Status(s.Status))
}

func formatID(id int64) string { return strconv.FormatInt(id, 10) }
