package postgres

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	brokererrors "example.com/broker/internal/errors"
	"example.com/broker/internal/platform/postgres/store"
	"example.com/broker/internal/platform/telemetry"
)

// bulkTransactionTimeout bounds a transaction whose duration is proportional to the size of the directory.
const bulkTransactionTimeout = 5 * time.Minute

// bulkIdleTimeoutSQL follows BEGIN in a transaction that may compute for a long time between two statements.
const bulkIdleTimeoutSQL = "; SET LOCAL idle_in_transaction_session_timeout = '5min'"

// QueryFunc runs queries on one connection. It must not acquire a second connection: that deadlocks once the pool is
// exhausted.
type QueryFunc[T any] func(ctx context.Context, queries *store.Queries) (T, error)

// Read calls fn, whose queries must be read-only, outside a transaction.
func (db *DB) Read[T any](ctx context.Context, fn QueryFunc[T]) (T, error) {
	return db.withConnection(ctx, queryTimeout, func(ctx context.Context, conn *pgx.Conn) (T, error) {
		value, err := fn(ctx, store.New(conn))
		return value, classifyReadError(err)
	})
}

// ReadWithCustomPlan is ReadSnapshot for queries with optional filters. Postgres plans them on each call, because the
// best index depends on which filters are set.
func (db *DB) ReadWithCustomPlan[T any](ctx context.Context, fn QueryFunc[T]) (T, error) {
	const beginSQL = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL plan_cache_mode = force_custom_plan; " +
		"SET LOCAL max_parallel_workers_per_gather = 0" // starting the workers takes longer than reading a page
	return db.withTransaction(ctx, queryTimeout, pgx.TxOptions{BeginQuery: beginSQL, AccessMode: pgx.ReadOnly}, fn)
}

// ReadSnapshot calls fn in a read-only transaction in which every query sees the same snapshot.
func (db *DB) ReadSnapshot[T any](ctx context.Context, fn QueryFunc[T]) (T, error) {
	options := pgx.TxOptions{IsoLevel: pgx.RepeatableRead, AccessMode: pgx.ReadOnly}
	return db.withTransaction(ctx, queryTimeout, options, fn)
}

// ReadBulkSnapshot is ReadSnapshot with bulkTransactionTimeout.
func (db *DB) ReadBulkSnapshot[T any](ctx context.Context, fn QueryFunc[T]) (T, error) {
	const beginSQL = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY" + bulkIdleTimeoutSQL
	options := pgx.TxOptions{BeginQuery: beginSQL, AccessMode: pgx.ReadOnly}
	return db.withTransaction(ctx, bulkTransactionTimeout, options, fn)
}

// Write calls fn, which must execute one statement. The statement autocommits, so the write costs one round trip.
func (db *DB) Write[T any](ctx context.Context, fn QueryFunc[T]) (T, error) {
	return db.withConnection(ctx, queryTimeout, func(ctx context.Context, conn *pgx.Conn) (T, error) {
		value, err := fn(ctx, store.New(conn))
		return value, classifyCommitError(err)
	})
}

// Exec is Write for a statement that returns no rows.
func (db *DB) Exec(ctx context.Context, fn func(context.Context, *store.Queries) error) error {
	_, err := db.Write(ctx, func(ctx context.Context, queries *store.Queries) (struct{}, error) {
		return struct{}{}, fn(ctx, queries)
	})
	return err
}

// Transact calls fn in a transaction. It commits if fn returns no error, and otherwise rolls back.
func (db *DB) Transact[T any](ctx context.Context, fn QueryFunc[T]) (T, error) {
	return db.withTransaction(ctx, queryTimeout, pgx.TxOptions{}, fn)
}

// TransactBulk is Transact with bulkTransactionTimeout.
func (db *DB) TransactBulk[T any](ctx context.Context, fn QueryFunc[T]) (T, error) {
	return db.withTransaction(ctx, bulkTransactionTimeout, pgx.TxOptions{BeginQuery: "BEGIN" + bulkIdleTimeoutSQL}, fn)
}

// withTransaction calls fn in a transaction with the given options and timeout. It never commits a read-only one.
func (db *DB) withTransaction[T any](
	ctx context.Context, timeout time.Duration, options pgx.TxOptions, fn QueryFunc[T],
) (T, error) {
	return db.withConnection(ctx, timeout, func(ctx context.Context, conn *pgx.Conn) (T, error) {
		tx, err := conn.BeginTx(ctx, options)
		if err != nil {
			var zero T
			return zero, classifyReadError(err)
		}
		// If the rollback fails, pgx closes the connection, which also aborts the transaction.
		defer func() { _ = tx.Rollback(ctx) }()
		value, err := fn(ctx, store.New(tx))
		if err != nil || options.AccessMode == pgx.ReadOnly {
			return value, classifyReadError(err)
		}
		return value, classifyCommitError(tx.Commit(ctx))
	})
}

// withConnection calls fn with a pooled connection and the given timeout. It ignores the cancellation of ctx, because
// pgx closes the connection of a canceled query and the outcome of a write would be unknown.
func (db *DB) withConnection[T any](
	ctx context.Context, timeout time.Duration, fn func(context.Context, *pgx.Conn) (T, error),
) (T, error) {
	defer telemetry.StartClientSpan(ctx, "Postgres").End()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), timeout)
	defer cancel()
	conn, err := db.Pool.Acquire(ctx)
	if err != nil {
		var zero T
		return zero, brokererrors.NewUnavailable(brokererrors.DependencyDatabase, err)
	}
	defer conn.Release()
	return fn(ctx, conn.Conn())
}
