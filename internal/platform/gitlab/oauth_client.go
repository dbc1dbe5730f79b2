package gitlab

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"strconv"

	"github.com/golang-jwt/jwt/v5"
	"golang.org/x/oauth2"

	brokererrors "example.com/broker/internal/errors"
)

// OAuthClient signs users in with GitLab as the OpenID Connect provider.
type OAuthClient struct {
	httpClient  *http.Client
	config      oauth2.Config
	issuerCache issuerCache
}

// NewOAuthClient returns a client for the OAuth application with the given clientID, clientSecret and redirectURL. It
// requests only the scope openid, which grants no access to the user's account.
func NewOAuthClient(client *Client, clientID, clientSecret, redirectURL string) *OAuthClient {
	return &OAuthClient{
		httpClient: &http.Client{
			Transport:     client.transport,
			Timeout:       lookupTimeout,
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
		config: oauth2.Config{
			ClientID:     clientID,
			ClientSecret: clientSecret,
			RedirectURL:  redirectURL,
			Scopes:       []string{"openid"},
			Endpoint: oauth2.Endpoint{
				TokenURL:  client.URL.String() + "/oauth/token",
				AuthStyle: oauth2.AuthStyleInHeader,
			},
		},
		issuerCache: newIssuerCache(client, MaxCacheAge),
	}
}

// AuthorizationState has the random values that bind the callback of a sign-in to the browser that started it.
type AuthorizationState struct {
	State string
	Nonce string
	// Verifier is the PKCE code verifier.
	Verifier string
}

// BeginAuthorization returns the state of a new sign-in, and the URL of GitLab's authorization page for it.
func (c *OAuthClient) BeginAuthorization(ctx context.Context) (state AuthorizationState, pageURL string, err error) {
	issuer, err := c.issuerCache.getIssuer(ctx)
	if err != nil {
		return AuthorizationState{}, "", err
	}
	state = AuthorizationState{State: rand.Text(), Nonce: rand.Text(), Verifier: oauth2.GenerateVerifier()}
	config := c.config
	config.Endpoint.AuthURL = issuer.url + "/oauth/authorize" // A browser can reach GitLab only at its public URL.
	pageURL = config.AuthCodeURL(
		state.State, oauth2.S256ChallengeOption(state.Verifier), oauth2.SetAuthURLParam("nonce", state.Nonce),
	)
	return state, pageURL, nil
}

// signInClaims are the claims of the ID token of a sign-in. Its subject is the user ID.
type signInClaims struct {
	jwt.RegisteredClaims
	Nonce string `json:"nonce"`
}

// ExchangeCode redeems the authorization code of the sign-in with the given state, and returns the user's ID.
func (c *OAuthClient) ExchangeCode(ctx context.Context, state AuthorizationState, code string) (int64, error) {
	issuer, err := c.issuerCache.getIssuer(ctx)
	if err != nil {
		return 0, err
	}
	idToken, err := c.fetchIDToken(ctx, code, state.Verifier)
	if err != nil {
		return 0, err
	}
	var claims signInClaims
	err = issuer.verifyToken(idToken, c.config.ClientID, "", &claims)
	userID, _ := strconv.ParseInt(claims.Subject, 10, 64)
	if err != nil || claims.Nonce != state.Nonce || userID <= 0 {
		return 0, newInvalidCodeError("returned no valid ID token for this sign-in", err)
	}
	return userID, nil
}

// fetchIDToken sends code and verifier to the token endpoint. It returns the empty string if the response has no ID
// token.
func (c *OAuthClient) fetchIDToken(ctx context.Context, code, verifier string) (string, error) {
	ctx = context.WithValue(ctx, oauth2.HTTPClient, c.httpClient)
	token, err := c.config.Exchange(ctx, code, oauth2.VerifierOption(verifier))
	if retrieveErr, ok := errors.AsType[*oauth2.RetrieveError](err); ok && retrieveErr.ErrorCode == "invalid_grant" {
		return "", newInvalidCodeError("was refused by GitLab, because it is already used or has expired", err)
	}
	if err != nil {
		return "", NewUnavailableError(
			fmt.Errorf("exchange the authorization code with --gitlab-sign-in-app and its secret: %w", err),
		)
	}
	idToken, _ := token.Extra("id_token").(string)
	return idToken, nil
}

func newInvalidCodeError(problem string, cause error) error {
	return brokererrors.NewInvalidField("code", problem).WithCause(cause)
}
