package session

import (
	"context"
	"math"
	"slices"

	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/internal/access"
	brokererrors "example.com/broker/internal/errors"
	"example.com/broker/internal/identity"
	"example.com/broker/internal/platform/text"
)

// A refusal at the session limit names the oldest maxNamedSessions of the owner's newest maxLimitCandidates sessions.
const (
	maxNamedSessions   = 10
	maxLimitCandidates = 50
)

// isLimitReached reports whether refusal, which may be nil, is that of the session limit.
func isLimitReached(refusal *brokererrors.Refusal) bool {
	return refusal != nil && refusal.Reason == brokerv1.Reason_SESSION_LIMIT_REACHED
}

// listActiveSessions returns the sessions that count toward the limit of ownerID and that caller may read, oldest
// first. It only improves a refusal, so after a failed lookup it returns those that it has checked.
func (s *Service) listActiveSessions(
	ctx context.Context, caller *identity.Caller, ownerID int64,
) []brokererrors.SessionSummary {
	if caller.Authorize(access.ActionRead) != nil {
		return nil
	}
	candidates, _ := s.store.listPage(ctx, pageQuery{
		OwnerID: ownerID, Statuses: text.ToStrings(fromActive), BeforeID: math.MaxInt64, MaxRows: maxLimitCandidates,
	})
	var summaries []brokererrors.SessionSummary
	for _, session := range slices.Backward(candidates) {
		canRead, err := canReadSession(ctx, caller, session)
		if err != nil || len(summaries) == maxNamedSessions {
			break
		}
		if canRead {
			summaries = append(summaries, brokererrors.SessionSummary{
				ID: session.ID, Status: string(session.Status), Project: session.Project.Path,
			})
		}
	}
	return summaries
}

// nameActiveSessions adds the sessions of the user in facts to each refusal of the session limit in flows.
func (s *Service) nameActiveSessions(
	ctx context.Context, caller *identity.Caller, facts access.Facts, flows []access.FlowEvaluation,
) {
	if len(flows) == 0 || facts.ActiveSessionCount < facts.SessionLimit {
		return
	}
	sessions := s.listActiveSessions(ctx, caller, facts.Membership.User.ID)
	for _, flow := range flows {
		for i, check := range flow.Checks {
			if isLimitReached(check.Refusal) {
				flow.Checks[i].Refusal = check.Refusal.WithActiveSessions(sessions)
			}
		}
	}
}
