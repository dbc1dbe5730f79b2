package session

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/riverqueue/river"
)

const (
	// HandoverInterval is the period of the job HandoverArgs.
	HandoverInterval = 5 * time.Second
	// VersionPruningInterval is the period of the job VersionPruningArgs.
	VersionPruningInterval = 10 * time.Minute
	// maxHandoverLookups bounds the number of projects that one job looks up in GitLab.
	maxHandoverLookups = 20
)

// HandoverArgs is the periodic River job that offers the queued runs of a project that has moved to another top-level
// group to the workers of that group. It polls, because GitLab does not report a move.
type HandoverArgs struct{}

// Kind returns the job's name in the table river_job.
func (HandoverArgs) Kind() string { return "hand_over_moved_runs" }

// HandoverWorker executes HandoverArgs.
type HandoverWorker struct {
	river.WorkerDefaults[HandoverArgs]
	Runs *RunService
}

// Work looks up the projects whose runs have waited for HandoverInterval. With GitLab, it looks up a random sample.
func (w *HandoverWorker) Work(ctx context.Context, _ *river.Job[HandoverArgs]) error {
	store := w.Runs.store
	projects, err := store.listQueuedProjects(ctx, HandoverInterval)
	if err != nil || len(projects) == 0 {
		return err
	}
	view, err := w.Runs.authenticator.GetCurrentView(ctx)
	if err != nil {
		return err
	}
	if view.UsesGitLab() {
		projects = projects[:min(len(projects), maxHandoverLookups)]
	}
	lookupCtx, cancel := context.WithTimeout(ctx, backgroundLookupTimeout)
	defer cancel()
	errs := make([]error, len(projects))
	var goroutines sync.WaitGroup
	for i, queued := range projects {
		goroutines.Go(func() {
			defer w.Runs.logPanic(ctx)
			// A failed lookup is repeated by a later job, and logged when a worker tries the run.
			current, found, err := view.FindProjectByID(lookupCtx, queued.ProjectID)
			if err == nil && found && current.Group.ID != queued.GroupID {
				errs[i] = store.moveQueuedRuns(ctx, &current.Project)
			}
		})
	}
	goroutines.Wait()
	return cmp.Or(errs...)
}

// VersionPruningArgs is the periodic River job that deletes the superseded flow versions that no open session uses.
type VersionPruningArgs struct{}

// Kind returns the job's name in the table river_job.
func (VersionPruningArgs) Kind() string { return "prune_superseded_versions" }

// VersionPruningWorker executes VersionPruningArgs.
type VersionPruningWorker struct {
	river.WorkerDefaults[VersionPruningArgs]
	Runs *RunService
}

// Work deletes the versions.
func (w *VersionPruningWorker) Work(ctx context.Context, _ *river.Job[VersionPruningArgs]) error {
	return w.Runs.store.pruneSupersededVersions(ctx)
}
