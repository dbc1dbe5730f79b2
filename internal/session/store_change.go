package session

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"example.com/broker/internal/access"
	brokererrors "example.com/broker/internal/errors"
	"example.com/broker/internal/identity"
	"example.com/broker/internal/platform/postgres"
	"example.com/broker/internal/platform/postgres/store"
	"example.com/broker/internal/platform/text"
)

// statusChange applies a transition to one session. The UPDATE checks its preconditions atomically.
type statusChange struct {
	transition *transition
	sessionID  int64
	// ifTokenID and ifTouchedAt, if set, must equal the session's values.
	ifTokenID   string
	ifTouchedAt time.Time

	// message, if not nil, replaces the session's message.
	message *string
	// pendingID is the exchange for which the session waits after the change, or 0.
	pendingID int64
	// lease, if set, replaces the session's lease.
	lease identity.Lease

	// actor is nil for a change that the broker makes without a caller.
	actor       *identity.Caller
	auditDetail string
}

// newAccessLostChange returns the change that stops sessionID, and stores the guidance of denial as its message.
func newAccessLostChange(transition *transition, sessionID int64, denial error) statusChange {
	return statusChange{
		transition:  transition,
		sessionID:   sessionID,
		message:     new(denial.Error()),
		auditDetail: brokererrors.GetReason(denial).String(),
	}
}

// changeStatus applies change in the next batch, and returns the updated session or errPreconditionFailed.
func (s *sessionStore) changeStatus(ctx context.Context, change statusChange) (*Session, error) {
	return s.changes.SubmitWrite(ctx, change)
}

// changeStatuses applies changes immediately, and returns the result of each, as changeStatus does, at the same index.
func (s *sessionStore) changeStatuses(ctx context.Context, changes []statusChange) []postgres.BatchResult[*Session] {
	results := make([]postgres.BatchResult[*Session], len(changes))
	s.changeBatch(ctx, changes, results)
	return results
}

// changeBatch applies changes in order. It starts a new statement whenever a session repeats, because one UPDATE can
// change a row only once.
func (s *sessionStore) changeBatch(
	ctx context.Context, changes []statusChange, results []postgres.BatchResult[*Session],
) {
	for len(changes) > 0 {
		count := countLeadingDistinctSessions(changes)
		s.changeDistinctSessions(ctx, changes[:count], results[:count])
		changes, results = changes[count:], results[count:]
	}
}

// changeDistinctSessions applies changes with one statement. If Postgres rejects a row, it applies each half separately,
// so that only the change with that row fails.
func (s *sessionStore) changeDistinctSessions(
	ctx context.Context, changes []statusChange, results []postgres.BatchResult[*Session],
) {
	updated, err := s.db.Write(ctx, func(ctx context.Context, queries *store.Queries) (map[int64]*Session, error) {
		return updateStatuses(ctx, queries, changes...)
	})
	if middle := len(changes) / 2; middle > 0 && postgres.IsRowRejected(err) {
		s.changeDistinctSessions(ctx, changes[:middle], results[:middle])
		s.changeDistinctSessions(ctx, changes[middle:], results[middle:])
		return
	}
	for i, change := range changes {
		session, wasUpdated := updated[change.sessionID]
		if err != nil || !wasUpdated {
			results[i].Err = cmp.Or(err, errPreconditionFailed)
			continue
		}
		results[i].Value = session
		s.publishChange(session)
	}
}

// countLeadingDistinctSessions returns the length of the longest prefix of changes in which no session repeats.
func countLeadingDistinctSessions(changes []statusChange) int {
	seenIDs := make(map[int64]bool, len(changes))
	for _, change := range changes {
		if seenIDs[change.sessionID] {
			break
		}
		seenIDs[change.sessionID] = true
	}
	return len(seenIDs)
}

// updateStatuses executes changes in one statement, and returns the updated sessions by ID.
func updateStatuses(ctx context.Context, queries *store.Queries, changes ...statusChange) (map[int64]*Session, error) {
	var params store.UpdateSessionStatusesParams
	for _, change := range changes {
		actorName, actorID := change.getAuditActor()
		params.Ids = append(params.Ids, change.sessionID)
		params.FromStatuses = append(params.FromStatuses, strings.Join(text.ToStrings(change.transition.from), " "))
		params.IfTokenIds = append(params.IfTokenIds, change.ifTokenID)
		params.IfTouchedAts = append(params.IfTouchedAts, change.ifTouchedAt)
		params.ToStatuses = append(params.ToStatuses, string(change.transition.to))
		params.EndReasons = append(params.EndReasons, string(change.transition.endReason))
		params.PendingIds = append(params.PendingIds, change.pendingID)
		params.SetsMessages = append(params.SetsMessages, change.message != nil)
		params.Messages = append(params.Messages, toPostgresText(*cmp.Or(change.message, new(""))))
		params.TokenIds = append(params.TokenIds, change.lease.TokenID)
		params.TokenLevels = append(params.TokenLevels, int32(change.lease.Level))
		params.TokenExpiries = append(params.TokenExpiries, change.lease.ExpiresAt)
		params.Actions = append(params.Actions, change.transition.auditAction)
		params.Actors = append(params.Actors, actorName)
		params.ActorIds = append(params.ActorIds, actorID)
		params.Details = append(params.Details, change.formatAuditDetail())
	}
	rows, err := queries.UpdateSessionStatuses(ctx, params)
	updated := make(map[int64]*Session, len(rows))
	for i := range rows {
		updated[rows[i].ID] = convertRow((*store.Session)(&rows[i]))
	}
	return updated, err
}

// toPostgresText replaces the NUL characters and invalid UTF-8 in value, for which Postgres rejects a whole statement.
func toPostgresText(value string) string {
	return strings.ReplaceAll(strings.ToValidUTF8(value, "\uFFFD"), "\x00", "\uFFFD")
}

// getAuditActor returns the name of the actor, and its ID if it is a user.
func (c statusChange) getAuditActor() (name string, userID int64) {
	switch {
	case c.actor == nil:
		return store.AuditActorBroker, 0
	case c.actor.User != nil:
		return c.actor.String(), c.actor.User.ID
	}
	return c.actor.String(), 0
}

// formatAuditDetail returns the detail of the audit event. For a final transition, it begins with the end reason.
func (c statusChange) formatAuditDetail() string {
	if c.transition.endReason == EndReasonNone {
		return cmp.Or(c.auditDetail, string(c.transition.to))
	}
	return strings.TrimSpace(string(c.transition.endReason) + " " + c.auditDetail)
}

// recordHeartbeat updates the heartbeat time of the run of job. It publishes nothing, because no visible field changes.
func (s *sessionStore) recordHeartbeat(ctx context.Context, job *access.Job) (*Session, error) {
	return s.db.Write(ctx, func(ctx context.Context, queries *store.Queries) (*Session, error) {
		return updateHeartbeat(ctx, queries, job, "")
	})
}

// updateHeartbeat updates the heartbeat time, and the message unless it is empty. It returns errPreconditionFailed if
// the run of job is not live.
func updateHeartbeat(ctx context.Context, queries *store.Queries, job *access.Job, message string) (*Session, error) {
	row, err := queries.RecordHeartbeat(ctx, store.RecordHeartbeatParams{
		ID: job.SessionID, TokenID: job.TokenID, Message: message,
	})
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, errPreconditionFailed
	}
	if err != nil {
		return nil, err
	}
	return convertRow(&row), nil
}

func (s *sessionStore) requeueRun(ctx context.Context, sessionID int64) error {
	return s.db.Exec(ctx, func(ctx context.Context, queries *store.Queries) error {
		return queries.RequeueRun(ctx, sessionID)
	})
}

func (s *sessionStore) recordGitLabWrite(ctx context.Context, job *access.Job, detail string) error {
	return s.db.Exec(ctx, func(ctx context.Context, queries *store.Queries) error {
		return insertRunAuditEvent(ctx, queries, job, store.AuditGitLabWrite, detail)
	})
}

// insertRunAuditEvent records an action of job. It returns SESSION_ENDED if the run of job has ended.
func insertRunAuditEvent(ctx context.Context, queries *store.Queries, job *access.Job, action, detail string) error {
	rowCount, err := queries.InsertRunAuditEvent(ctx, store.InsertRunAuditEventParams{
		SessionID: job.SessionID, TokenID: job.TokenID, Action: action, Detail: detail,
	})
	if err == nil && rowCount == 0 {
		return brokererrors.NewRunEnded(job.SessionID, string(StatusRunning))
	}
	return err
}
