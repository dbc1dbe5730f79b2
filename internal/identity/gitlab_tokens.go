package identity

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/golang-jwt/jwt/v5"

	"example.com/broker/internal/access"
	brokererrors "example.com/broker/internal/errors"
	"example.com/broker/internal/platform/gitlab"
)

// authenticateGitLabToken sets the user and the scope of caller from its GitLab token. The user's data is read with the
// broker's token.
func (a *Authenticator) authenticateGitLabToken(ctx context.Context, caller *Caller) error {
	info, err := a.config.GitLab.GetTokenInfo(ctx, caller.token)
	if err != nil {
		return err
	}
	if info.Status == gitlab.TokenUnknown {
		return brokererrors.NewInvalidToken(brokererrors.TokenUnknownToGitLab)
	}
	if !caller.isCached {
		if caller.View, err = a.GetCurrentView(ctx); err != nil {
			return err
		}
	}
	if info.Status == gitlab.TokenUserBlocked {
		// GitLab does not reveal the owner of a blocked user's token.
		caller.User = &access.Account{Username: "(unnamed)", Blocked: true, BlockedMessage: info.Message}
		return nil
	}

	caller.Scope = selectBroadestScope(info.Scopes, caller.Source)
	isAgentScope := func(scope string) bool { return strings.HasPrefix(scope, "user:") }
	switch {
	case slices.ContainsFunc(info.Scopes, isAgentScope):
		return brokererrors.NewUnsupportedGitLabToken(brokererrors.GitLabAgentToken)
	case info.OAuthApp != "" && !slices.Contains(a.config.OAuthAppIDs, info.OAuthApp):
		return brokererrors.NewUnsupportedGitLabToken(brokererrors.UnlistedOAuthToken)
	case info.UserID == 0 || caller.Scope == "":
		return brokererrors.NewUnsupportedGitLabToken(brokererrors.UnscopedGitLabToken)
	}

	user, found, err := caller.View.FindAccount(ctx, info.UserID)
	switch {
	case err != nil:
		return err
	case !found:
		return brokererrors.NewInvalidToken(brokererrors.TokenRevoked)
	case user.IsServiceAccount:
		return brokererrors.NewUnsupportedGitLabToken(brokererrors.GitLabBotToken)
	}
	caller.User = user
	caller.canReadGitLab = slices.Contains(info.Scopes, string(access.ScopeAPI)) ||
		slices.Contains(info.Scopes, string(access.ScopeReadAPI))
	return nil
}

// selectBroadestScope returns the element of scopes that allows the most on source, or the empty scope.
func selectBroadestScope(scopes []string, source access.Source) access.TokenScope {
	broadestFirst := []access.TokenScope{access.ScopeAPI, access.ScopeReadAPI, access.ScopeMCP}
	if source == access.SourceMCP {
		broadestFirst = []access.TokenScope{access.ScopeAPI, access.ScopeMCP, access.ScopeReadAPI}
	}
	for _, scope := range broadestFirst {
		if slices.Contains(scopes, string(scope)) {
			return scope
		}
	}
	return ""
}

// isIDToken reports whether the JWT header of token mentions RS256, the algorithm of GitLab's ID tokens. It only selects
// the verifier: each verifier enforces its own algorithm and keys.
func isIDToken(token string) bool {
	encodedHeader, _, _ := strings.Cut(token, ".")
	header, err := jwt.NewParser().DecodeSegment(encodedHeader)
	return err == nil && strings.Contains(string(header), `"RS256"`)
}

// hasPipelineClaim reports whether token is a JWT that claims to belong to a CI job. It does not verify token.
func hasPipelineClaim(token string) bool {
	var claims struct {
		jwt.RegisteredClaims
		PipelineID string `json:"pipeline_id"`
	}
	_, _, err := jwt.NewParser().ParseUnverified(token, &claims)
	return err == nil && claims.PipelineID != ""
}

// authenticateIDToken sets the pipeline and the view of caller from the ID token of a CI job.
func (a *Authenticator) authenticateIDToken(ctx context.Context, caller *Caller) error {
	audience := a.config.Issuer.publicURL
	pipelineID, err := a.config.RunnerProject.VerifyIDToken(ctx, caller.token, audience)
	if foreignJobErr, ok := errors.AsType[*gitlab.JobMismatchError](err); ok {
		return brokererrors.NewNotRunner("A CI job " + foreignJobErr.Mismatch)
	}
	if errors.Is(err, gitlab.ErrInvalidIDToken) {
		return newIDTokenRefusal(err, audience).WithCause(err)
	}
	if err != nil {
		return err
	}
	caller.PipelineID = pipelineID
	caller.View, err = a.GetCurrentView(ctx)
	return err
}

// newIDTokenRefusal returns the refusal for verifyErr, a gitlab.ErrInvalidIDToken for audience.
func newIDTokenRefusal(verifyErr error, audience string) *brokererrors.Refusal {
	if issuerErr, ok := errors.AsType[*gitlab.IssuerMismatchError](verifyErr); ok {
		return brokererrors.NewUnknownIDTokenIssuer(issuerErr.Actual)
	}
	if errors.Is(verifyErr, jwt.ErrTokenNotValidYet) {
		return brokererrors.NewIDTokenNotValidYet(gitlab.MaxClockSkew)
	}
	return brokererrors.NewInvalidIDToken(audience)
}
