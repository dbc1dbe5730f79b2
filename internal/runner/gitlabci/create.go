package gitlabci

import (
	"context"
	"strings"
	"time"

	brokererrors "example.com/broker/internal/errors"
	"example.com/broker/internal/platform/gitlab"
	"example.com/broker/internal/platform/postgres/store"
	"example.com/broker/internal/platform/text"
	"example.com/broker/internal/session"
)

const (
	// unknownOutcomeDelay is how long GitLab may keep processing a request whose response was lost.
	unknownOutcomeDelay = 70 * time.Second
	// minCreationPause is how long a replica creates no pipeline after a failureOverloaded.
	minCreationPause = 10 * time.Second
	// maxHaltPollInterval bounds the delay between the end of a halt and the creation of a pipeline.
	maxHaltPollInterval = 10 * time.Second
	// maxJobURLLength is the number of characters of a pipeline's URL that are stored.
	maxJobURLLength = 2048
)

// createPipeline makes one attempt to create the pipeline of l, unless creation is paused or the run is halted, and
// returns the delay until the next step. GitLab has no idempotency key for that request, so the attempt is recorded
// first, which excludes other replicas.
func (w *ReconcileWorker) createPipeline(ctx context.Context, l *launch) (time.Duration, error) {
	if w.getRemainingPause() > 0 {
		return w.waitForPause(ctx, l), nil
	}
	if isHalted, err := w.Runs.IsRunHalted(ctx, l.session.SessionID); isHalted || err != nil {
		return min(l.getPollInterval(), maxHaltPollInterval), err
	}
	projectID, err := w.RunnerProject.GetProjectID(ctx)
	if err != nil {
		return 0, err
	}
	rowCount, err := w.DB.Write(ctx, func(ctx context.Context, queries *store.Queries) (int64, error) {
		return queries.BeginLaunchAttempt(ctx, store.BeginLaunchAttemptParams{
			ID: l.id, Tries: l.attemptCount, ProjectID: projectID,
		})
	})
	if err != nil || rowCount == 0 {
		return l.getPollInterval(), err
	}
	pipeline, err := w.RunnerProject.CreatePipeline(ctx, projectID, l.session.SessionID)
	if err != nil {
		return w.handleFailedAttempt(ctx, l, err)
	}
	return l.getPollInterval(), w.recordPipeline(ctx, l, pipeline)
}

// handleFailedAttempt ends the attempt that failed with createErr. It fails the run after a failurePermanent, pauses
// creation after a failureOverloaded, and otherwise returns createErr so that the launch is retried.
func (w *ReconcileWorker) handleFailedAttempt(ctx context.Context, l *launch, createErr error) (time.Duration, error) {
	failure := classifyCreateError(createErr)
	if failure == failureOverloaded {
		w.pauseCreation(ctx, createErr)
	}
	if err := w.endAttempt(ctx, l, failure); err != nil {
		return 0, err
	}
	switch failure {
	case failureOverloaded:
		return w.waitForPause(ctx, l), nil
	case failurePermanent:
		return l.getPollInterval(), w.Runs.FailRun(ctx, l.session, formatRefusalMessage(gitlab.AsStatusError(createErr)))
	case failureTransient, failureMayHaveCreated, failureMayStillCreate:
	}
	return 0, createErr
}

// endAttempt allows the next attempt of l. It removes an attempt that created no pipeline from the count, so that no
// search for that pipeline follows.
func (w *ReconcileWorker) endAttempt(ctx context.Context, l *launch, failure createFailure) error {
	return w.DB.Exec(ctx, func(ctx context.Context, queries *store.Queries) error {
		switch failure {
		case failureMayStillCreate:
			return queries.EndLaunchAttempt(ctx, unknownOutcomeDelay.Seconds(), l.id)
		case failureMayHaveCreated:
			return queries.EndLaunchAttempt(ctx, 0, l.id)
		case failureTransient, failureOverloaded, failurePermanent:
		}
		return queries.RevertLaunchAttempt(ctx, l.id, l.attemptCount+1)
	})
}

// formatRefusalMessage returns the message of a session whose pipeline GitLab refused with response.
func formatRefusalMessage(response *gitlab.StatusError) string {
	cause := strings.Trim(response.Code+" "+response.Message, " .")
	return "GitLab refused the pipeline: " + cause + `. An operator can find the cause with "broker doctor".`
}

// pauseCreation stops this replica's attempts for all launches, because GitLab would refuse each of them with cause.
func (w *ReconcileWorker) pauseCreation(ctx context.Context, cause error) {
	pause := max(minCreationPause, brokererrors.ToRefusal(cause).RetryAfter)
	w.creationPausedUntil.Store(new(time.Now().Add(pause)))
	w.Logger.WarnContext(ctx, "paused the creation of pipelines", "pause", pause.String(),
		"cause", gitlab.AsStatusError(cause))
}

// getRemainingPause returns the time until this replica may create pipelines again, or 0.
func (w *ReconcileWorker) getRemainingPause() time.Duration {
	if pausedUntil := w.creationPausedUntil.Load(); pausedUntil != nil {
		return max(0, time.Until(*pausedUntil))
	}
	return 0
}

// waitForPause restarts the claim timeout of l, and returns the delay until its next step. The delay does not grow with
// the age of l, so that newer launches do not take all the capacity that becomes free.
func (w *ReconcileWorker) waitForPause(ctx context.Context, l *launch) time.Duration {
	w.Runs.RequeueRun(ctx, l.session.SessionID)
	return min(w.getRemainingPause(), maxPollInterval)
}

// recoverPipeline searches GitLab for the pipeline of an attempt whose response was lost, and records it if it exists.
func (w *ReconcileWorker) recoverPipeline(ctx context.Context, l *launch) error {
	createdAfter := l.createdAt.Add(-gitlab.MaxClockSkew)
	pipeline, found, err := w.RunnerProject.FindSessionPipeline(
		ctx, l.projectID, l.session.SessionID, createdAfter, l.lastPipelineID,
	)
	if err != nil || !found {
		return err
	}
	return w.recordPipeline(ctx, l, pipeline)
}

// recordPipeline stores pipeline in l and in the database, and notifies the watchers of the session.
func (w *ReconcileWorker) recordPipeline(ctx context.Context, l *launch, pipeline gitlab.Pipeline) error {
	err := w.DB.Exec(ctx, func(ctx context.Context, queries *store.Queries) error {
		return queries.RecordPipeline(ctx, store.RecordPipelineParams{
			ID: l.id, PipelineID: pipeline.ID, JobURL: text.SanitizeLine(pipeline.WebURL, maxJobURLLength),
		})
	})
	l.pipelineID = pipeline.ID
	w.Notifier.Publish(session.FormatSessionTopic(l.session.SessionID))
	return err
}
