package server

import (
	"context"
	"fmt"
	"log/slog"

	"example.com/broker/internal/directory"
	"example.com/broker/internal/gateway/orbit"
	"example.com/broker/internal/identity"
	"example.com/broker/internal/platform/postgres"
	"example.com/broker/internal/platform/postgres/embedded"
	"example.com/broker/internal/platform/postgres/store"
)

// The subjects of the findings in this file.
const (
	databaseSubject = "database"
	secretSubject   = "BROKER_SECRET"
	orbitSubject    = "Orbit"
)

// DoctorConfig holds the fields of Config that RunChecks uses. An empty DatabaseURL means an embedded database that has
// not been created yet.
type DoctorConfig struct {
	DatabaseURL, Secret string
	GitLab              GitLabConfig
	Orbit               OrbitConfig
}

// RunChecks checks every dependency in config, and changes nothing. It returns an error only for an invalid config.
func RunChecks(ctx context.Context, config DoctorConfig) ([]Finding, error) {
	var findings findingList
	entries := directory.NewEntries()
	if config.DatabaseURL == "" {
		checkEmbeddedDatabase(ctx, &findings)
	} else if storedEntries, isRead := checkDatabase(ctx, &findings, config); isRead {
		entries = storedEntries
	}
	if clients := config.GitLab.newClients(); clients.directory != nil {
		checker := gitLabChecker{config: config.GitLab, clients: clients, entries: entries, findings: &findings}
		checker.checkAll(ctx)
	}
	checkModelProviders(ctx, &findings, entries)
	if config.Orbit.Address != nil {
		orbitClient, err := config.Orbit.newClient("", slog.New(slog.DiscardHandler))
		if err != nil {
			return nil, err
		}
		checkOrbit(ctx, &findings, orbitClient)
	}
	return findings, nil
}

// checkEmbeddedDatabase checks that the first start can create the embedded database without a download.
func checkEmbeddedDatabase(ctx context.Context, findings *findingList) {
	if embedded.FindInstalledBinaries(ctx, "") == "" {
		findings.addWarning(databaseSubject, "PostgreSQL is not installed, so the first start must download it",
			"Install PostgreSQL 15 to 18, or pass --database-url.")
		return
	}
	findings.addOK(databaseSubject, "embedded; the first start will create it")
}

// checkDatabase checks the database and the secret in config, and returns the stored directory if it can be read.
func checkDatabase(
	ctx context.Context, findings *findingList, config DoctorConfig,
) (entries *directory.Entries, isRead bool) {
	db, err := postgres.Connect(ctx, config.DatabaseURL)
	if err != nil {
		findings.addError(databaseSubject, err,
			"Check --database-url, and that Postgres accepts connections from this machine.")
		return nil, false
	}
	defer db.Close()
	state, err := db.Read(ctx, func(ctx context.Context, queries *store.Queries) (store.DescribeDatabaseRow, error) {
		return queries.DescribeDatabase(ctx)
	})
	if err != nil {
		findings.addError(databaseSubject, err, "Check the log of Postgres.")
		return nil, false
	}
	findings.addOK(databaseSubject, "Postgres "+state.Version+" is reachable")
	if state.ReadOnly {
		findings.addFailure(databaseSubject, "it is read-only", "Point --database-url at the primary.")
	}
	if !state.Durable {
		findings.addWarning(databaseSubject, "a commit can be lost in a crash", "Set fsync and synchronous_commit to on.")
	}
	if !state.Migrated {
		findings.addOK(databaseSubject, `it is empty, and "broker serve" will create the schema`)
		if config.Secret == "" {
			findings.addFailure(secretSubject, "it is not set",
				`Generate one with "openssl rand -hex 32", and keep it as long as the database.`)
		}
		return nil, false
	}

	if err := identity.CheckSecret(ctx, db, config.Secret); err != nil {
		findings.addError(secretSubject, err, "Give every replica the same secret.")
	} else {
		findings.addOK(secretSubject, "it decrypts the signing keys")
	}
	if entries, err = db.ReadBulkSnapshot(ctx, directory.ReadEntries); err != nil {
		findings.addError(databaseSubject, err, `Run this version's "broker serve" once, which migrates it.`)
		return nil, false
	}
	return entries, true
}

func checkOrbit(ctx context.Context, findings *findingList, client *orbit.Client) {
	health, err := client.CheckHealth(ctx)
	switch {
	case err != nil:
		findings.addError(orbitSubject, err, "Check --orbit-address and BROKER_ORBIT_SECRET.")
	case health.Status != "healthy":
		findings.addWarning(orbitSubject, "it reports the status "+health.Status, "Check Orbit's health page.")
	default:
		findings.addOK(orbitSubject,
			fmt.Sprintf("version %s is healthy, and has %d commands", health.Version, health.CommandCount))
	}
}
