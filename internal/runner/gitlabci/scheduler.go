// Package gitlabci executes the runs of gitlab_ci sessions. It creates one pipeline for each run, fails a run whose
// pipeline has died, and cancels the pipeline of a run that the broker has ended.
//
// A launch is the database row that tracks the pipeline of one run. Scheduler queues a job for each launch that is due,
// and ReconcileWorker executes it.
package gitlabci

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"

	"example.com/broker/internal/platform/postgres"
	"example.com/broker/internal/platform/postgres/store"
	"example.com/broker/internal/session"
)

const (
	schedulerPollInterval = time.Second
	// schedulerDebounceDelay lets one pass handle a burst of session changes.
	schedulerDebounceDelay = 20 * time.Millisecond
	schedulerTimeout       = 30 * time.Second
)

// Scheduler queues the reconciliation of launches. Every replica runs one.
type Scheduler struct {
	// Pool is the pool of Jobs.
	Pool     *pgxpool.Pool
	Jobs     *river.Client[pgx.Tx]
	Notifier *postgres.Notifier
	Logger   *slog.Logger
}

// Run queues the due launches every second and after each change of a gitlab_ci session, until ctx is done.
func (s *Scheduler) Run(ctx context.Context) {
	notifications, unsubscribe := s.Notifier.Subscribe(session.GitLabCITopic)
	defer unsubscribe()
	for {
		if err := s.queueDueLaunches(ctx); err != nil && ctx.Err() == nil {
			s.Logger.Warn("failed to queue the due pipeline launches", "cause", err)
		}
		select {
		case <-notifications:
			time.Sleep(schedulerDebounceDelay)
		case <-time.After(schedulerPollInterval):
		case <-ctx.Done():
			return
		}
	}
}

// queueDueLaunches creates a launch for each newly queued run, and inserts a job for each due launch, in one transaction.
func (s *Scheduler) queueDueLaunches(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, schedulerTimeout)
	defer cancel()
	return pgx.BeginFunc(ctx, s.Pool, func(tx pgx.Tx) error {
		queries := store.New(tx)
		if err := queries.InsertLaunchesForQueuedRuns(ctx); err != nil {
			return err
		}
		launchIDs, err := queries.ClaimDueLaunches(ctx)
		if err != nil || len(launchIDs) == 0 {
			return err
		}
		slices.Sort(launchIDs) // After a pause, the oldest launch gets the first attempt.
		jobs := make([]river.InsertManyParams, len(launchIDs))
		for i, launchID := range launchIDs {
			jobs[i] = river.InsertManyParams{Args: ReconcileArgs{LaunchID: launchID}}
		}
		_, err = s.Jobs.InsertManyTx(ctx, tx, jobs)
		return err
	})
}
