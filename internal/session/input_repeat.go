package session

import (
	"context"

	"example.com/broker/internal/access"
	"example.com/broker/internal/identity"
	"example.com/broker/internal/platform/postgres/store"
)

// IsInputRecorded reports whether the pending input input.PendingID has been answered with exactly input. A caller uses
// it after a refusal of SendInput, to tell a repeated submission from a lost answer.
func (s *Service) IsInputRecorded(ctx context.Context, caller *identity.Caller, input Input) (bool, error) {
	if err := caller.Authorize(access.ActionAnswer); err != nil {
		return false, err
	}
	if err := input.validate(); err != nil {
		return false, err
	}
	session, err := s.getReadableSession(ctx, caller, input.SessionID)
	if err != nil {
		return false, err
	}
	if err := caller.AuthorizeOwnerOrStarter(session.getOwnership(), access.ActionAnswer); err != nil {
		return false, err
	}
	return s.store.db.Read(ctx, func(ctx context.Context, queries *store.Queries) (bool, error) {
		return queries.HasAnswer(ctx, store.HasAnswerParams{
			ID: input.PendingID, SessionID: session.ID, Approved: *input.Approved, Answer: caller.MaskToken(input.Message),
		})
	})
}
