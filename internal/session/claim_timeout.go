package session

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"example.com/broker/internal/directory"
	brokererrors "example.com/broker/internal/errors"
)

// backgroundLookupTimeout bounds the time for which GitLab can delay one step of a periodic job.
const backgroundLookupTimeout = 4 * time.Second

// renewHaltedRuns restarts the claim timeout of every queued run that a halt covers, once a sixth of it has passed.
// Renewing in each pass would rewrite the whole queue every few seconds.
func (s *RunService) renewHaltedRuns(ctx context.Context) error {
	view, err := s.authenticator.GetCurrentView(ctx)
	if err != nil || len(view.Halts) == 0 {
		return err
	}
	minAge := s.limits.ClaimTimeout / 6
	bindings, err := s.store.listQueuedBindings(ctx, minAge)
	if err != nil {
		return err
	}
	lookupCtx, cancel := context.WithTimeout(ctx, backgroundLookupTimeout)
	defer cancel()
	haltedBindings := slices.DeleteFunc(bindings, func(binding directory.SessionBinding) bool {
		return !slices.ContainsFunc(view.Halts, func(halt directory.Halt) bool {
			// After a failed lookup, renewBlockedRuns checks the run before it expires.
			isCovered, _ := view.HaltCoversSession(lookupCtx, halt, binding)
			return isCovered
		})
	})
	if len(haltedBindings) == 0 {
		return nil
	}
	return s.store.renewQueuedRuns(ctx, haltedBindings, minAge)
}

// renewBlockedRuns restarts the claim timeout of each of expiredSessions for which isRunBlocked holds. That changes its
// TouchedAt, so the change that would end it has no effect.
func (s *RunService) renewBlockedRuns(ctx context.Context, expiredSessions []expiredSession) error {
	unclaimedSessions := slices.DeleteFunc(slices.Clone(expiredSessions), func(expired expiredSession) bool {
		return expired.timeout != claimTimeout
	})
	if len(unclaimedSessions) == 0 {
		return nil
	}
	view, err := s.authenticator.GetCurrentView(ctx)
	if err != nil {
		return err
	}
	usages, err := s.store.listSlotUsage(ctx)
	if err != nil {
		return err
	}
	errs := make([]error, len(unclaimedSessions))
	var goroutines sync.WaitGroup
	for i, expired := range unclaimedSessions {
		goroutines.Go(func() {
			defer s.logPanic(ctx)
			if s.isRunBlocked(ctx, view, usages, expired.SessionID) {
				errs[i] = s.store.requeueRun(ctx, expired.SessionID)
			}
		})
	}
	goroutines.Wait()
	return cmp.Or(errs...)
}

// isRunBlocked reports whether the run of sessionID is halted, cannot be authorized because of an outage, was queued for
// the workers of a top-level group that its project has left, or waits for the jobs of another owner.
func (s *RunService) isRunBlocked(ctx context.Context, view *directory.View, usages []slotUsage, sessionID int64) bool {
	ctx, cancel := context.WithTimeout(ctx, backgroundLookupTimeout)
	defer cancel()
	session, err := s.store.getSession(ctx, sessionID)
	if err != nil {
		return true
	}
	grant, err := s.authorizeQueuedSession(ctx, view, session)
	if err != nil {
		return isHalted(err) || !brokererrors.IsDenial(err)
	}
	return grant.GetProject().Group.ID != session.Project.TopGroupID || isBelowFairShare(view, usages, session)
}

// isBelowFairShare reports whether another owner has more live runs than the owner of session, on the workers that may
// claim session.
func isBelowFairShare(view *directory.View, usages []slotUsage, session *Session) bool {
	runCountsByOwner := map[int64]int64{}
	var maxRunCount int64
	for _, usage := range usages {
		worker := view.FindServiceByIdentity(strings.TrimPrefix(usage.ClaimedBy, "service:"))
		if session.isClaimableBy(worker) {
			runCountsByOwner[usage.OwnerID] += usage.RunCount
			maxRunCount = max(maxRunCount, runCountsByOwner[usage.OwnerID])
		}
	}
	return runCountsByOwner[session.Owner.ID] < maxRunCount
}
