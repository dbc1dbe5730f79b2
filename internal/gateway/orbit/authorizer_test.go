package orbit

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestCheckConcurrently_ChecksEveryID(t *testing.T) {
	isEven := func(_ context.Context, id int64) (bool, error) { return id%2 == 0, nil }
	for _, batchSize := range []int{1, 2, 5, inMemoryBatchSize} {
		actual, err := checkConcurrently(t.Context(), []int64{1, 2, 3, 4, 6}, batchSize, isEven)
		require.NoError(t, err)
		assert.Equal(t, map[int64]bool{1: false, 2: true, 3: false, 4: true, 6: true}, actual, "batch size %d", batchSize)
	}
}

func TestCheckConcurrently_LimitsLookupsAndStopsAfterError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lookupErr := errors.New("the directory is unavailable")
		var lookupCount atomic.Int32
		failLookup := func(context.Context, int64) (bool, error) {
			lookupCount.Add(1)
			time.Sleep(time.Second)
			return true, lookupErr
		}
		authorized, err := checkConcurrently(t.Context(), make([]int64, maxGitLabLookups), 1, failLookup)
		assert.ErrorIs(t, err, lookupErr)
		assert.Nil(t, authorized)
		assert.EqualValues(t, maxConcurrentLookups, lookupCount.Load())
	})
}
