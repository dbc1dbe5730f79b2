package console

import (
	"context"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/internal/access"
	brokererrors "example.com/broker/internal/errors"
	"example.com/broker/internal/identity"
)

const (
	signInLinkPath     = "/sign-in/link"
	signInLinkLifetime = 15 * time.Minute
)

// CreateSignInLink returns a link to the broker at brokerURL that signs a browser in with token. The link is valid for
// 15 minutes, and contains token only encrypted with secret.
func CreateSignInLink(brokerURL, secret, token string) (string, error) {
	code, err := newSignInLinkCodec(secret).Encode(token)
	if err != nil {
		return "", err
	}
	return brokerURL + signInLinkPath + "?code=" + code, nil
}

func newSignInLinkCodec(secret string) identity.EncryptedCodec[string] {
	return identity.EncryptedCodec[string]{Secret: secret, Purpose: "sign-in link", Lifetime: signInLinkLifetime}
}

// authenticateCookie authenticates the token in the sign-in cookie of r. It runs on every request, so that a sign-in
// ends when its token expires or is revoked.
func (c *console) authenticateCookie(r *http.Request) (*identity.Caller, error) {
	signIn, ok := c.signInCookie.readValue(r)
	if !ok {
		return nil, brokererrors.NewMissingToken()
	}
	return c.authenticateToken(r.Context(), signIn.Token)
}

// authenticateToken returns the caller that token identifies, and an error unless that caller may use the console.
func (c *console) authenticateToken(ctx context.Context, token string) (*identity.Caller, error) {
	caller, err := c.config.Authenticator.Authenticate(ctx, token, access.SourceRPC)
	if err != nil {
		return nil, err
	}
	return caller, caller.Authorize(access.ActionUseConsole)
}

// renderSignedInRefusal is renderRefusal for a route that requires the sign-in cookie. If the cookie is missing or its
// token was denied, it leads to the sign-in page instead. It keeps the cookie if the token could not be checked.
func (c *console) renderSignedInRefusal(r *pageRequest, refusal *brokererrors.Refusal) {
	isCookieMissing := refusal.Variant == brokererrors.VariantMissingToken
	switch {
	case isCookieMissing && r.request.Method != http.MethodPost:
		r.redirectTo("/sign-in?next=" + url.QueryEscape(r.getReturnPath()))
	case isCookieMissing || (r.caller == nil && brokererrors.IsDenial(refusal)):
		c.signInCookie.deleteValue(r.response)
		page := signInPage{ReturnPath: r.getReturnPath(), Refusal: refusal, UnsentInput: readUnsentInput(r)}
		if refusal.Reason == brokerv1.Reason_UNAUTHENTICATED {
			page.Explanation = "Your sign-in has ended. Sign in again to return to your page."
			if r.request.Method == http.MethodPost {
				page.Explanation = "Your sign-in has ended, so nothing was sent. Sign in again to return to your page."
			}
		}
		if err := c.renderSignIn(r, page); err != nil {
			c.renderRefusal(r, c.recordRefusal(r, err))
		}
	default:
		c.renderRefusal(r, refusal)
	}
}

// signInPage is the data of sign_in.html.
type signInPage struct {
	// ReturnPath is the page to which a successful sign-in redirects.
	ReturnPath      string
	HasGitLabSignIn bool
	// Refusal is the cause of a failed or ended sign-in, or nil. If Explanation is set, the page displays it in place of
	// the refusal's guidance, which is written for API clients.
	Refusal     *brokererrors.Refusal
	Explanation string
	// UnsentInput is nil unless the sign-in ended while the user wrote a message.
	UnsentInput *unsentInput
}

func (c *console) showSignIn(r *pageRequest) error {
	return c.renderSignIn(r, signInPage{ReturnPath: r.getQueryValue("next")})
}

// renderSignIn responds with the sign-in form.
func (c *console) renderSignIn(r *pageRequest, page signInPage) error {
	page.ReturnPath = sanitizeReturnPath(page.ReturnPath)
	page.HasGitLabSignIn = c.config.GitLabSignIn != nil
	return c.renderPage(r, pageSignIn, page, page.Refusal)
}

// rejectSignIn records err, and responds with the sign-in form, which displays it.
func (c *console) rejectSignIn(r *pageRequest, returnPath string, err error) error {
	var explanation string
	if brokererrors.GetReason(err) == brokerv1.Reason_UNAUTHENTICATED {
		explanation = "That token is unknown, expired or revoked."
	}
	return c.rejectSignInWithExplanation(r, returnPath, err, explanation)
}

// rejectSignInWithExplanation is rejectSignIn, but displays explanation in place of err, unless it is empty.
func (c *console) rejectSignInWithExplanation(r *pageRequest, returnPath string, err error, explanation string) error {
	page := signInPage{ReturnPath: returnPath, Refusal: c.recordRefusal(r, err), Explanation: explanation}
	return c.renderSignIn(r, page)
}

func (c *console) signInWithToken(r *pageRequest) error {
	if err := r.parseForm(); err != nil {
		return err
	}
	token := strings.TrimSpace(r.getFormValue("token"))
	return c.finishSignIn(r, identity.SignIn{Token: token}, r.getFormValue("next"))
}

func (c *console) signInWithLink(r *pageRequest) error {
	token, ok := newSignInLinkCodec(c.config.Secret).Decode(r.getQueryValue("code"))
	if !ok {
		err := brokererrors.NewInvalidField("code", "has expired, or was not issued by this broker")
		return c.rejectSignInWithExplanation(r, "/", err,
			"This sign-in link has expired, or is incomplete. A link works for 15 minutes. Sign in below instead.")
	}
	return c.finishSignIn(r, identity.SignIn{Token: token}, "/")
}

// finishSignIn authenticates signIn, stores it in the cookie, and redirects to returnPath.
func (c *console) finishSignIn(r *pageRequest, signIn identity.SignIn, returnPath string) error {
	if _, err := c.authenticateToken(r.getContext(), signIn.Token); err != nil {
		return c.rejectSignIn(r, returnPath, err)
	}
	if err := c.signInCookie.writeValue(r.response, signIn); err != nil {
		return err
	}
	r.redirectTo(sanitizeReturnPath(returnPath))
	return nil
}

// signOut deletes the sign-in cookie. If the broker issued its token for a sign-in with GitLab, it revokes the token.
func (c *console) signOut(r *pageRequest) error {
	c.signInCookie.deleteValue(r.response)
	signIn, isSignedIn := c.signInCookie.readValue(r.request)
	if isSignedIn && c.config.GitLabSignIn != nil {
		if err := c.config.GitLabSignIn.SignOut(r.getContext(), signIn); err != nil {
			return err
		}
	}
	r.redirectTo("/sign-in")
	return nil
}

// localPathPattern matches a path with an optional query. It excludes everything with which a browser could resolve the
// path to another host: two consecutive slashes, a backslash and whitespace.
var localPathPattern = regexp.MustCompile(`^(/[\w-]+)*/?(\?[\w%&=+.~*/:@,-]*)?$`)

// sanitizeReturnPath returns path if it is an absolute path on this host, and "/" otherwise. This prevents an open
// redirect.
func sanitizeReturnPath(path string) string {
	if strings.HasPrefix(path, "/") && localPathPattern.MatchString(path) {
		return path
	}
	return "/"
}
