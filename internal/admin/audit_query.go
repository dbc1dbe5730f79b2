package admin

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"

	"example.com/broker/internal/platform/postgres"
	"example.com/broker/internal/platform/postgres/store"
)

// auditQuery holds the resolved filters and the page bounds of a list of audit events.
type auditQuery struct {
	store.ListAuditEventsParams
	// recordedUsername and recordedProjectPath are names that the directory did not resolve to a user or a project.
	recordedUsername, recordedProjectPath string
}

// listEvents returns the events that match q, newest first. It first converts the names and times of q to IDs, because
// the indexes that return events in order contain IDs.
func (q *auditQuery) listEvents(ctx context.Context, db *postgres.DB) ([]store.AuditEvent, error) {
	return db.ReadWithCustomPlan(ctx, func(ctx context.Context, queries *store.Queries) ([]store.AuditEvent, error) {
		err := q.resolveRecordedNames(ctx, queries)
		if errors.Is(err, pgx.ErrNoRows) {
			return nil, nil
		}
		if err != nil {
			return nil, err
		}
		if err := q.narrowIDRange(ctx, queries); err != nil {
			return nil, err
		}
		if q.hasOnlyGroupFilter() {
			return queries.ListGroupAuditEvents(ctx, store.ListGroupAuditEventsParams{
				GroupID: q.GroupID, ProjectIds: q.GroupProjectIds, Since: q.Since, Until: q.Until,
				FirstID: q.FirstID, BeforeID: q.BeforeID, MaxRows: q.MaxRows,
			})
		}
		return queries.ListAuditEvents(ctx, q.ListAuditEventsParams)
	})
}

// hasOnlyGroupFilter reports whether q has a group, and no other filter whose index returns events in order.
func (q *auditQuery) hasOnlyGroupFilter() bool {
	return q.GroupID != 0 && q.UserID == 0 && q.AccountID == 0 && q.ProjectID == 0 && q.SessionID == 0 &&
		q.Action == "" && q.Actor == ""
}

// resolveRecordedNames sets the IDs that last had the recorded names. It returns pgx.ErrNoRows for an unknown name.
func (q *auditQuery) resolveRecordedNames(ctx context.Context, queries *store.Queries) error {
	if q.recordedUsername != "" {
		account, err := queries.FindRecordedAccount(ctx, q.recordedUsername)
		if err != nil {
			return err
		}
		q.UserID, q.AccountID = account.UserID, account.AccountID
	}
	var err error
	if q.recordedProjectPath != "" {
		q.ProjectID, err = queries.FindRecordedProjectID(ctx, q.recordedProjectPath)
	}
	return err
}

// narrowIDRange restricts the IDs of q to the range that contains the events between Since and Until.
func (q *auditQuery) narrowIDRange(ctx context.Context, queries *store.Queries) error {
	if q.Since != nil {
		firstID, err := queries.GetFirstAuditEventID(ctx, *q.Since)
		if err != nil {
			return err
		}
		if firstID == 0 {
			q.BeforeID = 0
		}
		q.FirstID = firstID
	}
	if q.Until != nil {
		lastID, err := queries.GetLastAuditEventID(ctx, *q.Until)
		if err != nil {
			return err
		}
		q.BeforeID = min(q.BeforeID, lastID+1)
	}
	return nil
}
