package server

import (
	"context"
	"log/slog"
	"net/http"
	"time"

	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/internal/admin"
	"example.com/broker/internal/platform/telemetry"
	"example.com/broker/internal/session"
	"example.com/broker/internal/usage"
)

// instruments holds the recorders through which the services and the router report what they do.
type instruments struct {
	refusals *telemetry.RefusalLog
	activity *admin.ActivityTracker
	// observer is nil if no metrics, traces or debug logs are recorded.
	observer *telemetry.RequestObserver
	// countStart and countModelResponse are nil if metrics are disabled.
	countStart         func(*session.Session)
	countModelResponse func(providerName string, status int, charge usage.Charge)
}

// startTelemetry starts the tracer and the metrics server, if they are configured.
func (s *Server) startTelemetry(ctx context.Context) (instruments, error) {
	logger := s.config.Logger
	result := instruments{activity: admin.NewActivityTracker(s.db)}
	refusalCounters := []func(brokerv1.Reason){result.activity.CountRefusal}
	observer := &telemetry.RequestObserver{Logger: logger}

	if telemetry.IsTracingEnabled() {
		var err error
		if observer.Tracer, err = telemetry.StartTracer(ctx, s.config.Version, logger); err != nil {
			return instruments{}, err
		}
		s.addCleanup(observer.Tracer.Stop)
	}
	if s.config.MetricsListener != nil {
		metrics := newMetrics(s.db, s.limiter)
		observer.ObserveDuration, result.countStart = metrics.observeDuration, metrics.countStart
		result.countModelResponse = metrics.models.countResponse
		refusalCounters = append(refusalCounters, metrics.countRefusal)
		s.startMetricsServer(metrics.newHandler())
	}
	if observer.Tracer != nil || observer.ObserveDuration != nil || logger.Enabled(ctx, slog.LevelDebug) {
		result.observer = observer
	}
	result.refusals = telemetry.NewRefusalLog(logger, refusalCounters...)
	result.refusals.Deployment = s.config.getDeployment()
	return result, nil
}

// startMetricsServer serves handler at /metrics on the metrics listener, in a new goroutine.
func (s *Server) startMetricsServer(handler http.Handler) {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", handler)
	metricsServer := &http.Server{
		Handler: mux, ReadTimeout: s.config.ClientTimeout, WriteTimeout: time.Minute, IdleTimeout: idleTimeout,
	}
	go func() { s.reportServeError(metricsServer.Serve(s.config.MetricsListener)) }()
	s.addCleanup(func() { _ = metricsServer.Close() })
	s.config.Logger.Info("serving metrics", "address", s.config.MetricsListener.Addr().String())
}
