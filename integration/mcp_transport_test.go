package integration

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/integration/brokertest"
)

// JSON-RPC error codes.
const (
	jsonRPCMethodNotFound = "-32601"
	jsonRPCInvalidParams  = "-32602"
	jsonRPCHeaderMismatch = "-32020"
)

// buildJSONRPCRequest returns a request for method with the ID "a". paramsFields has the members of its params object.
func buildJSONRPCRequest(method, paramsFields string) string {
	return `{"jsonrpc": "2.0", "id": "a", "method": "` + method + `", "params": {` + paramsFields + `}}`
}

func TestMCPTransport_SupportsClientVariants(t *testing.T) {
	t.Parallel()
	broker := brokertest.NewBroker(t)
	token := broker.GetToken("developer")
	ping := buildJSONRPCRequest("ping", "")

	t.Run("negotiates the protocol version", func(t *testing.T) {
		for requested, expected := range map[string]string{
			"2024-11-05": "2024-11-05",
			"2025-03-26": "2025-03-26",
			"2025-06-18": "2025-06-18",
			"2025-11-25": "2025-11-25",
			"2026-07-28": "2025-11-25",
			"2099-01-01": "2025-11-25",
		} {
			params := `"protocolVersion": "` + requested + `", "capabilities": {}, "clientInfo": {"name": "c", "version": "1"}`
			response := broker.ForTest(t).PostMCP(token, buildJSONRPCRequest("initialize", params))
			assert.Contains(t, response.Body, `"protocolVersion":"`+expected+`"`)
			assert.Empty(t, response.Header.Get("Mcp-Session-Id"))
		}
	})

	t.Run("serves only POST at each path, with any Accept header", func(t *testing.T) {
		broker := broker.ForTest(t)
		for _, path := range []string{"/mcp", "/mcp/", "/api/v4/mcp", "/api/v4/mcp/"} {
			for _, accept := range []string{"", "*/*", "application/json", "text/event-stream"} {
				response := broker.SendRequest(http.MethodPost, path, ping,
					"Authorization", "Bearer "+token, "Accept", accept, "Mcp-Session-Id", "stale")
				assert.JSONEq(t, `{"jsonrpc": "2.0", "id": "a", "result": {}}`, response.Body)
			}
			for _, method := range []string{http.MethodGet, http.MethodDelete} {
				response := broker.SendRequest(method, path, "")
				assert.Equal(t, http.StatusMethodNotAllowed, response.StatusCode)
				assert.Equal(t, http.MethodPost, response.Header.Get("Allow"))
			}
		}
	})

	t.Run("accepts a notification", func(t *testing.T) {
		response := broker.ForTest(t).PostMCP(token, `{"jsonrpc": "2.0", "method": "notifications/initialized"}`)
		assert.Equal(t, http.StatusAccepted, response.StatusCode)
		assert.Empty(t, response.Body)
	})

	t.Run("lists no resources or prompts", func(t *testing.T) {
		for _, method := range []string{"resources/list", "resources/templates/list", "prompts/list"} {
			assert.Contains(t, broker.ForTest(t).PostMCP(token, buildJSONRPCRequest(method, "")).Body, `":[]`)
		}
	})

	t.Run("returns JSON-RPC errors with status 200", func(t *testing.T) {
		for request, expectedCode := range map[string]string{
			buildJSONRPCRequest("no/such", ""):        jsonRPCMethodNotFound,
			brokertest.BuildToolCall("no_such", "{}"): jsonRPCInvalidParams,
		} {
			response := broker.ForTest(t).PostMCP(token, request)
			assert.Equal(t, http.StatusOK, response.StatusCode, "some clients hang on an HTTP error status")
			assert.Contains(t, response.Body, expectedCode)
		}
	})

	t.Run("rejects a batch and an oversized body", func(t *testing.T) {
		broker := broker.ForTest(t)
		assert.Equal(t, http.StatusBadRequest, broker.PostMCP(token, "["+ping+"]").StatusCode)
		const maxBodyBytes = 1 << 20
		oversizedBody := strings.Repeat(" ", maxBodyBytes+1)
		assert.Equal(t, http.StatusRequestEntityTooLarge, broker.PostMCP(token, oversizedBody).StatusCode)
	})

	t.Run("validates the Origin header", func(t *testing.T) {
		broker := broker.ForTest(t)
		assert.Equal(t, http.StatusForbidden, broker.PostMCP(token, ping, "Origin", "https://elsewhere.example").StatusCode)
		assert.Equal(t, http.StatusOK, broker.PostMCP(token, ping, "Origin", broker.URL).StatusCode)
	})

	t.Run("serves protocol version 2026-07-28 without a handshake", func(t *testing.T) {
		const metaField = `"_meta": {"io.modelcontextprotocol/protocolVersion": "2026-07-28", ` +
			`"io.modelcontextprotocol/clientCapabilities": {}}`
		postRequest := func(bodyMethod, headerMethod string) brokertest.Response {
			return broker.ForTest(t).PostMCP(token, buildJSONRPCRequest(bodyMethod, metaField),
				"Mcp-Protocol-Version", "2026-07-28", "Mcp-Method", headerMethod)
		}
		for _, method := range []string{"server/discover", "tools/list"} {
			response := postRequest(method, method)
			assert.Contains(t, response.Body, `"resultType":"complete"`)
			assert.Contains(t, response.Body, `"ttlMs":`)
			assert.Contains(t, response.Body, `"cacheScope":"private"`)
		}
		assert.Contains(t, postRequest("tools/list", "ping").Body, jsonRPCHeaderMismatch)
	})
}

func TestMCPToolSchemas_UsePortableJSONSchemaSubset(t *testing.T) {
	t.Parallel()
	type propertySchema struct {
		// Type is a string, so that decoding fails for a list of types.
		Type        string
		Description string
		Items       *struct{ Type string }
	}
	type toolDefinition struct {
		Name        string
		Annotations struct{ ReadOnlyHint *bool }
		InputSchema struct{ Properties map[string]propertySchema }
	}
	type listResponse struct {
		Result struct{ Tools []toolDefinition }
	}
	broker := brokertest.NewBroker(t)
	body := broker.PostMCP(broker.GetToken("developer"), buildJSONRPCRequest("tools/list", "")).Body
	assert.NotRegexp(t, `"(oneOf|anyOf|allOf|\$ref|outputSchema)"`, body)

	actualReadOnlyHints := map[string]bool{}
	for _, tool := range brokertest.DecodeJSON[listResponse](t, body).Result.Tools {
		require.NotNil(t, tool.Annotations.ReadOnlyHint, "readOnlyHint of %s", tool.Name)
		actualReadOnlyHints[tool.Name] = *tool.Annotations.ReadOnlyHint
		for name, property := range tool.InputSchema.Properties {
			assert.NotEmpty(t, property.Type, "type of %s.%s", tool.Name, name)
			assert.NotEmpty(t, property.Description, "description of %s.%s", tool.Name, name)
			assert.Equal(t, property.Type == "array", property.Items != nil,
				"%s.%s must have items if and only if it is an array", tool.Name, name)
		}
	}
	expectedReadOnlyHints := map[string]bool{
		"start_duo_session":         false,
		"send_duo_session_input":    false,
		"cancel_duo_session":        false,
		"get_duo_session":           true,
		"get_duo_session_log":       true,
		"list_duo_sessions":         true,
		"list_duo_agents_and_flows": true,
	}
	assert.Equal(t, expectedReadOnlyHints, actualReadOnlyHints)
}

func TestMCPTransport_UsesHTTPErrorsOnlyForTokenRefusals(t *testing.T) {
	t.Parallel()
	broker := brokertest.NewBroker(t, "--mcp-calls-per-minute=3")
	const startArguments = `{"project_id": "7", "goal": "g"}`
	startCall := brokertest.BuildToolCall("start_duo_session", startArguments)
	readOnlyToken := broker.CreateToken(&brokerv1.CreateTokenRequest{User: "colleague", Scope: "read_api"})
	endedRun := broker.StartRun("developer")
	require.NoError(t, broker.ReportStatus(endedRun.Token, brokertest.StatusFinished, ""))

	const invalidToken, insufficientScope = `Bearer error="invalid_token"`, `Bearer error="insufficient_scope", scope="mcp"`
	for _, testCase := range []struct {
		name, token       string
		expectedStatus    int
		expectedChallenge string
	}{
		{"no token", "", http.StatusUnauthorized, "Bearer"},
		{"unknown token", "brk_UNKNOWN", http.StatusUnauthorized, invalidToken},
		{"token of an ended run", endedRun.Token, http.StatusUnauthorized, invalidToken},
		{"read-only token", readOnlyToken, http.StatusForbidden, insufficientScope},
		{"service token", broker.GetToken("chat-service"), http.StatusForbidden, ""},
	} {
		t.Run(testCase.name, func(t *testing.T) {
			response := broker.ForTest(t).PostMCP(testCase.token, startCall)
			assert.Equal(t, testCase.expectedStatus, response.StatusCode, response.Body)
			assert.Equal(t, testCase.expectedChallenge, response.Header.Get("WWW-Authenticate"))
		})
	}

	// The second and third calls with readOnlyToken exhaust its rate limit.
	assert.False(t, broker.ConnectMCP(readOnlyToken).Call("list_duo_sessions", "{}").IsError)
	broker.PostMCP(readOnlyToken, startCall)
	assert.Equal(t, http.StatusOK, broker.PostMCP(readOnlyToken, startCall).StatusCode,
		"a rate limit refusal must be a tool error, not an HTTP error")

	// The refusal of a blocked user is a tool error, and counts toward the rate limit.
	broker.ApplySetup(brokertest.BlockedDeveloperSetup)
	tools := broker.ConnectMCP(broker.GetToken("developer"))
	for range 3 {
		assert.Equal(t, "USER_BLOCKED", tools.Call("list_duo_sessions", "{}").JoinReasons())
	}
	rateLimited := tools.Call("start_duo_session", startArguments)
	assert.Equal(t, "rate_limited", rateLimited.Error.Type)
	assert.Positive(t, rateLimited.Error.RetryAfterSeconds)
	assert.True(t, strings.HasSuffix(rateLimited.Text, brokertest.NoSessionGuidance), rateLimited.Text)
	assert.Equal(t, 1, broker.CountRows("sessions"))
}

func TestMCPToolHeaders_FilterAndPrefixToolList(t *testing.T) {
	t.Parallel()
	const (
		toolsetsHeader  = "X-Gitlab-Enabled-Mcp-Server-Toolsets"
		toolsHeader     = "X-Gitlab-Enabled-Mcp-Server-Tools"
		prefixHeader    = "X-Gitlab-Mcp-Server-Tool-Name-Prefix"
		maxPrefixLength = 32
	)
	fixture := brokertest.NewGitLabFixture(t)
	token := fixture.StartRun("developer").Token
	listTools := func(headers ...string) []string { return fixture.ConnectMCP(token, headers...).ListToolNames() }

	assert.Equal(t, []string{"search", "get_issue", "save_note"}, listTools(toolsetsHeader, " CORE, work_items ,wikis"))
	assert.Equal(t, []string{"search"}, listTools(toolsHeader, "gitlab_search,no_such"))
	assert.Equal(t, []string{"get_issue", "get_merge_request"},
		listTools(toolsHeader, "get_issue", toolsetsHeader, "merge_requests"))
	assert.Len(t, listTools(toolsetsHeader, "all"), 7)
	assert.Equal(t, []string{strings.Repeat("p", maxPrefixLength) + "search"},
		listTools(toolsHeader, "search", prefixHeader, strings.Repeat("p", 40)))

	filteredTools := fixture.ConnectMCP(token, toolsHeader, "get_issue", prefixHeader, "my_")
	for _, name := range []string{"my_search", "search"} {
		assert.Empty(t, filteredTools.Call(name, issueSearchArguments).JoinReasons(),
			"the headers filter tools/list and must not deny a call of %s", name)
	}

	unknownToolset := fixture.PostMCP(token, buildJSONRPCRequest("tools/list", ""), toolsetsHeader, "all,nonsense")
	assert.Equal(t, http.StatusBadRequest, unknownToolset.StatusCode)
	assert.Contains(t, unknownToolset.Body, "Unknown toolsets: nonsense")

	// "(any)" is the endpoint's internal placeholder tool, which a client cannot call.
	assert.Contains(t, fixture.PostMCP(token, brokertest.BuildToolCall("(any)", "{}")).Body, jsonRPCInvalidParams)
}
