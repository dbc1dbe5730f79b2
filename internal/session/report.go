package session

import (
	"context"
	"errors"

	"example.com/broker/internal/access"
	brokererrors "example.com/broker/internal/errors"
	"example.com/broker/internal/identity"
)

// Report is a job's update about its run.
type Report struct {
	// Status is StatusRunning for a heartbeat. Any other status ends the run.
	Status    Status
	Message   string
	Artifacts []Artifact
}

// RecordReport stores the report of the job caller. A report that ends the run is idempotent, and is accepted even if
// the session has lost access. A heartbeat from a session that has lost access stops the session.
func (s *RunService) RecordReport(ctx context.Context, caller *identity.Caller, report Report) (*Session, error) {
	if err := caller.Authorize(access.ActionReport); err != nil {
		return nil, err
	}
	if err := report.validate(); err != nil {
		return nil, err
	}
	report.maskToken(caller)
	if report.isHeartbeat() && caller.Job.Err != nil {
		return nil, s.refuseHeartbeat(ctx, caller)
	}
	session, err := s.writeReport(ctx, caller, report)
	if errors.Is(err, errPreconditionFailed) {
		session, err = s.checkDuplicateReport(ctx, caller.Job, report.Status)
	}
	if err != nil {
		return nil, err
	}

	// The report is recorded. The job receives the full session only if it is still authorized to read it.
	isLaterRun := session.lease.TokenID != caller.Job.TokenID
	hasLaterStatus := session.Status != report.Status && !session.Status.HasLiveRun()
	authorizationErr := reauthorizeSession(ctx, caller, session)
	if isLaterRun || hasLaterStatus || authorizationErr != nil {
		session = session.redactToStatus()
	}
	return session, nil
}

func (r *Report) isHeartbeat() bool { return r.Status == StatusRunning }

func (r *Report) validate() error {
	var violations brokererrors.Violations
	if !r.isHeartbeat() && reportTransitions[r.Status] == nil {
		violations.Add("status", "must be RUNNING, FINISHED, FAILED, INPUT_REQUIRED, PLAN_APPROVAL_REQUIRED or IDLE")
	}
	violations.CheckText("message", r.Message, access.MaxMessageBytes, access.MaxMessageBytes)
	validateArtifacts(&violations, r.Artifacts)
	return violations.ToError()
}

// maskToken removes the token of caller from r, because the readers of the session could use it while the run is live.
func (r *Report) maskToken(caller *identity.Caller) {
	r.Message = caller.MaskToken(r.Message)
	for i, artifact := range r.Artifacts {
		r.Artifacts[i] = Artifact{
			Kind: caller.MaskToken(
				artifact.Kind,
			),
			Title: caller.MaskToken(artifact.Title),
			URL:   caller.MaskToken(artifact.URL),
		}
	}
}

// refuseHeartbeat returns the error for a heartbeat whose caller has Job.Err set. If that is a denial of a live run, it
// also stops the session.
func (s *RunService) refuseHeartbeat(ctx context.Context, caller *identity.Caller) error {
	job := caller.Job
	if !brokererrors.IsDenial(job.Err) {
		// The authorization failed, but the job is alive. Record that, so that the heartbeat timeout does not end it.
		if _, err := s.store.recordHeartbeat(ctx, job); err != nil && !errors.Is(err, errPreconditionFailed) {
			return err
		}
		return job.Err
	}
	change := newAccessLostChange(runningAccessLostTransition, job.SessionID, job.Err)
	change.ifTokenID = job.TokenID
	_, err := s.store.changeStatus(ctx, change)
	if err == nil {
		return job.Err
	}
	if !errors.Is(err, errPreconditionFailed) {
		return err
	}
	session, err := s.store.getSession(ctx, job.SessionID)
	if err != nil {
		return err
	}
	return session.newRunEndedError()
}

// writeReport stores report. It returns errPreconditionFailed if the run of caller is not live.
func (s *RunService) writeReport(ctx context.Context, caller *identity.Caller, report Report) (*Session, error) {
	job := caller.Job
	endRun := statusChange{
		transition: reportTransitions[report.Status],
		sessionID:  job.SessionID,
		ifTokenID:  job.TokenID,
		message:    &report.Message,
		actor:      caller,
	}
	// The two most common reports need only one statement each, and no transaction.
	if len(report.Artifacts) == 0 {
		if report.Status.IsFinal() {
			return s.store.changeStatus(ctx, endRun)
		}
		if report.isHeartbeat() && report.Message == "" {
			return s.store.recordHeartbeat(ctx, job)
		}
	}

	return s.store.withLockedSession(ctx, job.SessionID, func(ctx context.Context, tx *sessionTx) error {
		if !tx.session.isLiveRun(job) {
			return errPreconditionFailed
		}
		// A report that ends the run evicts artifacts from a full list, so that its message is not lost.
		if err := tx.addArtifacts(ctx, report.Artifacts, !report.isHeartbeat()); err != nil {
			return err
		}
		if report.isHeartbeat() {
			return tx.recordHeartbeat(ctx, job, report.Message)
		}
		if !report.Status.IsFinal() {
			var err error
			endRun.pendingID, err = tx.insertExchange(ctx, Exchange{Status: report.Status, Question: report.Message})
			if err != nil {
				return err
			}
		}
		return tx.changeStatus(ctx, endRun)
	})
}

// checkDuplicateReport returns the session if the run of job already ended with a report of status. Otherwise it
// returns SESSION_ENDED.
func (s *RunService) checkDuplicateReport(ctx context.Context, job *access.Job, status Status) (*Session, error) {
	session, err := s.store.getSession(ctx, job.SessionID)
	if err != nil {
		return nil, err
	}
	isDuplicate := false
	if status.IsFinal() {
		wasReported := session.EndReason == reportTransitions[status].endReason ||
			session.EndReason == EndReasonBudgetExceeded
		isDuplicate = session.lease.TokenID == job.TokenID && session.Status == status && wasReported
	} else if status != StatusRunning {
		if isDuplicate, err = s.store.hasExchange(ctx, job, status); err != nil {
			return nil, err
		}
	}
	if !isDuplicate {
		return nil, session.newRunEndedError()
	}
	return session, nil
}
