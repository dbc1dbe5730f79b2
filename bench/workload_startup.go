package main

import (
	"context"
	"time"
)

var startupWorkloads = []workload{
	newWorkload("ready", benchmarkWarmStartup, newMaximum(metricDuration, 1)),
}

// benchmarkWarmStartup measures the time until a broker is ready, when its embedded Postgres is already initialized.
func benchmarkWarmStartup(ctx context.Context, run *benchmarkRun) (result, error) {
	setupFile, _ := smallDirectory.generateSetupFile()
	broker, err := run.startBrokerOnDatabase(ctx, run.variant, database{}, brokerConfig{setupFile: setupFile})
	if err != nil {
		return nil, err
	}
	broker.process.stop()
	startTime := time.Now()
	if err := broker.startProcess(ctx, run); err != nil {
		return nil, err
	}
	elapsed := time.Since(startTime)
	residentMiB, err := broker.process.readResidentMiB()
	if err != nil {
		return nil, err
	}
	return result{metricDuration: elapsed.Seconds(), metricMemory: residentMiB}, nil
}
