package postgres

import (
	"context"

	"example.com/broker/internal/platform/postgres/store"
)

const (
	// revisionLogLength is the number of changes by which a cache can be behind without a full reload.
	revisionLogLength = 1000
	// maxPayloadBytes bounds a change in the log. A larger change causes a full reload.
	maxPayloadBytes = 1 << 20
)

// IncrementRevision makes every RevisionCache reload in full when the transaction of queries commits. Call it last,
// because it blocks all session inserts until the commit.
func IncrementRevision(ctx context.Context, queries *store.Queries) error {
	if err := queries.LockRevision(ctx); err != nil {
		return err
	}
	return queries.IncrementRevision(ctx)
}

// PublishChange is IncrementRevision for a change that affects only the caches of topic. Their RevisionSource.Update
// receives payload, which must not be nil.
func PublishChange(ctx context.Context, queries *store.Queries, topic string, payload []byte) error {
	if len(payload) > maxPayloadBytes {
		return IncrementRevision(ctx, queries)
	}
	if err := queries.LockRevision(ctx); err != nil {
		return err
	}
	previousRevision, err := queries.GetRevision(ctx)
	if err != nil {
		return err
	}
	if err := queries.IncrementRevision(ctx); err != nil {
		return err
	}
	return queries.AppendRevisionLog(ctx, store.AppendRevisionLogParams{
		PreviousRevision: previousRevision, Topic: topic, Payload: payload, RetainedRowCount: revisionLogLength - 1,
	})
}

// revisionChanges is the part of the log that follows a cached revision.
type revisionChanges struct {
	currentRevision int64
	// isComplete reports whether the log has every change up to currentRevision.
	isComplete bool
	// payloads are those of one topic, oldest first.
	payloads [][]byte
}

// readRevisionChanges returns the changes of topic after cachedRevision.
func readRevisionChanges(
	ctx context.Context, queries *store.Queries, topic string, cachedRevision int64,
) (revisionChanges, error) {
	rows, err := queries.ListRevisionLog(ctx, topic, cachedRevision)
	if err != nil || len(rows) == 0 {
		return revisionChanges{}, err
	}
	changes := revisionChanges{currentRevision: rows[0].CurrentRevision}
	revision := cachedRevision
	for _, row := range rows {
		if row.PreviousRevision != revision {
			break
		}
		revision = row.Revision
		if row.HasTopic {
			changes.payloads = append(changes.payloads, row.Payload)
		}
	}
	changes.isComplete = revision == changes.currentRevision
	return changes, nil
}
