package main

import "fmt"

// target is a performance goal: a bound on a metric.
type target struct {
	metric metric
	bound  float64
	// isMinimum selects an inclusive lower bound. Otherwise bound is an exclusive upper bound.
	isMinimum bool
	// referenceWorkload, if set, makes bound a multiple of that workload's value of the metric.
	referenceWorkload string
}

// newMinimum returns the target that the value of m is at least bound.
func newMinimum(m metric, bound float64) target {
	return target{metric: m, bound: bound, isMinimum: true}
}

// newMaximum returns the target that the value of m is less than bound.
func newMaximum(m metric, bound float64) target {
	return target{metric: m, bound: bound}
}

// withReference returns t with its bound as a multiple of the value of the workload workloadName.
func (t target) withReference(workloadName string) target {
	t.referenceWorkload = workloadName
	return t
}

// formatOutcome describes the target, and whether actual meets it. It omits the outcome if resultsByWorkload lacks the
// reference workload.
func (t target) formatOutcome(actual result, resultsByWorkload map[string]result) string {
	operator := "<"
	if t.isMinimum {
		operator = ">="
	}
	condition := fmt.Sprintf("%s %s %g", t.metric.name, operator, t.bound)
	if t.referenceWorkload == "" {
		return condition + t.metric.unit + ": " + t.evaluateValue(actual[t.metric])
	}
	condition += "x " + t.referenceWorkload
	reference, found := resultsByWorkload[t.referenceWorkload]
	if !found {
		return condition
	}
	ratio := actual[t.metric] / reference[t.metric]
	return fmt.Sprintf("%s (%.2fx): %s", condition, ratio, t.evaluateValue(ratio))
}

// evaluateValue returns "met" if value is within the bound, and otherwise "MISSED".
func (t target) evaluateValue(value float64) string {
	isMet := value < t.bound
	if t.isMinimum {
		isMet = value >= t.bound
	}
	if isMet {
		return "met"
	}
	return "MISSED"
}
