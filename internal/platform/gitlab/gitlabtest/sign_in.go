package gitlabtest

import (
	"crypto/sha256"
	"encoding/base64"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"
)

// SignIn describes the only OAuth application of the fake, and the result of its authorization requests.
type SignIn struct {
	AppID, Secret, RedirectURI string
	// UserID is the user who authorizes each request. If it is 0, each request is denied.
	UserID int64
	// Edit, if not nil, modifies the claims of an ID token before they are signed. It must not call the fake.
	Edit func(claims jwt.MapClaims)
}

// authorizationRequest has the parameters of an authorization request that the token endpoint needs.
type authorizationRequest struct {
	codeChallenge, scope, nonce string
}

// PutSignIn replaces the OAuth application with spec, and invalidates all authorization codes.
func (g *GitLab) PutSignIn(spec SignIn) {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	g.signIn = spec
	g.authorizationRequests = map[string]authorizationRequest{}
}

// authorizeSignIn redirects to the application without showing a page. It requires PKCE, which is optional in GitLab.
func (g *GitLab) authorizeSignIn(r *apiRequest) *response {
	app := g.signIn
	isKnownClient := app.AppID != "" && r.params.Get("client_id") == app.AppID
	isPKCECodeFlow := r.params.Get("response_type") == "code" && r.params.Get("code_challenge_method") == "S256"
	if !isKnownClient || !isPKCECodeFlow || r.params.Get("redirect_uri") != app.RedirectURI {
		return newErrorResponse(http.StatusBadRequest, "invalid_request")
	}
	callbackQuery := url.Values{"state": {r.params.Get("state")}}
	if app.UserID == 0 {
		callbackQuery.Set("error", "access_denied")
	} else {
		code := generateHex(32)
		callbackQuery.Set("code", code)
		g.authorizationRequests[code] = authorizationRequest{
			codeChallenge: r.params.Get("code_challenge"), scope: r.params.Get("scope"), nonce: r.params.Get("nonce"),
		}
	}
	return newTextResponse(http.StatusFound, "").setHeader("Location", app.RedirectURI+"?"+callbackQuery.Encode())
}

type accessTokenJSON struct {
	AccessToken string `json:"access_token"`
	Type        string `json:"token_type"`
	ExpiresIn   int    `json:"expires_in"`
	Scope       string `json:"scope"`
	IDToken     string `json:"id_token,omitempty"`
}

// redeemCode implements the token endpoint. No route accepts its access token, because the fake supports only the scope
// openid.
func (g *GitLab) redeemCode(r *apiRequest) *response {
	app := g.signIn
	clientID, clientSecret, hasBasicAuth := r.BasicAuth()
	if !hasBasicAuth {
		clientID, clientSecret = r.params.Get("client_id"), r.params.Get("client_secret")
	} else if r.params.Has("client_secret") {
		return newErrorResponse(http.StatusBadRequest, "invalid_request")
	}
	if clientID != app.AppID || clientSecret != app.Secret {
		return newErrorResponse(http.StatusUnauthorized, "invalid_client")
	}

	code := r.params.Get("code")
	authorization, found := g.authorizationRequests[code]
	delete(g.authorizationRequests, code)
	verifierHash := sha256.Sum256([]byte(r.params.Get("code_verifier")))
	isVerified := found && authorization.codeChallenge == base64.RawURLEncoding.EncodeToString(verifierHash[:])
	isCodeGrant := r.params.Get("grant_type") == "authorization_code"
	if !isVerified || !isCodeGrant || r.params.Get("redirect_uri") != app.RedirectURI {
		return newErrorResponse(http.StatusBadRequest, "invalid_grant")
	}

	result := accessTokenJSON{AccessToken: generateHex(32), Type: "Bearer", ExpiresIn: 7200, Scope: authorization.scope}
	if slices.Contains(strings.Fields(authorization.scope), "openid") {
		result.IDToken = g.getSigningKeys().signIn.signClaims(jwt.MapClaims{
			"iss":   g.URL,
			"aud":   app.AppID,
			"sub":   formatInt(app.UserID),
			"nonce": authorization.nonce,
			"iat":   g.readClock().Unix(),
			"exp":   g.readClock().Add(2 * time.Minute).Unix(),
		}, app.Edit)
	}
	return newOKResponse(result)
}
