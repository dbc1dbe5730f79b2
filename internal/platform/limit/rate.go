package limit

import (
	"time"

	"golang.org/x/time/rate"

	brokererrors "example.com/broker/internal/errors"
	"example.com/broker/internal/platform/cache"
)

// RateLimiter keeps one token bucket for each key. A bucket holds one minute of calls and refills at a constant rate.
type RateLimiter struct {
	callsPerMinute int
	callKind       string
	buckets        cache.Cache[string, *rate.Limiter]
}

// NewRateLimiter allows each key callsPerMinute calls, which must be positive. callKind names the calls in the
// guidance, such as "starts".
func NewRateLimiter(callsPerMinute int, callKind string) *RateLimiter {
	buckets := cache.New[string](cache.Options[*rate.Limiter]{
		MaxEntries: 50_000,
		// A full bucket is equivalent to a missing one, so a bucket expires once it has refilled.
		GetTTL: func(bucket *rate.Limiter) time.Duration { return getRefillTime(bucket, callsPerMinute) + time.Second },
	})
	return &RateLimiter{callsPerMinute: callsPerMinute, callKind: callKind, buckets: buckets}
}

// Consume takes one token from the bucket of key. It returns RATE_LIMITED if the bucket is empty.
func (l *RateLimiter) Consume(key string) error {
	allowed := false
	bucket := l.buckets.Update(key, func(bucket *rate.Limiter, found bool) *rate.Limiter {
		if !found {
			bucket = rate.NewLimiter(rate.Limit(float64(l.callsPerMinute)/60), l.callsPerMinute)
		}
		allowed = bucket.Allow()
		return bucket
	})
	if !allowed {
		return l.newRefusal(bucket)
	}
	return nil
}

// Check returns the result that Consume would return for key, without consuming a token.
func (l *RateLimiter) Check(key string) error {
	if bucket, found := l.buckets.Get(key); found && bucket.Tokens() < 1 {
		return l.newRefusal(bucket)
	}
	return nil
}

func (l *RateLimiter) newRefusal(bucket *rate.Limiter) error {
	return brokererrors.NewRateLimited(l.callsPerMinute, l.callKind, getRefillTime(bucket, 1))
}

// getRefillTime returns the time until bucket holds tokenCount tokens.
func getRefillTime(bucket *rate.Limiter, tokenCount int) time.Duration {
	missingTokens := max(float64(tokenCount)-bucket.Tokens(), 0)
	return time.Duration(missingTokens / float64(bucket.Limit()) * float64(time.Second))
}
