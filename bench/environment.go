package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"example.com/broker/internal/platform/postgres/embedded"
)

// environment holds the state that all benchmark runs share.
type environment struct {
	options       options
	workDirectory string
	postgres      *embedded.Server
	// databaseCount is the number of databases created so far. It makes their names unique.
	databaseCount int
	// brokerTemplates and hydraTemplate are created on first use.
	brokerTemplates map[directorySpec]*databaseTemplate
	hydraTemplate   *database
}

// createWorkDirectory creates an empty directory under the user's cache directory. It avoids the system's temporary
// directory, which is often a tmpfs, where fsync has no cost.
func createWorkDirectory() (string, error) {
	cacheDirectory, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	if err := os.MkdirAll(cacheDirectory, 0o700); err != nil {
		return "", err
	}
	return os.MkdirTemp(cacheDirectory, "broker-bench-")
}

// openEnvironment starts Postgres in workDirectory. The caller must call postgres.Stop on the result.
func openEnvironment(ctx context.Context, opts options, workDirectory string) (*environment, error) {
	server, err := embedded.Start(ctx, workDirectory)
	if err != nil {
		return nil, err
	}
	env := &environment{
		options:         opts,
		workDirectory:   workDirectory,
		postgres:        server,
		brokerTemplates: map[directorySpec]*databaseTemplate{},
	}
	if err := env.requireDurableCommits(ctx); err != nil {
		server.Stop()
		return nil, err
	}
	return env, nil
}

// requireDurableCommits returns an error unless Postgres flushes each commit to disk.
func (e *environment) requireDurableCommits(ctx context.Context) error {
	const query = "SELECT current_setting('fsync') = 'on' AND current_setting('synchronous_commit') = 'on'"
	isDurable, err := e.getAdminDatabase().queryValue[bool](ctx, query)
	if err != nil {
		return fmt.Errorf("read the Postgres settings: %w", err)
	}
	if !isDurable {
		return errors.New("fsync and synchronous_commit must be on in Postgres, or the results overstate the throughput")
	}
	return nil
}

// getBinaryPath returns the path of the broker binary of variant.
func (e *environment) getBinaryPath(variant brokerVariant) string {
	if variant == variantBaseline {
		return e.options.Baseline
	}
	return getBrokerPath(e.workDirectory)
}

// downloadPostgres starts and stops Postgres in workDirectory, which downloads its binaries if none are installed.
func downloadPostgres(ctx context.Context, workDirectory string) error {
	server, err := embedded.Start(ctx, workDirectory)
	if err != nil {
		return err
	}
	server.Stop()
	return nil
}
