package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

// A workload whose name has one of these prefixes runs only with --hydra, --peers or --large.
const (
	peerPrefix  = "peer-"
	hydraPrefix = "hydra-"
	largePrefix = "large-"
)

// workload is a named benchmark, and one row of the result table.
type workload struct {
	name      string
	benchmark benchmarkFunc
	targets   []target
	// bypassesBroker reports that the timed operation runs in this process, and not in the broker's binary.
	bypassesBroker bool
	// hasNoBaseline reports that the workload measures a peer, or a feature that the released binary lacks.
	hasNoBaseline bool
}

// benchmarkFunc measures one round. It starts its servers through run, which stops them afterwards.
type benchmarkFunc func(ctx context.Context, run *benchmarkRun) (result, error)

// brokerBenchmarkFunc measures one round against a running broker.
type brokerBenchmarkFunc func(ctx context.Context, run *benchmarkRun, broker *brokerServer) (result, error)

// newWorkload returns the workload name, which runs benchmark and has targets.
func newWorkload(name string, benchmark benchmarkFunc, targets ...target) workload {
	return workload{name: name, benchmark: benchmark, targets: targets}
}

// markBypassesBroker returns w with bypassesBroker set.
func (w workload) markBypassesBroker() workload {
	w.bypassesBroker = true
	return w
}

// markWithoutBaseline returns w with hasNoBaseline set.
func (w workload) markWithoutBaseline() workload {
	w.hasNoBaseline = true
	return w
}

// isComparable reports whether w also runs against the binary of --baseline.
func (w workload) isComparable() bool { return !w.hasNoBaseline && !isHydraWorkload(w.name) }

// listWorkloads returns all workloads, in the order of the result table.
func listWorkloads() []workload {
	return slices.Concat(
		hydraWorkloads, startWorkloads, tokenWorkloads, readWorkloads, lifecycleWorkloads, watchWorkloads,
		jobStartWorkloads, egressWorkloads, modelWorkloads, logWorkloads,
		gitLabWorkloads, toolWorkloads, orbitWorkloads, listConsoleWorkloads(), startupWorkloads, largeWorkloads,
		changeWorkloads,
	)
}

// listWorkloadNames returns the names of workloads.
func listWorkloadNames(workloads []workload) []string {
	names := make([]string, len(workloads))
	for index, workload := range workloads {
		names[index] = workload.name
	}
	return names
}

// isHydraWorkload reports whether the workload called name measures Hydra.
func isHydraWorkload(name string) bool {
	return strings.HasPrefix(name, hydraPrefix)
}

// findMissingFlag returns the flag that the workload called name requires and opts lacks, if there is one.
func findMissingFlag(opts options, name string) (flag string, isMissing bool) {
	switch {
	case isHydraWorkload(name) && !opts.Hydra:
		return "--hydra", true
	case strings.HasPrefix(name, peerPrefix) && !opts.Peers:
		return "--peers", true
	case strings.HasPrefix(name, largePrefix) && !opts.Large:
		return "--large", true
	default:
		return "", false
	}
}

// selectWorkloads returns the workloads that opts selects, and the enabled workloads that their targets refer to.
func selectWorkloads(opts options) ([]workload, error) {
	workloads := listWorkloads()
	allNames := listWorkloadNames(workloads)
	for _, name := range opts.Only {
		if !slices.Contains(allNames, name) {
			return nil, fmt.Errorf("unknown workload %q in --only; expected one of %s", name, strings.Join(allNames, ", "))
		}
		if flag, isMissing := findMissingFlag(opts, name); isMissing {
			return nil, fmt.Errorf("workload %s requires %s", name, flag)
		}
	}
	workloads = slices.DeleteFunc(workloads, func(w workload) bool {
		_, isMissing := findMissingFlag(opts, w.name)
		return isMissing
	})
	if len(opts.Only) == 0 {
		return workloads, nil
	}
	selectedNames := slices.Clone(opts.Only)
	for _, workload := range workloads {
		if !slices.Contains(opts.Only, workload.name) {
			continue
		}
		for _, target := range workload.targets {
			selectedNames = append(selectedNames, target.referenceWorkload)
		}
	}
	return slices.DeleteFunc(workloads, func(w workload) bool { return !slices.Contains(selectedNames, w.name) }), nil
}

// withBroker returns a benchmarkFunc that starts a broker with config, and then calls benchmark.
func withBroker(config brokerConfig, benchmark brokerBenchmarkFunc) benchmarkFunc {
	return func(ctx context.Context, run *benchmarkRun) (result, error) {
		broker, err := run.startBroker(ctx, config)
		if err != nil {
			return nil, err
		}
		return benchmark(ctx, run, broker)
	}
}

// withSmallDirectory returns a benchmarkFunc that calls benchmark with a broker that has smallDirectory.
func withSmallDirectory(benchmark brokerBenchmarkFunc) benchmarkFunc {
	return withBroker(brokerConfig{directory: smallDirectory}, benchmark)
}

// withLargeDirectory returns a benchmarkFunc that calls benchmark with a broker that has largeDirectory.
func withLargeDirectory(benchmark brokerBenchmarkFunc) benchmarkFunc {
	return withBroker(brokerConfig{directory: largeDirectory}, benchmark)
}

// withConnections returns a benchmarkFunc that calls benchmark with connectionCount in place of --connections.
func withConnections(connectionCount int, benchmark benchmarkFunc) benchmarkFunc {
	return func(ctx context.Context, run *benchmarkRun) (result, error) {
		run.connectionCount = connectionCount
		return benchmark(ctx, run)
	}
}

// withLatencyOnly returns a brokerBenchmarkFunc that calls benchmark with one connection, and omits the rate. It is for
// operations that are timed only in part, or that do not use the API directly.
func withLatencyOnly(benchmark brokerBenchmarkFunc) brokerBenchmarkFunc {
	return func(ctx context.Context, run *benchmarkRun, broker *brokerServer) (result, error) {
		run.connectionCount = 1
		measured, err := benchmark(ctx, run, broker)
		delete(measured, metricRate)
		return measured, err
	}
}
