package telemetry

import (
	"context"
	"errors"
	"log/slog"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"
	"golang.org/x/time/rate"

	brokerv1 "example.com/broker/gen/broker/v1"
	brokererrors "example.com/broker/internal/errors"
)

// The burst size and the sustained rate of the log lines that an unauthenticated client can cause.
const (
	floodLogBurst          = 1000
	floodLogLinesPerSecond = 10
)

// NewFloodLogLimiter returns a rate limiter for log lines that an unauthenticated client can cause.
func NewFloodLogLimiter() *rate.Limiter {
	return rate.NewLimiter(floodLogLinesPerSecond, floodLogBurst)
}

// RefusalLog records each refusal that a transport sends: in the log, in the trace, and in the counters.
type RefusalLog struct {
	// Deployment selects the remedy of each refusal that Record returns.
	Deployment brokererrors.Deployment

	logger          *slog.Logger
	counters        []func(brokerv1.Reason)
	floodLogLimiter *rate.Limiter
}

// NewRefusalLog returns a RefusalLog that writes to logger, and calls each of counters for every refusal.
func NewRefusalLog(logger *slog.Logger, counters ...func(brokerv1.Reason)) *RefusalLog {
	return &RefusalLog{logger: logger, counters: counters, floodLogLimiter: NewFloodLogLimiter()}
}

// Record converts err to a refusal, records it, and returns it. call names the route, RPC or tool, and caller names who
// called it. If err only reports that the client canceled ctx, nothing was refused and nothing is recorded.
func (l *RefusalLog) Record(ctx context.Context, call, caller string, err error) *brokererrors.Refusal {
	refusal := brokererrors.ToRefusal(err).WithDeployment(l.Deployment)
	if errors.Is(ctx.Err(), context.Canceled) && errors.Is(err, context.Canceled) {
		return refusal
	}
	for _, count := range l.counters {
		count(refusal.Reason)
	}
	addReasonToSpan(trace.SpanFromContext(ctx), refusal)
	l.notifyObserver(ctx, call, refusal)
	canFlood := refusal.Reason == brokerv1.Reason_UNAUTHENTICATED || refusal.Variant == brokererrors.VariantOverloaded ||
		refusal.Variant == brokererrors.VariantGitLabLookups
	if !canFlood || l.floodLogLimiter.Allow() {
		l.writeLogLine(ctx, call, caller, refusal)
	}
	return refusal
}

func (l *RefusalLog) writeLogLine(ctx context.Context, call, caller string, refusal *brokererrors.Refusal) {
	attrs := []slog.Attr{
		slog.String("reason", refusal.Reason.String()), slog.String("call", call), slog.String("caller", caller),
	}
	if additionalReasons := refusal.ListAdditionalReasons(); len(additionalReasons) > 0 {
		attrs = append(attrs, slog.String("also", strings.Join(additionalReasons, ",")))
	}
	for _, entry := range refusal.ListMetadata() {
		if !entry.Private {
			attrs = append(attrs, slog.String(entry.Key, entry.Value))
		}
	}
	if cause := refusal.Unwrap(); cause != nil {
		attrs = append(attrs, slog.String("cause", cause.Error()))
	}
	level := slog.LevelInfo
	if isServerFault(refusal) && ctx.Err() == nil { // a failure after the client's deadline is not an error
		level = slog.LevelError
	}
	l.logger.LogAttrs(ctx, level, "refused", attrs...)
}

// addReasonToSpan sets the reason of refusal on span. It omits the guidance, which quotes the request.
func addReasonToSpan(span trace.Span, refusal *brokererrors.Refusal) {
	if !span.IsRecording() {
		return
	}
	span.SetAttributes(attribute.String("broker.reason", refusal.Reason.String()))
	if isServerFault(refusal) {
		span.SetStatus(codes.Error, refusal.Reason.String())
	}
}

// isServerFault reports whether refusal is a failure that the caller did not cause.
func isServerFault(refusal *brokererrors.Refusal) bool {
	return !brokererrors.IsDenial(refusal) && refusal.Reason != brokerv1.Reason_RATE_LIMITED
}
