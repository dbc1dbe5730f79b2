package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// compareValues compares the values of m in each round.
func compareValues(t *testing.T, m metric, baselineValues, currentValues []float64) metricComparison {
	t.Helper()
	var baselineRounds, currentRounds []result
	for index := range baselineValues {
		baselineRounds = append(baselineRounds, result{m: baselineValues[index]})
		currentRounds = append(currentRounds, result{m: currentValues[index]})
	}
	comparisons := compareRounds(baselineRounds, currentRounds)
	require.Len(t, comparisons, 1)
	return comparisons[0]
}

func TestCompareRounds_ClassifiesByDirectionAndThreshold(t *testing.T) {
	for _, testCase := range []struct {
		metric   metric
		current  float64
		expected changeKind
	}{
		{metricRate, 94.9, changeRegression},
		{metricRate, 95, changeWithinThreshold},
		{metricRate, 105, changeWithinThreshold},
		{metricRate, 105.1, changeImprovement},
		{metricP50, 94.9, changeImprovement},
		{metricP50, 105, changeWithinThreshold},
		{metricP50, 105.1, changeRegression},
		{metricDuration, 110, changeRegression},
		{metricMemory, 110, changeRegression},
	} {
		actual := compareValues(t, testCase.metric, []float64{100}, []float64{testCase.current})
		require.NotNil(t, actual.change)
		assert.Equal(t, testCase.expected, actual.change.kind, "%s of %g", testCase.metric.name, testCase.current)
	}
}

func TestCompareRounds_UsesPairedRatiosAndNotRatioOfMedians(t *testing.T) {
	// The machine's speed differs between rounds, and doubles between the two runs of the last round.
	actual := compareValues(t, metricRate, []float64{100, 200, 100}, []float64{90, 180, 180})
	expected := metricComparison{
		metric:         metricRate,
		baselineMedian: 100,
		currentMedian:  180,
		change: &pairedChange{
			medianPercent:       -10,
			minPercent:          -10,
			maxPercent:          80,
			kind:                changeRegression,
			regressedRoundCount: 2,
			roundCount:          3,
		},
	}
	assert.Equal(t, expected, actual)
}

func TestCompareRounds_CancelsOrderBias(t *testing.T) {
	// The second run of each round has twice the latency of the first.
	actual := compareValues(t, metricP50, []float64{1, 2}, []float64{2, 1})
	require.NotNil(t, actual.change)
	assert.Zero(t, actual.change.medianPercent)
}

func TestCompareRounds_TreatsEqualZerosAsUnchanged(t *testing.T) {
	actual := compareValues(t, metricGitLabRequests, []float64{0}, []float64{0})
	assert.Equal(t, &pairedChange{kind: changeWithinThreshold, roundCount: 1}, actual.change)
}

func TestCompareRounds_OmitsMeaninglessChanges(t *testing.T) {
	assert.Nil(t, compareValues(t, metricGitLabRequests, []float64{0}, []float64{3}).change, "zero baseline")
	assert.Nil(t, compareValues(t, metricMemoryPerWatcher, []float64{2}, []float64{-1}).change, "negative value")
	assert.Nil(t, compareValues(t, metricRefusalRate, []float64{1}, []float64{2}).change, "informational metric")

	actual := compareRounds([]result{{metricP50: 1}, {}}, []result{{metricP50: 1}, {metricP50: 1}})
	require.Len(t, actual, 1)
	assert.Nil(t, actual[0].change, "metric missing in one round")
}

func TestPrintComparison_ReportsRegressions(t *testing.T) {
	workloads := []workload{{name: "hydra-issue"}, {name: "start"}, {name: "ready"}}
	results := benchmarkResults{
		baseline: roundResults{
			"start": {{metricRate: 1000, metricP99: 10}},
			"ready": {{metricDuration: 1, metricMemory: 50}},
		},
		current: roundResults{
			"hydra-issue": {{metricRate: 100}},
			"start":       {{metricRate: 990, metricP99: 12}},
			"ready":       {{metricDuration: 1.1, metricMemory: 40}},
		},
	}
	var output strings.Builder
	require.NoError(t, printComparison(&output, "/bin/old", compareWorkloads(workloads, results)))

	actual := strings.Join(strings.Fields(output.String()), " ")
	for _, expected := range []string{
		"start rate 1000/s 990/s -1.0% -1.0% to -1.0% 0/1 ok",
		"ready duration 1.00 s 1.10 s +10.0% +10.0% to +10.0% 1/1 WORSE",
		"ready memory 50 MiB 40 MiB -20.0% -20.0% to -20.0% 0/1 better",
		"Primary metrics more than 5% worse: ready: duration +10.0% (worse in 1 of 1 rounds) Other",
		"Other metrics more than 5% worse: start: p99 +20.0% (worse in 1 of 1 rounds)",
	} {
		assert.Contains(t, actual, expected)
	}
	assert.NotContains(t, actual, "hydra-issue")
}
