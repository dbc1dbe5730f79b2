package session

import (
	"cmp"
	"context"
	"errors"
	"time"

	"example.com/broker/internal/access"
	brokererrors "example.com/broker/internal/errors"
	"example.com/broker/internal/identity"
)

// maxHeartbeatInterval also bounds the delay until a runner notices that its session was canceled.
const maxHeartbeatInterval = 3 * time.Second

// Run holds everything that a runner needs to execute one run of a session.
type Run struct {
	Session     *Session
	Credentials *identity.Credentials
	Version     *access.Version
	// Exchanges holds the questions and answers of the latest 200 earlier runs, oldest first.
	Exchanges []Exchange
	// OmittedExchangeCount is the number of earlier runs that Exchanges lacks.
	OmittedExchangeCount int32
	HeartbeatInterval    time.Duration
}

// Claim assigns the queued run of sessionID to caller, which must be its runner: a worker, a job of its pipeline, or
// for a caller flow its owner or the service that started it. A run can be claimed only once.
func (s *RunService) Claim(ctx context.Context, caller *identity.Caller, sessionID int64) (*Run, error) {
	if err := caller.Authorize(access.ActionClaim); err != nil {
		return nil, err
	}
	for {
		session, err := s.store.getSession(ctx, sessionID)
		if err != nil {
			return nil, err
		}
		if err := s.authorizeRunner(ctx, caller, session); err != nil {
			return nil, err
		}
		if session.Status.IsFinal() {
			return nil, session.newRunEndedError()
		}
		if session.Status != StatusCreated {
			return nil, brokererrors.NewSessionAlreadyClaimed(sessionID, string(session.Status))
		}
		run, err := s.claimSession(ctx, caller, session)
		if isHalted(err) && caller.PipelineID != 0 {
			return nil, brokererrors.NewRunHalted(sessionID, brokererrors.ToRefusal(err))
		}
		if !errors.Is(err, errPreconditionFailed) { // otherwise the session changed after it was read
			return run, err
		}
	}
}

// authorizeRunner returns a refusal unless caller is the runner of session.
func (s *RunService) authorizeRunner(ctx context.Context, caller *identity.Caller, session *Session) error {
	if caller.PipelineID != 0 {
		return s.authorizePipeline(ctx, caller.PipelineID, session)
	}
	if session.isClaimableBy(caller.Service) {
		return nil
	}
	if err := authorizeRead(ctx, caller, session); err != nil {
		return err
	}
	if session.Runner != access.RunnerCaller {
		return brokererrors.NewNotRunner("This token")
	}
	return caller.AuthorizeOwnerOrStarter(session.getOwnership(), access.ActionClaim)
}

// isClaimableBy reports whether service, which may be nil, is a worker for the group and the flow of s.
func (s *Session) isClaimableBy(service *access.Service) bool {
	return s.Runner == access.RunnerWorker && isWorkerFor(service, s.Project.TopGroupID, s.Flow.ID)
}

// isWorkerFor reports whether service, which may be nil, may claim the runs of flowID in topGroupID.
func isWorkerFor(service *access.Service, topGroupID, flowID int64) bool {
	return access.Caller{Service: service}.HasPermission(access.PermissionWork) &&
		service.HasGroup(topGroupID) && service.Flows.Allows(flowID)
}

// authorizePipeline returns a refusal unless pipelineID is the pipeline that the broker created for the latest run of
// session.
func (s *RunService) authorizePipeline(ctx context.Context, pipelineID int64, session *Session) error {
	if session.Runner != access.RunnerGitLabCI {
		return brokererrors.NewSessionNotFound(session.ID)
	}
	recordedID, err := s.store.getPipelineID(ctx, session)
	switch {
	case err != nil:
		return err
	case recordedID == pipelineID:
		return nil
	case recordedID != 0:
		return brokererrors.NewNotRunner("A CI job of another pipeline")
	case session.Status == StatusCreated:
		return brokererrors.NewRunNotReady(session.ID)
	}
	return nil // the session ended before its pipeline was recorded, and Claim reports that
}

// claimSession authorizes the queued session again, and claims it for caller. It stops a denied session, and leaves it
// queued during a halt or an outage. It returns errPreconditionFailed if the session changed after it was read.
func (s *RunService) claimSession(ctx context.Context, caller *identity.Caller, session *Session) (*Run, error) {
	run, lease, prepareErr := s.prepareRun(ctx, caller, session)
	change := statusChange{transition: claimTransition, sessionID: session.ID, lease: lease, actor: caller}
	switch {
	case prepareErr == nil:
	case isHalted(prepareErr) || errors.Is(prepareErr, errPreconditionFailed):
		return nil, prepareErr
	case brokererrors.IsDenial(prepareErr):
		change = newAccessLostChange(queuedAccessLostTransition, session.ID, prepareErr)
	default:
		s.RequeueRun(ctx, session.ID)
		return nil, prepareErr
	}
	change.ifTouchedAt = session.touchedAt // run.Exchanges must still be complete
	changed, err := s.store.changeStatus(ctx, change)
	if err = cmp.Or(err, prepareErr); err != nil {
		return nil, err
	}
	run.Session = changed
	return run, nil
}

// prepareRun authorizes session and builds its run, without Run.Session. It performs every step that can fail before
// the status changes, because a run that is claimed and not delivered is lost.
func (s *RunService) prepareRun(
	ctx context.Context, caller *identity.Caller, session *Session,
) (*Run, identity.Lease, error) {
	grant, err := s.authorizeQueuedSession(ctx, caller.View, session)
	if err != nil {
		return nil, identity.Lease{}, err
	}
	if grant.GetProject().Group.ID != session.Project.TopGroupID {
		return nil, identity.Lease{}, errPreconditionFailed // caller was authorized for the project's previous group
	}
	signer, err := s.issuer.GetSigner(ctx, caller.View.Revision)
	if err != nil {
		return nil, identity.Lease{}, err
	}
	lease := identity.NewLease(grant)
	run := &Run{Version: grant.GetVersion(), HeartbeatInterval: min(maxHeartbeatInterval, s.limits.HeartbeatTimeout/4)}
	if run.Credentials, err = signer.IssueCredentials(grant, session.ID, lease); err != nil {
		return nil, identity.Lease{}, err
	}
	if session.runIndex > 0 {
		if run.Exchanges, err = s.store.listQuestionExchanges(ctx, session.ID); err != nil {
			return nil, identity.Lease{}, err
		}
		run.OmittedExchangeCount = session.runIndex - int32(len(run.Exchanges)) //nolint:gosec // at most 200
	}
	return run, lease, nil
}
