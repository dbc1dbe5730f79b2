// Package console serves the broker's web interface. It is a transport: it renders what the services return, and they
// authorize each call.
package console

import (
	"html/template"
	"net/http"
	"net/url"

	"example.com/broker/internal/access"
	"example.com/broker/internal/admin"
	"example.com/broker/internal/api/middleware"
	brokererrors "example.com/broker/internal/errors"
	"example.com/broker/internal/identity"
	"example.com/broker/internal/platform/telemetry"
	"example.com/broker/internal/session"
	"example.com/broker/internal/settings"
)

// Config holds the settings and the dependencies of the console.
type Config struct {
	PublicURL *url.URL
	// Secret is the input from which the encryption keys of cookies and sign-in links are derived.
	Secret        string
	Authenticator *identity.Authenticator
	Sessions      *session.Service
	Settings      *settings.Service
	Admin         *admin.Service
	Activity      *admin.ActivityTracker
	// GitLabSignIn is nil if sign-in with GitLab is not configured.
	GitLabSignIn *identity.GitLabSignIn
	Refusals     *telemetry.RefusalLog
}

// console serves the pages.
type console struct {
	config           Config
	originProtection *http.CrossOriginProtection
	templates        map[pageName]*template.Template
	signInCookie     encryptedCookie[identity.SignIn]
	// pendingSignInCookie exists between the redirect to GitLab and the callback.
	pendingSignInCookie encryptedCookie[pendingSignIn]
}

func newConsole(config Config) *console {
	originProtection := http.NewCrossOriginProtection()
	// A reverse proxy may rewrite the Host header, so trust the public origin explicitly. This fails only for an invalid
	// URL, and PublicURL is already validated.
	_ = originProtection.AddTrustedOrigin(config.PublicURL.Scheme + "://" + config.PublicURL.Host)
	return &console{
		config:              config,
		originProtection:    originProtection,
		templates:           parsePageTemplates(),
		signInCookie:        newEncryptedCookie[identity.SignIn](config, "broker_console", identity.SignInLifetime),
		pendingSignInCookie: newEncryptedCookie[pendingSignIn](config, "broker_sign_in", pendingSignInLifetime),
	}
}

// ListRoutes returns the console's routes. No other route accepts its cookies.
func ListRoutes(config Config) []middleware.Route {
	c := newConsole(config)
	changesRoute := c.newSignedInRoute("GET /sessions/{id}/changes", c.streamSessionChanges)
	changesRoute.Streaming = true
	logTextRoute := c.newSignedInRoute("GET /sessions/{id}/log.txt", c.sendLogText)
	logTextRoute.Streaming = true
	routes := []middleware.Route{
		c.newPublicRoute("GET /static/{file}", serveStaticFile),
		c.newPublicRoute("GET /sign-in", c.showSignIn),
		c.newPublicRoute("POST /sign-in", c.signInWithToken),
		c.newPublicRoute("GET "+signInLinkPath, c.signInWithLink),
		c.newPublicRoute("POST /sign-out", c.signOut),
		c.newPublicRoute("GET /sessions", redirectToSessionList),
		c.newPublicRoute("GET /sessions/{$}", redirectToSessionList),

		c.newSignedInRoute("GET /{$}", c.showSessionList),
		c.newSignedInRoute("GET /sessions/{id}", c.showSession),
		changesRoute,
		c.newSignedInRoute("GET /sessions/{id}/log", c.sendLogPage),
		logTextRoute,
		c.newSignedInRoute("POST /sessions/{id}/answer", c.sendSessionInput),
		c.newSignedInRoute("POST /sessions/{id}/cancel", c.cancelSession),
		c.newSignedInRoute("GET /explain", c.showExplanation),
		c.newSignedInRoute("GET /settings", c.showSettings),
		c.newSignedInRoute("POST /settings", c.updateSettings),
		c.newSignedInRoute("POST /settings/flow", c.updateFlowSetting),
		c.newSignedInRoute("GET /halts", c.showHaltStatus),
		c.newSignedInRoute("GET /usage", c.showUsage),
		c.newSignedInRoute("GET /admin", c.showActivity),
		c.newSignedInRoute("GET /admin/audit", c.showAuditTrail),
		c.newSignedInRoute("GET /admin/halt", c.showHaltConfirmation),
		c.newSignedInRoute("POST /admin/halt", c.createHalt),
		c.newSignedInRoute("POST /admin/resume", c.removeHalt),
	}
	if config.GitLabSignIn != nil {
		routes = append(routes,
			c.newPublicRoute("GET /sign-in/gitlab", c.beginGitLabSignIn),
			c.newPublicRoute("GET "+CallbackPath, c.completeGitLabSignIn),
		)
	}
	return routes
}

// pageHandler serves a request. If it returns an error, it must not have written a response.
type pageHandler func(*pageRequest) error

// newPublicRoute returns a route that calls handle without authentication.
func (c *console) newPublicRoute(pattern string, handle pageHandler) middleware.Route {
	return middleware.Route{
		Pattern: pattern,
		Body:    middleware.BodyPolicy{MaxBytes: access.MaxRequestBytes},
		Wrap:    func(next http.Handler) http.Handler { return addSecurityHeaders(c.originProtection.Handler(next)) },
		Handler: func(w http.ResponseWriter, r *http.Request, caller *identity.Caller) error {
			return handle(&pageRequest{response: w, request: r, caller: caller})
		},
		WriteRefusal: newRefusalWriter(c.renderRefusal),
	}
}

// newSignedInRoute returns a route that requires the sign-in cookie, and parses a posted form before it calls handle.
func (c *console) newSignedInRoute(pattern string, handle pageHandler) middleware.Route {
	route := c.newPublicRoute(pattern, func(r *pageRequest) error {
		if r.request.Method == http.MethodPost {
			if err := r.parseForm(); err != nil {
				return err
			}
		}
		return handle(r)
	})
	route.Authenticate = c.authenticateCookie
	route.ExpectsAnonymousRequests = true
	route.WriteRefusal = newRefusalWriter(c.renderSignedInRefusal)
	return route
}

// newRefusalWriter returns a writer that sends refusals with render. A request that is refused for load gets JSON,
// because it has not passed through addSecurityHeaders.
func newRefusalWriter(render func(*pageRequest, *brokererrors.Refusal)) middleware.RefusalWriter {
	return func(w http.ResponseWriter, r *http.Request, caller *identity.Caller, refusal *brokererrors.Refusal) {
		if caller == nil && refusal.Variant == brokererrors.VariantOverloaded {
			middleware.WriteJSONRefusal(w, r, caller, refusal)
			return
		}
		render(&pageRequest{response: w, request: r, caller: caller}, refusal)
	}
}

const contentSecurityPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; " +
	"connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

// addSecurityHeaders sets the headers that prevent inline scripts, framing and caching, and then calls next.
func addSecurityHeaders(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", contentSecurityPolicy)
		header.Set("Cross-Origin-Opener-Policy", "same-origin")
		header.Set("X-Content-Type-Options", "nosniff")
		// With no-referrer, a browser would post forms with "Origin: null", which the origin check cannot verify.
		header.Set("Referrer-Policy", "same-origin")
		header.Set("Cache-Control", "no-store")
		next.ServeHTTP(w, r)
	})
}
