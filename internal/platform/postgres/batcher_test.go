package postgres_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	brokerv1 "example.com/broker/gen/broker/v1"
	brokererrors "example.com/broker/internal/errors"
	"example.com/broker/internal/platform/postgres"
)

// The tests in this file run under synctest, which also fails a test that leaks a goroutine.

type intResult = postgres.BatchResult[int]

// newDoublingBatcher returns a batcher that doubles its inputs in one second per batch, and the batches that it ran.
func newDoublingBatcher(ctx context.Context) (*postgres.Batcher[int, int], *[][]int) {
	var batches [][]int
	return postgres.NewBatcher(ctx, func(ctx context.Context, inputs []int, results []intResult) {
		batches = append(batches, inputs)
		select {
		case <-time.After(time.Second):
		case <-ctx.Done():
		}
		for i, input := range inputs {
			results[i] = intResult{Value: 2 * input, Err: ctx.Err()}
		}
	}), &batches
}

// submitAsync submits input in a goroutine, and returns once the call is running or queued.
func submitAsync(ctx context.Context, batcher *postgres.Batcher[int, int], input int) <-chan intResult {
	result := make(chan intResult, 1)
	go func() {
		value, err := batcher.Submit(ctx, input)
		result <- intResult{Value: value, Err: err}
	}()
	synctest.Wait()
	return result
}

func TestBatcher_DoesNotDelaySingleCall(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		batcher, _ := newDoublingBatcher(t.Context())
		startTime := time.Now()
		assert.Equal(t, intResult{Value: 42}, <-submitAsync(t.Context(), batcher, 21))
		assert.Equal(t, time.Second, time.Since(startTime))
	})
}

func TestBatcher_CollectsCallsDuringRunningBatch(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		batcher, batches := newDoublingBatcher(t.Context())
		first := submitAsync(t.Context(), batcher, 1)
		second := submitAsync(t.Context(), batcher, 1)
		third := submitAsync(t.Context(), batcher, 3)
		assert.Equal(t, []int{2, 2, 6}, []int{(<-first).Value, (<-second).Value, (<-third).Value})
		assert.Equal(t, [][]int{{1}, {1, 3}}, *batches)
	})
}

func TestBatcher_CancellationAffectsOnlyItsCall(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		batcher, batches := newDoublingBatcher(t.Context())
		queuedCtx, cancelQueued := context.WithCancel(t.Context())
		runningCtx, cancelRunning := context.WithCancel(t.Context())
		first := submitAsync(t.Context(), batcher, 1)
		canceledWhileQueued := submitAsync(queuedCtx, batcher, 2)
		canceledWhileRunning := submitAsync(runningCtx, batcher, 3)
		notCanceled := submitAsync(t.Context(), batcher, 4)

		cancelQueued()
		assert.ErrorIs(t, (<-canceledWhileQueued).Err, context.Canceled)
		<-first
		synctest.Wait()
		cancelRunning()
		assert.ErrorIs(t, (<-canceledWhileRunning).Err, context.Canceled)

		assert.Equal(t, intResult{Value: 8}, <-notCanceled)
		assert.Equal(t, [][]int{{1}, {3, 4}}, *batches)
	})
}

func TestBatcher_LimitsBatchSize(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		batcher, batches := newDoublingBatcher(t.Context())
		var results []<-chan intResult
		for input := range 600 {
			results = append(results, submitAsync(t.Context(), batcher, input))
		}
		for input, result := range results {
			assert.Equal(t, intResult{Value: 2 * input}, <-result)
		}
		assert.Len(t, (*batches)[1], 256)
	})
}

func TestBatcher_FailsEveryCallAfterShutdown(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		batcherCtx, shutDown := context.WithCancel(t.Context())
		batcher, _ := newDoublingBatcher(batcherCtx)
		running, queued := submitAsync(t.Context(), batcher, 1), submitAsync(t.Context(), batcher, 2)
		shutDown()
		for _, result := range []<-chan intResult{running, queued, submitAsync(t.Context(), batcher, 3)} {
			assert.ErrorIs(t, (<-result).Err, context.Canceled)
		}
	})
}

func TestBatcher_RejectsQueuedCallsAfterStalledBatch(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		batcher := postgres.NewBatcher(t.Context(), func(_ context.Context, _ []int, results []intResult) {
			time.Sleep(10 * time.Second)
			results[0].Err = brokererrors.NewOutcomeUnknown(brokererrors.DependencyDatabase, nil)
		})
		startTime := time.Now()
		stalled, queued := submitAsync(t.Context(), batcher, 1), submitAsync(t.Context(), batcher, 2)
		assert.Equal(t, brokerv1.Reason_OUTCOME_UNKNOWN, brokererrors.GetReason((<-stalled).Err))
		assert.Equal(t, brokerv1.Reason_DEPENDENCY_UNAVAILABLE, brokererrors.GetReason((<-queued).Err))
		assert.Equal(t, 10*time.Second, time.Since(startTime))
	})
}

func TestLookupBatcher_MatchesRowsToKeys(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		listRows := func(_ context.Context, keys []int) ([]string, error) {
			if keys[0] < 0 {
				return nil, assert.AnError
			}
			return []string{"a", "bb"}, nil
		}
		batcher := postgres.NewLookupBatcher(t.Context(), listRows, func(row *string) int { return len(*row) })
		for key, expected := range map[int]postgres.BatchResult[*string]{
			2: {Value: new("bb")}, 3: {Err: postgres.ErrNotFound}, -1: {Err: assert.AnError},
		} {
			value, err := batcher.Submit(t.Context(), key)
			assert.Equal(t, expected, postgres.BatchResult[*string]{Value: value, Err: err})
		}
	})
}
