// Command bench measures a real broker on a real Postgres. It can also measure another broker binary (--baseline) and
// Ory Hydra (--hydra) in the same run.
//
// To add a workload, write a file like workload_read.go, and add its list to listWorkloads.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/alecthomas/kong"
)

const description = "Measures a real broker on a real Postgres. " +
	"An incorrect response or a missing row fails the run; " +
	"a missed target or a regression against --baseline is only reported."

func main() {
	log.SetFlags(0)
	var opts options
	workloadNames := strings.Join(listWorkloadNames(listWorkloads()), ", ")
	kong.Parse(&opts, kong.Name("bench"), kong.Description(description), kong.Vars{"workloads": workloadNames})

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	signal.Ignore(syscall.SIGPIPE) // A closed stdout must not skip the cleanup.
	err := runCommand(ctx, opts)
	if ctx.Err() != nil {
		err = errors.New("interrupted")
	}
	stop()
	if err != nil {
		log.Fatal("bench: ", err)
	}
}

// runCommand builds the programs that opts requires, and measures the selected workloads.
func runCommand(ctx context.Context, opts options) error {
	workloads, err := selectWorkloads(opts)
	if err != nil {
		return err
	}
	if opts.IsolatedDirectory != "" {
		if err := enableLoopback(); err != nil {
			return err
		}
		return measureAndReport(ctx, opts, opts.IsolatedDirectory, workloads)
	}
	runsThirdPartyServers := opts.Hydra || opts.Peers
	if runsThirdPartyServers && !canCreateNetworkNamespace() {
		return errors.New("--hydra and --peers require root on Linux: a third-party server may send telemetry, " +
			"so it runs only in a network namespace whose only interface is loopback")
	}

	workDirectory, err := createWorkDirectory()
	if err != nil {
		return err
	}
	defer os.RemoveAll(workDirectory)
	if err := buildBroker(ctx, workDirectory); err != nil {
		return err
	}
	if !runsThirdPartyServers {
		return measureAndReport(ctx, opts, workDirectory, workloads)
	}
	// These steps may need the network, so they precede the isolation.
	if opts.Hydra {
		if err := buildHydra(ctx); err != nil {
			return err
		}
	}
	if slices.Contains(listWorkloadNames(workloads), portkeyWorkloadName) {
		if err := installPortkey(ctx); err != nil {
			return err
		}
	}
	if err := downloadPostgres(ctx, workDirectory); err != nil {
		return err
	}
	return runInNetworkNamespace(ctx, append(os.Args[1:], "--isolated", workDirectory))
}

// measureAndReport runs all rounds of workloads, with their files in workDirectory, and prints the report to stdout.
func measureAndReport(ctx context.Context, opts options, workDirectory string, workloads []workload) error {
	env, err := openEnvironment(ctx, opts, workDirectory)
	if err != nil {
		return err
	}
	defer env.postgres.Stop()
	environmentDescription, err := describeEnvironment(ctx, env)
	if err != nil {
		return err
	}
	results, err := runRounds(ctx, env, workloads)
	if err != nil {
		return err
	}

	fmt.Printf("\n%s\n\n", environmentDescription)
	if err := printResultTable(os.Stdout, workloads, results.current); err != nil {
		return err
	}
	if opts.Baseline == "" {
		return nil
	}
	return printComparison(os.Stdout, opts.Baseline, compareWorkloads(workloads, results))
}
