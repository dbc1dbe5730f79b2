package limit_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	brokerv1 "example.com/broker/gen/broker/v1"
	brokererrors "example.com/broker/internal/errors"
	"example.com/broker/internal/platform/limit"
)

const bodyMemoryBytes = 16 << 20

func newConcurrencyLimiter(maxRequests int) *limit.ConcurrencyLimiter {
	return limit.NewConcurrencyLimiter(limit.ConcurrencyLimits{
		Connections: 1, Requests: maxRequests, LongRunning: 2, LongRunningPerCaller: 1,
	})
}

func acquirePermit(t *testing.T, limiter *limit.ConcurrencyLimiter) (*limit.Permit, context.Context) {
	t.Helper()
	permit, err := limiter.AcquirePermit()
	require.NoError(t, err)
	return permit, limit.WithPermit(t.Context(), permit)
}

func TestAcquirePermit_RefusesAtRequestLimit(t *testing.T) {
	t.Parallel()
	limiter := newConcurrencyLimiter(1)
	permit, _ := acquirePermit(t, limiter)

	_, err := limiter.AcquirePermit()
	assert.Equal(t, brokerv1.Reason_DEPENDENCY_UNAVAILABLE, brokererrors.GetReason(err))

	permit.Release()
	assert.Zero(t, limiter.CountRequests())
}

func TestMarkLongRunning_MovesRequestToLongRunningLimits(t *testing.T) {
	t.Parallel()
	limiter := newConcurrencyLimiter(1)
	first, firstCtx := acquirePermit(t, limiter)
	require.NoError(t, limit.MarkLongRunning(firstCtx, "ada"))
	require.NoError(t, limit.MarkLongRunning(firstCtx, "ada"), "a second call for one request does nothing")

	second, secondCtx := acquirePermit(t, limiter)
	assert.Equal(t, brokerv1.Reason_RATE_LIMITED, brokererrors.GetReason(limit.MarkLongRunning(secondCtx, "ada")))
	require.NoError(t, limit.MarkLongRunning(secondCtx, "eve"))

	third, thirdCtx := acquirePermit(t, limiter)
	assert.Equal(
		t,
		brokerv1.Reason_DEPENDENCY_UNAVAILABLE,
		brokererrors.GetReason(limit.MarkLongRunning(thirdCtx, "bob")),
	)
	first.Release()
	require.NoError(t, limit.MarkLongRunning(thirdCtx, "ada"))

	second.Release()
	third.Release()
	assert.Zero(t, limiter.CountRequests())
	assert.Zero(t, limiter.CountLongRunning())
}

func TestReserveBodyMemory_WaitsUntilReleaseOrTimeout(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		limiter := newConcurrencyLimiter(2)
		first, firstCtx := acquirePermit(t, limiter)
		second, secondCtx := acquirePermit(t, limiter)
		require.NoError(t, first.ReserveBodyMemory(firstCtx, bodyMemoryBytes))
		startTime := time.Now()

		err := second.ReserveBodyMemory(secondCtx, 1)
		assert.Equal(t, brokerv1.Reason_DEPENDENCY_UNAVAILABLE, brokererrors.GetReason(err))
		assert.Equal(t, 2*time.Second, time.Since(startTime))

		time.AfterFunc(time.Second, first.Release)
		assert.NoError(t, second.ReserveBodyMemory(secondCtx, 1))
	})
}

func TestMarkLongRunning_ReleasesDecodedBody(t *testing.T) {
	t.Parallel()
	limiter := newConcurrencyLimiter(2)
	first, firstCtx := acquirePermit(t, limiter)
	second, secondCtx := acquirePermit(t, limiter)
	first.ReleasesBodyWhenLongRunning = true
	require.NoError(t, first.ReserveBodyMemory(firstCtx, bodyMemoryBytes))

	require.NoError(t, limit.MarkLongRunning(firstCtx, "ada"))

	assert.NoError(t, second.ReserveBodyMemory(secondCtx, bodyMemoryBytes))
}
