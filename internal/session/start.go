package session

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/internal/access"
	brokererrors "example.com/broker/internal/errors"
	"example.com/broker/internal/identity"
)

// maxStartAttempts limits how often one start is authorized while the directory keeps changing.
const maxStartAttempts = 10

// StartRequest holds the arguments of a start.
type StartRequest struct {
	Target access.Target
	Goal   string
	// RequestID, if set, makes the start idempotent.
	RequestID string
	// DryRun performs every check, and creates nothing.
	DryRun bool
	// DecodeViolations lists the arguments that the transport could not decode. They are reported after the caller check
	// and the rate limit, like any other invalid field.
	DecodeViolations brokererrors.Violations
}

// StartResult is the result of a successful start.
type StartResult struct {
	Session *Session
	// Credentials is set if the flow's runner is the caller.
	Credentials *identity.Credentials
	// Replayed reports that an earlier call with the same request ID created Session.
	Replayed bool
}

// startDecision is the result of authorizeStart. Exactly one of grant and denial is set.
type startDecision struct {
	grant  *access.Grant
	denial error
	// visibleMembership is the owner's membership if the project check passed, and otherwise nil.
	visibleMembership *access.ProjectMembership
}

// Start authorizes request and creates a session. A denied request or a dry run writes nothing.
func (s *Service) Start(ctx context.Context, caller *identity.Caller, request StartRequest) (*StartResult, error) {
	result, err := s.startWithCurrentView(ctx, caller, request)
	if err != nil {
		return nil, s.AnnotateRefusedStart(ctx, caller, request, err)
	}
	result.Session = s.withWait(ctx, caller, result.Session)
	return result, nil
}

// startWithCurrentView repeats attemptStart for as long as the view of caller turns out to be stale.
func (s *Service) startWithCurrentView(
	ctx context.Context, caller *identity.Caller, request StartRequest,
) (*StartResult, error) {
	rateLimits := startRateLimits{limiter: s.startRateLimiter, isDryRun: request.DryRun}
	for range maxStartAttempts {
		result, err := s.attemptStart(ctx, caller, request, &rateLimits)
		if !errors.Is(err, errStaleCaller) {
			return result, err
		}
		if caller, err = s.authenticator.Reauthenticate(ctx, caller); err != nil {
			return nil, err
		}
	}
	return nil, brokererrors.NewUnavailable(brokererrors.DependencyDatabase, errStaleCaller)
}

// attemptStart authorizes request in the directory view of caller, and inserts the session if that view is still
// current. It returns errStaleCaller if caller must be authenticated again.
func (s *Service) attemptStart(
	ctx context.Context, caller *identity.Caller, request StartRequest, rateLimits *startRateLimits,
) (*StartResult, error) {
	decision, err := s.authorizeStart(ctx, caller, request, rateLimits)
	if err != nil {
		return nil, err
	}
	if decision.denial != nil || request.DryRun {
		if caller.IsCached() { // only the INSERT verifies a cached caller
			revision := caller.View.Revision
			if caller, err = s.authenticator.Reauthenticate(ctx, caller); err != nil {
				return nil, err
			}
			if caller.View.Revision != revision {
				return nil, errStaleCaller
			}
		}
		return s.finishWithoutInsert(ctx, caller, request, decision)
	}

	signer, err := s.issuer.GetSigner(ctx, caller.View.Revision) // before the INSERT, after which no I/O may fail
	if err != nil {
		return nil, err
	}
	inserted, err := s.store.insertSession(ctx, insertRequest{
		session:         newSession(caller, decision.grant, request),
		revision:        caller.View.Revision,
		cachedTokenHash: caller.GetCachedTokenHash(),
	})
	if err != nil {
		return nil, err
	}

	switch inserted.outcome {
	case insertCreated:
		return newStartResult(inserted.session, decision.grant, signer)
	case insertStale:
		return nil, errStaleCaller
	case insertLimitReached:
		denial := brokererrors.NewSessionLimitReached(decision.grant.GetOwner().Username, s.limits.ActiveSessionsPerUser)
		decision.grant, decision.denial = nil, denial
	case insertDuplicate:
	}
	return s.finishWithoutInsert(ctx, caller, request, decision)
}

// authorizeStart checks the caller, the rate limit and the arguments of request, and then calls access.Decide. It
// returns a denial in the decision. Its error is a failure to decide, such as an outage.
func (s *Service) authorizeStart(
	ctx context.Context, caller *identity.Caller, request StartRequest, rateLimits *startRateLimits,
) (startDecision, error) {
	accessRequest, denial := access.NewStartRequest(caller.Caller, request.Target)
	if denial == nil {
		denial = rateLimits.chargeCaller(caller, request.Target.OnBehalfOf)
	}
	if denial == nil {
		denial = request.validate(accessRequest)
	}
	if denial != nil {
		return startDecision{denial: denial}, nil //nolint:nilerr // a denial is a decision, and not a failure
	}
	// Only a dry run counts the owner's sessions here. The INSERT of a real start enforces the limit atomically.
	facts, err := s.loadFacts(ctx, caller, accessRequest, request.DryRun)
	if brokererrors.GetReason(err) == brokerv1.Reason_PROJECT_NOT_FOUND { // a URL of another host
		return startDecision{denial: err}, nil
	}
	if err != nil {
		return startDecision{}, err
	}
	var decision startDecision
	decision.grant, decision.denial = access.Decide(accessRequest, facts)
	if accessRequest.CanSeeProject(facts.Membership) {
		if denial := rateLimits.chargeOwner(facts.Membership.User.Username); denial != nil {
			return startDecision{denial: denial}, nil //nolint:nilerr // a denial is a decision, and not a failure
		}
		decision.visibleMembership = &facts.Membership
	}
	return decision, nil
}

// validate returns INVALID_ARGUMENT if a field of r or of the target in accessRequest is invalid.
func (r StartRequest) validate(accessRequest *access.Request) error {
	if len(r.DecodeViolations) > 0 {
		return r.DecodeViolations.ToError()
	}
	violations := accessRequest.ListViolations()
	if strings.TrimSpace(r.Goal) == "" {
		violations.Add("goal", "is missing")
	}
	violations.CheckText("goal", r.Goal, access.MaxGoalCharacters, access.MaxGoalBytes)
	r.checkRequestID(&violations)
	return violations.ToError()
}

func (r StartRequest) checkRequestID(violations *brokererrors.Violations) {
	const maxBytes = access.MaxRequestIDCharacters * utf8.UTFMax
	violations.CheckText("requestId", r.RequestID, access.MaxRequestIDCharacters, maxBytes)
}

// newSession returns the session that grant authorizes, without an ID. A session whose runner is the caller starts
// running. Any other is queued, and its claim replaces the lease.
func newSession(caller *identity.Caller, grant *access.Grant, request StartRequest) *Session {
	project, consumer := grant.GetProject(), grant.GetConsumer()
	session := &Session{
		Status:    StatusCreated,
		EndReason: EndReasonNone,
		Project:   ProjectRef{ID: project.ID, Path: project.Path, TopGroupID: project.Group.ID},
		Flow: FlowRef{
			ID: consumer.FlowID, ConsumerID: consumer.ID, Name: grant.GetFlow().Name, Version: grant.GetVersion().Name,
		},
		Owner:          Principal{ID: grant.GetOwner().ID, Username: grant.GetOwner().Username},
		ServiceAccount: Principal{ID: grant.GetServiceAccount().ID, Username: grant.GetServiceAccount().Username},
		StartedBy:      getServiceName(caller),
		Runner:         consumer.Runner,
		Source:         caller.Source,
		RequestID:      request.RequestID,
		Goal:           request.Goal,
		lease:          identity.NewLease(grant),
	}
	if session.Runner == access.RunnerCaller {
		session.Status = StatusRunning
	}
	return session
}

// newStartResult returns the result for the inserted session. It includes the token if the caller is the runner.
func newStartResult(session *Session, grant *access.Grant, signer identity.Signer) (*StartResult, error) {
	if session.Runner != access.RunnerCaller {
		return &StartResult{Session: session}, nil
	}
	credentials, err := signer.IssueCredentials(grant, session.ID, session.lease)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errFailedAfterInsert, err)
	}
	return &StartResult{Session: session, Credentials: credentials}, nil
}

// getServiceName returns the identity of caller if it is a service, and otherwise the empty string.
func getServiceName(caller *identity.Caller) string {
	if caller.Service == nil {
		return ""
	}
	return caller.Service.GetIdentity()
}
