// Package cache provides a bounded in-memory cache. It is the only package that imports otter.
package cache

import (
	"context"
	"time"

	"github.com/maypok86/otter/v2"
)

// Cache is a concurrent map that evicts entries. It is an interface so that no struct field has one of otter's types:
// Go would then compile all of otter again, for each key and value type, in every package that can reach the field.
type Cache[Key comparable, Value any] interface {
	// Get returns the value of key, and whether it is cached.
	Get(key Key) (Value, bool)
	// GetOrLoad returns the value of key, and calls load if it is not cached. Concurrent calls for one key share one
	// call of load. An error is not cached.
	GetOrLoad(ctx context.Context, key Key, load func(context.Context) (Value, error)) (Value, error)
	// Set stores value under key.
	Set(key Key, value Value)
	// Update atomically replaces the value of key with the result of update, and returns that result.
	Update(key Key, update func(current Value, found bool) Value) Value
	// Delete removes key.
	Delete(key Key)
}

// Options configure a Cache.
type Options[Value any] struct {
	// MaxEntries is the number of entries above which the cache evicts.
	MaxEntries int
	// GetTTL returns how long a value stays cached after it is written. If GetTTL is nil, values do not expire.
	GetTTL func(Value) time.Duration
}

// New returns an empty cache.
func New[Key comparable, Value any](options Options[Value]) Cache[Key, Value] {
	otterOptions := &otter.Options[Key, Value]{MaximumSize: options.MaxEntries}
	if options.GetTTL != nil {
		otterOptions.ExpiryCalculator = otter.ExpiryWritingFunc(func(entry otter.Entry[Key, Value]) time.Duration {
			return options.GetTTL(entry.Value)
		})
	}
	return otterCache[Key, Value]{otter.Must(otterOptions)}
}

type otterCache[Key comparable, Value any] struct{ entries *otter.Cache[Key, Value] }

func (c otterCache[Key, Value]) Get(key Key) (Value, bool) { return c.entries.GetIfPresent(key) }

func (c otterCache[Key, Value]) GetOrLoad(
	ctx context.Context, key Key, load func(context.Context) (Value, error),
) (Value, error) {
	return c.entries.Get(ctx, key, otter.LoaderFunc[Key, Value](func(ctx context.Context, _ Key) (Value, error) {
		return load(ctx)
	}))
}

func (c otterCache[Key, Value]) Set(key Key, value Value) { c.entries.Set(key, value) }

func (c otterCache[Key, Value]) Update(key Key, update func(current Value, found bool) Value) Value {
	value, _ := c.entries.Compute(key, func(current Value, found bool) (Value, otter.ComputeOp) {
		return update(current, found), otter.WriteOp
	})
	return value
}

func (c otterCache[Key, Value]) Delete(key Key) { c.entries.Invalidate(key) }
