package oauth

import (
	"net/http"
	"net/url"

	"example.com/broker/internal/access"
	"example.com/broker/internal/api/middleware"
	brokererrors "example.com/broker/internal/errors"
	"example.com/broker/internal/identity"
)

const basicChallenge = `Basic realm="broker"`

// authenticateClient returns the caller that r identifies: by a bearer token, or by HTTP Basic with a service's name
// and token.
func (c Config) authenticateClient(r *http.Request) (*identity.Caller, error) {
	if serviceName, token, isBasic := r.BasicAuth(); isBasic {
		return c.Authenticator.AuthenticateService(r.Context(), decodeCredential(serviceName), decodeCredential(token))
	}
	return c.Authenticator.Authenticate(r.Context(), identity.ExtractBearerToken(r.Header), access.SourceRPC)
}

// decodeCredential reverses the form encoding that RFC 6749 requires within HTTP Basic. Many clients omit it, which is
// unambiguous, because no service name or API token contains "%" or "+".
func decodeCredential(value string) string {
	if decoded, err := url.QueryUnescape(value); err == nil {
		return decoded
	}
	return value
}

// writeIntrospectionRefusal sends refusal as section 2.3 of RFC 7662 requires: a caller without the permission gets 401,
// like one with invalid credentials. The challenge names the scheme that r used, or both if r has no credentials.
func writeIntrospectionRefusal(
	w http.ResponseWriter, r *http.Request, caller *identity.Caller, refusal *brokererrors.Refusal,
) {
	status := middleware.GetHTTPStatus(refusal)
	if status != http.StatusUnauthorized && status != http.StatusForbidden {
		middleware.WriteJSONRefusal(w, r, caller, refusal)
		return
	}
	oauthError, challenges := "invalid_token", []string{`Bearer error="invalid_token"`}
	if _, _, isBasic := r.BasicAuth(); isBasic {
		oauthError, challenges = "invalid_client", []string{basicChallenge}
	} else if refusal.Variant == brokererrors.VariantMissingToken {
		challenges = []string{"Bearer", basicChallenge}
	}
	for _, challenge := range challenges {
		w.Header().Add("WWW-Authenticate", challenge)
	}
	middleware.WriteOAuthError(w, http.StatusUnauthorized, oauthError, refusal)
}
