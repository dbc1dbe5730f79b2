package server

import (
	"context"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/internal/platform/limit"
	"example.com/broker/internal/platform/postgres"
	"example.com/broker/internal/platform/postgres/store"
	"example.com/broker/internal/session"
)

const (
	maxConcurrentScrapes = 4
	// queueQueryTimeout is shorter than the timeout of a query, so that a scrape succeeds during a database outage.
	queueQueryTimeout = 3 * time.Second
)

// serverMetrics holds the Prometheus metrics. The queue metrics cover all replicas, and the others cover this one.
type serverMetrics struct {
	registry         *prometheus.Registry
	starts, refusals *prometheus.CounterVec
	durations        *prometheus.HistogramVec
	models           modelMetrics
}

// newMetrics registers the metrics. The gauges read db and limiter at each scrape.
func newMetrics(db *postgres.DB, limiter *limit.ConcurrencyLimiter) *serverMetrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), queueCollector{db})
	factory := promauto.With(registry)
	addGauge := func(name, help string, getValue func() int) {
		factory.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, func() float64 { return float64(getValue()) })
	}
	addGauge("broker_connections_open", "Open connections, limited by --max-connections.", limiter.CountConnections)
	addGauge("broker_requests_in_flight", "In-flight requests, limited by --max-requests.", limiter.CountRequests)
	addGauge("broker_waits_open", "Open streams and long polls, limited by --max-waits.", limiter.CountLongRunning)
	addGauge("broker_db_connections_in_use", "Database connections that are in use.",
		func() int { return int(db.Pool.Stat().AcquiredConns()) })
	addGauge("broker_db_connections_max", "Size of the database connection pool.",
		func() int { return int(db.Pool.Stat().MaxConns()) })
	factory.NewCounterFunc(
		prometheus.CounterOpts{Name: "broker_db_wait_seconds_total", Help: "Time spent waiting for a database connection."},
		func() float64 { return db.Pool.Stat().EmptyAcquireWaitTime().Seconds() })

	m := &serverMetrics{
		registry: registry,
		models:   newModelMetrics(factory),
		starts: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "broker_sessions_started_total", Help: "Sessions started, excluding replays and dry runs.",
		}, []string{"source", "runner"}),
		refusals: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "broker_refusals_total", Help: "Refusals, by their first reason.",
		}, []string{"reason"}),
		durations: factory.NewHistogramVec(prometheus.HistogramOpts{
			Name: "broker_request_duration_seconds", Help: "Request duration, including streams and long polls.",
			Buckets: []float64{.0005, .001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 10, 60},
		}, []string{"route"}),
	}
	for number, reason := range brokerv1.Reason_name {
		if number != 0 {
			m.refusals.WithLabelValues(reason) // exports 0, so that rate() detects the first refusal
		}
	}
	return m
}

func (m *serverMetrics) newHandler() http.Handler {
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{MaxRequestsInFlight: maxConcurrentScrapes})
}

func (m *serverMetrics) countStart(started *session.Session) {
	m.starts.WithLabelValues(string(started.Source), string(started.Runner)).Inc()
}

func (m *serverMetrics) countRefusal(reason brokerv1.Reason) {
	m.refusals.WithLabelValues(reason.String()).Inc()
}

func (m *serverMetrics) observeDuration(routeName string, duration time.Duration) {
	m.durations.WithLabelValues(routeName).Observe(duration.Seconds())
}

// queueCollector reads the queue metrics from the database. It omits them if the database is unavailable.
type queueCollector struct{ db *postgres.DB }

var (
	queueDepthDesc = prometheus.NewDesc(
		"broker_queue_depth",
		"Queued runs, across all replicas.",
		[]string{"runner"},
		nil,
	)
	queueAgeDesc = prometheus.NewDesc(
		"broker_queue_oldest_seconds",
		"Age of the oldest queued run.",
		[]string{"runner"},
		nil,
	)
)

// Describe implements prometheus.Collector.
func (queueCollector) Describe(descriptions chan<- *prometheus.Desc) {
	descriptions <- queueDepthDesc
	descriptions <- queueAgeDesc
}

// Collect implements prometheus.Collector.
func (c queueCollector) Collect(samples chan<- prometheus.Metric) {
	listStatistics := func(ctx context.Context, queries *store.Queries) ([]store.ListQueueStatisticsRow, error) {
		return queries.ListQueueStatistics(ctx)
	}
	result := make(chan []store.ListQueueStatisticsRow, 1)
	go func() { // DB.Read ignores cancellation, so the timeout below cannot be a context
		rows, _ := c.db.Read(context.Background(), listStatistics)
		result <- rows
	}()
	select {
	case rows := <-result:
		for _, row := range rows {
			samples <- prometheus.MustNewConstMetric(queueDepthDesc, prometheus.GaugeValue, float64(row.Depth), row.Runner)
			samples <- prometheus.MustNewConstMetric(queueAgeDesc, prometheus.GaugeValue, row.OldestSeconds, row.Runner)
		}
	case <-time.After(queueQueryTimeout):
	}
}
