// Package mcp serves the broker's tools over stateless Streamable HTTP, with GitLab's tool names and result shapes. It
// translates between the protocol and the services, which authorize each call.
package mcp

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"strings"

	protocol "github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/internal/access"
	"example.com/broker/internal/api/middleware"
	brokererrors "example.com/broker/internal/errors"
	"example.com/broker/internal/gateway/gitlabproxy"
	"example.com/broker/internal/gateway/orbit"
	"example.com/broker/internal/identity"
	"example.com/broker/internal/platform/limit"
	"example.com/broker/internal/platform/telemetry"
	"example.com/broker/internal/platform/text"
	"example.com/broker/internal/session"
	"example.com/broker/internal/tool"
)

// Config holds the settings and the dependencies of the endpoint.
type Config struct {
	PublicURL *url.URL
	// Version is the server version that clients receive.
	Version string
	// CallsPerMinute is the rate limit on the tool calls of each caller.
	CallsPerMinute int
	// WorkflowServiceURL is the address of the Duo Workflow Service. It may be nil.
	WorkflowServiceURL *url.URL

	Authenticator  *identity.Authenticator
	Sessions       *session.Service
	ToolAuthorizer *session.ToolAuthorizer
	Tools          *tool.Registry
	// GitLabProxy is nil if GitLab is not configured.
	GitLabProxy *gitlabproxy.Proxy
	// Orbit is nil if Orbit is not configured.
	Orbit    *orbit.Gateway
	Refusals *telemetry.RefusalLog
	Logger   *slog.Logger
}

// endpoint serves the MCP routes.
type endpoint struct {
	config Config
	// publicURL is config.PublicURL as a string, and origin is its scheme and host.
	publicURL, origin string
	callRateLimiter   *limit.RateLimiter
	transport         *server.StreamableHTTPServer
}

// endpointPatterns lists every path of the endpoint. None of them redirects to another, because clients drop the
// Authorization header when they follow a redirect.
var endpointPatterns = []string{"/mcp", "/mcp/{$}", "/api/v4/mcp", "/api/v4/mcp/{$}"}

// ListRoutes returns the routes of the MCP endpoint and of /connection-config.
func ListRoutes(config Config) []middleware.Route {
	e := newEndpoint(config)
	routes := []middleware.Route{{
		Pattern:      "GET /connection-config",
		Authenticate: middleware.NewBearerAuthenticator(config.Authenticator.Authenticate, access.SourceRPC),
		Handler:      e.serveConnectionConfig,
	}}
	for _, pattern := range endpointPatterns {
		routes = append(routes, middleware.Route{
			Pattern:      pattern,
			Name:         "/mcp",
			Body:         middleware.BodyPolicy{MaxBytes: access.MaxRequestBytes, ReservesMemory: true},
			Wrap:         e.requireSameOriginPost,
			Authenticate: middleware.NewBearerAuthenticator(config.Authenticator.Authenticate, access.SourceMCP),
			Handler:      e.serveMessage,
		})
	}
	return routes
}

func newEndpoint(config Config) *endpoint {
	e := &endpoint{
		config:          config,
		publicURL:       config.PublicURL.String(),
		origin:          config.PublicURL.Scheme + "://" + config.PublicURL.Host,
		callRateLimiter: limit.NewRateLimiter(config.CallsPerMinute, "MCP calls"),
	}
	e.transport = e.newTransport()
	return e
}

// requireSameOriginPost rejects a request that has a foreign Origin header or a method other than POST, and passes any
// other request to next.
func (e *endpoint) requireSameOriginPost(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		origin := r.Header.Get("Origin")
		switch {
		case origin != "" && !strings.EqualFold(origin, e.origin):
			writeProtocolError(w, http.StatusForbidden, "Pages from another origin may not call this endpoint.")
		case r.Method != http.MethodPost:
			w.Header().Set("Allow", http.MethodPost)
			writeProtocolError(w, http.StatusMethodNotAllowed,
				"This endpoint has no stream and no protocol sessions: send each message as a POST.")
		default:
			next.ServeHTTP(w, r)
		}
	})
}

// serveMessage validates the token, the headers and the body of r, and dispatches the JSON-RPC message in the body.
func (e *endpoint) serveMessage(w http.ResponseWriter, r *http.Request, caller *identity.Caller) error {
	if err := caller.Authorize(access.ActionUseMCP); requiresHTTPError(err) {
		return err
	}
	filter, err := parseToolFilter(r.Header)
	if err != nil {
		writeProtocolError(w, http.StatusBadRequest, err.Error())
		return nil
	}
	body, err := readMessageBody(r)
	if bodyErr, ok := errors.AsType[*invalidBodyError](err); ok {
		writeProtocolError(w, bodyErr.status, bodyErr.Error())
		return nil
	}
	if err != nil {
		return err
	}
	e.dispatchMessage(&requestState{
		request:  r,
		response: abortableResponse{ResponseWriter: w},
		caller:   caller,
		filter:   filter,
	}, body)
	return nil
}

// requiresHTTPError reports whether the authorization error err rejects the token, or means that the token could not be
// checked. Any other denial, such as a blocked account, is reported in the result of each tool call.
func requiresHTTPError(err error) bool {
	if err == nil {
		return false
	}
	reason := brokererrors.GetReason(err)
	rejectsToken := reason == brokerv1.Reason_UNAUTHENTICATED || reason == brokerv1.Reason_TOKEN_NOT_ALLOWED
	return rejectsToken || !brokererrors.IsDenial(err)
}

// invalidBodyError describes a request body that the endpoint rejects before it decodes it.
type invalidBodyError struct {
	// status is the HTTP status code of the response.
	status  int
	problem string
}

func (e *invalidBodyError) Error() string { return e.problem + ", so the request was not processed." }

// readMessageBody returns the body of r. The error is an *invalidBodyError, or the refusal with which the middleware
// failed the read.
func readMessageBody(r *http.Request) ([]byte, error) {
	if encoding := r.Header.Get("Content-Encoding"); encoding != "" && encoding != "identity" {
		return nil, &invalidBodyError{
			status:  http.StatusUnsupportedMediaType,
			problem: "This endpoint accepts no Content-Encoding other than identity",
		}
	}
	body, err := io.ReadAll(r.Body)
	if _, isTooLarge := errors.AsType[*http.MaxBytesError](err); isTooLarge {
		return nil, &invalidBodyError{
			status:  http.StatusRequestEntityTooLarge,
			problem: fmt.Sprintf("The body is larger than the limit of %d bytes", access.MaxRequestBytes),
		}
	}
	if refusal, isRefusal := errors.AsType[*brokererrors.Refusal](err); isRefusal {
		return nil, refusal
	}
	if err != nil {
		return nil, &invalidBodyError{status: http.StatusBadRequest, problem: "The body is incomplete"}
	}
	if text.ExceedsMaxJSONDepth(body) {
		return nil, &invalidBodyError{
			status:  http.StatusBadRequest,
			problem: fmt.Sprintf("The body nests deeper than the limit of %d levels", text.MaxJSONDepth),
		}
	}
	return body, nil
}

// protocolError is a JSON-RPC error that precedes the decoding of a request. It has no id, because MCP forbids null.
type protocolError struct {
	JSONRPC string                       `json:"jsonrpc"`
	Error   protocol.JSONRPCErrorDetails `json:"error"`
}

// writeProtocolError sends the JSON-RPC error "invalid request", with message and the HTTP status code status.
func writeProtocolError(w http.ResponseWriter, status int, message string) {
	middleware.WriteJSON(w, status, protocolError{
		JSONRPC: protocol.JSONRPC_VERSION,
		Error:   protocol.JSONRPCErrorDetails{Code: protocol.INVALID_REQUEST, Message: message},
	})
}
