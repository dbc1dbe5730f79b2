package client_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"connectrpc.com/connect/v2"
	"github.com/stretchr/testify/assert"

	"example.com/broker/client"
	"example.com/broker/internal/api/rpc"
	brokererrors "example.com/broker/internal/errors"
)

func TestRetry_RepeatsOnlyTransientErrors(t *testing.T) {
	t.Parallel()
	const database = brokererrors.DependencyDatabase
	for name, test := range map[string]struct {
		err         error
		expectRetry bool
	}{
		"broker unreachable":   {connect.NewError(connect.CodeUnavailable, "unreachable"), true},
		"database unavailable": {rpc.ToConnectError(brokererrors.NewUnavailable(database, nil)), true},
		"outcome unknown":      {rpc.ToConnectError(brokererrors.NewOutcomeUnknown(database, nil)), true},
		"role too low":         {rpc.ToConnectError(brokererrors.NewRoleTooLow("ada", brokererrors.RoleMismatch{})), false},
		"rate limited":         {rpc.ToConnectError(brokererrors.NewRateLimited(1, "starts", 0)), false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			synctest.Test(t, func(t *testing.T) {
				callCount := 0
				value, err := client.Retry(t.Context(), func() (string, error) {
					callCount++
					if callCount < 4 {
						return "", test.err
					}
					return "done", nil
				})
				if test.expectRetry {
					assert.NoError(t, err)
					assert.Equal(t, "done", value)
				} else {
					assert.Same(t, test.err, err)
					assert.Equal(t, 1, callCount)
				}
			})
		})
	}
}

func TestRetry_ReturnsLastErrorAtContextDeadline(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		startTime := time.Now()
		lastCallTime := startTime
		_, err := client.Retry(ctx, func() (int, error) {
			assert.LessOrEqual(t, time.Since(lastCallTime), 3*time.Second)
			lastCallTime = time.Now()
			return 0, assert.AnError
		})
		assert.Same(t, assert.AnError, err)
		assert.Equal(t, time.Hour, time.Since(startTime))
	})
}

func TestRetry_StopsAfterPersistentNotFound(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		notFoundErr := connect.NewError(connect.CodeUnimplemented, "not found") // Connect's code for HTTP 404.
		startTime := time.Now()
		_, err := client.Retry(ctx, func() (int, error) { return 0, notFoundErr })
		assert.Same(t, notFoundErr, err)
		assert.NoError(t, ctx.Err())
		assert.Greater(t, time.Since(startTime), 10*time.Second)
	})
}
