package directory

import (
	"context"
	"encoding/json"

	"example.com/broker/internal/platform/postgres"
	"example.com/broker/internal/platform/postgres/store"
)

const (
	// LockName is the advisory lock that serializes changes to the entries and to the self-service settings. Replicas of
	// different versions share it.
	LockName = "broker directory"

	// revisionTopic identifies the rows of revision_log whose payload is a delta.
	revisionTopic = "directory"
)

// Cache holds a replica's View, and updates it when the revision in the database changes.
type Cache = postgres.RevisionCache[*View]

// NewCache loads the directory from db, and returns a cache that is usable until ctx is done.
func NewCache(ctx context.Context, db *postgres.DB, options Options) (*Cache, error) {
	return postgres.NewRevisionCache(ctx, db, postgres.RevisionSource[*View]{
		Topic: revisionTopic,
		Load: func(ctx context.Context, queries *store.Queries, revision int64) (*View, error) {
			return loadView(ctx, queries, options, revision)
		},
		Update: updateView,
	})
}

// loadView reads the whole directory at revision.
func loadView(ctx context.Context, queries *store.Queries, options Options, revision int64) (*View, error) {
	entries, err := ReadEntries(ctx, queries)
	if err != nil {
		return nil, err
	}
	selfService, err := readSelfServiceEntries(ctx, queries)
	if err != nil {
		return nil, err
	}
	view := NewView(entries, options)
	view.Revision = revision
	view.applySelfService(selfService)
	if view.withdrawnVersions, err = readWithdrawnVersions(ctx, queries); err != nil {
		return nil, err
	}
	view.Halts, err = ReadHalts(ctx, queries)
	return view, err
}

// updateView returns the view that results from applying the deltas in payloads to previous.
func updateView(previous *View, revision int64, payloads [][]byte) (view *View, isUpdated bool) {
	view = previous.clone()
	view.Revision = revision
	for _, payload := range payloads {
		var d delta
		if err := json.Unmarshal(payload, &d); err != nil {
			return nil, false
		}
		view.applyDelta(&d)
	}
	return view, true
}

// PublishEntries makes every replica change its view from before to after, and deletes the self-service settings that
// refer to a removed entry. The transaction of queries must hold LockName, and must have stored after. Call it last, as
// for postgres.IncrementRevision.
func PublishEntries(ctx context.Context, queries *store.Queries, before, after *Entries) error {
	d := computeDelta(before, after)
	var err error
	if d.SelfService, err = pruneSelfService(ctx, queries, d); err != nil {
		return err
	}
	if len(d.Flows) > 0 {
		withdrawnVersions, err := readWithdrawnVersions(ctx, queries)
		if err != nil {
			return err
		}
		d.WithdrawnVersions = &withdrawnVersions
	}
	return publishDelta(ctx, queries, d)
}

// PublishHalts makes every replica use the halts that the transaction of queries has stored. Call it last, as for
// postgres.IncrementRevision.
func PublishHalts(ctx context.Context, queries *store.Queries) error {
	// Without the lock, two concurrent transactions would each publish a list that lacks the other's halt.
	if err := queries.LockRevision(ctx); err != nil {
		return err
	}
	halts, err := ReadHalts(ctx, queries)
	if err != nil {
		return err
	}
	return publishDelta(ctx, queries, &delta{Halts: &halts})
}

func publishDelta(ctx context.Context, queries *store.Queries, d *delta) error {
	return postgres.PublishChange(ctx, queries, revisionTopic, encodeEntry(d))
}
