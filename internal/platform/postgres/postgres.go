// Package postgres manages the connection pool, the migrations and the transactions, and classifies database errors.
// It also provides the primitives that are built on Postgres: Batcher, RevisionCache and Notifier.
package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

const (
	// queryTimeout is how long a request waits for the database before it fails with DEPENDENCY_UNAVAILABLE.
	queryTimeout = 10 * time.Second
	// pingTimeout bounds the check of an idle connection, so that a dead one does not consume all of queryTimeout.
	pingTimeout = 2 * time.Second
	// auxiliaryPoolSize is the number of connections that migrate uses at the same time.
	auxiliaryPoolSize = 3
)

// plannerSettingsSQL makes Postgres plan each statement once per connection, using an index. Otherwise it plans a batch
// statement on every call, or keeps a sequential scan that it chose while the table was small.
const plannerSettingsSQL = "SET plan_cache_mode = force_generic_plan; SET enable_seqscan = off; SET jit = off"

// idleTimeoutSQL makes Postgres abort the transaction of a crashed replica, whose locks would block the other replicas.
const idleTimeoutSQL = "SET idle_in_transaction_session_timeout = '10s'"

// unescapedPasswordPattern matches a URL whose password has an unescaped @ or /. pgx would parse the rest of the
// password as the host or the database name, and include it in an error.
var unescapedPasswordPattern = regexp.MustCompile(`^postgres(ql)?://[^@/]*[@/][^?]*@`)

// DB is a connection pool. Its methods in transaction.go run queries with the timeout and the error classification
// that suit each kind of operation.
type DB struct {
	Pool *pgxpool.Pool
}

// Open connects to url and migrates the schema to the current version.
func Open(ctx context.Context, url string) (*DB, error) {
	db, err := Connect(ctx, url)
	if err != nil {
		return nil, err
	}
	if err := db.migrate(ctx); err != nil {
		db.Close()
		return nil, fmt.Errorf("migrate the database: %w", err)
	}
	return db, nil
}

// Connect connects to url without changing the schema.
func Connect(ctx context.Context, url string) (*DB, error) {
	config, err := pgxpool.ParseConfig(url)
	if err != nil || unescapedPasswordPattern.MatchString(url) {
		// The error from pgx is omitted, because it quotes url and can fail to redact the password of a malformed one.
		return nil, errors.New("the database URL is malformed: write it as postgres://user:password@host:5432/database, " +
			"with any @, / or % in the password percent-encoded")
	}
	config.ConnConfig.OnPgError = func(_ *pgconn.PgConn, err *pgconn.PgError) bool { return isConnectionReusable(err) }
	config.PingTimeout = cmp.Or(config.PingTimeout, pingTimeout)
	config.ConnConfig.ConnectTimeout = cmp.Or(config.ConnConfig.ConnectTimeout, queryTimeout)
	config.AfterConnect = newAfterConnectHook(plannerSettingsSQL + "; " + idleTimeoutSQL)
	pool, err := pgxpool.NewWithConfig(ctx, config)
	if err != nil {
		return nil, fmt.Errorf("configure the database pool: %w", err)
	}
	db := &DB{Pool: pool}
	if err := db.Ping(ctx); err != nil {
		pool.Close()
		return nil, fmt.Errorf("cannot reach Postgres; check that it runs and that the database URL is right: %w", err)
	}
	return db, nil
}

// newAfterConnectHook returns a hook that executes statements on each new connection.
func newAfterConnectHook(statements string) func(context.Context, *pgx.Conn) error {
	return func(ctx context.Context, conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, statements)
		return err
	}
}

// NewJobPool returns a small, separate pool for background jobs, so that they never make a request wait for a
// connection. The caller closes it.
func (db *DB) NewJobPool(ctx context.Context) (*pgxpool.Pool, error) {
	return db.newAuxiliaryPool(ctx, newAfterConnectHook(idleTimeoutSQL))
}

// newAuxiliaryPool returns a second pool to the same database, with afterConnect in place of the planner settings.
func (db *DB) newAuxiliaryPool(
	ctx context.Context, afterConnect func(context.Context, *pgx.Conn) error,
) (*pgxpool.Pool, error) {
	config := db.Pool.Config()
	config.MaxConns, config.MinConns = auxiliaryPoolSize, 0
	config.AfterConnect = afterConnect
	return pgxpool.NewWithConfig(ctx, config)
}

// Ping returns an error unless the database responds within queryTimeout.
func (db *DB) Ping(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	return db.Pool.Ping(ctx)
}

// Close waits until no connection is in use, and closes the pool.
func (db *DB) Close() { db.Pool.Close() }
