package main

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"time"
)

// metricDirection says which change of a metric is an improvement.
type metricDirection int

const (
	// informational marks a metric whose relative change gets no verdict: one that is neither good nor bad, or one that
	// is derived from two noisy measurements.
	informational metricDirection = iota
	higherIsBetter
	lowerIsBetter
)

// metric is a kind of measurement.
type metric struct {
	name string
	// unit is appended to a formatted value, so it includes any separating space.
	unit          string
	decimalPlaces int
	direction     metricDirection
}

// These metrics are common to many workloads. A workload may define others.
var (
	metricRate     = metric{name: "rate", unit: "/s", direction: higherIsBetter}
	metricDuration = metric{name: "duration", unit: " s", decimalPlaces: 2, direction: lowerIsBetter}
	metricP50      = metric{name: "p50", unit: " ms", decimalPlaces: 2, direction: lowerIsBetter}
	metricP99      = metric{name: "p99", unit: " ms", decimalPlaces: 2, direction: lowerIsBetter}
	metricMemory   = metric{name: "memory", unit: " MiB", direction: lowerIsBetter}
)

// commonMetrics lists the common metrics, the most significant first.
var commonMetrics = []metric{metricRate, metricDuration, metricP50, metricP99, metricMemory}

// formatNumber returns value with the metric's precision.
func (m metric) formatNumber(value float64) string {
	return strconv.FormatFloat(value, 'f', m.decimalPlaces, 64)
}

// formatValue returns value with the metric's precision and unit.
func (m metric) formatValue(value float64) string {
	return m.formatNumber(value) + m.unit
}

// result holds the value of each metric that a workload measures.
type result map[metric]float64

// listMetrics returns the metrics of r in the order of commonMetrics, followed by the others ordered by name.
func (r result) listMetrics() []metric {
	getRank := func(m metric) int {
		if index := slices.Index(commonMetrics, m); index >= 0 {
			return index
		}
		return len(commonMetrics)
	}
	return slices.SortedFunc(maps.Keys(r), func(a, b metric) int {
		return cmp.Or(cmp.Compare(getRank(a), getRank(b)), cmp.Compare(a.name, b.name))
	})
}

// getPercentileMillis returns the given percentile of sortedLatencies in milliseconds. sortedLatencies must not be
// empty, and percentile must be less than 100.
func getPercentileMillis(sortedLatencies []time.Duration, percentile int) float64 {
	return sortedLatencies[len(sortedLatencies)*percentile/100].Seconds() * 1000
}

// computeMedian returns the median of values, which must not be empty.
func computeMedian(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// computeMedianResult returns the median of each metric, over those rounds that measured it.
func computeMedianResult(rounds []result) result {
	valuesByMetric := map[metric][]float64{}
	for _, round := range rounds {
		for metric, value := range round {
			valuesByMetric[metric] = append(valuesByMetric[metric], value)
		}
	}
	medians := result{}
	for metric, values := range valuesByMetric {
		medians[metric] = computeMedian(values)
	}
	return medians
}
