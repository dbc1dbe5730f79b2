package session

import (
	"context"
	"time"

	"example.com/broker/internal/access"
	"example.com/broker/internal/directory"
	"example.com/broker/internal/identity"
)

// WaitCause says what a session waits for.
type WaitCause string

// The causes. WaitNone is that of a session that is running or has ended.
const (
	WaitNone WaitCause = ""
	// WaitForWorker applies unless it is known that all eligible workers are busy, or that none is connected.
	WaitForWorker       WaitCause = "worker"
	WaitForBusyWorker   WaitCause = "busy_worker"
	WaitForAbsentWorker WaitCause = "absent_worker"
	WaitForPipeline     WaitCause = "pipeline"
	// WaitForCaller applies to the next run of a session whose runner is its caller.
	WaitForCaller WaitCause = "caller"
	WaitForHalt   WaitCause = "halt"
	WaitForOwner  WaitCause = "owner"
)

// Wait describes what a session waits for. It is computed for each response, and is not stored.
type Wait struct {
	Cause WaitCause
	// Since is when the session entered its status. It is zero in the result of a dry run.
	Since time.Time
	// Detail is one sentence with the cause and Since. It is the same for as long as they are.
	Detail string
}

// NoWorkerNote says that a session would stay queued if it were started.
const NoWorkerNote = "No worker is connected that may claim this flow, so a session would stay queued until an " +
	"operator starts one, and fail at the claim timeout."

// withWait returns a copy of session that has its Wait, or session itself if it waits for nothing. In that case it
// performs no I/O. It cannot fail: after a failed lookup, the wait is less specific.
func (s *Service) withWait(ctx context.Context, caller *identity.Caller, session *Session) *Session {
	if session.Status != StatusCreated && session.Pending == nil {
		return session
	}
	var halts []directory.Halt
	if !session.Status.HasLiveRun() { // a halt ends a live run
		halts, _ = ListCoveringHalts(ctx, caller, session)
	}
	var workers workerAvailability
	if session.Status == StatusCreated && session.Runner == access.RunnerWorker {
		workers = s.presence.getAvailability(ctx, caller.View, session.Project.TopGroupID, session.Flow.ID)
	}
	waiting := *session
	waiting.Wait = newWait(session, halts, workers)
	return &waiting
}

// newWait returns the wait of session, which is queued or has a pending input. halts are those that cover it.
func newWait(session *Session, halts []directory.Halt, workers workerAvailability) Wait {
	if session.ID == 0 {
		if workers.isAbsent {
			return Wait{Cause: WaitForAbsentWorker, Detail: NoWorkerNote}
		}
		return Wait{}
	}
	cause, subject := describeWaitCause(session, halts, workers)
	since := session.getStatusTime()
	return Wait{
		Cause: cause, Since: since, Detail: "Waiting since " + since.UTC().Format(time.RFC3339) + " for " + subject + ".",
	}
}

// describeWaitCause returns the cause, and the words that follow "waiting for".
func describeWaitCause(session *Session, halts []directory.Halt, workers workerAvailability) (WaitCause, string) {
	switch {
	case len(halts) > 0:
		return WaitForHalt, describeHaltWait(halts[0])
	case session.Pending != nil:
		return WaitForOwner, "its owner, " + session.Owner.Username + ", to " + describeOwnerAction(session.Status)
	case session.Runner == access.RunnerCaller:
		return WaitForCaller, "the client that started it to claim its next run"
	case session.Runner == access.RunnerGitLabCI && session.JobURL == "":
		return WaitForPipeline, "GitLab to create its pipeline"
	case session.Runner == access.RunnerGitLabCI:
		return WaitForPipeline, "a GitLab runner to start the job of its pipeline"
	case workers.isAbsent:
		return WaitForAbsentWorker, "a worker; no worker is connected that may claim it"
	case workers.isBusy:
		return WaitForBusyWorker, "a worker; every worker that may claim it is busy"
	}
	return WaitForWorker, "a worker to claim it"
}

func describeHaltWait(halt directory.Halt) string {
	subject := "the halt of " + halt.String() + " to be lifted"
	if halt.Reason != "" {
		subject += " (reason: " + halt.Reason + ")"
	}
	return subject
}

func describeOwnerAction(status Status) string {
	switch status { //nolint:exhaustive // the other statuses have no pending input
	case StatusPlanApprovalRequired:
		return "approve or reject its plan"
	case StatusToolCallApprovalRequired:
		return "approve or reject a tool call"
	case StatusIdle:
		return "send further instructions"
	}
	return "answer its question"
}

// getStatusTime returns when s entered its status. For a change that was stored without its time, it is UpdatedAt.
func (s *Session) getStatusTime() time.Time {
	switch {
	case s.statusChangedAt != nil:
		return *s.statusChangedAt
	case s.Status == StatusCreated && s.runIndex == 0:
		return s.CreatedAt
	}
	return s.UpdatedAt
}

// differsFrom reports whether a reader sees a difference between s and previous, two states of one session. A worker
// that connects or a halt changes only the Wait.
func (s *Session) differsFrom(previous *Session) bool {
	return !s.UpdatedAt.Equal(previous.UpdatedAt) || s.Wait.Detail != previous.Wait.Detail
}
