package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
)

// These constants can be public because every database of the benchmark is private and temporary.
const (
	brokerSecret = "benchmark-only-secret-0123456789abcdef"
	adminToken   = "benchmark-only-admin-0123456789abcdef"
)

// defaultBrokerEnv configures every broker. It uses environment variables so that a workload's flags take precedence.
// The limits are enabled, but too high to be reached.
var defaultBrokerEnv = []string{
	"BROKER_SECRET=" + brokerSecret,
	"BROKER_ADMIN_TOKEN=" + adminToken,
	"BROKER_STARTS_PER_MINUTE=100000000",
	"BROKER_GITLAB_LOOKUPS_PER_MINUTE=100000000",
	"BROKER_MCP_CALLS_PER_MINUTE=100000000",
	"BROKER_ORBIT_QUERIES_PER_MINUTE=100000000",
	"BROKER_ACTIVE_SESSIONS_PER_USER=100000000",
	"BROKER_HEARTBEAT_TIMEOUT=1h", // No job runs, so no heartbeat is sent.
}

// brokerConfig describes the broker that a workload requires.
type brokerConfig struct {
	// directory is preloaded, with tokens and ended sessions. The zero value selects an empty database.
	directory directorySpec
	// setupFile, if set, is the content of a setup file that is applied after the broker starts.
	setupFile string
	// flags are passed to `broker serve`.
	flags []string
	// env holds additional environment variables as NAME=value.
	env []string
}

// brokerServer is a running `broker serve`.
type brokerServer struct {
	process    *serverProcess
	config     brokerConfig
	binaryPath string
	address    string
	database   database
	// seed describes the initial content of database.
	seed seedData
}

// startBroker starts the broker of the run's variant on a new copy of the template database for config.directory.
func (r *benchmarkRun) startBroker(ctx context.Context, config brokerConfig) (*brokerServer, error) {
	template, err := r.loadTemplate(ctx, config.directory)
	if err != nil {
		return nil, err
	}
	db, err := r.copyDatabase(ctx, template.database)
	if err != nil {
		return nil, err
	}
	broker, err := r.startBrokerOnDatabase(ctx, r.variant, db, config)
	if err != nil {
		return nil, err
	}
	broker.seed = template.seed
	return broker, nil
}

// startBrokerOnDatabase starts the broker of variant on db, and applies config.setupFile. If db is the zero value, the
// broker runs an embedded Postgres in the run's temporary directory.
func (r *benchmarkRun) startBrokerOnDatabase(
	ctx context.Context,
	variant brokerVariant,
	db database,
	config brokerConfig,
) (*brokerServer, error) {
	address, err := findFreeAddress(ctx)
	if err != nil {
		return nil, err
	}
	broker := &brokerServer{config: config, binaryPath: r.env.getBinaryPath(variant), address: address, database: db}
	if err := broker.startProcess(ctx, r); err != nil {
		return nil, err
	}
	if config.setupFile != "" {
		if err := broker.applySetup(ctx, config.setupFile); err != nil {
			return nil, err
		}
	}
	return broker, nil
}

// startProcess starts `broker serve` for the rest of run, and waits until it is ready. It may be called again after the
// process has stopped.
func (b *brokerServer) startProcess(ctx context.Context, run *benchmarkRun) error {
	args := append([]string{"serve", "--listen", b.address, "--data-dir", run.tempDirectory}, b.config.flags...)
	cmd := b.newCommand(ctx, args...)
	cmd.Env = slices.Concat(cmd.Env, defaultBrokerEnv, []string{"BROKER_DATABASE_URL=" + b.database.url}, b.config.env)
	process, err := run.startServerProcess(ctx, cmd, b.getURL()+"/readyz")
	if err != nil {
		return err
	}
	b.process = process
	return nil
}

// getURL returns the broker's base URL.
func (b *brokerServer) getURL() string {
	return "http://" + b.address
}

// newCommand returns a command that runs the broker's binary with args, as the admin of this broker. It removes the
// user's own BROKER_ variables from the environment.
func (b *brokerServer) newCommand(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, b.binaryPath, args...)
	isBrokerVariable := func(variable string) bool { return strings.HasPrefix(variable, "BROKER_") }
	cmd.Env = slices.DeleteFunc(os.Environ(), isBrokerVariable)
	cmd.Env = append(cmd.Env, "BROKER_URL="+b.getURL(), "BROKER_TOKEN="+adminToken)
	return cmd
}

// applySetup runs `broker apply` with setupFile on stdin.
func (b *brokerServer) applySetup(ctx context.Context, setupFile string) error {
	cmd := b.newCommand(ctx, "apply", "-f", "-")
	cmd.Stdin = strings.NewReader(setupFile)
	return runSubprocess(cmd)
}

// expectedWrites describes the rows that a run must have added to the database.
type expectedWrites struct {
	sessionCount int
	// status is the status of every added session.
	status string
	// eventsPerSession is the number of audit events of each added session.
	eventsPerSession int
}

// verifyWrites returns an error unless the sessions and audit events added since seeding are exactly those in expected.
func (b *brokerServer) verifyWrites(ctx context.Context, expected expectedWrites) error {
	addedSessions := fmt.Sprintf("sessions WHERE id > %d", b.seed.sessionCount)
	addedSessionsWithStatus := fmt.Sprintf("%s AND status = '%s'", addedSessions, expected.status)
	addedEvents := fmt.Sprintf("audit_events WHERE id > %d AND action LIKE 'session.%%'", b.seed.lastEventID)
	return errors.Join(
		b.database.verifyRowCount(ctx, addedSessions, expected.sessionCount),
		b.database.verifyRowCount(ctx, addedSessionsWithStatus, expected.sessionCount),
		b.database.verifyRowCount(ctx, addedEvents, expected.sessionCount*expected.eventsPerSession),
	)
}
