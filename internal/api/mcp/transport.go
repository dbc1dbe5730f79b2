package mcp

// This file contains all use of mcp-go's server. That server assumes one static set of tools, and always writes the
// HTTP response itself. The broker's tools depend on the caller and on Orbit's current commands, and some refusals
// must be HTTP errors. Four workarounds cover the difference:
//
//   - The server has a single tool, placeholderToolName. routeToolCall redirects each call of a real tool to it.
//   - replaceToolList overwrites the result of tools/list.
//   - abortableResponse lets a hook or a handler send an HTTP error, and discards the server's response.
//   - handleToolCall uses the context of the HTTP request instead of the server's.

import (
	"bytes"
	"context"
	"net/http"
	"strings"

	protocol "github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"example.com/broker/internal/api/middleware"
	brokererrors "example.com/broker/internal/errors"
	"example.com/broker/internal/identity"
	"example.com/broker/internal/platform/text"
)

const (
	// placeholderToolName is the only tool that is registered with mcp-go. It is never listed, and a client cannot call
	// it, because routeToolCall removes the parentheses from an unknown name.
	placeholderToolName = "(any)"
	// maxQuotedToolNameCharacters limits the name that mcp-go quotes in its error for an unknown tool.
	maxQuotedToolNameCharacters = 128

	serverInstructions = "Starts and follows Duo agent sessions in GitLab projects. " +
		"Find a flow with list_duo_agents_and_flows, start it with start_duo_session, " +
		"then call get_duo_session with wait_seconds until it ends or asks a question."
)

// newTransport returns a stateless mcp-go server whose hooks and placeholder tool call e.
func (e *endpoint) newTransport() *server.StreamableHTTPServer {
	hooks := &server.Hooks{}
	hooks.AddAfterListTools(e.replaceToolList)
	hooks.AddBeforeCallTool(e.routeToolCall)
	mcpServer := server.NewMCPServer("broker", e.config.Version,
		server.WithInstructions(serverInstructions),
		server.WithHooks(hooks),
		server.WithToolCapabilities(false),
		// The broker has no resources or prompts. Some clients list them regardless of the server's capabilities, and
		// treat an error response as a failure of the server.
		server.WithResourceCapabilities(false, false),
		server.WithPromptCapabilities(false),
	)
	mcpServer.AddTool(protocol.NewTool(placeholderToolName), e.handleToolCall)
	return server.NewStreamableHTTPServer(mcpServer,
		server.WithStateLess(true), server.WithStreamableHTTPLogger(e.config.Logger))
}

// dispatchMessage passes the JSON-RPC message in body to mcp-go, which writes to state.response.
func (e *endpoint) dispatchMessage(state *requestState, body []byte) {
	request := state.request
	// curl declares a form by default. Ignoring the declared type does not enable cross-site request forgery, because
	// the token is in a header.
	request.Header.Set("Content-Type", "application/json")
	// The specification has a server without sessions or resumable streams ignore these. mcp-go would reject them.
	request.Header.Del(server.HeaderKeySessionID)
	request.Header.Del(protocol.HeaderLastEventID)
	state.response.isSubscription = request.Header.Get(
		protocol.HeaderMethod,
	) == string(
		protocol.MethodSubscriptionsListen,
	)
	e.transport.Handle(&state.response, &server.HTTPRequest{
		Method:  request.Method,
		Header:  request.Header,
		Body:    body,
		Context: context.WithValue(request.Context(), requestStateKey{}, state),
	})
}

// replaceToolList is the hook that replaces the placeholder in result with the caller's tools.
func (e *endpoint) replaceToolList(
	ctx context.Context, _ any, _ *protocol.ListToolsRequest, result *protocol.ListToolsResult,
) {
	state := getRequestState(ctx)
	tools, err := e.listTools(state.request.Context(), state.caller, state.filter)
	if err != nil {
		state.abortWithRefusal(e.config.Refusals.Record(ctx, "tools/list", state.caller.String(), err))
	}
	result.Tools = tools
}

// routeToolCall is the hook that stores the tool named by request in the request state, and redirects request to the
// placeholder. It does not redirect an unknown name, so that mcp-go responds with its own error.
func (e *endpoint) routeToolCall(ctx context.Context, _ any, request *protocol.CallToolRequest) {
	state := getRequestState(ctx)
	calledTool, found := e.findTool(ctx, state.filter, request.Params.Name)
	if !found {
		request.Params.Name = text.Truncate(strings.Trim(request.Params.Name, "()"), maxQuotedToolNameCharacters)
		return
	}
	state.calledTool = calledTool
	request.Params.Name = placeholderToolName
}

// handleToolCall is the handler of the placeholder. It runs the tool that routeToolCall selected. A refusal becomes a
// result with isError, except for an insufficient token scope, which becomes HTTP 403.
func (e *endpoint) handleToolCall(
	serverCtx context.Context, request protocol.CallToolRequest,
) (*protocol.CallToolResult, error) {
	state := getRequestState(serverCtx)
	// mcp-go cancels serverCtx when any client sends notifications/cancelled with the JSON-RPC ID of this call.
	requestCtx := state.request.Context()

	result, err := e.callTool(requestCtx, state.caller, state.calledTool, request.Params.RawArguments)
	if err == nil {
		return result, nil
	}
	err = state.caller.AddressRefusal(requestCtx, toToolRefusal(err))
	refusal := e.config.Refusals.Record(requestCtx, state.calledTool.spec.Name, state.caller.String(), err)
	if refusal.Variant == brokererrors.VariantInsufficientScope {
		state.abortWithRefusal(refusal)
	}
	return newRefusalResult(refusal), nil
}

// requestState carries the data of one HTTP request through mcp-go to the hooks and the tool handler.
type requestState struct {
	request  *http.Request
	response abortableResponse
	caller   *identity.Caller
	filter   toolFilter
	// calledTool is set by routeToolCall.
	calledTool *servedTool
}

type requestStateKey struct{}

// getRequestState returns the state that dispatchMessage stored in ctx.
func getRequestState(ctx context.Context) *requestState {
	state, _ := ctx.Value(requestStateKey{}).(*requestState)
	return state
}

// abortWithRefusal sends refusal as an HTTP error, and discards the response that mcp-go writes afterwards.
func (s *requestState) abortWithRefusal(refusal *brokererrors.Refusal) {
	middleware.WriteJSONRefusal(s.response.ResponseWriter, s.request, s.caller, refusal)
	s.response.isAborted = true
}

// abortableResponse is the response writer that mcp-go receives. It ignores all writes once isAborted is set.
type abortableResponse struct {
	http.ResponseWriter
	isAborted bool
	// isSubscription is set for subscriptions/listen, whose response must be an event stream.
	isSubscription bool
}

func (r *abortableResponse) WriteHeader(status int) {
	if !r.isAborted {
		r.ResponseWriter.WriteHeader(status)
	}
}

// nullIDPrefix begins the error with which mcp-go rejects a message whose id it cannot read.
var nullIDPrefix = []byte(`{"jsonrpc":"2.0","id":null,`)

// Write writes data, without the member "id": null, which MCP forbids.
func (r *abortableResponse) Write(data []byte) (int, error) {
	if r.isAborted {
		return len(data), nil
	}
	if remainder, hasNullID := bytes.CutPrefix(data, nullIDPrefix); hasNullID {
		_, err := r.ResponseWriter.Write(append([]byte(`{"jsonrpc":"2.0",`), remainder...))
		return len(data), err
	}
	return r.ResponseWriter.Write(data)
}

// CanStream is true only for a subscription, so that every other response is one JSON object.
func (r *abortableResponse) CanStream() bool { return r.isSubscription }

// Flush does nothing, because no response stays open: the server has no notifications, so mcp-go acknowledges a
// subscription with an empty filter, and ends it immediately.
func (*abortableResponse) Flush() {}
