package gitlabci

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/riverqueue/river"

	brokererrors "example.com/broker/internal/errors"
	"example.com/broker/internal/platform/gitlab"
	"example.com/broker/internal/platform/postgres"
	"example.com/broker/internal/platform/postgres/store"
	"example.com/broker/internal/session"
)

const (
	// Queue is the River queue of ReconcileArgs. It keeps slow calls to GitLab from delaying other jobs.
	Queue = "launches"
	// MaxConcurrentJobs is the number of launches that one replica reconciles at the same time.
	MaxConcurrentJobs = 16
)

const (
	// closeLaunch, as the delay until the next reconciliation, closes the launch.
	closeLaunch time.Duration = -1
	// maxCleanupAge is the age at which the launch of an ended run is closed, even if its pipeline is not canceled.
	maxCleanupAge = 48 * time.Hour
)

// ReconcileArgs is the River job that performs the next step of one launch.
type ReconcileArgs struct {
	LaunchID int64 `json:"launch_id"`
}

// Kind returns the job's name in the table river_job.
func (ReconcileArgs) Kind() string { return "reconcile_launch" }

// InsertOpts disables retries, because Scheduler queues the launch again when it is due.
func (ReconcileArgs) InsertOpts() river.InsertOpts {
	return river.InsertOpts{Queue: Queue, MaxAttempts: 1}
}

// ReconcileWorker executes ReconcileArgs. Any number of replicas may reconcile the same launch concurrently.
type ReconcileWorker struct {
	river.WorkerDefaults[ReconcileArgs]
	DB            *postgres.DB
	RunnerProject *gitlab.RunnerClient
	Runs          *session.RunService
	Notifier      *postgres.Notifier
	Logger        *slog.Logger

	// creationPausedUntil is nil until the first call of pauseCreation.
	creationPausedUntil atomic.Pointer[time.Time]
}

// Work performs the next step of the launch in job, and schedules the following one. It is idempotent.
func (w *ReconcileWorker) Work(ctx context.Context, job *river.Job[ReconcileArgs]) error {
	current, err := w.DB.Read(ctx, func(ctx context.Context, queries *store.Queries) (*launch, error) {
		row, err := queries.GetLaunch(ctx, job.Args.LaunchID)
		return newLaunch(row), err
	})
	if err != nil || current.isClosed {
		return err
	}
	delay, err := w.performNextAction(ctx, current)
	if err != nil {
		delay = w.handleFailure(ctx, current, err)
	}
	var delaySeconds *float64
	if delay != closeLaunch {
		delaySeconds = new(delay.Seconds())
	}
	return w.DB.Exec(ctx, func(ctx context.Context, queries *store.Queries) error {
		return queries.ScheduleLaunch(ctx, delaySeconds, current.id)
	})
}

// performNextAction performs one step of l, and returns the delay until the next.
func (w *ReconcileWorker) performNextAction(ctx context.Context, l *launch) (time.Duration, error) {
	if l.pipelineID == 0 && l.attemptCount > 0 {
		if err := w.recoverPipeline(ctx, l); err != nil {
			return 0, err
		}
	}
	switch l.decideNextAction() {
	case actionCreatePipeline:
		return w.createPipeline(ctx, l)
	case actionWaitForAttempt:
		return l.getPollInterval(), nil
	case actionWaitForHeartbeat:
		return recentHeartbeatAge, nil
	case actionPollPipeline:
		return w.pollPipeline(ctx, l)
	case actionCancelPipeline:
		return w.cancelPipeline(ctx, l)
	case actionClose:
	}
	return closeLaunch, nil
}

// handleFailure logs the err of a step of l, and returns the delay until the retry. It requeues a run that still has no
// pipeline, so that an outage of GitLab does not end it as NOT_CLAIMED.
func (w *ReconcileWorker) handleFailure(ctx context.Context, l *launch, err error) time.Duration {
	w.Logger.WarnContext(ctx, "failed to reconcile a session's pipeline",
		"session", l.session.SessionID, "cause", cmp.Or(errors.Unwrap(err), err))
	if l.hasRunEnded() && l.getAge() > maxCleanupAge {
		return closeLaunch
	}
	if !l.hasRunEnded() && l.pipelineID == 0 {
		w.Runs.RequeueRun(ctx, l.session.SessionID)
	}
	// A longer delay could exceed the claim timeout. The GitLab client itself sends no request before RetryAfter.
	return min(max(l.getPollInterval(), brokererrors.ToRefusal(err).RetryAfter), maxPollInterval)
}

// cancelPipeline cancels the pipeline of l, and returns the delay until the next check, or closeLaunch once the pipeline
// has ended. The run's token is already invalid, so the cancellation only frees the CI runner.
func (w *ReconcileWorker) cancelPipeline(ctx context.Context, l *launch) (time.Duration, error) {
	pipeline, found, err := w.RunnerProject.CancelPipeline(ctx, l.projectID, l.pipelineID)
	if err != nil {
		return 0, err
	}
	if found && !pipeline.HasEnded() && l.getAge() < maxCleanupAge {
		return l.getPollInterval(), nil
	}
	return closeLaunch, nil
}
