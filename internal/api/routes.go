// Package api assembles the route table of the broker's public port. Its subpackages implement the protocols: each
// decodes a request, calls a service, and encodes the result.
//
// To add an endpoint, add a middleware.Route to the ListRoutes function of its protocol, and a row to the authorization
// matrix in the integration tests, which fails for a route that has none.
package api

import (
	"cmp"
	"context"
	"log/slog"
	"net/http"
	"net/url"
	"slices"

	"example.com/broker/internal/access"
	"example.com/broker/internal/admin"
	"example.com/broker/internal/api/console"
	"example.com/broker/internal/api/mcp"
	"example.com/broker/internal/api/middleware"
	"example.com/broker/internal/api/oauth"
	"example.com/broker/internal/api/rpc"
	brokererrors "example.com/broker/internal/errors"
	"example.com/broker/internal/gateway/gitlabproxy"
	"example.com/broker/internal/gateway/modelproxy"
	"example.com/broker/internal/gateway/orbit"
	"example.com/broker/internal/identity"
	"example.com/broker/internal/platform/telemetry"
	"example.com/broker/internal/session"
	"example.com/broker/internal/settings"
	"example.com/broker/internal/tool"
)

// Config holds the settings and the services that the routes use.
type Config struct {
	PublicURL *url.URL
	Version   string
	// Secret encrypts the console's cookies.
	Secret            string
	MCPCallsPerMinute int
	// WorkflowServiceURL is the address of the Duo Workflow Service. It may be nil.
	WorkflowServiceURL *url.URL

	Authenticator *identity.Authenticator
	Keys          *identity.KeyManager
	Sessions      session.Services
	Admin         *admin.Service
	Settings      *settings.Service
	Activity      *admin.ActivityTracker
	Tools         *tool.Registry
	ModelProxy    *modelproxy.Proxy
	// Each of these is nil unless the operator has configured it.
	GitLabProxy  *gitlabproxy.Proxy
	GitLabSignIn *identity.GitLabSignIn
	Orbit        *orbit.Gateway

	// CheckReadiness returns an error if the replica should not receive requests.
	CheckReadiness func(context.Context) error
	Refusals       *telemetry.RefusalLog
	Logger         *slog.Logger
}

// ListRoutes returns the route table. It calls no service, so a test can list the routes of an unconnected config.
func ListRoutes(config Config) []middleware.Route {
	publicURL := config.PublicURL.String()
	routes := slices.Concat(
		listHealthRoutes(config.CheckReadiness),
		rpc.ListRoutes(rpc.Config{
			PublicURL: publicURL, Authenticator: config.Authenticator, Sessions: config.Sessions.Sessions,
			Runs: config.Sessions.Runs, Admin: config.Admin, Settings: config.Settings,
			CheckReadiness: config.CheckReadiness, Refusals: config.Refusals,
		}),
		oauth.ListRoutes(oauth.Config{PublicURL: publicURL, Keys: config.Keys, Authenticator: config.Authenticator}),
		mcp.ListRoutes(mcp.Config{
			PublicURL: config.PublicURL, Version: config.Version, CallsPerMinute: config.MCPCallsPerMinute,
			WorkflowServiceURL: config.WorkflowServiceURL, Authenticator: config.Authenticator,
			Sessions: config.Sessions.Sessions, ToolAuthorizer: config.Sessions.Tools, Tools: config.Tools,
			GitLabProxy: config.GitLabProxy, Orbit: config.Orbit, Refusals: config.Refusals, Logger: config.Logger,
		}),
		console.ListRoutes(console.Config{
			PublicURL: config.PublicURL, Secret: config.Secret, Authenticator: config.Authenticator,
			Sessions: config.Sessions.Sessions, Admin: config.Admin, Activity: config.Activity,
			Settings: config.Settings, GitLabSignIn: config.GitLabSignIn, Refusals: config.Refusals,
		}),
	)
	routes = append(routes, newModelProxyRoute(config.ModelProxy, config.Authenticator))
	if config.GitLabProxy != nil {
		routes = append(routes, listGitLabProxyRoutes(config.GitLabProxy, config.Authenticator)...)
	}
	return routes
}

// newModelProxyRoute returns the route of the model gateway, which limits and buffers the body itself.
func newModelProxyRoute(proxy *modelproxy.Proxy, authenticator *identity.Authenticator) middleware.Route {
	return middleware.Route{
		Pattern:          modelproxy.PathPrefix,
		MatchesRawPrefix: true,
		Streaming:        true,
		Body:             middleware.BodyPolicy{MaxBytes: middleware.UnlimitedBody},
		Authenticate: func(r *http.Request) (*identity.Caller, error) {
			token := cmp.Or(identity.ExtractBearerToken(r.Header), r.Header.Get("X-Api-Key"))
			return authenticator.Authenticate(r.Context(), token, access.SourceRPC)
		},
		Action:  access.ActionUseModels,
		Handler: proxy.ServeModelRequest,
		WriteRefusal: func(w http.ResponseWriter, r *http.Request, _ *identity.Caller, refusal *brokererrors.Refusal) {
			middleware.SetRetryAfter(w.Header(), refusal)
			modelproxy.WriteRefusal(w, r, middleware.GetHTTPStatus(refusal), refusal)
		},
	}
}

// listGitLabProxyRoutes returns the routes for git and for GitLab's REST API. They match the raw path, so that the proxy
// refuses a path with dot segments, and the router does not redirect it to another resource.
func listGitLabProxyRoutes(proxy *gitlabproxy.Proxy, authenticator *identity.Authenticator) []middleware.Route {
	authenticateGit := func(r *http.Request) (*identity.Caller, error) {
		_, password, _ := r.BasicAuth()
		return authenticator.Authenticate(
			r.Context(),
			cmp.Or(password, identity.ExtractBearerToken(r.Header)),
			access.SourceRPC,
		)
	}
	return []middleware.Route{
		{
			Pattern:                  gitlabproxy.GitPathPrefix,
			MatchesRawPrefix:         true,
			Streaming:                true,
			Body:                     middleware.BodyPolicy{MaxBytes: middleware.UnlimitedBody},
			Authenticate:             authenticateGit,
			ExpectsAnonymousRequests: true, // git sends its credentials only after a 401
			Action:                   access.ActionUseTools,
			Handler:                  proxy.ServeGit,
			WriteRefusal:             writeGitRefusal,
		},
		{
			Pattern:          "/api/",
			MatchesRawPrefix: true,
			Streaming:        true,
			Body:             middleware.BodyPolicy{MaxBytes: access.MaxRequestBytes, ReservesMemory: true},
			Authenticate:     middleware.NewBearerAuthenticator(authenticator.Authenticate, access.SourceRPC),
			Action:           access.ActionUseTools,
			Handler:          proxy.ServeREST,
		},
	}
}

// writeGitRefusal sends refusal as plain text, which git prints.
func writeGitRefusal(w http.ResponseWriter, _ *http.Request, _ *identity.Caller, refusal *brokererrors.Refusal) {
	status := middleware.GetHTTPStatus(refusal)
	if status == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", `Basic realm="broker"`)
	}
	middleware.SetRetryAfter(w.Header(), refusal)
	http.Error(w, refusal.Reason.String()+": "+refusal.Error(), status)
}
