package session

import (
	"cmp"
	"context"
	"errors"
	"runtime/debug"
	"time"

	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/internal/access"
	"example.com/broker/internal/directory"
	brokererrors "example.com/broker/internal/errors"
	"example.com/broker/internal/identity"
)

const maxClaimWaitTimeout = time.Minute

// ErrNoQueuedRun is the result of ClaimNext if no run became available.
var ErrNoQueuedRun = errors.New("no run is queued for this worker")

// ClaimNext assigns the next run that the worker caller may claim. It waits for one for at most waitTimeout, which is
// capped at maxClaimWaitTimeout, and then returns ErrNoQueuedRun. isSandboxed is the worker's statement that it enforces
// allowed_hosts.
func (s *RunService) ClaimNext(
	ctx context.Context, caller *identity.Caller, waitTimeout time.Duration, isSandboxed bool,
) (*Run, error) {
	notifications, unsubscribe := s.waiter.notifier.Subscribe(workerQueueTopic)
	defer unsubscribe()
	deadline := time.Now().Add(min(waitTimeout, maxClaimWaitTimeout))
	for {
		if err := caller.Authorize(access.ActionClaimNext); err != nil {
			return nil, err
		}
		if waitTimeout < 0 {
			return nil, brokererrors.NewInvalidField("waitSeconds", "cannot be negative")
		}
		s.presence.recordPoll(ctx, caller.Service, isSandboxed)
		run, err := s.claimAvailableRun(ctx, caller, deadline)
		if !errors.Is(err, ErrNoQueuedRun) || !time.Now().Before(deadline) {
			return run, err
		}
		retryAt := deadline
		// The end of a halt or of an exclusion sends no notification.
		if time.Until(deadline) > minClaimBackoff && (len(caller.View.Halts) > 0 || s.queue.hasExclusions()) {
			retryAt = time.Now().Add(minClaimBackoff)
		}
		err = s.waiter.waitForNotification(ctx, caller, notifications, retryAt)
		if errors.Is(err, errShuttingDown) {
			return nil, ErrNoQueuedRun
		}
		if err != nil {
			return nil, err
		}
	}
}

// errRunSkipped is the result of claimReservedRun if the worker should try another run.
var errRunSkipped = errors.New("the reserved run cannot be claimed")

// maxClaimOverrun is how long after its deadline a call still tries other runs.
const maxClaimOverrun = 2 * time.Second

// claimAvailableRun claims the first run that is authorized, or returns ErrNoQueuedRun.
func (s *RunService) claimAvailableRun(ctx context.Context, worker *identity.Caller, deadline time.Time) (*Run, error) {
	for {
		run, err := s.claimReservedRun(ctx, worker)
		if !errors.Is(err, errRunSkipped) {
			return run, err
		}
		if time.Since(deadline) > maxClaimOverrun {
			return nil, ErrNoQueuedRun
		}
	}
}

// claimReservedRun reserves one run for worker and claims it.
func (s *RunService) claimReservedRun(ctx context.Context, worker *identity.Caller) (*Run, error) {
	ctx, releaseReservation := context.WithCancel(ctx)
	defer releaseReservation()
	session, err := s.queue.reserveSession(ctx, worker)
	if err != nil {
		return nil, err
	}
	if s.queue.beginRetry(session) {
		go s.retryAuthorization(context.WithoutCancel(ctx), worker.View, session)
		return nil, errRunSkipped
	}
	run, err := s.claimSession(ctx, worker, session)
	switch {
	case err == nil:
		return run, nil
	case isHalted(err):
		s.queue.excludeHaltedFlow(session)
	case errors.Is(err, errPreconditionFailed) || brokererrors.IsDenial(err):
	case ctx.Err() != nil || brokererrors.GetReason(err) == brokerv1.Reason_OUTCOME_UNKNOWN:
		return nil, err
	default:
		s.deferRun(ctx, session, err)
	}
	return nil, errRunSkipped
}

// retryAuthorization repeats an authorization of session that has failed, and ends its backoff if there is a decision.
// It runs in the background, because a worker claims one run at a time and each attempt can last until a timeout.
func (s *RunService) retryAuthorization(ctx context.Context, view *directory.View, session *Session) {
	defer s.logPanic(ctx)
	ctx, cancel := context.WithTimeout(ctx, maxClaimBackoff)
	defer cancel()
	if _, err := s.authorizeQueuedSession(ctx, view, session); err != nil && !brokererrors.IsDenial(err) {
		s.deferRun(ctx, session, err)
		return
	}
	s.queue.endBackoff(session)
	s.store.notifyRunners(session)
}

// deferRun extends the backoff of session and logs cause, which the worker does not receive.
func (s *RunService) deferRun(ctx context.Context, session *Session, cause error) {
	delay := s.queue.extendBackoff(session)
	s.logger.WarnContext(ctx, "failed to authorize a queued run", "session", session.ID, "project", session.Project.Path,
		"retry_after", delay.String(), "cause", cmp.Or(errors.Unwrap(cause), cause))
}

// logPanic, if deferred, logs a panic of a background goroutine, which would otherwise end the process.
func (s *RunService) logPanic(ctx context.Context) {
	if value := recover(); value != nil {
		s.logger.ErrorContext(ctx, "panic in a background lookup", "cause", value, "stack", string(debug.Stack()))
	}
}
