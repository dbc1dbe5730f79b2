package session

import (
	"context"

	"example.com/broker/internal/platform/postgres"
	"example.com/broker/internal/platform/postgres/store"
)

// insertRequest is an authorized session, and the conditions under which its authorization is still valid.
type insertRequest struct {
	session *Session
	// revision is the directory revision at which the session was authorized.
	revision int64
	// cachedTokenHash, if set, identifies the caller's token, which must not be revoked.
	cachedTokenHash []byte
}

// insertOutcome says whether a session was inserted. The query InsertSessions documents the values.
type insertOutcome string

const (
	insertCreated      insertOutcome = "created"
	insertStale        insertOutcome = "stale"
	insertLimitReached insertOutcome = "limit_reached"
	insertDuplicate    insertOutcome = "duplicate"
)

type insertResult struct {
	outcome insertOutcome
	// session is set if outcome is insertCreated.
	session *Session
}

// insertSession inserts the session of request in the next batch, and waits for the commit.
func (s *sessionStore) insertSession(ctx context.Context, request insertRequest) (insertResult, error) {
	return s.inserts.SubmitWrite(ctx, request)
}

// insertBatch inserts requests with one statement, and stores the outcome of each at the same index of results. If
// Postgres rejects a row, such as one above its owner's session limit, it inserts each half separately.
func (s *sessionStore) insertBatch(
	ctx context.Context, requests []insertRequest, results []postgres.BatchResult[insertResult],
) {
	rows, err := s.db.Write(ctx, func(ctx context.Context, queries *store.Queries) ([]store.InsertSessionsRow, error) {
		return queries.InsertSessions(ctx, s.buildInsertParams(requests))
	})
	if middle := len(requests) / 2; middle > 0 && postgres.IsRowRejected(err) {
		s.insertBatch(ctx, requests[:middle], results[:middle])
		s.insertBatch(ctx, requests[middle:], results[middle:])
		return
	}
	if postgres.IsConstraintViolation(err, "within_session_limit") { // an insert on another replica reached it first
		results[0].Value.outcome = insertLimitReached
		return
	}
	rowsByTokenID := postgres.IndexRows(rows, func(row *store.InsertSessionsRow) string { return row.TokenID })
	for i, request := range requests {
		if err != nil {
			results[i].Err = err
			continue
		}
		session := request.session
		row := rowsByTokenID[session.lease.TokenID]
		results[i].Value.outcome = insertOutcome(row.Outcome)
		if results[i].Value.outcome == insertCreated {
			session.ID, session.CreatedAt, session.UpdatedAt = row.ID, row.CreatedAt, row.CreatedAt
			results[i].Value.session = session
			s.notifyRunners(session)
			if s.onSessionCreated != nil {
				s.onSessionCreated(session)
			}
		}
	}
}

// buildInsertParams transposes requests into one array for each column.
func (s *sessionStore) buildInsertParams(requests []insertRequest) store.InsertSessionsParams {
	params := store.InsertSessionsParams{SessionLimit: s.activeSessionsPerUser}
	for _, request := range requests {
		session := request.session
		params.Revisions = append(params.Revisions, request.revision)
		params.CachedTokenHashes = append(params.CachedTokenHashes, request.cachedTokenHash)
		params.Statuses = append(params.Statuses, string(session.Status))
		params.GroupIds = append(params.GroupIds, session.Project.TopGroupID)
		params.ProjectIds = append(params.ProjectIds, session.Project.ID)
		params.ProjectPaths = append(params.ProjectPaths, session.Project.Path)
		params.ConsumerIds = append(params.ConsumerIds, session.Flow.ConsumerID)
		params.FlowIds = append(params.FlowIds, session.Flow.ID)
		params.FlowNames = append(params.FlowNames, session.Flow.Name)
		params.FlowVersions = append(params.FlowVersions, session.Flow.Version)
		params.Runners = append(params.Runners, string(session.Runner))
		params.OwnerIds = append(params.OwnerIds, session.Owner.ID)
		params.OwnerUsernames = append(params.OwnerUsernames, session.Owner.Username)
		params.AccountIds = append(params.AccountIds, session.ServiceAccount.ID)
		params.AccountUsernames = append(params.AccountUsernames, session.ServiceAccount.Username)
		params.StartedBy = append(params.StartedBy, session.StartedBy)
		params.Sources = append(params.Sources, string(session.Source))
		params.RequestIds = append(params.RequestIds, session.RequestID)
		params.Goals = append(params.Goals, session.Goal)
		params.TokenIds = append(params.TokenIds, session.lease.TokenID)
		params.TokenLevels = append(params.TokenLevels, int32(session.lease.Level))
		params.TokenExpiries = append(params.TokenExpiries, session.lease.ExpiresAt)
	}
	return params
}
