package session

import (
	"context"
	"errors"

	"example.com/broker/internal/access"
	brokererrors "example.com/broker/internal/errors"
	"example.com/broker/internal/identity"
	"example.com/broker/internal/platform/postgres"
)

// finishWithoutInsert returns the result of a start that inserted no row. If the request ID belongs to an existing
// session and the project check passed, the result is that session, even if decision is now a denial. Otherwise it is
// the denial, or the preview of a dry run.
func (s *Service) finishWithoutInsert(
	ctx context.Context, caller *identity.Caller, request StartRequest, decision startDecision,
) (*StartResult, error) {
	if decision.visibleMembership == nil {
		return nil, decision.denial
	}
	if request.RequestID != "" {
		membership := *decision.visibleMembership
		existing, err := s.store.getSessionByRequestID(ctx, membership.User.ID, getServiceName(caller), request.RequestID)
		if err == nil {
			return s.replayStart(ctx, caller, request, membership, existing)
		}
		if !errors.Is(err, postgres.ErrNotFound) {
			return nil, err
		}
	}
	switch {
	case decision.denial != nil:
		denial := brokererrors.WithNoSessionStarted(decision.denial)
		if isLimitReached(denial) {
			denial = denial.WithActiveSessions(s.listActiveSessions(ctx, caller, decision.visibleMembership.User.ID))
		}
		return nil, denial
	case request.DryRun:
		return &StartResult{Session: newSession(caller, decision.grant, request)}, nil
	}
	return nil, errStaleCaller // retention deleted the duplicate after the INSERT, so another attempt can succeed
}

// replayStart returns existing, the session that an earlier call with the same request ID created. It returns
// REQUEST_ID_REUSED if the project, the flow or the goal of request differs.
func (s *Service) replayStart(
	ctx context.Context, caller *identity.Caller, request StartRequest, membership access.ProjectMembership,
	existing *Session,
) (*StartResult, error) {
	isSameFlow := request.Target.Flow.Matches(existing.Flow.Name, existing.Flow.ID, existing.Flow.ConsumerID)
	if !isSameFlow || existing.Project.ID != membership.Project.ID || existing.Goal != request.Goal {
		return nil, brokererrors.NewRequestIDReused(existing.ID)
	}
	result := &StartResult{Session: existing, Replayed: true}
	if !caller.CanReadSession(existing.getOwnership(), membership.Level) {
		result.Session = existing.redactJobOutput()
	}
	if request.DryRun || caller.Source != access.SourceRPC || !existing.isFirstCallerRunLive() {
		return result, nil
	}

	// The caller may have lost the first response, so sign the same token again if the session is still authorized.
	grant, err := authorizeNextRun(ctx, s.store, caller.View, existing)
	if brokererrors.IsDenial(err) {
		return result, nil
	}
	if err != nil {
		return nil, err
	}
	signer, err := s.issuer.GetSigner(ctx, caller.View.Revision)
	if err != nil {
		return nil, err
	}
	if result.Credentials, err = signer.IssueCredentials(grant, existing.ID, existing.lease); err != nil {
		return nil, err
	}
	return result, nil
}

// isFirstCallerRunLive reports whether the token that the start returned to its caller is still valid.
func (s *Session) isFirstCallerRunLive() bool {
	return s.Runner == access.RunnerCaller && s.runIndex == 0 && s.Status.HasLiveRun() && !s.lease.IsExpired()
}
