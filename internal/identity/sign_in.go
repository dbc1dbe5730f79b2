package identity

import (
	"context"
	"time"

	"example.com/broker/internal/access"
	brokererrors "example.com/broker/internal/errors"
	"example.com/broker/internal/platform/gitlab"
	"example.com/broker/internal/platform/postgres"
	"example.com/broker/internal/platform/postgres/store"
)

// SignInLifetime is how long a browser stays signed in.
const SignInLifetime = 12 * time.Hour

// SignIn is the content of the console's encrypted cookie. Its field names are part of the cookie's format.
type SignIn struct {
	Token string
	// TokenID and Username are set if Token was created for this sign-in, and must be revoked at sign-out.
	TokenID  int64
	Username string
}

// GitLabSignIn signs users in with GitLab's OpenID Connect, and gives each an API token of the broker. The broker
// therefore needs no access to their GitLab account, and an operator can list and revoke a sign-in like any token.
type GitLabSignIn struct {
	App           *gitlab.OAuthClient
	Authenticator *Authenticator
	DB            *postgres.DB
}

// CompleteSignIn exchanges the authorization code of attempt for a new API token.
func (s *GitLabSignIn) CompleteSignIn(
	ctx context.Context,
	attempt gitlab.AuthorizationState,
	code string,
) (SignIn, error) {
	userID, err := s.App.ExchangeCode(ctx, attempt, code)
	if err != nil {
		return SignIn{}, err
	}
	view, err := s.Authenticator.GetCurrentView(ctx)
	if err != nil {
		return SignIn{}, err
	}
	user, found, err := view.FindAccount(ctx, userID)
	if err != nil {
		return SignIn{}, err
	}
	if !found || user.IsServiceAccount {
		return SignIn{}, brokererrors.NewUnsupportedGitLabToken(brokererrors.GitLabBotSignIn)
	}
	caller := access.Caller{User: user, Scope: access.ScopeAPI}
	if err := caller.Authorize(access.ActionUseConsole); err != nil {
		return SignIn{}, err
	}
	return s.DB.Transact(ctx, func(ctx context.Context, queries *store.Queries) (SignIn, error) {
		template := APIToken{UserID: userID, Scope: caller.Scope, ExpiresAt: time.Now().Add(SignInLifetime)}
		token, secret, err := newSignInTokenStore(queries, user.Username).CreateToken(ctx, template)
		return SignIn{Token: secret, TokenID: token.ID, Username: user.Username}, err
	})
}

// SignOut revokes the token that was created for signIn, if any. It makes no call to GitLab, so it works in an outage.
func (s *GitLabSignIn) SignOut(ctx context.Context, signIn SignIn) error {
	if signIn.TokenID == 0 {
		return nil
	}
	_, err := s.DB.Transact(ctx, func(ctx context.Context, queries *store.Queries) ([]APIToken, error) {
		return newSignInTokenStore(queries, signIn.Username).RevokeTokens(ctx, TokenSelector{TokenID: signIn.TokenID})
	})
	return err
}

// newSignInTokenStore returns a TokenStore whose audit events have the user username as their actor.
func newSignInTokenStore(queries *store.Queries, username string) TokenStore {
	return TokenStore{
		Queries:     queries,
		Actor:       "user:" + username,
		AuditNote:   "for a sign-in with GitLab",
		GetUsername: func(int64) string { return username },
	}
}
