package telemetry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"strings"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
)

// tracerShutdownTimeout bounds the export of the last spans.
const tracerShutdownTimeout = 3 * time.Second

// Tracer exports one span for each request to an OpenTelemetry collector.
type Tracer struct {
	provider *sdktrace.TracerProvider
	tracer   trace.Tracer
}

// IsTracingEnabled reports whether the standard OTEL_ environment variables enable tracing.
func IsTracingEnabled() bool {
	exporterName := os.Getenv("OTEL_TRACES_EXPORTER")
	if strings.EqualFold(os.Getenv("OTEL_SDK_DISABLED"), "true") || exporterName == "none" {
		return false
	}
	return exporterName != "" || getOTLPSetting("ENDPOINT") != ""
}

// StartTracer starts the exporter that the OTEL_ environment variables configure. Export errors go to logger.
func StartTracer(ctx context.Context, version string, logger *slog.Logger) (*Tracer, error) {
	if cmp.Or(os.Getenv("OTEL_TRACES_EXPORTER"), "otlp") != "otlp" || getOTLPSetting("PROTOCOL") == "grpc" {
		return nil, errors.New("the broker sends traces only as OTLP over HTTP: " +
			"set OTEL_TRACES_EXPORTER to otlp or none, and OTEL_EXPORTER_OTLP_PROTOCOL to http/protobuf")
	}
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { logger.Warn("tracing failed", "cause", err) }))
	serviceResource, err := resource.New(ctx,
		resource.WithAttributes(attribute.String("service.name", "broker"), attribute.String("service.version", version)),
		resource.WithTelemetrySDK(), resource.WithFromEnv())
	if err != nil {
		return nil, fmt.Errorf("read OTEL_RESOURCE_ATTRIBUTES: %w", err)
	}
	exporter, err := otlptracehttp.New(ctx)
	if err != nil {
		return nil, fmt.Errorf("start the trace exporter: %w", err)
	}
	provider := sdktrace.NewTracerProvider(sdktrace.WithBatcher(exporter), sdktrace.WithResource(serviceResource))
	return &Tracer{provider: provider, tracer: provider.Tracer(tracerName)}, nil
}

// getOTLPSetting returns the exporter setting name. The variable for traces takes precedence over the general one.
func getOTLPSetting(name string) string {
	return cmp.Or(os.Getenv("OTEL_EXPORTER_OTLP_TRACES_"+name), os.Getenv("OTEL_EXPORTER_OTLP_"+name))
}

// Stop exports the remaining spans and stops the exporter.
func (t *Tracer) Stop() {
	ctx, cancel := context.WithTimeout(context.Background(), tracerShutdownTimeout)
	defer cancel()
	if err := t.provider.Shutdown(ctx); err != nil {
		otel.Handle(err)
	}
}

// startServerSpan starts the span of a request. It continues the trace that header names in traceparent, if any.
func (t *Tracer) startServerSpan(
	ctx context.Context, header http.Header, routeName, requestID string,
) (context.Context, trace.Span) {
	ctx = propagation.TraceContext{}.Extract(ctx, propagation.HeaderCarrier(header))
	return t.tracer.Start(ctx, routeName, trace.WithSpanKind(trace.SpanKindServer),
		trace.WithAttributes(attribute.String("http.route", routeName), attribute.String("broker.request_id", requestID)))
}
