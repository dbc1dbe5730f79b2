package server

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivertype"

	"example.com/broker/internal/admin"
	"example.com/broker/internal/identity"
	"example.com/broker/internal/platform/gitlab"
	"example.com/broker/internal/platform/postgres"
	"example.com/broker/internal/runner/gitlabci"
	"example.com/broker/internal/session"
)

// The queues of the periodic jobs. Expiration has its own, because a delay in it looks like an outage. The
// handover has its own, because it waits for GitLab.
const (
	expirationQueue  = "expiration"
	handoverQueue    = "handover"
	maintenanceQueue = "maintenance"
)

const (
	jobTimeout            = 5 * time.Minute
	completedJobRetention = time.Minute
	// jobShutdownTimeout is how long Stop waits for running jobs.
	jobShutdownTimeout = 5 * time.Second
)

// jobDependencies holds what the workers call. runnerProject is nil unless gitlab_ci flows are enabled.
type jobDependencies struct {
	runs          *session.RunService
	keys          *identity.KeyManager
	notifier      *postgres.Notifier
	runnerProject *gitlab.RunnerClient
}

// startJobs starts the River client with the typed worker of each feature. River fails a job whose kind has no worker,
// so a job from a newer version is never completed silently.
func (s *Server) startJobs(ctx context.Context, dependencies jobDependencies) error {
	pool, err := s.db.NewJobPool(ctx)
	if err != nil {
		return err
	}
	client, err := river.NewClient(riverpgxv5.New(pool), s.newRiverConfig(dependencies))
	if err == nil {
		err = client.Start(ctx)
	}
	if err != nil {
		pool.Close()
		return err
	}
	s.addCleanup(func() {
		stopCtx, cancel := context.WithTimeout(ctx, jobShutdownTimeout)
		defer cancel()
		if client.Stop(stopCtx) == nil { // otherwise River still holds connections, and Close would block
			pool.Close()
		}
	})

	if dependencies.runnerProject != nil {
		scheduler := &gitlabci.Scheduler{Pool: pool, Jobs: client, Notifier: dependencies.notifier, Logger: s.config.Logger}
		schedulerCtx, stopScheduler := context.WithCancel(ctx)
		var goroutine sync.WaitGroup
		goroutine.Go(func() { scheduler.Run(schedulerCtx) })
		s.addCleanup(goroutine.Wait)
		s.addCleanup(stopScheduler)
	}
	return nil
}

// newRiverConfig registers the workers, the queues and the periodic jobs.
func (s *Server) newRiverConfig(dependencies jobDependencies) *river.Config {
	logger := s.config.Logger
	config := &river.Config{
		Workers: river.NewWorkers(),
		Queues: map[string]river.QueueConfig{
			expirationQueue:  {MaxWorkers: 1},
			handoverQueue:    {MaxWorkers: 1},
			maintenanceQueue: {MaxWorkers: 1},
		},
		PeriodicJobs: []*river.PeriodicJob{
			newPeriodicJob(session.ExpirationArgs{}, expirationQueue, s.config.SessionLimits.GetExpirationInterval()),
			newPeriodicJob(session.HandoverArgs{}, handoverQueue, session.HandoverInterval),
			newPeriodicJob(session.VersionPruningArgs{}, maintenanceQueue, session.VersionPruningInterval),
			newPeriodicJob(identity.KeyMaintenanceArgs{}, maintenanceQueue, identity.KeyMaintenanceInterval),
		},
		JobTimeout:                  jobTimeout,
		CompletedJobRetentionPeriod: completedJobRetention,
		ErrorHandler:                jobErrorLogger{logger},
		Logger:                      slog.New(minLevelHandler{Handler: logger.Handler(), minLevel: slog.LevelWarn}),
	}
	river.AddWorker(config.Workers, &session.ExpirationWorker{Runs: dependencies.runs})
	river.AddWorker(config.Workers, &session.HandoverWorker{Runs: dependencies.runs})
	river.AddWorker(config.Workers, &session.VersionPruningWorker{Runs: dependencies.runs})
	river.AddWorker(config.Workers, &identity.KeyMaintenanceWorker{Keys: dependencies.keys})
	river.AddWorker(config.Workers, &admin.RetentionWorker{DB: s.db})
	if s.config.RetentionPeriod > 0 {
		config.PeriodicJobs = append(
			config.PeriodicJobs,
			newPeriodicJob(
				admin.RetentionArgs{RetentionPeriod: s.config.RetentionPeriod},
				maintenanceQueue,
				admin.RetentionInterval,
			),
		)
	}
	if dependencies.runnerProject != nil {
		config.Queues[gitlabci.Queue] = river.QueueConfig{MaxWorkers: gitlabci.MaxConcurrentJobs}
		river.AddWorker(config.Workers, &gitlabci.ReconcileWorker{
			DB: s.db, RunnerProject: dependencies.runnerProject, Runs: dependencies.runs,
			Notifier: dependencies.notifier, Logger: logger,
		})
	}
	return config
}

// newPeriodicJob returns a schedule that inserts args into queue at startup and after each interval.
//
// The job is not retried, because its next occurrence is the retry. It is not unique either: a job that was running on a
// crashed replica would block its successors until River rescues it, an hour later.
func newPeriodicJob(args river.JobArgs, queue string, interval time.Duration) *river.PeriodicJob {
	newJob := func() (river.JobArgs, *river.InsertOpts) {
		return args, &river.InsertOpts{Queue: queue, MaxAttempts: 1}
	}
	return river.NewPeriodicJob(river.PeriodicInterval(interval), newJob, &river.PeriodicJobOpts{RunOnStart: true})
}

// jobErrorLogger is the river.ErrorHandler that logs each failed job.
type jobErrorLogger struct{ logger *slog.Logger }

// HandleError logs err, unless the shutdown canceled the job.
func (l jobErrorLogger) HandleError(ctx context.Context, job *rivertype.JobRow, err error) *river.ErrorHandlerResult {
	if ctx.Err() == nil {
		l.logger.WarnContext(ctx, "background job failed", "job", job.Kind, "cause", err)
	}
	return nil
}

// HandlePanic does nothing, because River logs a panic itself.
func (jobErrorLogger) HandlePanic(context.Context, *rivertype.JobRow, any, string) *river.ErrorHandlerResult {
	return nil
}

// minLevelHandler drops the records below minLevel. It keeps River's routine messages out of the log.
type minLevelHandler struct {
	slog.Handler
	minLevel slog.Level
}

func (h minLevelHandler) Enabled(ctx context.Context, level slog.Level) bool {
	return level >= h.minLevel && h.Handler.Enabled(ctx, level)
}

func (h minLevelHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return minLevelHandler{Handler: h.Handler.WithAttrs(attrs), minLevel: h.minLevel}
}

func (h minLevelHandler) WithGroup(name string) slog.Handler {
	return minLevelHandler{Handler: h.Handler.WithGroup(name), minLevel: h.minLevel}
}
