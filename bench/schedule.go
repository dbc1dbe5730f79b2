package main

import (
	"context"
	"fmt"
	"log"
)

// brokerVariant identifies one of the two broker binaries.
type brokerVariant string

const (
	// variantCurrent is the broker built from the working tree.
	variantCurrent brokerVariant = "current"
	// variantBaseline is the binary given by --baseline.
	variantBaseline brokerVariant = "baseline"
)

// scheduledRun describes one benchmark run.
type scheduledRun struct {
	roundIndex int
	workload   workload
	variant    brokerVariant
}

// roundResults maps a workload name to its result in each round, in round order.
type roundResults map[string][]result

// benchmarkResults holds the results of all runs. Results with the same workload name and round index form a pair.
type benchmarkResults struct {
	// current includes the Hydra workloads.
	current  roundResults
	baseline roundResults
}

// buildSchedule returns the runs of roundCount rounds in execution order. Each round runs every workload, so that a
// temporary slowdown of the machine does not affect all rounds of one workload.
//
// If hasBaseline is set, the two runs of a broker workload are consecutive, so that they see nearly the same machine
// speed. Their order alternates between rounds, so that neither a drift in that speed nor an effect of running second
// favors one variant.
func buildSchedule(workloads []workload, roundCount int, hasBaseline bool) []scheduledRun {
	var schedule []scheduledRun
	for roundIndex := range roundCount {
		for workloadIndex, workload := range workloads {
			var variants []brokerVariant
			switch {
			case !hasBaseline || !workload.isComparable():
				variants = []brokerVariant{variantCurrent}
			case (roundIndex+workloadIndex)%2 == 0:
				variants = []brokerVariant{variantBaseline, variantCurrent}
			default:
				variants = []brokerVariant{variantCurrent, variantBaseline}
			}
			for _, variant := range variants {
				schedule = append(schedule, scheduledRun{roundIndex: roundIndex, workload: workload, variant: variant})
			}
		}
	}
	return schedule
}

// runRounds executes the scheduled runs of workloads one at a time, and stops at the first error.
func runRounds(ctx context.Context, env *environment, workloads []workload) (benchmarkResults, error) {
	hasBaseline := env.options.Baseline != ""
	results := benchmarkResults{current: roundResults{}, baseline: roundResults{}}
	for _, scheduled := range buildSchedule(workloads, env.options.Rounds, hasBaseline) {
		name := scheduled.workload.name
		label := name
		if hasBaseline && scheduled.workload.isComparable() {
			label = fmt.Sprintf("%s (%s)", name, scheduled.variant)
		}
		log.Printf("round %d of %d: %s", scheduled.roundIndex+1, env.options.Rounds, label)
		measured, err := env.runWorkload(ctx, scheduled.workload, scheduled.variant)
		if err != nil {
			return benchmarkResults{}, fmt.Errorf("%s: %w", label, err)
		}
		if scheduled.variant == variantBaseline {
			results.baseline[name] = append(results.baseline[name], measured)
		} else {
			results.current[name] = append(results.current[name], measured)
		}
	}
	return results, nil
}
