package telemetry

import (
	"context"
	"log/slog"
	"net/http"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"
)

// RequestObserver records the duration and the status of each HTTP request.
type RequestObserver struct {
	// ObserveDuration updates the latency histogram. It is nil if metrics are disabled.
	ObserveDuration func(routeName string, duration time.Duration)
	// Tracer is nil if tracing is disabled.
	Tracer *Tracer
	// Logger receives one debug record for each request.
	Logger *slog.Logger
}

// ObservedResponse is a ResponseWriter that remembers the status code of one request.
type ObservedResponse struct {
	http.ResponseWriter
	observer  *RequestObserver
	routeName string
	startTime time.Time
	// span is nil if tracing is disabled.
	span   trace.Span
	status int
}

// StartRequest returns the context and the writer with which to serve the request. routeName becomes a metric label, so
// it must come from a fixed set. Call Finish on the writer when the handler returns.
func (o *RequestObserver) StartRequest(
	ctx context.Context, w http.ResponseWriter, header http.Header, routeName, requestID string,
) (context.Context, *ObservedResponse) {
	response := &ObservedResponse{
		ResponseWriter: w, observer: o, routeName: routeName, startTime: time.Now(), status: http.StatusOK,
	}
	if o.Tracer != nil {
		ctx, response.span = o.Tracer.startServerSpan(ctx, header, routeName, requestID)
	}
	return ctx, response
}

// Finish records the request in the metrics, the trace and the debug log.
func (r *ObservedResponse) Finish(ctx context.Context) {
	duration := time.Since(r.startTime)
	if r.observer.ObserveDuration != nil {
		r.observer.ObserveDuration(r.routeName, duration)
	}
	if r.span != nil {
		r.span.SetAttributes(attribute.Int("http.response.status_code", r.status))
		r.span.End()
	}
	r.observer.Logger.LogAttrs(ctx, slog.LevelDebug, "answered",
		slog.String("route", r.routeName), slog.Int("status", r.status), slog.Float64("seconds", duration.Seconds()))
}

// WriteHeader remembers status and sends it.
func (r *ObservedResponse) WriteHeader(status int) {
	r.status = status
	r.ResponseWriter.WriteHeader(status)
}

// Flush implements http.Flusher, which Connect requires for streaming.
func (r *ObservedResponse) Flush() { _ = r.FlushError() }

// FlushError sends the buffered data. http.ResponseController calls it.
func (r *ObservedResponse) FlushError() error {
	return http.NewResponseController(r.ResponseWriter).Flush()
}

// Unwrap returns the underlying writer. http.ResponseController calls it.
func (r *ObservedResponse) Unwrap() http.ResponseWriter { return r.ResponseWriter }
