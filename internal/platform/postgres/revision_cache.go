package postgres

import (
	"context"
	"sync/atomic"

	"example.com/broker/internal/platform/postgres/store"
)

// RevisionCache holds rarely modified data in memory, and never returns it stale.
//
// The database stores one revision number, which changes in the same transaction as the data. A request reads the
// number in a query that it makes anyway, and passes it to GetAtRevision. The data is shared, so it must not be modified.
type RevisionCache[T any] struct {
	db      *DB
	source  RevisionSource[T]
	entry   atomic.Pointer[revisionEntry[T]]
	reloads *Batcher[struct{}, T]
}

// RevisionSource supplies the data of a RevisionCache.
type RevisionSource[T any] struct {
	// Topic selects the changes of PublishChange that affect the data.
	Topic string
	// Load reads all the data from queries, which sees a snapshot of the database at revision.
	Load func(ctx context.Context, queries *store.Queries, revision int64) (T, error)
	// Update returns the data at revision without modifying previous. payloads holds the changes of Topic since previous,
	// oldest first, and may be empty. If isUpdated is false, the cache calls Load.
	Update func(previous T, revision int64, payloads [][]byte) (data T, isUpdated bool)
}

type revisionEntry[T any] struct {
	revision int64
	data     T
}

// NewRevisionCache calls source.Load once, and returns a cache that is usable until ctx is done.
func NewRevisionCache[T any](ctx context.Context, db *DB, source RevisionSource[T]) (*RevisionCache[T], error) {
	cache := &RevisionCache[T]{db: db, source: source}
	cache.reloads = NewBatcher(ctx, func(ctx context.Context, _ []struct{}, results []BatchResult[T]) {
		data, err := cache.reloadIfStale(ctx)
		for i := range results {
			results[i] = BatchResult[T]{Value: data, Err: err}
		}
	})
	_, err := cache.reloadIfStale(ctx)
	return cache, err
}

// GetAtRevision returns the data at revision or at a later one. The caller must have just read revision.
func (c *RevisionCache[T]) GetAtRevision(ctx context.Context, revision int64) (T, error) {
	if entry := c.entry.Load(); entry.revision == revision {
		return entry.data, nil
	}
	return c.GetCurrent(ctx)
}

// GetCurrent reads the revision from the database, and returns the data at that revision.
func (c *RevisionCache[T]) GetCurrent(ctx context.Context) (T, error) {
	return c.reloads.Submit(ctx, struct{}{})
}

// GetCached returns the data without a query. The data may be stale.
func (c *RevisionCache[T]) GetCached() T { return c.entry.Load().data }

// reloadIfStale returns the current data. It calls Load only if the revision log cannot update the cached data.
func (c *RevisionCache[T]) reloadIfStale(ctx context.Context) (T, error) {
	var zero T
	if cached := c.entry.Load(); cached != nil {
		changes, err := c.db.Read(ctx, func(ctx context.Context, queries *store.Queries) (revisionChanges, error) {
			return readRevisionChanges(ctx, queries, c.source.Topic, cached.revision)
		})
		if err != nil {
			return zero, err
		}
		if data, isUpdated := c.applyChanges(cached, changes); isUpdated {
			return data, nil
		}
	}
	entry, err := c.db.ReadBulkSnapshot(ctx, c.loadEntry)
	if err != nil {
		return zero, err
	}
	c.entry.Store(entry)
	return entry.data, nil
}

// applyChanges caches and returns the result of applying changes to cached. isUpdated is false if that needs Load.
func (c *RevisionCache[T]) applyChanges(cached *revisionEntry[T], changes revisionChanges) (data T, isUpdated bool) {
	if changes.currentRevision == cached.revision {
		return cached.data, true
	}
	if changes.isComplete {
		data, isUpdated = c.source.Update(cached.data, changes.currentRevision, changes.payloads)
	}
	if isUpdated {
		c.entry.Store(&revisionEntry[T]{revision: changes.currentRevision, data: data})
	}
	return data, isUpdated
}

func (c *RevisionCache[T]) loadEntry(ctx context.Context, queries *store.Queries) (*revisionEntry[T], error) {
	revision, err := queries.GetRevision(ctx)
	if err != nil {
		return nil, err
	}
	data, err := c.source.Load(ctx, queries, revision)
	return &revisionEntry[T]{revision: revision, data: data}, err
}
