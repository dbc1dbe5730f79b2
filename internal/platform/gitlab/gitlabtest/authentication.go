package gitlabtest

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
)

// getBearerToken returns the bearer token in the Authorization header or the parameters of r, or the empty string.
func (r *apiRequest) getBearerToken() string {
	if scheme, secret, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return secret
	}
	return cmp.Or(r.params.Get("access_token"), r.params.Get("bearer_token"))
}

// selectToken returns the token of r, which is nil if r has no credentials or unknown ones. As in GitLab, Private-Token
// takes precedence over a bearer token that is not an OAuth token, so an invalid bearer token is ignored if r has both.
func (g *GitLab) selectToken(r *apiRequest) (selected *token, hasCredentials bool) {
	if t, found := g.tokens[r.getBearerToken()]; found && t.isOAuth() {
		return t, true
	}
	secret := cmp.Or(r.params.Get("private_token"), r.Header.Get("Private-Token"), r.getBearerToken())
	if t, found := g.tokens[secret]; found && !t.isOAuth() {
		return t, true
	}
	return nil, secret != ""
}

// authenticateRequest returns a handler that checks the token and its owner in the same order as GitLab, and then calls
// next. It also calls next for an anonymous request.
func (g *GitLab) authenticateRequest(next apiHandler, extraScopes []string) apiHandler {
	return func(r *apiRequest) *response {
		t, hasCredentials := g.selectToken(r)
		if !hasCredentials {
			return next(r)
		}
		acceptedScopes := append(slices.Clone(extraScopes), "api")
		if r.isRead() {
			acceptedScopes = append(acceptedScopes, "read_api")
		}
		if rejection := checkToken(t, acceptedScopes); rejection != nil {
			return rejection
		}
		user, found := g.users[t.UserID]
		if !found {
			return newUnauthorizedResponse()
		}
		r.token, r.user = t, user
		recordUser(r.Request, user.ID)
		if !user.canUseTokens() {
			return newForbiddenResponse(user.getBlockedMessage())
		}
		if r.params.Get("sudo") != "" || r.Header.Get("Sudo") != "" { // The fake has no administrators.
			return newForbiddenResponse("Must be admin to use sudo")
		}
		return next(r)
	}
}

// checkToken returns nil if t exists, is active and has one of acceptedScopes, and an error response otherwise.
func checkToken(t *token, acceptedScopes []string) *response {
	switch {
	case t == nil:
		return newUnauthorizedResponse()
	case isExpired(t.ExpiresAt):
		return newInvalidTokenResponse("Token is expired. You can either do re-authorization or token refresh.")
	case t.Revoked:
		return newInvalidTokenResponse("Token was revoked. You have to re-authorize from the user.")
	case !t.hasAnyScope(acceptedScopes...):
		listedScopes := filterSlice(acceptedScopes, func(scope string) bool { return scope != "mcp" })
		return newJSONResponse(http.StatusForbidden, errorJSON{
			Error:       "insufficient_scope",
			Description: "The request requires higher privileges than provided by the access token.",
			Scope:       strings.Join(listedScopes, " "),
		})
	}
	return nil
}

// requireToken returns a handler that rejects anonymous requests and passes all others to next.
func requireToken(next apiHandler) apiHandler {
	return func(r *apiRequest) *response {
		if r.token == nil {
			return newUnauthorizedResponse()
		}
		return next(r)
	}
}

func newInvalidTokenResponse(description string) *response {
	return newJSONResponse(http.StatusUnauthorized, errorJSON{Error: "invalid_token", Description: description})
}
