package main

import (
	"math"
	"slices"
)

// thresholdPercent is the largest change against the baseline that does not count as a regression or an improvement.
const thresholdPercent = 5.0

// changeKind classifies a change against the baseline.
type changeKind int

const (
	changeWithinThreshold changeKind = iota
	changeRegression
	changeImprovement
)

// workloadComparison compares the two variants on one workload.
type workloadComparison struct {
	workload workload
	// metrics is ordered by result.listMetrics. The first one is the workload's primary metric.
	metrics []metricComparison
}

// metricComparison compares the two variants on one metric.
type metricComparison struct {
	metric         metric
	baselineMedian float64
	currentMedian  float64
	// change is nil if the metric is informational, or if its ratio is undefined in some round.
	change *pairedChange
}

// pairedChange summarizes the ratios of the current value to the baseline value of the same round. The two runs of a
// round are consecutive, so a ratio is much less sensitive to the machine's speed than either value.
type pairedChange struct {
	// medianPercent, minPercent and maxPercent are changes of the value: +10 means 1.1 times the baseline.
	medianPercent float64
	minPercent    float64
	maxPercent    float64
	// kind classifies medianPercent.
	kind changeKind
	// regressedRoundCount is the number of the roundCount rounds whose own change is a regression.
	regressedRoundCount int
	roundCount          int
}

// compareWorkloads compares the variants on each of workloads that has baseline results.
func compareWorkloads(workloads []workload, results benchmarkResults) []workloadComparison {
	var comparisons []workloadComparison
	for _, workload := range workloads {
		baselineRounds, found := results.baseline[workload.name]
		if !found {
			continue
		}
		metrics := compareRounds(baselineRounds, results.current[workload.name])
		comparisons = append(comparisons, workloadComparison{workload: workload, metrics: metrics})
	}
	return comparisons
}

// compareRounds compares each metric that both baselineRounds and currentRounds have. They must have the same length.
func compareRounds(baselineRounds, currentRounds []result) []metricComparison {
	baselineMedians, currentMedians := computeMedianResult(baselineRounds), computeMedianResult(currentRounds)
	var comparisons []metricComparison
	for _, metric := range currentMedians.listMetrics() {
		baselineMedian, found := baselineMedians[metric]
		if !found {
			continue
		}
		comparison := metricComparison{
			metric:         metric,
			baselineMedian: baselineMedian,
			currentMedian:  currentMedians[metric],
		}
		ratios, areDefined := computePairedRatios(metric, baselineRounds, currentRounds)
		if areDefined && metric.direction != informational {
			comparison.change = new(summarizeRatios(ratios, metric.direction))
		}
		comparisons = append(comparisons, comparison)
	}
	return comparisons
}

// computePairedRatios returns, for each round, the current value of m divided by the baseline value. Equal values have
// the ratio 1, even if they are 0. areDefined is false if a round lacks m, or has unequal values that are not both
// positive.
func computePairedRatios(m metric, baselineRounds, currentRounds []result) (ratios []float64, areDefined bool) {
	for roundIndex, baselineRound := range baselineRounds {
		baseline, hasBaseline := baselineRound[m]
		current, hasCurrent := currentRounds[roundIndex][m]
		switch {
		case !hasBaseline || !hasCurrent:
			return nil, false
		case current == baseline:
			ratios = append(ratios, 1)
		case current > 0 && baseline > 0:
			ratios = append(ratios, current/baseline)
		default:
			return nil, false
		}
	}
	return ratios, true
}

// summarizeRatios summarizes the positive ratios of a metric with the given direction. It takes the median of their
// logarithms, so that reciprocal ratios, which a bias toward the first run of each pair produces, cancel exactly.
func summarizeRatios(ratios []float64, direction metricDirection) pairedChange {
	change := pairedChange{
		minPercent: convertToPercentChange(slices.Min(ratios)),
		maxPercent: convertToPercentChange(slices.Max(ratios)),
		roundCount: len(ratios),
	}
	logarithms := make([]float64, len(ratios))
	for index, ratio := range ratios {
		logarithms[index] = math.Log(ratio)
		if classifyChange(convertToPercentChange(ratio), direction) == changeRegression {
			change.regressedRoundCount++
		}
	}
	change.medianPercent = convertToPercentChange(math.Exp(computeMedian(logarithms)))
	change.kind = classifyChange(change.medianPercent, direction)
	return change
}

// convertToPercentChange returns the change that ratio represents, in percent. It rounds to the one decimal place of
// the report, so that a verdict always agrees with the printed number.
func convertToPercentChange(ratio float64) float64 {
	return (math.Round(ratio*1000) - 1000) / 10
}

// classifyChange classifies a change of percent in a metric with the given direction.
func classifyChange(percent float64, direction metricDirection) changeKind {
	improvementPercent := percent
	if direction == lowerIsBetter {
		improvementPercent = -percent
	}
	switch {
	case improvementPercent < -thresholdPercent:
		return changeRegression
	case improvementPercent > thresholdPercent:
		return changeImprovement
	default:
		return changeWithinThreshold
	}
}
