// Package postgrestest provides a real Postgres server to tests. It never skips a test.
package postgrestest

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log"
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/testcontainers/testcontainers-go"
	tcpostgres "github.com/testcontainers/testcontainers-go/modules/postgres"

	"example.com/broker/internal/platform/postgres/embedded"
)

const databaseURLVariable = "BROKER_TEST_DATABASE_URL"

// Server is a Postgres server that all the tests of a package share.
type Server struct {
	url string
	// Stop stops the server and deletes its data, unless the server is external.
	Stop func()
}

// Run is the body of a TestMain. It starts a server, stores it in *server, runs the tests of m, and stops the server.
func Run(m *testing.M, server *Server) {
	startedServer, err := Start(context.Background())
	if err != nil {
		log.Fatalf("start Postgres for the tests: %v", err)
	}
	defer startedServer.Stop()
	*server = *startedServer
	m.Run()
}

// Start returns the external server at BROKER_TEST_DATABASE_URL if that is set. Otherwise it starts a container if a
// Docker engine is available, or else an embedded server.
func Start(ctx context.Context) (*Server, error) {
	if externalURL := os.Getenv(databaseURLVariable); externalURL != "" {
		return &Server{url: externalURL, Stop: func() {}}, nil
	}
	if isDockerAvailable(ctx) {
		return startContainer(ctx)
	}
	return startEmbeddedServer(ctx)
}

// NewDatabase creates an empty database and returns its URL. The database is dropped when t ends.
func (s *Server) NewDatabase(t testing.TB) string {
	t.Helper()
	name := "broker_test_" + strings.ToLower(rand.Text())
	s.Exec(t, "CREATE DATABASE "+name)
	t.Cleanup(func() { s.Exec(t, "DROP DATABASE "+name+" WITH (FORCE)") })
	databaseURL, err := url.Parse(s.url)
	if err != nil {
		t.Fatalf("%s must be a postgres:// URL", databaseURLVariable)
	}
	databaseURL.Path = "/" + name
	return databaseURL.String()
}

// Exec runs sql in the server's default database, not in one from NewDatabase. It fails t on an error.
func (s *Server) Exec(t testing.TB, sql string) {
	t.Helper()
	ctx := context.Background() // t.Context is canceled before the cleanup functions run
	conn, err := pgx.Connect(ctx, s.url)
	if err != nil {
		t.Fatalf("connect to the test server: %v", err)
	}
	defer conn.Close(ctx)
	if _, err := conn.Exec(ctx, sql); err != nil {
		t.Fatalf("execute %q: %v", sql, err)
	}
}

func isDockerAvailable(ctx context.Context) bool {
	defer func() { _ = recover() }() // testcontainers panics if it finds no engine
	provider, err := testcontainers.NewDockerProvider()
	return err == nil && provider.Health(ctx) == nil
}

func startContainer(ctx context.Context) (*Server, error) {
	container, err := tcpostgres.Run(ctx, "postgres:17-alpine", tcpostgres.BasicWaitStrategies())
	stop := func() { _ = testcontainers.TerminateContainer(container) }
	if err != nil {
		stop()
		return nil, fmt.Errorf("start a Postgres container: %w", err)
	}
	serverURL, err := container.ConnectionString(ctx, "sslmode=disable")
	if err != nil {
		stop()
		return nil, fmt.Errorf("get the URL of the Postgres container: %w", err)
	}
	return &Server{url: serverURL, Stop: stop}, nil
}

// startEmbeddedServer starts a server in a temporary data directory.
func startEmbeddedServer(ctx context.Context) (*Server, error) {
	dataDir, err := os.MkdirTemp("", "broker-test-")
	if err != nil {
		return nil, err
	}
	server, err := embedded.Start(ctx, dataDir)
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(dataDir))
	}
	stop := func() {
		server.Stop()
		_ = os.RemoveAll(dataDir)
	}
	return &Server{url: server.URL, Stop: stop}, nil
}
