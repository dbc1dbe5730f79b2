package client

import (
	"context"
	"time"

	"connectrpc.com/connect/v2"
	"github.com/cenkalti/backoff/v7"
)

// notFoundRetryTimeout is how long Retry repeats a call that consistently gets HTTP 404. A wrong URL causes that
// status, but so does a gateway for a short time while its routes change.
const notFoundRetryTimeout = 10 * time.Second

// Retry invokes call with exponential backoff until it succeeds, returns an error for which [IsTransient] is false, or
// ctx is done. It also stops after 10 seconds of consecutive HTTP 404 responses. It returns the results of the last
// attempt.
//
// call must be idempotent. Reads, reports, cancellations, and starts with a request ID are.
func Retry[T any](ctx context.Context, call func() (T, error)) (T, error) {
	var lastErr error
	// notFoundSince is the time of the last result other than HTTP 404.
	notFoundSince := time.Now()
	runAttempt := func() (T, error) {
		value, err := call()
		lastErr = err
		// Connect reports HTTP 404 as CodeUnimplemented.
		if connect.CodeOf(err) != connect.CodeUnimplemented {
			notFoundSince = time.Now()
		}
		isRetryable := IsTransient(err) && time.Since(notFoundSince) <= notFoundRetryTimeout
		if err != nil && !isRetryable {
			return value, backoff.Permanent(err)
		}
		return value, err
	}

	value, err := backoff.Retry(ctx, runAttempt, backoff.WithBackOff(newBackOff()), backoff.WithMaxElapsedTime(0))
	if ctx.Err() != nil {
		return value, lastErr // It is more informative than the error of the context.
	}
	return value, backoff.LastError(err)
}

// newBackOff returns the delays between attempts. The maximum is short, so that a client quickly detects that the
// broker has recovered.
func newBackOff() backoff.BackOff {
	return &backoff.ExponentialBackOff{
		InitialInterval:     100 * time.Millisecond,
		Multiplier:          2,
		RandomizationFactor: 0.5,
		MaxInterval:         2 * time.Second,
	}
}
