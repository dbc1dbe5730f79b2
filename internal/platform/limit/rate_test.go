package limit_test

import (
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	brokerv1 "example.com/broker/gen/broker/v1"
	brokererrors "example.com/broker/internal/errors"
	"example.com/broker/internal/platform/limit"
)

// consumeAll consumes tokens of key until limiter refuses, and returns their number and the refusal.
func consumeAll(limiter *limit.RateLimiter, key string) (tokenCount int, refusal *brokererrors.Refusal) {
	for {
		if err := limiter.Consume(key); err != nil {
			return tokenCount, brokererrors.ToRefusal(err)
		}
		tokenCount++
	}
}

func TestRateLimiter_KeepsOneBucketPerKey(t *testing.T) {
	t.Parallel()
	limiter := limit.NewRateLimiter(2, "starts")
	for range 2 {
		require.NoError(t, limiter.Check("ada"))
		require.NoError(t, limiter.Consume("ada"), "Check must not consume a token")
	}
	for _, err := range []error{limiter.Check("ada"), limiter.Consume("ada"), limiter.Consume("ada")} {
		require.Equal(t, brokerv1.Reason_RATE_LIMITED, brokererrors.GetReason(err))
		retryAfter := brokererrors.ToRefusal(err).RetryAfter
		assert.InDelta(t, 25, retryAfter.Seconds(), 5, "a refused call must not increase RetryAfter")
	}
	assert.NoError(t, limiter.Consume("eve"))
}

func TestRateLimiter_CreatesOneBucketForConcurrentFirstCalls(t *testing.T) {
	t.Parallel()
	limiter := limit.NewRateLimiter(3, "starts")
	var allowedCount atomic.Int32
	var callers sync.WaitGroup
	for range 100 {
		callers.Go(func() {
			if limiter.Consume("ada") == nil {
				allowedCount.Add(1)
			}
		})
	}
	callers.Wait()
	assert.Equal(t, int32(3), allowedCount.Load())
}

func TestRateLimiter_AllowsCallAfterRetryDelay(t *testing.T) {
	t.Parallel()
	limiter := limit.NewRateLimiter(120, "starts")
	_, refusal := consumeAll(limiter, "ada")
	require.Equal(t, time.Second, refusal.RetryAfter)
	time.Sleep(refusal.RetryAfter)
	assert.NoError(t, limiter.Consume("ada"))
}

func TestRateLimiter_KeepsBucketUntilRefilled(t *testing.T) {
	t.Parallel()
	limiter := limit.NewRateLimiter(60, "starts")
	_, _ = consumeAll(limiter, "ada")
	time.Sleep(2500 * time.Millisecond) // longer than the TTL that the first call set
	tokenCount, _ := consumeAll(limiter, "ada")
	assert.Less(t, tokenCount, 60)
}
