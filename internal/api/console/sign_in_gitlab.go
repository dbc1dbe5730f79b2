package console

import (
	"cmp"
	"time"

	brokererrors "example.com/broker/internal/errors"
	"example.com/broker/internal/platform/gitlab"
	"example.com/broker/internal/platform/text"
)

// CallbackPath is the path of the OAuth redirect URI for sign-in with GitLab.
const CallbackPath = "/sign-in/gitlab/callback"

const (
	pendingSignInLifetime = 10 * time.Minute
	// maxQuotedOAuthErrorCharacters limits the callback's query parameter error, which the sign-in page displays.
	maxQuotedOAuthErrorCharacters = 40
)

// pendingSignIn is the state of a sign-in between the redirect to GitLab and the callback. Its JSON encoding is the
// value of a cookie that any replica may read.
type pendingSignIn struct {
	// AuthorizationState is embedded so that its fields are encoded inline.
	gitlab.AuthorizationState
	ReturnPath string `json:"Next"`
}

// beginGitLabSignIn stores a new pendingSignIn in its cookie, and redirects to GitLab's authorization endpoint.
func (c *console) beginGitLabSignIn(r *pageRequest) error {
	returnPath := sanitizeReturnPath(r.getQueryValue("next"))
	state, authorizationURL, err := c.config.GitLabSignIn.App.BeginAuthorization(r.getContext())
	if err != nil {
		return c.rejectSignIn(r, returnPath, err)
	}
	pending := pendingSignIn{AuthorizationState: state, ReturnPath: returnPath}
	if err := c.pendingSignInCookie.writeValue(r.response, pending); err != nil {
		return err
	}
	r.redirectTo(authorizationURL)
	return nil
}

// completeGitLabSignIn serves the callback. It checks the query parameter state against the cookie, and exchanges the
// authorization code for a sign-in.
func (c *console) completeGitLabSignIn(r *pageRequest) error {
	pending, ok := c.pendingSignInCookie.readValue(r.request)
	if !ok || r.getQueryValue("state") != pending.State {
		const rule = "does not match a sign-in that this browser started in the last 10 minutes"
		return c.rejectSignInWithExplanation(r, pending.ReturnPath, brokererrors.NewInvalidField("state", rule),
			"This sign-in with GitLab has expired, or was started in another browser or tab. Sign in again.")
	}
	c.pendingSignInCookie.deleteValue(r.response)

	code := r.getQueryValue("code")
	if code == "" {
		oauthError := text.Truncate(cmp.Or(r.getQueryValue("error"), "no error code"), maxQuotedOAuthErrorCharacters)
		err := brokererrors.NewInvalidField("code", "is missing, and GitLab returned "+oauthError)
		return c.rejectSignInWithExplanation(r, pending.ReturnPath, err,
			"GitLab did not authorize the sign-in ("+oauthError+"). Sign in again.")
	}
	signIn, err := c.config.GitLabSignIn.CompleteSignIn(r.getContext(), pending.AuthorizationState, code)
	if err != nil {
		return c.rejectSignIn(r, pending.ReturnPath, err)
	}
	return c.finishSignIn(r, signIn, pending.ReturnPath)
}
