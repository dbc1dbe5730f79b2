package telemetry

import (
	"context"

	brokererrors "example.com/broker/internal/errors"
)

// RefusalObserver receives the refusals of one request. call is the argument of RefusalLog.Record.
type RefusalObserver func(ctx context.Context, call string, refusal *brokererrors.Refusal) error

type refusalObserverKey struct{}

// WithRefusalObserver returns a context for which RefusalLog.Record also calls observe, and logs its error.
func WithRefusalObserver(ctx context.Context, observe RefusalObserver) context.Context {
	return context.WithValue(ctx, refusalObserverKey{}, observe)
}

// notifyObserver passes refusal to the RefusalObserver of ctx, if it has one.
func (l *RefusalLog) notifyObserver(ctx context.Context, call string, refusal *brokererrors.Refusal) {
	observe, hasObserver := ctx.Value(refusalObserverKey{}).(RefusalObserver)
	if !hasObserver {
		return
	}
	if err := observe(ctx, call, refusal); err != nil {
		l.logger.ErrorContext(ctx, "could not record a refusal in the audit trail", "call", call, "error", err)
	}
}
