package session

import (
	"context"

	"example.com/broker/internal/platform/postgres/store"
)

// This file has the queries whose results appear only in guidance.

const maxPushedBranches = 20

// listPushedBranches returns up to maxPushedBranches branches to which sessionID sent a push, sorted.
func (s *sessionStore) listPushedBranches(ctx context.Context, sessionID int64) ([]string, error) {
	return s.db.Read(ctx, func(ctx context.Context, queries *store.Queries) ([]string, error) {
		return queries.ListPushedBranches(ctx, sessionID, maxPushedBranches)
	})
}

// hasRecentServiceRequest reports whether a recent session of the service startedBy has requestID, for any owner.
func (s *sessionStore) hasRecentServiceRequest(ctx context.Context, startedBy, requestID string) (bool, error) {
	return s.db.Read(ctx, func(ctx context.Context, queries *store.Queries) (bool, error) {
		return queries.HasRecentServiceRequest(ctx, startedBy, requestID)
	})
}
