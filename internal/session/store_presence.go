package session

import (
	"context"

	"example.com/broker/internal/platform/postgres/store"
)

// writePoll stores the current time as the last poll of the workers with key.
func (p *workerPresence) writePoll(ctx context.Context, key workerKey) error {
	return p.db.Exec(ctx, func(ctx context.Context, queries *store.Queries) error {
		return queries.RecordWorkerPoll(ctx, key.serviceIdentity, key.isSandboxed)
	})
}

// writeBusyWorkers stores the latest heartbeat of each service's jobs, and deletes the rows of long-absent workers.
func (p *workerPresence) writeBusyWorkers(ctx context.Context) error {
	return p.db.Exec(ctx, func(ctx context.Context, queries *store.Queries) error {
		return queries.RecordBusyWorkers(ctx, presenceTimeout.Seconds(), presenceWriteInterval.Seconds())
	})
}

// listConnectedWorkers returns the rows that were updated within presenceTimeout.
func (p *workerPresence) listConnectedWorkers(ctx context.Context) ([]store.ListConnectedWorkersRow, error) {
	return p.db.Read(ctx, func(ctx context.Context, queries *store.Queries) ([]store.ListConnectedWorkersRow, error) {
		return queries.ListConnectedWorkers(ctx, presenceTimeout.Seconds())
	})
}
