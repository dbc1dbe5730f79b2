package gitlabtest

import (
	"crypto/rand"
	"net/http"
	"slices"
	"time"
)

// Token describes a personal access token or an OAuth token.
type Token struct {
	// UserID is the owner. An OAuth token with the UserID 0 is a client credentials token.
	UserID int64
	Scopes []string
	// OAuthApp is the UID of the application of an OAuth token. It is empty for a personal access token.
	OAuthApp string
	// ExpiresAt is zero for a token that does not expire.
	ExpiresAt time.Time
	Revoked   bool
}

type token struct {
	Token
	id        int64
	createdAt time.Time
}

// anyScope is the scope of a route that accepts every token.
const anyScope = "*"

// NewToken creates the token that spec describes, and returns its secret. The secret of a personal access token starts
// with "glpat-", and that of an OAuth token is 64 hexadecimal digits.
func (g *GitLab) NewToken(spec Token) string {
	secret := "glpat-" + rand.Text()
	if spec.OAuthApp != "" {
		secret = generateHex(32)
	}
	spec.Scopes = append([]string{}, spec.Scopes...)
	g.mutex.Lock()
	defer g.mutex.Unlock()
	g.tokens[secret] = &token{Token: spec, id: g.generateID(), createdAt: getTimestamp()}
	return secret
}

// RevokeToken revokes the token with the given secret.
func (g *GitLab) RevokeToken(secret string) {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	mustFind(g.tokens, "token", secret).Revoked = true
}

func (t *token) isActive() bool { return !t.Revoked && !isExpired(t.ExpiresAt) }

func (t *token) isOAuth() bool { return t.OAuthApp != "" }

func (t *token) hasAnyScope(scopes ...string) bool {
	return slices.ContainsFunc(scopes, func(scope string) bool {
		return scope == anyScope || slices.Contains(t.Scopes, scope)
	})
}

type personalTokenJSON struct {
	ID        int64     `json:"id"`
	Name      string    `json:"name"`
	UserID    int64     `json:"user_id"`
	Scopes    []string  `json:"scopes"`
	Active    bool      `json:"active"`
	Revoked   bool      `json:"revoked"`
	CreatedAt time.Time `json:"created_at"`
	ExpiresAt *string   `json:"expires_at"`
}

func getCurrentToken(r *apiRequest) *response {
	if r.token.isOAuth() {
		return newMessageResponse(http.StatusBadRequest,
			"400 Bad request - This endpoint requires token type to be a personal access token")
	}
	return newOKResponse(personalTokenJSON{
		ID: r.token.id, Name: "token-" + formatInt(r.token.id), UserID: r.token.UserID, Scopes: r.token.Scopes,
		Active: true, CreatedAt: r.token.createdAt, ExpiresAt: formatNullableDate(r.token.ExpiresAt),
	})
}

type oauthTokenJSON struct {
	OwnerID          *int64   `json:"resource_owner_id"`
	Scope            []string `json:"scope"`
	Scopes           []string `json:"scopes"`
	ExpiresIn        *int64   `json:"expires_in"`
	ExpiresInSeconds *int64   `json:"expires_in_seconds"`
	Application      struct {
		UID string `json:"uid"`
	} `json:"application"`
	CreatedAt int64 `json:"created_at"`
}

// getOAuthTokenInfo describes the bearer token of r. It does not check the owner, so it accepts a blocked user's token.
func (g *GitLab) getOAuthTokenInfo(r *apiRequest) *response {
	t, found := g.tokens[r.getBearerToken()]
	if !found || !t.isActive() || !t.isOAuth() {
		return newInvalidTokenResponse("The access token is invalid")
	}
	recordUser(r.Request, t.UserID)
	info := oauthTokenJSON{
		OwnerID:   toNullable(t.UserID),
		Scope:     t.Scopes,
		Scopes:    t.Scopes,
		CreatedAt: t.createdAt.Unix(),
	}
	info.Application.UID = t.OAuthApp
	if !t.ExpiresAt.IsZero() {
		info.ExpiresIn = new(int64(time.Until(t.ExpiresAt).Seconds()))
		info.ExpiresInSeconds = info.ExpiresIn
	}
	return newOKResponse(info)
}
