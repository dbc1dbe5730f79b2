package session

import (
	"context"
	"errors"
	"time"

	brokererrors "example.com/broker/internal/errors"
	"example.com/broker/internal/identity"
	"example.com/broker/internal/platform/limit"
	"example.com/broker/internal/platform/postgres"
)

// keepaliveInterval is below the idle timeout of common proxies. It also bounds the delay after a lost notification.
const keepaliveInterval = 15 * time.Second

var errShuttingDown = brokererrors.NewShuttingDown()

// Watch calls send with the session sessionID now and after each change, until the session ends. After
// keepaliveInterval without a change, it calls send with isKeepalive set. It authenticates and authorizes caller again
// before each call.
func (s *Service) Watch(
	ctx context.Context, caller *identity.Caller, sessionID int64, send func(session *Session, isKeepalive bool) error,
) error {
	if err := limit.MarkLongRunning(ctx, caller.GetLimitKey()); err != nil {
		return err
	}
	notifications, unsubscribe := s.waiter.notifier.Subscribe(FormatSessionTopic(sessionID))
	defer unsubscribe()
	var lastSent *Session
	var nextKeepalive time.Time
	for {
		session, err := s.Get(ctx, caller, sessionID)
		if err != nil {
			return err
		}
		hasChanged := lastSent == nil || session.differsFrom(lastSent)
		if hasChanged || !time.Now().Before(nextKeepalive) {
			if err := send(session, !hasChanged); err != nil || session.Status.IsFinal() {
				return err
			}
			lastSent, nextKeepalive = session, time.Now().Add(keepaliveInterval)
		}
		if err := s.waiter.waitForNotification(ctx, caller, notifications, nextKeepalive); err != nil {
			return err
		}
	}
}

// WaitForChange returns the session sessionID after its next change, or after timeout. It returns immediately if the
// session has ended, or if only caller can advance it.
func (s *Service) WaitForChange(
	ctx context.Context, caller *identity.Caller, sessionID int64, timeout time.Duration,
) (*Session, error) {
	notifications, unsubscribe := s.waiter.notifier.Subscribe(FormatSessionTopic(sessionID))
	defer unsubscribe()
	deadline := time.Now().Add(timeout)
	session, err := s.Get(ctx, caller, sessionID)
	if err != nil || session.Status.IsFinal() || isWaitingForCaller(session, caller) {
		return session, err
	}
	initial := session
	for !session.differsFrom(initial) && time.Now().Before(deadline) {
		err := s.waiter.waitForNotification(ctx, caller, notifications, deadline)
		if errors.Is(err, errShuttingDown) {
			break
		}
		if err != nil {
			return nil, err
		}
		if session, err = s.Get(ctx, caller, sessionID); err != nil {
			return nil, err
		}
	}
	return session, nil
}

// isWaitingForCaller reports whether the next step of session is for caller: the owner's answer, or the job's work.
func isWaitingForCaller(session *Session, caller *identity.Caller) bool {
	if session.Pending != nil {
		return caller.IsOwner(session.getOwnership())
	}
	return caller.Job != nil
}

// notificationWaiter blocks streams and long polls between two reads.
type notificationWaiter struct {
	notifier       *postgres.Notifier
	authenticator  *identity.Authenticator
	shutdownSignal <-chan struct{}
}

// waitForNotification waits until notifications is signaled, deadline passes or keepaliveInterval elapses, and then
// authenticates caller again in place. It returns errShuttingDown if the replica begins to shut down.
func (w *notificationWaiter) waitForNotification(
	ctx context.Context, caller *identity.Caller, notifications <-chan struct{}, deadline time.Time,
) error {
	if err := limit.MarkLongRunning(ctx, caller.GetLimitKey()); err != nil {
		return err
	}
	select {
	case <-notifications:
	case <-time.After(min(time.Until(deadline), keepaliveInterval)):
	case <-w.shutdownSignal:
		return errShuttingDown
	case <-ctx.Done():
		return ctx.Err()
	}
	return w.authenticator.RefreshInPlace(ctx, caller)
}
