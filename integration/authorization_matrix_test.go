package integration

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/integration/brokertest"
	"example.com/broker/internal/api"
	"example.com/broker/internal/api/console"
	"example.com/broker/internal/tool"
)

// The authorization matrix states, for every route and every built-in MCP tool, which kinds of caller pass the check of
// their credentials. All other kinds must be refused. Which projects and sessions an accepted caller may then access is
// the subject of other tests.

// callerKind names one kind of credentials.
type callerKind string

const (
	anonymous    callerKind = "no credentials"
	unknownToken callerKind = "unknown token"

	// A user's token, by its scope.
	userAPI     callerKind = "user with scope api"
	userReadAPI callerKind = "user with scope read_api"
	userMCP     callerKind = "user with scope mcp"

	sessionToken         callerKind = "session token"
	pipelineIDToken      callerKind = "ID token of a CI pipeline"
	workflowServiceToken callerKind = "token for the Duo Workflow Service"

	// A service's token, by its only permission.
	serviceDelegate   callerKind = "service that can delegate"
	serviceAnswer     callerKind = "service that can answer"
	serviceIntrospect callerKind = "service that can introspect"
	serviceWork       callerKind = "service that can work"
	serviceAdmin      callerKind = "service that can admin"
	serviceAudit      callerKind = "service that can audit"

	// The cookie of a console sign-in, by the token that was used to sign in.
	cookieUserAPI     callerKind = "cookie of a user with scope api"
	cookieUserReadAPI callerKind = "cookie of a user with scope read_api"
	cookieDelegate    callerKind = "cookie of a service that can delegate"
	cookieAnswer      callerKind = "cookie of a service that can answer"
	cookieAdmin       callerKind = "cookie of a service that can admin"
	cookieAudit       callerKind = "cookie of a service that can audit"
)

type callerKinds = []callerKind

// Sets of callers that several rows share.
var (
	adminCallers   = callerKinds{serviceAdmin}
	sessionCallers = callerKinds{sessionToken}
	readCallers    = callerKinds{userAPI, userReadAPI, sessionToken, serviceDelegate, serviceAnswer, serviceAdmin}
	explainCallers = callerKinds{userAPI, userReadAPI, serviceDelegate, serviceAdmin}
	mcpCallers     = callerKinds{userAPI, userReadAPI, userMCP, sessionToken}
	signInCallers  = callerKinds{userAPI, userReadAPI, serviceDelegate, serviceAnswer, serviceAdmin, serviceAudit}
	readCookies    = callerKinds{cookieUserAPI, cookieUserReadAPI, cookieDelegate, cookieAnswer, cookieAdmin}
	auditCookies   = callerKinds{cookieAdmin, cookieAudit}
)

// matrixRow is one request to a route, and the expected result for each kind of caller.
type matrixRow struct {
	// pattern is the Pattern of the route in api.ListRoutes.
	pattern string
	// request is the method and the path to send. It defaults to pattern.
	request string
	// body is sent as JSON if it starts with "{", and as a form otherwise, unless contentType is set.
	body, contentType string

	// allowed lists the callers that must be accepted. All others must be refused.
	allowed callerKinds
	// publicStatus, if set, replaces allowed: the route ignores credentials and gives every caller this status.
	publicStatus int
}

// Placeholders in matrixRow.request and matrixRow.body.
const (
	// tokenPlaceholder is replaced by the caller's token.
	tokenPlaceholder = "<token>"
	// linkPlaceholder is replaced by the path and query of a sign-in link for the caller's token.
	linkPlaceholder = "<sign-in link>"
)

const (
	listToolsMessage = `{"jsonrpc": "2.0", "id": 0, "method": "tools/list"}`
	// streamContentType and emptyStreamMessage are a Connect stream that has the single message {}.
	streamContentType  = "application/connect+json"
	emptyStreamMessage = "\x00\x00\x00\x00\x02{}"
)

// routeMatrix has at least one row for each route. The requests name a session and a flow that do not exist, so that an
// accepted request does not affect the other rows.
var routeMatrix = []matrixRow{
	// Health checks and gRPC reflection.
	{pattern: "GET /healthz", publicStatus: http.StatusOK},
	{pattern: "GET /readyz", publicStatus: http.StatusOK},
	{pattern: "POST /grpc.health.v1.Health/Check", body: "{}", publicStatus: http.StatusOK},
	{
		pattern:     "POST /grpc.reflection.v1.ServerReflection/ServerReflectionInfo",
		contentType: streamContentType, publicStatus: http.StatusOK,
	},
	{
		pattern:     "POST /grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo",
		contentType: streamContentType, publicStatus: http.StatusOK,
	},

	// RPCs.
	newRPCRow("SessionService/StartSession", userAPI, serviceDelegate),
	newRPCRow("SessionService/GetSession", readCallers...),
	newRPCRow("SessionService/ListSessions", readCallers...),
	newRPCRow("SessionService/ReadSessionLog", readCallers...),
	{
		pattern: "POST /broker.v1.SessionService/WatchSession",
		body:    emptyStreamMessage, contentType: streamContentType, allowed: readCallers,
	},
	newRPCRow("SessionService/SendSessionInput", userAPI, serviceAnswer),
	newRPCRow("SessionService/CancelSession", userAPI, serviceDelegate, serviceAdmin),
	newRPCRow("SessionService/ListFlows", explainCallers...),
	newRPCRow("SessionService/ExplainStart", explainCallers...),
	newRPCRow("SessionService/ListUsage", serviceAdmin),
	newRPCRow("RunService/ClaimSession", serviceWork),
	{
		pattern: "POST /broker.v1.RunService/ClaimSession", body: `{"sessionId": 999}`,
		allowed: callerKinds{pipelineIDToken, serviceWork, userAPI, serviceDelegate},
	},
	newRPCRow("RunService/ReportSession", sessionToken),
	newRPCRow("RunService/AppendSessionLog", sessionToken),
	newRPCRow("IdentityService/Authorize", serviceIntrospect),
	newRPCRow("SettingsService/ListSettings", userAPI, userReadAPI, serviceAdmin),
	newRPCRow("SettingsService/UpdateSettings", userAPI, serviceAdmin),
	newRPCRow("SettingsService/ListFlowSettings", userAPI, userReadAPI, serviceAdmin),
	newRPCRow("SettingsService/EnableFlow", userAPI, serviceAdmin),
	newRPCRow("SettingsService/DisableFlow", userAPI, serviceAdmin),
	newRPCRow("SettingsService/ResetFlow", userAPI, serviceAdmin),
	newRPCRow("AdminService/Apply", serviceAdmin),
	newRPCRow("AdminService/Export", serviceAdmin),
	newRPCRow("AdminService/CreateToken", serviceAdmin),
	newRPCRow("AdminService/ListTokens", serviceAdmin),
	newRPCRow("AdminService/RevokeTokens", serviceAdmin),
	{pattern: "POST /broker.v1.AdminService/Halt", body: `{"flow": "missing"}`, allowed: adminCallers},
	newRPCRow("AdminService/Resume", serviceAdmin),
	newRPCRow("AdminService/RotateKeys", serviceAdmin),
	newRPCRow("AdminService/ListAuditEvents", serviceAdmin, serviceAudit),

	// OAuth.
	{pattern: "GET /.well-known/openid-configuration", publicStatus: http.StatusOK},
	{pattern: "GET /.well-known/jwks.json", publicStatus: http.StatusOK},
	{pattern: "POST /oauth/introspect", allowed: callerKinds{serviceIntrospect}},

	// MCP. toolMatrix has the individual tools.
	{pattern: "/mcp", request: "POST /mcp", body: listToolsMessage, allowed: mcpCallers},
	{pattern: "/mcp/{$}", request: "POST /mcp/", body: listToolsMessage, allowed: mcpCallers},
	{pattern: "/api/v4/mcp", request: "POST /api/v4/mcp", body: listToolsMessage, allowed: mcpCallers},
	{pattern: "/api/v4/mcp/{$}", request: "POST /api/v4/mcp/", body: listToolsMessage, allowed: mcpCallers},
	{pattern: "GET /connection-config", allowed: sessionCallers},

	// The GitLab proxy.
	{pattern: "/api/", request: "GET /api/v4/projects/7", allowed: sessionCallers},
	{pattern: "/models/", request: "POST /models/anthropic/v1/messages", allowed: sessionCallers},
	{pattern: "/git/", request: "GET /git/acme/web/shop.git/info/refs?service=git-upload-pack", allowed: sessionCallers},

	// The console's sign-in. It reads a token from the form or the link, and never from a header.
	{pattern: "GET /static/{file}", request: "GET /static/console.css", publicStatus: http.StatusOK},
	{pattern: "GET /sign-in", publicStatus: http.StatusOK},
	{pattern: "POST /sign-in", body: "token=" + tokenPlaceholder, allowed: signInCallers},
	{pattern: "POST /sign-in", publicStatus: http.StatusUnauthorized},
	{pattern: "GET /sign-in/link", request: "GET " + linkPlaceholder, allowed: signInCallers},
	{pattern: "GET /sign-in/link", publicStatus: http.StatusBadRequest},
	{pattern: "GET /sign-in/gitlab", publicStatus: http.StatusSeeOther},
	{pattern: "GET /sign-in/gitlab/callback", publicStatus: http.StatusBadRequest},
	{pattern: "POST /sign-out", publicStatus: http.StatusSeeOther},
	{pattern: "GET /sessions", publicStatus: http.StatusSeeOther},
	{pattern: "GET /sessions/{$}", request: "GET /sessions/", publicStatus: http.StatusSeeOther},

	// The console's pages, which accept only the cookie. The first redirects a service that can only audit to /admin.
	{pattern: "GET /{$}", request: "GET /", allowed: slices.Concat(readCookies, callerKinds{cookieAudit})},
	{pattern: "GET /sessions/{id}", request: "GET /sessions/999", allowed: readCookies},
	{pattern: "GET /sessions/{id}/log", request: "GET /sessions/999/log", allowed: readCookies},
	{pattern: "GET /sessions/{id}/log.txt", request: "GET /sessions/999/log.txt", allowed: readCookies},
	{pattern: "GET /sessions/{id}/changes", request: "GET /sessions/999/changes", allowed: readCookies},
	{
		pattern: "POST /sessions/{id}/answer", request: "POST /sessions/999/answer", body: "pending=1&approved=true",
		allowed: callerKinds{cookieUserAPI, cookieAnswer},
	},
	{
		pattern: "POST /sessions/{id}/cancel", request: "POST /sessions/999/cancel",
		allowed: callerKinds{cookieUserAPI, cookieDelegate, cookieAdmin},
	},
	{
		pattern: "GET /explain", request: "GET /explain?project=7",
		allowed: callerKinds{cookieUserAPI, cookieUserReadAPI, cookieDelegate, cookieAdmin},
	},
	{pattern: "GET /settings", allowed: callerKinds{cookieUserAPI, cookieUserReadAPI, cookieAdmin}},
	{pattern: "POST /settings", body: "value:duo=false", allowed: callerKinds{cookieUserAPI, cookieAdmin}},
	{pattern: "POST /settings/flow", body: "flow=missing", allowed: callerKinds{cookieUserAPI, cookieAdmin}},
	{pattern: "GET /usage", allowed: callerKinds{cookieUserAPI, cookieUserReadAPI, cookieAdmin}},
	{pattern: "GET /admin", allowed: auditCookies},
	{pattern: "GET /halts", allowed: callerKinds{cookieUserAPI, cookieAdmin}},
	{pattern: "GET /admin/audit", allowed: callerKinds{cookieUserAPI, cookieUserReadAPI, cookieAdmin, cookieAudit}},
	{pattern: "GET /admin/halt", request: "GET /admin/halt?scope=everything", allowed: callerKinds{cookieAdmin}},
	{pattern: "POST /admin/halt", body: "scope=flow&name=missing", allowed: callerKinds{cookieAdmin}},
	{pattern: "POST /admin/resume", body: "halt=999", allowed: callerKinds{cookieAdmin}},
}

// toolMatrix lists the callers that may call each built-in MCP tool.
var toolMatrix = map[string]callerKinds{
	"start_duo_session":         {userAPI, userMCP},
	"send_duo_session_input":    {userAPI, userMCP},
	"cancel_duo_session":        {userAPI, userMCP},
	"list_duo_agents_and_flows": {userAPI, userMCP, userReadAPI},
	"get_duo_session":           mcpCallers,
	"get_duo_session_log":       mcpCallers,
	"list_duo_sessions":         mcpCallers,
	"search":                    sessionCallers,
	"get_issue":                 sessionCallers,
	"get_merge_request":         sessionCallers,
	"save_note":                 sessionCallers,
}

// newRPCRow returns a row that sends an empty message to the unary RPC procedure of the package broker.v1.
func newRPCRow(procedure string, allowed ...callerKind) matrixRow {
	return matrixRow{pattern: "POST /broker.v1." + procedure, body: "{}", allowed: allowed}
}

func TestAuthorizationMatrix_HasRowForEveryRoute(t *testing.T) {
	t.Parallel()
	routePatterns, rowPatterns := map[string]bool{}, map[string]bool{}
	for _, route := range api.ListRoutes(newAPIConfigWithAllFeatures()) {
		routePatterns[route.Pattern] = true
	}
	for _, row := range routeMatrix {
		rowPatterns[row.pattern] = true
	}
	for pattern := range routePatterns {
		assert.True(t, rowPatterns[pattern], "the route %q needs a row in routeMatrix", pattern)
	}
	for pattern := range rowPatterns {
		assert.True(t, routePatterns[pattern], "routeMatrix has a row for %q, which is not a route", pattern)
	}
}

func TestAuthorizationMatrix_HasRowForEveryTool(t *testing.T) {
	t.Parallel()
	var toolNames []string
	for _, definition := range slices.Concat(tool.SessionTools, tool.GitLabTools) {
		toolNames = append(toolNames, string(definition.Name))
	}
	assert.ElementsMatch(t, toolNames, slices.Collect(maps.Keys(toolMatrix)), "each tool needs one row in toolMatrix")
}

// newAPIConfigWithAllFeatures returns a config in which every pointer refers to a zero value. An optional feature is a
// pointer that can be nil, so the route table of this config includes the routes of any feature that is added.
func newAPIConfigWithAllFeatures() api.Config {
	config := api.Config{MCPCallsPerMinute: 1}
	for _, field := range reflect.ValueOf(&config).Elem().Fields() {
		if field.Kind() == reflect.Pointer {
			field.Set(reflect.New(field.Type().Elem()))
		}
	}
	return config
}

func TestAuthorizationMatrix_MatchesResponses(t *testing.T) {
	t.Parallel()
	fixture := brokertest.NewGitLabFixture(t)
	callers := createMatrixCallers(fixture)
	// This replica also has the optional features that the fixture lacks.
	_, orbitEnv := brokertest.StartOrbit(t)
	fixture.Deployment.Env = slices.Concat(
		fixture.Deployment.Env,
		orbitEnv,
		[]string{"BROKER_GITLAB_SIGN_IN_SECRET=secret"},
	)
	broker := fixture.StartReplica("--gitlab-sign-in-app=app")

	for _, row := range routeMatrix {
		t.Run(row.pattern, func(t *testing.T) { checkMatrixRow(broker.ForTest(t), row, callers) })
	}
	for name, allowed := range toolMatrix {
		row := matrixRow{request: "POST /api/v4/mcp", body: brokertest.BuildToolCall(name, "{}"), allowed: allowed}
		t.Run(name, func(t *testing.T) { checkMatrixRow(broker.ForTest(t), row, callers) })
	}
	t.Run("metrics are not on the public port", func(t *testing.T) {
		checkMatrixRow(broker.ForTest(t), matrixRow{request: "GET /metrics", publicStatus: http.StatusNotFound}, callers)
	})
}

// matrixCredentials has either a bearer token or a cookie, or neither for an anonymous caller.
type matrixCredentials struct{ token, cookie string }

// createMatrixCallers returns credentials of every kind.
func createMatrixCallers(fixture brokertest.GitLabFixture) map[callerKind]matrixCredentials {
	createUserToken := func(scope string) string {
		return fixture.CreateToken(&brokerv1.CreateTokenRequest{User: "developer", Scope: scope})
	}
	createServiceToken := func(permission string) string {
		name := permission + "-service"
		fixture.ApplySetup("services: [{ name: " + name + ", can: [" + permission + "], groups: [acme] }]")
		return fixture.GetToken(name)
	}
	run := fixture.StartRun("developer")
	pipeline := fixture.WaitForPipeline(fixture.QueueSession("true"))
	callers := map[callerKind]matrixCredentials{
		anonymous:            {},
		unknownToken:         {token: "brk_UNKNOWN"},
		userAPI:              {token: fixture.GetToken("developer")},
		userReadAPI:          {token: createUserToken("read_api")},
		userMCP:              {token: createUserToken("mcp")},
		sessionToken:         {token: run.Token},
		pipelineIDToken:      {token: fixture.GitLab.SignIDToken(pipeline.ID, fixture.URL, nil)},
		workflowServiceToken: {token: fetchWorkflowServiceToken(fixture.Broker, run)},
		serviceDelegate:      {token: createServiceToken("delegate")},
		serviceAnswer:        {token: createServiceToken("answer")},
		serviceIntrospect:    {token: createServiceToken("introspect")},
		serviceWork:          {token: createServiceToken("work")},
		serviceAdmin:         {token: createServiceToken("admin")},
		serviceAudit:         {token: createServiceToken("audit")},
	}
	for cookieKind, tokenKind := range map[callerKind]callerKind{
		cookieUserAPI:     userAPI,
		cookieUserReadAPI: userReadAPI,
		cookieDelegate:    serviceDelegate,
		cookieAnswer:      serviceAnswer,
		cookieAdmin:       serviceAdmin,
		cookieAudit:       serviceAudit,
	} {
		callers[cookieKind] = matrixCredentials{cookie: fixture.SignIn(callers[tokenKind].token).GetSessionCookie()}
	}
	return callers
}

// checkMatrixRow sends the request of row as each of callers, and compares the response with the expected result.
func checkMatrixRow(broker *brokertest.Broker, row matrixRow, callers map[callerKind]matrixCredentials) {
	t := broker.T
	for kind, credentials := range callers {
		response := sendMatrixRequest(broker, row, credentials)
		description := fmt.Sprintf("%s: status %d, body %.300q", kind, response.StatusCode, response.Body)
		switch {
		case row.publicStatus != 0:
			assert.Equal(t, row.publicStatus, response.StatusCode, description)
		case slices.Contains(row.allowed, kind):
			assert.False(t, isCredentialsRefusal(response), "expected to be accepted: %s", description)
			assert.True(t, isHandlerResponse(response), "expected to reach the handler: %s", description)
		default:
			assert.True(t, isCredentialsRefusal(response), "expected to be refused: %s", description)
		}
	}
}

// sendMatrixRequest sends the request of row with credentials, over HTTP/2, which gRPC reflection requires. It does not
// follow redirects.
func sendMatrixRequest(broker *brokertest.Broker, row matrixRow, credentials matrixCredentials) brokertest.Response {
	t := broker.T
	t.Helper()
	link, err := console.CreateSignInLink("", brokertest.Secret, credentials.token)
	require.NoError(t, err)
	placeholders := strings.NewReplacer(tokenPlaceholder, url.QueryEscape(credentials.token), linkPlaceholder, link)
	method, path, _ := strings.Cut(placeholders.Replace(cmp.Or(row.request, row.pattern)), " ")
	body := placeholders.Replace(row.body)

	request, err := http.NewRequestWithContext(t.Context(), method, broker.URL+path, strings.NewReader(body))
	require.NoError(t, err)
	defaultContentType := "application/x-www-form-urlencoded"
	if strings.HasPrefix(body, "{") {
		defaultContentType = "application/json"
	}
	request.Header.Set("Content-Type", cmp.Or(row.contentType, defaultContentType))
	if credentials.token != "" {
		request.Header.Set("Authorization", "Bearer "+credentials.token)
	}
	if credentials.cookie != "" {
		request.Header.Set("Cookie", credentials.cookie)
	}
	transport := newH2CTransport(t)
	defer transport.CloseIdleConnections()
	response, err := transport.RoundTrip(request) //nolint:bodyclose // ReadResponse closes the body.
	require.NoError(t, err)
	return brokertest.ReadResponse(t, response)
}

// isCredentialsRefusal reports whether response refuses the caller's credentials, in any of the broker's protocols.
func isCredentialsRefusal(response brokertest.Response) bool {
	if strings.HasPrefix(response.Header.Get("Location"), "/sign-in?") {
		return true
	}
	if strings.HasPrefix(response.Header.Get("Content-Type"), "text/html") {
		// A console page need not name the reason of its own refusal, and it can list the reasons of other refusals.
		return response.StatusCode == http.StatusUnauthorized || response.StatusCode == http.StatusForbidden
	}
	return strings.Contains(response.Body, "UNAUTHENTICATED") || strings.Contains(response.Body, "TOKEN_NOT_ALLOWED")
}

// isHandlerResponse reports whether a route's handler produced response, as opposed to the router, which answers a
// request that matches no route, or a server error.
func isHandlerResponse(response brokertest.Response) bool {
	matchesNoRoute := response.Body == "404 page not found\n" || response.StatusCode == http.StatusMethodNotAllowed
	return !matchesNoRoute && response.StatusCode < http.StatusInternalServerError
}
