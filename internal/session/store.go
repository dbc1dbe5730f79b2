package session

import (
	"context"
	"errors"
	"strings"

	"example.com/broker/internal/access"
	"example.com/broker/internal/identity"
	"example.com/broker/internal/platform/postgres"
	"example.com/broker/internal/platform/postgres/store"
)

// errPreconditionFailed is the result of a write that matched no row, because the session was not in the expected state.
var errPreconditionFailed = errors.New("the session is not in the expected state")

// The notification topics. Each session also has its own: see FormatSessionTopic.
const (
	// workerQueueTopic is published when a run is queued for workers.
	workerQueueTopic = "worker_queue"
	// GitLabCITopic is published when a session whose runner is gitlab_ci changes.
	GitLabCITopic = "gitlab_ci"
)

// FormatSessionTopic returns the notification topic that is published when the session sessionID changes.
func FormatSessionTopic(sessionID int64) string { return formatID(sessionID) }

// sessionStore executes all SQL of this package, converts rows to domain types, and publishes a notification after each
// commit. It performs no authorization.
type sessionStore struct {
	db                    *postgres.DB
	notifier              *postgres.Notifier
	activeSessionsPerUser int32
	maxLogBytes           int64
	onSessionCreated      func(*Session)

	reads   *postgres.Batcher[int64, *store.Session]
	inserts *postgres.Batcher[insertRequest, insertResult]
	changes *postgres.Batcher[statusChange, *Session]
	// logAppends is separate from changes, so that a large append does not delay a change of status.
	logAppends *postgres.Batcher[logAppendRequest, struct{}]
	refusals   *refusalRecorder
}

func newSessionStore(ctx context.Context, config Config) *sessionStore {
	s := &sessionStore{
		db:                    config.DB,
		notifier:              config.Notifier,
		activeSessionsPerUser: config.Limits.ActiveSessionsPerUser,
		maxLogBytes:           config.Limits.MaxLogBytes,
		onSessionCreated:      config.OnSessionCreated,
		refusals:              newRefusalRecorder(config.DB),
	}
	s.reads = postgres.NewLookupBatcher(ctx, s.listRowsByID, func(row *store.Session) int64 { return row.ID })
	s.inserts = postgres.NewBatcher(ctx, s.insertBatch)
	s.changes = postgres.NewBatcher(ctx, s.changeBatch)
	s.logAppends = postgres.NewBatcher(ctx, s.appendLogBatch)
	return s
}

// publishChange notifies the watchers and the runners of session.
func (s *sessionStore) publishChange(session *Session) {
	s.notifier.Publish(FormatSessionTopic(session.ID))
	s.notifyRunners(session)
}

// notifyRunners notifies the runners that must react to the current status of session.
func (s *sessionStore) notifyRunners(session *Session) {
	switch {
	case session.Runner == access.RunnerGitLabCI:
		s.notifier.Publish(GitLabCITopic)
	case session.Runner == access.RunnerWorker && session.Status == StatusCreated:
		s.notifier.Publish(workerQueueTopic)
	}
}

// convertRow converts a row of the table sessions to a Session.
func convertRow(row *store.Session) *Session {
	session := &Session{
		ID:             row.ID,
		Status:         Status(row.Status),
		EndReason:      EndReason(row.EndReason),
		Project:        ProjectRef{ID: row.ProjectID, Path: row.ProjectPath, TopGroupID: row.GroupID},
		Flow:           FlowRef{ID: row.FlowID, ConsumerID: row.ConsumerID, Name: row.FlowName, Version: row.FlowVersion},
		Owner:          Principal{ID: row.OwnerID, Username: row.OwnerUsername},
		ServiceAccount: Principal{ID: row.AccountID, Username: row.AccountUsername},
		StartedBy:      row.StartedBy,
		Runner:         access.Runner(row.Runner),
		Source:         access.Source(row.Source),
		RequestID:      row.RequestID,
		Goal:           row.Goal,
		Message:        row.Message,
		JobURL:         row.JobURL,
		CreatedAt:      row.CreatedAt,
		UpdatedAt:      row.UpdatedAt,
		EndedAt:        row.EndedAt,
		lease: identity.Lease{
			TokenID:   row.TokenID,
			Level:     access.Level(row.TokenLevel),
			ExpiresAt: row.TokenExpiresAt,
		},
		runIndex:        row.Answers,
		touchedAt:       row.TouchedAt,
		statusChangedAt: row.StatusChangedAt,
	}
	session.Usage = Usage{
		Tokens: access.TokenCounts{
			Input:      row.InputTokens,
			CacheRead:  row.CacheReadTokens,
			CacheWrite: row.CacheWriteTokens,
			Output:     row.OutputTokens,
		},
		Cost: access.Microusd(row.CostMicrousd),
	}
	if row.BudgetRefusal != "" && row.EndedAt != nil {
		session.Message = strings.TrimSpace(row.BudgetRefusal + "\n\n" + row.Message)
	}
	for _, artifact := range row.Artifacts {
		session.Artifacts = append(session.Artifacts, Artifact(artifact))
	}
	if row.PendingID != 0 {
		session.Pending = &PendingInput{ID: row.PendingID}
		// In any other status, these columns hold the values of an earlier call.
		if session.Status == StatusToolCallApprovalRequired {
			session.Pending.Tool, session.Pending.Arguments = row.PendingTool, row.PendingArguments
		}
	}
	return session
}

func convertRows(rows []store.Session) []*Session {
	sessions := make([]*Session, len(rows))
	for i := range rows {
		sessions[i] = convertRow(&rows[i])
	}
	return sessions
}
