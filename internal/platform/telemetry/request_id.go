// Package telemetry provides request IDs, the refusal log and traces. Metric labels and spans never contain a user, a
// project, a goal, a token or a query string.
package telemetry

import (
	"context"
	"encoding/binary"
	"encoding/hex"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"strings"

	"go.opentelemetry.io/otel/trace"
)

// RequestIDHeader carries the request ID in requests and in responses.
const RequestIDHeader = "X-Request-Id"

const maxRequestIDBytes = 64

type requestIDKey struct{}

// WithRequestID returns a copy of ctx that carries requestID, for the logger of NewContextLogger.
func WithRequestID(ctx context.Context, requestID string) context.Context {
	return context.WithValue(ctx, requestIDKey{}, requestID)
}

// GetOrCreateRequestID returns the request ID in header if it is valid, and otherwise a new random ID.
func GetOrCreateRequestID(header http.Header) string {
	if values := header[RequestIDHeader]; len(values) == 1 && isValidRequestID(values[0]) {
		return values[0]
	}
	var random [8]byte
	binary.LittleEndian.PutUint64(random[:], rand.Uint64())
	return hex.EncodeToString(random[:])
}

func isValidRequestID(requestID string) bool {
	const allowedCharacters = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ-_."
	return requestID != "" && len(requestID) <= maxRequestIDBytes && strings.Trim(requestID, allowedCharacters) == ""
}

// NewContextLogger wraps logger so that each record includes the request ID and the trace ID of its context.
func NewContextLogger(logger *slog.Logger) *slog.Logger {
	return slog.New(contextHandler{logger.Handler()})
}

type contextHandler struct{ slog.Handler }

func (h contextHandler) Handle(ctx context.Context, record slog.Record) error {
	if requestID, ok := ctx.Value(requestIDKey{}).(string); ok {
		record.AddAttrs(slog.String("request_id", requestID))
	}
	if span := trace.SpanContextFromContext(ctx); span.IsSampled() {
		record.AddAttrs(slog.String("trace_id", span.TraceID().String()))
	}
	return h.Handler.Handle(ctx, record)
}

func (h contextHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return contextHandler{h.Handler.WithAttrs(attrs)}
}

func (h contextHandler) WithGroup(name string) slog.Handler {
	return contextHandler{h.Handler.WithGroup(name)}
}
