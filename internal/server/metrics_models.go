package server

import (
	"strconv"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"example.com/broker/internal/access"
	"example.com/broker/internal/usage"
)

// modelMetrics holds the metrics of the model gateway. The model is not a label, because a job chooses its name.
type modelMetrics struct {
	requests, tokens, cost *prometheus.CounterVec
}

// newModelMetrics registers the metrics with factory.
func newModelMetrics(factory promauto.Factory) modelMetrics {
	return modelMetrics{
		requests: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "broker_model_requests_total", Help: "Admitted model requests, by the provider's status, or 0 for none.",
		}, []string{"provider", "status"}),
		tokens: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "broker_model_tokens_total", Help: "Tokens charged for model requests.",
		}, []string{"provider", "type"}),
		cost: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "broker_model_cost_usd_total", Help: "Cost charged for model requests, in US dollars.",
		}, []string{"provider"}),
	}
}

// countResponse counts a request to providerName that ended with status and charge.
func (m modelMetrics) countResponse(providerName string, status int, charge usage.Charge) {
	m.requests.WithLabelValues(providerName, strconv.Itoa(status)).Inc()
	m.tokens.WithLabelValues(providerName, "input").Add(float64(charge.Tokens.Input))
	m.tokens.WithLabelValues(providerName, "cache_read").Add(float64(charge.Tokens.CacheRead))
	m.tokens.WithLabelValues(providerName, "cache_write").Add(float64(charge.Tokens.CacheWrite))
	m.tokens.WithLabelValues(providerName, "output").Add(float64(charge.Tokens.Output))
	m.cost.WithLabelValues(providerName).Add(float64(charge.Cost) / float64(access.USD))
}
