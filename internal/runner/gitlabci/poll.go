package gitlabci

import (
	"context"
	"fmt"
	"time"

	"example.com/broker/internal/platform/gitlab"
	"example.com/broker/internal/platform/postgres/store"
	"example.com/broker/internal/session"
)

// The causes for which the pipeline of a queued run is replaced.
const (
	causeAutoCancel = "GitLab canceled it after a commit to the runner project"
	causeHalt       = "its job cannot claim the run during a halt"
)

// pollPipeline fails the run of l if its pipeline has ended or was deleted, unless that pipeline is to be replaced. It
// returns the delay until the next step.
func (w *ReconcileWorker) pollPipeline(ctx context.Context, l *launch) (time.Duration, error) {
	pipeline, found, err := w.RunnerProject.FindPipelineByID(ctx, l.projectID, l.pipelineID)
	if err != nil {
		return 0, err
	}
	outcome := "was deleted"
	if found {
		cause, err := w.findReplacementCause(ctx, l, pipeline)
		if err != nil {
			return 0, err
		}
		if cause != "" {
			return 0, w.discardPipeline(ctx, l, pipeline, cause)
		}
		if !pipeline.HasEnded() {
			return l.getPollInterval(), nil
		}
		outcome = "ended as " + pipeline.Status
	}
	message := fmt.Sprintf("The pipeline %s before its job had reported. Its log may say why.", outcome)
	return l.getPollInterval(), w.Runs.FailRun(ctx, l.session, message)
}

// findReplacementCause returns why the run of l needs another pipeline than pipeline, or the empty string. A job
// retries its claim for only a few minutes, so it cannot wait out a halt. Replacement cannot loop: each auto-cancel
// requires a new commit, and a halted run gets no pipeline.
func (w *ReconcileWorker) findReplacementCause(
	ctx context.Context, l *launch, pipeline gitlab.Pipeline,
) (string, error) {
	isWaitingForRunner := pipeline.StartedAt.IsZero() && !pipeline.HasEnded()
	if l.session.Status != session.StatusCreated || isWaitingForRunner {
		return "", nil
	}
	if isHalted, err := w.Runs.IsRunHalted(ctx, l.session.SessionID); isHalted || err != nil {
		return causeHalt, err
	}
	if isAutoCanceled, err := w.RunnerProject.IsAutoCanceled(ctx, l.projectID, pipeline); isAutoCanceled || err != nil {
		return causeAutoCancel, err
	}
	return "", nil
}

// discardPipeline detaches pipeline from the run of l and cancels it, so that a later step creates another. It does
// nothing if the run was claimed meanwhile. If the cancellation fails, the job exits when its claim is refused.
func (w *ReconcileWorker) discardPipeline(
	ctx context.Context, l *launch, pipeline gitlab.Pipeline, cause string,
) error {
	rowCount, err := w.DB.Write(ctx, func(ctx context.Context, queries *store.Queries) (int64, error) {
		return queries.DiscardPipeline(ctx, l.id, pipeline.ID)
	})
	if err != nil || rowCount == 0 {
		return err
	}
	w.Notifier.Publish(session.FormatSessionTopic(l.session.SessionID))
	w.Logger.InfoContext(ctx, "replacing a session's pipeline",
		"session", l.session.SessionID, "pipeline", pipeline.ID, "cause", cause)
	if !pipeline.HasEnded() {
		_, _, err = w.RunnerProject.CancelPipeline(ctx, l.projectID, pipeline.ID)
	}
	return err
}
