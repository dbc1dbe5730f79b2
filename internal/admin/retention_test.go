package admin

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/broker/internal/platform/postgres"
	"example.com/broker/internal/platform/postgres/store"
)

func TestPruneTable_ResumesAfterLastBatch(t *testing.T) {
	t.Parallel()
	db, err := postgres.Open(t.Context(), postgresServer.NewDatabase(t))
	require.NoError(t, err)
	t.Cleanup(db.Close)
	var actualAfterIDs []int64
	// runJob prunes with a new worker whose batches return nextIDs, and then fail.
	runJob := func(nextIDs ...int64) error {
		prune := func(_ *store.Queries, _ context.Context, _ time.Time, afterID int64) (nextID int64, err error) {
			actualAfterIDs = append(actualAfterIDs, afterID)
			if len(nextIDs) == 0 {
				return 0, errors.New("the batch failed")
			}
			nextID, nextIDs = nextIDs[0], nextIDs[1:]
			return nextID, nil
		}
		return (&RetentionWorker{DB: db}).pruneTable(t.Context(), "sessions", time.Now(), prune)
	}

	require.Error(t, runJob(500))
	require.NoError(t, runJob(0))
	require.NoError(t, runJob(0))
	assert.Equal(t, []int64{0, 500, 500, 0}, actualAfterIDs)
}
