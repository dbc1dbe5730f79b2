package gitlab

import (
	"context"
	"time"

	brokerv1 "example.com/broker/gen/broker/v1"
	brokererrors "example.com/broker/internal/errors"
	"example.com/broker/internal/platform/cache"
)

// MaxCacheAge is the longest time for which the broker may act on cached data after it has changed in GitLab.
const MaxCacheAge = 30 * time.Second

const maxCacheEntries = 100_000

// responseCache caches the results of lookups in GitLab, including "not found". It does not cache errors. Concurrent
// lookups of one key share one request.
type responseCache[Key comparable, Value any] struct {
	entries cache.Cache[Key, cacheEntry[Value]]
}

type cacheEntry[Value any] struct {
	value Value
	found bool
	// requestedAt is when the request was sent. The age counts from then, so that a slow response does not extend it.
	requestedAt time.Time
}

// newResponseCache returns a cache whose entries expire maxAge after their request was sent.
func newResponseCache[Key comparable, Value any](maxAge time.Duration) responseCache[Key, Value] {
	return responseCache[Key, Value]{entries: cache.New[Key](cache.Options[cacheEntry[Value]]{
		MaxEntries: maxCacheEntries,
		GetTTL: func(entry cacheEntry[Value]) time.Duration {
			return max(maxAge-time.Since(entry.requestedAt), time.Nanosecond)
		},
	})}
}

// findOrLoad returns the cached result for key, and calls load if there is none. The context of load ignores the
// cancellation of ctx, because other callers may be waiting for the result.
func (c responseCache[Key, Value]) findOrLoad(
	ctx context.Context, key Key, load func(context.Context) (Value, bool, error),
) (value Value, found bool, err error) {
	if entry, isCached := c.entries.Get(key); isCached { // saves the closures that GetOrLoad allocates
		return entry.value, entry.found, nil
	}
	for {
		isLoader := false
		entry, err := c.entries.GetOrLoad(ctx, key, func(ctx context.Context) (cacheEntry[Value], error) {
			isLoader = true
			requestedAt := time.Now()
			value, found, err := load(context.WithoutCancel(ctx))
			return cacheEntry[Value]{value: value, found: found, requestedAt: requestedAt}, err
		})
		if err == nil {
			return entry.value, entry.found, nil
		}
		// The lookup limit of the caller that ran load does not apply to the callers that waited for it.
		if isLoader || brokererrors.GetReason(err) != brokerv1.Reason_RATE_LIMITED {
			return value, false, err
		}
	}
}

// getOrLoad is findOrLoad for a lookup that has no "not found" result.
func (c responseCache[Key, Value]) getOrLoad(
	ctx context.Context, key Key, load func(context.Context) (Value, error),
) (Value, error) {
	value, _, err := c.findOrLoad(ctx, key, func(ctx context.Context) (Value, bool, error) {
		value, err := load(ctx)
		return value, true, err
	})
	return value, err
}
