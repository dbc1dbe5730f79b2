package admin

import (
	"context"
	"errors"
	"time"

	"github.com/riverqueue/river"

	"example.com/broker/internal/platform/postgres"
	"example.com/broker/internal/platform/postgres/store"
)

const (
	// RetentionInterval is the period of the job RetentionArgs.
	RetentionInterval = time.Minute
	// maxDurationPerTable bounds the time that one job spends on one table. The next job continues there.
	maxDurationPerTable = 5 * time.Second
)

// RetentionArgs is the periodic River job that deletes old data.
type RetentionArgs struct {
	// RetentionPeriod is part of the job, because the replica that executes it may have no --retention flag.
	RetentionPeriod time.Duration `json:"retention_period"`
}

// Kind returns the job's name in the table river_job.
func (RetentionArgs) Kind() string { return "delete_expired_data" }

// RetentionWorker executes RetentionArgs. It deletes the ended sessions with their logs, exchanges and launches, the
// expired or revoked tokens, and the audit events that are older than the job's retention period.
type RetentionWorker struct {
	river.WorkerDefaults[RetentionArgs]
	DB *postgres.DB
}

// pruneQuery deletes one batch of the rows after afterID that are older than cutoff. It returns the ID after which to
// continue, or 0 at the end.
type pruneQuery func(queries *store.Queries, ctx context.Context, cutoff time.Time, afterID int64) (int64, error)

// Work prunes each table, even if another fails.
func (w *RetentionWorker) Work(ctx context.Context, job *river.Job[RetentionArgs]) error {
	cutoff := time.Now().Add(-job.Args.RetentionPeriod)
	return errors.Join(
		w.pruneTable(ctx, "session_log_chunks", cutoff, pruneLogChunks),
		w.pruneTable(ctx, "sessions", cutoff, (*store.Queries).PruneSessions),
		w.pruneTable(ctx, "tokens", cutoff, (*store.Queries).PruneTokens),
		w.pruneTable(ctx, "audit_events", cutoff, (*store.Queries).PruneAuditEvents),
	)
}

// pruneTable calls prune until it reaches the end of table or maxDurationPerTable has passed. Each batch commits
// together with the cursor, so the next job does not rescan old rows that cannot be deleted.
func (w *RetentionWorker) pruneTable(ctx context.Context, table string, cutoff time.Time, prune pruneQuery) error {
	deadline := time.Now().Add(maxDurationPerTable)
	for time.Now().Before(deadline) && ctx.Err() == nil {
		nextID, err := w.DB.Transact(ctx, func(ctx context.Context, queries *store.Queries) (int64, error) {
			afterID, err := queries.GetRetentionCursor(ctx, table)
			if err != nil {
				return 0, err
			}
			nextID, err := prune(queries, ctx, cutoff, afterID)
			if err != nil || nextID == afterID {
				return nextID, err
			}
			return nextID, queries.SetRetentionCursor(ctx, table, nextID)
		})
		if err != nil || nextID == 0 {
			return err
		}
	}
	return nil
}

// pruneLogChunks is the pruneQuery of the logs. sqlc generates its parameters in the opposite order.
//
//nolint:revive // pruneQuery is the type of a method expression, so ctx is second.
func pruneLogChunks(queries *store.Queries, ctx context.Context, cutoff time.Time, afterID int64) (int64, error) {
	return queries.PruneLogChunks(ctx, afterID, cutoff)
}
