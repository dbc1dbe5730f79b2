package main

import (
	"context"
	"time"
)

// These targets allow the same slowdown: 80% of the rate is 1.25 times the latency.
var (
	scalingRateTarget    = newMinimum(metricRate, 0.8)
	scalingLatencyTarget = newMaximum(metricP50, 1.25)
)

var halfLargeDirectory = directorySpec{
	userCount:    largeDirectory.userCount / 2,
	projectCount: largeDirectory.projectCount / 2,
}

var largeWorkloads = []workload{
	newWorkload("large-apply-half", newApplyBenchmark(halfLargeDirectory)),
	newWorkload("large-apply", newApplyBenchmark(largeDirectory),
		newMaximum(metricDuration, 30),
		// Linear scaling would double the duration, and quadratic scaling would quadruple it.
		newMaximum(metricDuration, 2.5).withReference("large-apply-half")),
	newLargeWorkload("start", benchmarkStart, scalingRateTarget, memoryTarget),
	newLargeWorkload("start-mcp", benchmarkMCPStart, scalingRateTarget),
	newLargeWorkload("start-refused", benchmarkRefusedStart, scalingRateTarget),
	newLargeWorkload("introspect", benchmarkIntrospect, scalingRateTarget),
	newLargeWorkload("authorize", benchmarkAuthorize, scalingRateTarget),
	newLargeWorkload("get", benchmarkGetSession, scalingLatencyTarget),
	newLargeWorkload("list", benchmarkListSessions, scalingLatencyTarget),
	newLargeWorkload("list-filters", benchmarkListFilters, scalingLatencyTarget),
	newLargeWorkload("life", benchmarkSessionLifecycle, scalingRateTarget),
	newLargeWorkload("claim", withLatencyOnly(benchmarkClaim), scalingLatencyTarget),
	newLargeWorkload("sweep", withLatencyOnly(benchmarkExpirationQuery), scalingLatencyTarget).markBypassesBroker(),
}

// newLargeWorkload returns a workload that runs benchmark on largeDirectory. scalingTarget is relative to the workload
// smallName, which runs the same benchmark on smallDirectory.
func newLargeWorkload(
	smallName string,
	benchmark brokerBenchmarkFunc,
	scalingTarget target,
	otherTargets ...target,
) workload {
	targets := append([]target{scalingTarget.withReference(smallName)}, otherTargets...)
	return newWorkload(largePrefix+smallName, withLargeDirectory(benchmark), targets...)
}

// newApplyBenchmark returns a benchmark of `broker apply` with the directory of spec, on an empty database.
func newApplyBenchmark(spec directorySpec) benchmarkFunc {
	return withBroker(brokerConfig{}, func(ctx context.Context, _ *benchmarkRun, broker *brokerServer) (result, error) {
		setupFile, entryCount := spec.generateSetupFile()
		startTime := time.Now()
		peakMiB, err := broker.process.measurePeakMiB(func() error { return broker.applySetup(ctx, setupFile) })
		if err != nil {
			return nil, err
		}
		measured := result{metricDuration: time.Since(startTime).Seconds(), metricMemory: peakMiB}
		return measured, broker.database.verifyRowCount(ctx, "directory_entries", entryCount)
	})
}
