package main

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestComputeMedian_HandlesOddAndEvenCounts(t *testing.T) {
	assert.InDelta(t, 7, computeMedian([]float64{7}), 0)
	assert.InDelta(t, 2, computeMedian([]float64{100, 1, 2}), 0)
	assert.InDelta(t, 2.5, computeMedian([]float64{100, 3, 1, 2}), 0)
}

func TestComputeMedianResult_UsesRoundsThatHaveTheMetric(t *testing.T) {
	actual := computeMedianResult([]result{
		{metricRate: 30},
		{metricRate: 10, metricP50: 4},
		{metricRate: 20, metricP50: 2},
	})
	assert.Equal(t, result{metricRate: 20, metricP50: 3}, actual)
}

func TestGetPercentileMillis_SelectsByRank(t *testing.T) {
	latencies := make([]time.Duration, 200)
	for index := range latencies {
		latencies[index] = time.Duration(index) * time.Millisecond
	}
	assert.InDelta(t, 100, getPercentileMillis(latencies, 50), 1e-9)
	assert.InDelta(t, 198, getPercentileMillis(latencies, 99), 1e-9)
	assert.InDelta(t, 1, getPercentileMillis(latencies[1:2], 99), 1e-9)
}
