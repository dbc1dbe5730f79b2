package gitlab

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// countingLoader loads the number of its calls so far, after the given latency.
type countingLoader struct {
	latency   time.Duration
	callCount atomic.Int64
}

func (l *countingLoader) loadValue(ctx context.Context) (int64, error) {
	value := l.callCount.Add(1)
	time.Sleep(l.latency)
	return value, ctx.Err()
}

func TestResponseCache_CountsAgeFromRequest(t *testing.T) {
	runWithFakeClock(t, func(t *testing.T) {
		responses := newResponseCache[string, int64](30 * time.Second)
		loader := &countingLoader{latency: 4 * time.Second}
		getValue := func() int64 {
			value, err := responses.getOrLoad(t.Context(), "key", loader.loadValue)
			require.NoError(t, err)
			return value
		}

		assert.EqualValues(t, 1, getValue())
		time.Sleep(26*time.Second - time.Millisecond)
		assert.EqualValues(t, 1, getValue())
		time.Sleep(time.Millisecond)
		assert.EqualValues(t, 2, getValue())
	})
}

func TestResponseCache_ExpiresResponseSlowerThanMaxAge(t *testing.T) {
	runWithFakeClock(t, func(t *testing.T) {
		responses := newResponseCache[string, int64](time.Second)
		loader := &countingLoader{latency: 2 * time.Second}
		for expected := int64(1); expected <= 2; expected++ {
			actual, err := responses.getOrLoad(t.Context(), "key", loader.loadValue)
			require.NoError(t, err)
			assert.Equal(t, expected, actual)
			time.Sleep(time.Nanosecond)
		}
	})
}

func TestResponseCache_SharesLoadAfterFirstCallerCancels(t *testing.T) {
	runWithFakeClock(t, func(t *testing.T) {
		responses := newResponseCache[string, int64](MaxCacheAge)
		loader := &countingLoader{latency: time.Second}
		firstCtx, cancelFirst := context.WithCancel(t.Context())
		var callers sync.WaitGroup
		callers.Go(func() { _, _ = responses.getOrLoad(firstCtx, "key", loader.loadValue) })
		synctest.Wait()
		for range 10 {
			callers.Go(func() {
				value, err := responses.getOrLoad(t.Context(), "key", loader.loadValue)
				assert.NoError(t, err)
				assert.EqualValues(t, 1, value)
			})
		}
		synctest.Wait()
		cancelFirst()
		callers.Wait()
		assert.EqualValues(t, 1, loader.callCount.Load())
	})
}

func TestResponseCache_CachesNotFoundButNotErrors(t *testing.T) {
	responses := newResponseCache[string, int](time.Hour)
	outageErr := errors.New("outage")

	_, found, err := responses.findOrLoad(t.Context(), "key", func(context.Context) (int, bool, error) {
		return 1, true, outageErr
	})
	require.ErrorIs(t, err, outageErr)
	assert.False(t, found)

	loadCount := 0
	for range 2 {
		_, found, err = responses.findOrLoad(t.Context(), "key", func(context.Context) (int, bool, error) {
			loadCount++
			return 0, false, nil
		})
		require.NoError(t, err)
		assert.False(t, found)
	}
	assert.Equal(t, 1, loadCount)
}
