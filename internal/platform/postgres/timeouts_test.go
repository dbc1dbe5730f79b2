package postgres_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/broker/internal/platform/postgres/store"
)

func TestReadSnapshot_UsesQueryTimeout(t *testing.T) {
	t.Parallel()
	db := openDB(t, postgresServer.NewDatabase(t))
	timeout, err := db.ReadSnapshot(t.Context(), func(ctx context.Context, _ *store.Queries) (time.Duration, error) {
		deadline, _ := ctx.Deadline()
		return time.Until(deadline), nil
	})
	require.NoError(t, err)
	assert.Positive(t, timeout)
	assert.LessOrEqual(t, timeout, 10*time.Second)
}

func TestHealthChecker_SucceedsWithExhaustedRequestPool(t *testing.T) {
	t.Parallel()
	db := openDB(t, postgresServer.NewDatabase(t))
	for range db.Pool.Config().MaxConns {
		conn, err := db.Pool.Acquire(t.Context())
		require.NoError(t, err)
		t.Cleanup(conn.Release)
	}
	checker, err := db.NewHealthChecker(t.Context())
	require.NoError(t, err)
	t.Cleanup(checker.Close)
	assert.NoError(t, checker.Ping(t.Context()))
}

func TestReadWithCustomPlan_DisablesParallelWorkers(t *testing.T) {
	t.Parallel()
	db := openDB(t, postgresServer.NewDatabase(t))
	// The view makes GetRevision return the setting.
	execSQL(t, db, `ALTER TABLE revision RENAME TO stored_revision;
		CREATE VIEW revision AS SELECT current_setting('max_parallel_workers_per_gather')::bigint AS number`)
	workerCount, err := db.ReadWithCustomPlan(t.Context(), func(ctx context.Context, q *store.Queries) (int64, error) {
		return q.GetRevision(ctx)
	})
	require.NoError(t, err)
	assert.Zero(t, workerCount)
}
