package main

import (
	"context"
	"fmt"
	"net/http"
	"os/exec"
)

const (
	// These are Hydra's default ports, which are free in a new network namespace.
	hydraPublicAddress = "127.0.0.1:4444"
	hydraAdminAddress  = "127.0.0.1:4445"
	// hydraPoolMargin is added to Hydra's pool size, because Hydra stalls unless it exceeds the number of clients.
	hydraPoolMargin = 8
	// maxHydraConnections keeps that pool below the Postgres limit of 100 connections.
	maxHydraConnections = 80
)

// hydraServer is a running Hydra.
type hydraServer struct {
	process  *serverProcess
	database database
}

// startHydra starts Hydra on a new database, with one OAuth client and an ES256 key like the broker's.
func (r *benchmarkRun) startHydra(ctx context.Context) (*hydraServer, error) {
	template, err := r.loadHydraTemplate(ctx)
	if err != nil {
		return nil, err
	}
	db, err := r.copyDatabase(ctx, template)
	if err != nil {
		return nil, err
	}
	cmd, err := r.newHydraCommand(ctx, db, "serve", "all", "--dev", "--sqa-opt-out")
	if err != nil {
		return nil, err
	}
	process, err := r.startServerProcess(ctx, cmd, "http://"+hydraAdminAddress+"/health/ready")
	if err != nil {
		return nil, err
	}
	if err := process.waitUntilReady(ctx, "http://"+hydraPublicAddress+"/health/ready"); err != nil {
		return nil, process.attachLogTail(err)
	}
	if err := runOnConnection(ctx, hydraAdminAddress, configureHydra); err != nil {
		return nil, process.attachLogTail(err)
	}
	return &hydraServer{process: process, database: db}, nil
}

// configureHydra creates the signing key and the OAuth client through adminConn.
func configureHydra(adminConn *connection) error {
	const (
		keyBody    = `{"alg":"ES256","use":"sig","kid":"bench"}`
		clientBody = `{"client_id":"bench","client_secret":"bench-secret","grant_types":["client_credentials"],` +
			`"token_endpoint_auth_method":"client_secret_post"}`
	)
	keyEndpoint := newPostEndpoint("/admin/keys/hydra.jwt.access-token", contentTypeJSON)
	if err := adminConn.call(keyEndpoint, "", keyBody).expectStatus(http.StatusCreated); err != nil {
		return err
	}
	clientEndpoint := newPostEndpoint("/admin/clients", contentTypeJSON)
	return adminConn.call(clientEndpoint, "", clientBody).expectStatus(http.StatusCreated)
}

// loadHydraTemplate returns a database with Hydra's schema, and creates it on first use.
func (r *benchmarkRun) loadHydraTemplate(ctx context.Context) (database, error) {
	if r.env.hydraTemplate != nil {
		return *r.env.hydraTemplate, nil
	}
	db, err := r.env.copyDatabase(ctx, emptyDatabase)
	if err != nil {
		return database{}, err
	}
	cmd, err := r.newHydraCommand(ctx, db, "migrate", "sql", "up", "--read-from-env", "--yes")
	if err != nil {
		return database{}, err
	}
	if err := runSubprocess(cmd); err != nil {
		return database{}, err
	}
	r.env.hydraTemplate = &db
	return db, nil
}

// newHydraCommand returns a command that runs Hydra with args on db. Every Hydra process must be created here, because
// this function checks the network isolation. It selects Hydra's fastest configuration: one hash iteration for the
// client secret, no request log, and a pool that keeps its idle connections.
func (r *benchmarkRun) newHydraCommand(ctx context.Context, db database, args ...string) (*exec.Cmd, error) {
	if err := requireOnlyLoopback(); err != nil {
		return nil, err
	}
	hydraPath, err := getHydraPath()
	if err != nil {
		return nil, err
	}
	poolSize := max(r.connectionCount, untimedConnectionCount) + hydraPoolMargin
	cmd := exec.CommandContext(ctx, hydraPath, args...)
	cmd.Env = []string{
		fmt.Sprintf("DSN=%s&sslmode=disable&max_conns=%d&max_idle_conns=%[2]d", db.url, poolSize),
		"HOME=" + r.tempDirectory,
		"SECRETS_SYSTEM=" + brokerSecret,
		"URLS_SELF_ISSUER=http://" + hydraPublicAddress,
		"SERVE_PUBLIC_HOST=127.0.0.1",
		"SERVE_ADMIN_HOST=127.0.0.1",
		"LOG_LEVEL=error",
		"STRATEGIES_ACCESS_TOKEN=jwt",
		"OAUTH2_HASHERS_ALGORITHM=pbkdf2",
		"OAUTH2_HASHERS_PBKDF2_ITERATIONS=1",
	}
	return cmd, nil
}
