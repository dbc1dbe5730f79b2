package identity

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"time"

	"example.com/broker/internal/access"
	"example.com/broker/internal/directory"
	brokererrors "example.com/broker/internal/errors"
	"example.com/broker/internal/platform/gitlab"
	"example.com/broker/internal/platform/postgres"
	"example.com/broker/internal/platform/postgres/store"
)

// runState is the stored state of a session's latest run, and the revision at which it was read.
type runState = store.ListRunStatesRow

func newRunLookups(ctx context.Context, db *postgres.DB) *postgres.Batcher[int64, *runState] {
	listRuns := func(ctx context.Context, sessionIDs []int64) ([]runState, error) {
		return db.Read(ctx, func(ctx context.Context, queries *store.Queries) ([]runState, error) {
			return queries.ListRunStates(ctx, sessionIDs)
		})
	}
	return postgres.NewLookupBatcher(ctx, listRuns, func(row *runState) int64 { return row.ID })
}

// sessionToken is a token with a valid signature, together with the current state of its session and the directory.
type sessionToken struct {
	claims *Claims
	state  *runState
	view   *directory.View
}

// loadSessionToken verifies the signature of token, and reads the state of its session. It accepts token for gracePeriod
// after its expiry.
func (a *Authenticator) loadSessionToken(
	ctx context.Context, token string, gracePeriod time.Duration,
) (*sessionToken, error) {
	claims, err := a.config.Issuer.verifyToken(ctx, token, gracePeriod)
	if err != nil {
		return nil, err
	}
	state, err := a.runLookups.Submit(ctx, claims.sessionID)
	if errors.Is(err, postgres.ErrNotFound) {
		return nil, brokererrors.NewInvalidToken(brokererrors.TokenUnknown)
	}
	if err != nil {
		return nil, err
	}
	view, err := a.config.Directory.GetAtRevision(ctx, state.Revision)
	return &sessionToken{claims: claims, state: state, view: view}, err
}

// isRunLive reports whether the token belongs to the session's current run, and that run has not ended.
func (t *sessionToken) isRunLive() bool {
	return t.state.Status.HasLiveRun() && t.state.TokenID == t.claims.ID
}

// authorizeSession returns the current grant of the token's session, at no more than the level in its claims.
func (t *sessionToken) authorizeSession(ctx context.Context) (*access.Grant, error) {
	grant, err := t.view.AuthorizeSession(ctx, directory.SessionBinding{
		ProjectID: t.state.ProjectID, ProjectPath: t.state.ProjectPath,
		FlowID: t.state.FlowID, FlowName: t.state.FlowName, FlowVersion: t.state.FlowVersion,
		OwnerID: t.state.OwnerID, ServiceAccountID: t.state.AccountID,
	})
	if err != nil {
		return nil, err
	}
	return grant.WithMaxLevel(t.claims.AccessLevel), nil
}

// authenticateSessionToken sets the job and the view of caller. An ended run or lost access is recorded in Job.Err and
// is not returned, because such a job may still send its final report.
func (a *Authenticator) authenticateSessionToken(ctx context.Context, caller *Caller) error {
	var gracePeriod time.Duration
	if caller.isLogWriter {
		gracePeriod = access.LogGracePeriod
	}
	token, err := a.loadSessionToken(ctx, caller.token, gracePeriod)
	if err != nil {
		return err
	}
	job := &access.Job{
		SessionID:   token.state.ID,
		TokenID:     token.claims.ID,
		ExpiresAt:   time.Unix(token.claims.ExpiresAt, 0),
		ProjectPath: token.state.ProjectPath,
	}
	switch {
	case caller.isLogWriter:
		job.IsLogWriter, job.Err = true, a.checkLogGracePeriod(ctx, token)
	case token.isRunLive():
		job.Grant, job.Err = token.authorizeSession(ctx)
	default:
		job.Err = brokererrors.NewTokenOfEndedRun()
	}
	caller.Job, caller.View = job, token.view
	return nil
}

// checkLogGracePeriod returns a refusal unless the run of token is live, or ended less than access.LogGracePeriod ago.
func (a *Authenticator) checkLogGracePeriod(ctx context.Context, token *sessionToken) error {
	if token.isRunLive() {
		return nil
	}
	hasEndedRecently, err := a.config.DB.Read(ctx, func(ctx context.Context, queries *store.Queries) (bool, error) {
		return queries.HasRunEndedRecently(ctx, store.HasRunEndedRecentlyParams{
			SessionID: token.state.ID, TokenID: token.claims.ID, GraceSeconds: access.LogGracePeriod.Seconds(),
		})
	})
	if err == nil && !hasEndedRecently {
		return brokererrors.NewTokenOfEndedRun()
	}
	return err
}

// VerifiedToken is a session token that is currently valid.
type VerifiedToken struct {
	// Claims are the token's claims, with AccessLevel lowered to the current level.
	Claims    Claims
	SessionID int64
	Grant     *access.Grant

	view *directory.View
}

// ErrTokenInactive is the result of IntrospectToken for a token that is invalid for any reason.
var ErrTokenInactive = errors.New("the session token is inactive")

// IntrospectToken verifies the session token token for caller, which must be a service that can introspect.
func (a *Authenticator) IntrospectToken(ctx context.Context, caller *Caller, token string) (*VerifiedToken, error) {
	if err := caller.Authorize(access.ActionIntrospect); err != nil {
		return nil, err
	}
	if token == "" {
		return nil, brokererrors.NewInvalidField("token", "is missing")
	}
	verified, err := a.verifyForService(ctx, caller.Service, token, "")
	if brokererrors.IsDenial(err) {
		return nil, ErrTokenInactive
	}
	return verified, err
}

// AuthorizeToken returns a refusal unless the session token token may currently act in project with at least minLevel.
// caller must be a service that can introspect.
func (a *Authenticator) AuthorizeToken(
	ctx context.Context, caller *Caller, token, project string, minLevel access.Level,
) (*VerifiedToken, error) {
	if err := caller.Authorize(access.ActionIntrospect); err != nil {
		return nil, err
	}
	if err := validateAuthorizeRequest(token, project, minLevel); err != nil {
		return nil, err
	}
	verified, err := a.verifyForService(ctx, caller.Service, token, project)
	if err != nil {
		return nil, err
	}
	if isProjectReference(project, verified.Grant.GetProject()) {
		ctx = gitlab.WithoutLookupLimit(ctx)
	}
	requestedProject, found, err := verified.view.FindProject(ctx, project)
	if err != nil {
		return nil, err
	}
	if sessionProject := verified.Grant.GetProject(); !found || requestedProject.ID != sessionProject.ID {
		return nil, brokererrors.NewOutsideSessionProject(sessionProject.Path)
	}
	if err := verified.Grant.RequireLevel(minLevel); err != nil {
		return nil, err
	}
	return verified, nil
}

// isProjectReference reports whether reference is the ID or the current path of project.
func isProjectReference(reference string, project *access.Project) bool {
	return strings.EqualFold(reference, project.Path) || reference == strconv.FormatInt(project.ID, 10)
}

func validateAuthorizeRequest(token, project string, minLevel access.Level) error {
	var violations brokererrors.Violations
	if token == "" {
		violations.Add("token", "is missing")
	}
	if project == "" {
		violations.Add("project", "is missing")
	}
	violations.CheckProject(project)
	if minLevel < 0 {
		violations.Add("minimumAccessLevel", "cannot be negative")
	}
	return violations.ToError()
}

// verifyForService verifies rawToken on behalf of service. If the session is outside the groups of service, the refusal
// names only requestedProject, so that service learns nothing about the session.
func (a *Authenticator) verifyForService(
	ctx context.Context, service *access.Service, rawToken, requestedProject string,
) (*VerifiedToken, error) {
	token, err := a.loadSessionToken(ctx, rawToken, 0)
	if err != nil {
		return nil, brokererrors.ForInspectedToken(err)
	}
	ctx = gitlab.WithoutLookupLimit(ctx)
	project, found, err := token.view.FindProjectByID(ctx, token.state.ProjectID)
	if err == nil && !found {
		err = token.view.CheckMissingProject(ctx, token.state.ProjectID, token.state.AccountID)
	}
	if err != nil {
		return nil, err
	}
	if !found || !service.HasGroup(project.Group.ID) {
		return nil, brokererrors.NewProjectNotFound(requestedProject)
	}
	if !token.isRunLive() {
		return nil, NewRunEndedError(token.state.ID, token.state.Status)
	}
	grant, err := token.authorizeSession(ctx)
	if err != nil {
		return nil, err
	}
	verified := &VerifiedToken{Claims: *token.claims, SessionID: token.state.ID, Grant: grant, view: token.view}
	verified.Claims.AccessLevel = grant.GetLevel()
	return verified, nil
}

// NewRunEndedError returns SESSION_ENDED for a call that requires a live run. The guidance depends on whether status,
// the current status of the session, is final.
func NewRunEndedError(sessionID int64, status store.Status) error {
	if status.IsFinal() {
		return brokererrors.NewSessionEnded(sessionID, string(status))
	}
	return brokererrors.NewRunEnded(sessionID, string(status))
}
