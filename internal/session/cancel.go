package session

import (
	"context"
	"errors"

	"example.com/broker/internal/access"
	brokererrors "example.com/broker/internal/errors"
	"example.com/broker/internal/identity"
)

// CancelResult is the result of a successful cancel.
type CancelResult struct {
	Session *Session
	// PushedBranches holds the branches to which the session sent a push. GitLab may have rejected one.
	PushedBranches []string
}

// Cancel stops the session sessionID, which invalidates its token. It is idempotent. It requires
// Caller.CanControlSession. The owner may always cancel, even after losing their role or while it cannot be read.
func (s *Service) Cancel(ctx context.Context, caller *identity.Caller, sessionID int64) (*CancelResult, error) {
	if err := caller.Authorize(access.ActionCancel); err != nil {
		return nil, err
	}
	session, err := s.store.getSession(ctx, sessionID)
	if err != nil {
		return nil, err
	}
	ownership, level, readErr := loadSessionAccess(ctx, caller, session)
	canRead := readErr == nil && caller.CanReadSession(ownership, level)
	switch {
	case caller.IsOwner(ownership):
	case readErr != nil:
		return nil, readErr
	case !canRead:
		return nil, brokererrors.NewSessionNotFound(sessionID)
	case !caller.CanControlSession(ownership, level):
		return nil, brokererrors.NewProjectRoleTooLow("canceling another user's session", brokererrors.RoleMismatch{
			Project: session.Project.Path, Role: level.String(), RequiredRole: access.Maintainer.String(),
		})
	}

	session, err = s.store.changeStatus(
		ctx,
		statusChange{transition: cancelTransition, sessionID: sessionID, actor: caller},
	)
	if errors.Is(err, errPreconditionFailed) { // the session has already ended
		session, err = s.store.getSession(ctx, sessionID)
	}
	switch {
	case err != nil:
		return nil, err
	case session.EndReason != EndReasonCanceled:
		return nil, session.newRunEndedError()
	case !canRead:
		return &CancelResult{Session: session.redactToStatus()}, nil
	}
	// The session has ended, so a failure to list its branches must not be reported as a failure to cancel it.
	branches, _ := s.store.listPushedBranches(ctx, sessionID)
	return &CancelResult{Session: session, PushedBranches: branches}, nil
}
