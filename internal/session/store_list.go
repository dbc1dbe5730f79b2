package session

import (
	"context"

	"example.com/broker/internal/platform/postgres/store"
	"example.com/broker/internal/platform/text"
)

// maxEndedSessionIDs is the number of recently updated sessions from which a list scans in ID order instead of by ID.
const maxEndedSessionIDs = 500

// storedStatuses holds every status that a stored session can have.
var storedStatuses = text.ToStrings([]store.Status{
	store.StatusCreated, store.StatusRunning, store.StatusFinished, store.StatusFailed, store.StatusStopped,
	store.StatusInputRequired, store.StatusPlanApprovalRequired, store.StatusToolCallApprovalRequired, store.StatusIdle,
})

// pageQuery holds the resolved filters and the page bounds of a list. A zero filter matches every session.
type pageQuery = store.ListFilteredSessionsParams

// listPage returns the sessions that match query, newest first.
func (s *sessionStore) listPage(ctx context.Context, query pageQuery) ([]*Session, error) {
	if len(query.Statuses) == 0 && (query.FlowName != "" || query.UpdatedAfter != nil) {
		query.Statuses = storedStatuses
	}
	if query.OwnerID != 0 && query.ProjectID == 0 && query.StartedBy == "" && len(query.Statuses) == 0 {
		return s.db.Read(ctx, func(ctx context.Context, queries *store.Queries) ([]*Session, error) {
			rows, err := queries.ListOwnerSessions(ctx, store.ListOwnerSessionsParams{
				OwnerID: query.OwnerID, BeforeID: query.BeforeID, MaxRows: query.MaxRows,
			})
			return convertRows(rows), err
		})
	}
	return s.db.ReadWithCustomPlan(ctx, func(ctx context.Context, queries *store.Queries) ([]*Session, error) {
		var err error
		if query.EndedIds, err = listEndedSessionIDs(ctx, queries, query); err != nil {
			return nil, err
		}
		rows, err := queries.ListFilteredSessions(ctx, query)
		return convertRows(rows), err
	})
}

// listEndedSessionIDs returns the IDs of the ended sessions that match query.UpdatedAfter, or nil if that is unset or
// matches too many. Without them, a scan in ID order that finds less than a page would read the rest of the table.
func listEndedSessionIDs(ctx context.Context, queries *store.Queries, query pageQuery) ([]int64, error) {
	if query.UpdatedAfter == nil {
		return nil, nil
	}
	sessionIDs, err := queries.ListEndedSessionIDs(ctx, store.ListEndedSessionIDsParams{
		UpdatedAfter: *query.UpdatedAfter, BeforeID: query.BeforeID, MaxRows: maxEndedSessionIDs,
	})
	if err != nil || len(sessionIDs) == maxEndedSessionIDs {
		return nil, err
	}
	return append([]int64{}, sessionIDs...), nil
}
