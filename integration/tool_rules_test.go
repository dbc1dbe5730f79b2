package integration

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/golang-jwt/jwt/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/integration/brokertest"
)

const issueSearchArguments = `{"scope": "issues", "search": "a"}`

// connectionConfig is the response of /connection-config, in the structure into which Workhorse decodes it.
type connectionConfig struct {
	Service struct {
		URI     string
		Secure  bool
		Headers map[string]string
	}
	MCPServers map[string]struct {
		URL              string
		Headers          map[string]string
		Tools            *[]string
		PreApprovedTools *[]string
		Trusted          bool
	}

	// workflowToken is the bearer token in Service.Headers.
	workflowToken string
	// policies is the tool_access_policies claim of workflowToken.
	policies toolAccessPolicies
	// enabledTools has the names in the x-gitlab-enabled-mcp-server-tools entry of Service.Headers.
	enabledTools []string
}

type toolAccessPolicies struct{ Allow, Ask, Deny []string }

// getConnectionConfig requests /connection-config with sessionToken. It verifies the workflow token in the response,
// and asserts that no JSON value is null.
func getConnectionConfig(broker *brokertest.Broker, sessionToken string) connectionConfig {
	t := broker.T
	t.Helper()
	response := broker.SendRequest(http.MethodGet, "/connection-config", "", "Authorization", "Bearer "+sessionToken)
	require.Equal(t, http.StatusOK, response.StatusCode, response.Body)
	config := brokertest.DecodeJSON[connectionConfig](t, response.Body)
	headers := config.Service.Headers
	config.workflowToken = strings.TrimPrefix(headers["authorization"], "Bearer ")
	config.enabledTools = strings.Split(headers["x-gitlab-enabled-mcp-server-tools"], ",")

	var claims struct {
		jwt.RegisteredClaims
		Policies string `json:"tool_access_policies"`
	}
	broker.VerifyJWT(config.workflowToken, &claims,
		jwt.WithValidMethods([]string{"RS256"}),
		jwt.WithAudience("gitlab-duo-workflow-service"),
		jwt.WithSubject(headers["x-gitlab-instance-id"]))
	require.NotContains(t, response.Body+claims.Policies, ":null")
	config.policies = brokertest.DecodeJSON[toolAccessPolicies](t, claims.Policies)
	return config
}

// listToolNames connects to the MCP server "gitlab" as Workhorse would, with only the URL and headers in c, and returns
// the names of its tools.
func (c connectionConfig) listToolNames(t *testing.T) []string {
	t.Helper()
	server := c.MCPServers["gitlab"]
	var headers []string
	for name, value := range server.Headers {
		headers = append(headers, name, value)
	}
	return brokertest.ConnectMCP(t, server.URL, headers...).ListToolNames()
}

// buildShopToolRulesSetup returns a setup of [brokertest.ShopPath] with the "tool: effect" pairs in rules.
func buildShopToolRulesSetup(rules string) string {
	return "projects: [{ id: 7, path: acme/web/shop, tool_rules: { " + rules + " } }]"
}

func TestToolRules_DenyAppliesToRunningSessionOnEveryInterface(t *testing.T) {
	t.Parallel()
	const searchPath = "projects/7/search?scope=issues&search=a"
	fixture := brokertest.NewGitLabFixture(t)
	run := fixture.StartRun("developer")
	replica := fixture.WithBroker(fixture.StartReplica())
	tools := replica.ConnectMCP(run.Token)
	prefixedTools := replica.ConnectMCP(run.Token, "X-Gitlab-Mcp-Server-Tool-Name-Prefix", "gitlab_")

	before := getConnectionConfig(replica.Broker, run.Token)
	assert.Contains(t, before.policies.Allow, "gitlab_search")
	assert.Subset(t, before.enabledTools, []string{"search", "gitlab_search"})
	assert.Nil(t, before.MCPServers["gitlab"].Tools)
	assert.Contains(t, *before.MCPServers["gitlab"].PreApprovedTools, "search")
	assert.Contains(t, before.listToolNames(t), "search")
	assert.Empty(t, tools.Call("search", issueSearchArguments).JoinReasons())
	assert.Equal(t, http.StatusOK, replica.SendREST(run.Token, http.MethodGet, searchPath, "").StatusCode)

	setupPath := brokertest.WriteTempFile(t, buildShopToolRulesSetup("search: deny"))
	fixture.RunCLI(brokertest.AdminToken, "apply", "-f", setupPath).RequireSuccess()

	after := getConnectionConfig(replica.Broker, run.Token)
	server := after.MCPServers["gitlab"]
	assert.Equal(t, []string{"gitlab_search"}, after.policies.Deny)
	assert.NotContains(t, after.policies.Allow, "gitlab_search")
	assert.NotContains(t, fmt.Sprint(after.enabledTools, *server.Tools, *server.PreApprovedTools), "search")
	assert.ElementsMatch(t, *server.Tools, after.listToolNames(t))
	fixture.RequireNoAccountRequests(func() {
		for _, result := range []brokertest.ToolResult{
			tools.Call("search", issueSearchArguments),
			tools.Call("gitlab_search", issueSearchArguments),
			tools.Call("search", "{}"),
			prefixedTools.Call("gitlab_search", issueSearchArguments),
			prefixedTools.Call("gitlab_gitlab_search", issueSearchArguments),
		} {
			assert.Equal(t, "TOOL_DENIED", result.JoinReasons())
			assert.Equal(t, "operator", result.Error.FixedBy)
		}
		assert.Equal(t, "TOOL_DENIED", replica.SendREST(run.Token, http.MethodGet, searchPath, "").GetReason(t))
	})

	t.Run("the workflow token is not a session token", func(t *testing.T) {
		broker := fixture.ForTest(t)
		err := broker.ReportStatus(after.workflowToken, brokertest.StatusFinished, "")
		brokertest.RequireReason(t, err, brokerv1.Reason_UNAUTHENTICATED)
		assert.False(t, broker.Introspect(after.workflowToken).Active)
	})

	t.Run("a user token cannot read the connection config", func(t *testing.T) {
		broker := fixture.ForTest(t)
		response := broker.SendRequest(
			http.MethodGet,
			"/connection-config",
			"",
			"Private-Token",
			broker.GetToken("developer"),
		)
		assert.Equal(t, http.StatusForbidden, response.StatusCode)
	})
}

func TestToolRules_NativeToolRulesApplyToEquivalentRequests(t *testing.T) {
	t.Parallel()
	fixture := brokertest.NewGitLabFixture(t)
	run := fixture.StartRun("developer")
	cloneDirectory := fixture.CloneWithCommit(run)
	tools := fixture.ConnectMCP(run.Token)
	fixture.GitLab.AddIssue(brokertest.ShopID, "An issue", "")

	type searchOutcome struct {
		toolReasons string
		proxyStatus int
	}
	searchScope := func(scope string) searchOutcome {
		result := tools.Call("search", `{"scope": "`+scope+`", "search": "a"}`)
		response := fixture.SendREST(run.Token, http.MethodGet, "projects/7/search?search=a&scope="+scope, "")
		return searchOutcome{toolReasons: result.JoinReasons(), proxyStatus: response.StatusCode}
	}
	denied := searchOutcome{toolReasons: "TOOL_DENIED", proxyStatus: http.StatusForbidden}
	allowed := searchOutcome{proxyStatus: http.StatusOK}
	runExplain := func(flags ...string) string {
		args := append([]string{"explain", "--project", brokertest.ShopPath}, flags...)
		return fixture.RunCLI(fixture.GetToken("developer"), args...).RequireSuccess()
	}

	// GitLab does not apply a rule on a native tool to the equivalent MCP tool or REST route. The broker does.
	fixture.ApplySetup(
		buildShopToolRulesSetup("gitlab_issue_search: deny, create_commit: deny"),
		brokertest.BuildGitLabGroupSetup("tool_rules: { create_issue_note: deny, gitlab_issue_search: allow }"))
	assert.Equal(t, denied, searchScope("issues"))
	assert.Equal(t, denied, searchScope("work_items"))
	assert.Equal(t, allowed, searchScope("blobs"))
	issueList := fixture.SendREST(run.Token, http.MethodGet, "projects/7/issues?search=a", "")
	assert.Equal(t, "TOOL_DENIED", issueList.GetReason(t))
	assert.Equal(t, "operator", tools.Call("save_note", `{"work_item_iid": 1, "body": "b"}`).Error.FixedBy)
	refspec := "HEAD:refs/heads/" + run.GetBranchName()
	pushOutput, _ := brokertest.RunGit(t, cloneDirectory, run.Token, "push", "origin", refspec)
	assert.Contains(t, pushOutput, "TOOL_DENIED")
	brokertest.MustRunGit(t, cloneDirectory, run.Token, "fetch")

	explanation := runExplain("--flow", brokertest.CallerFlow)
	assert.Regexp(t, `search +no rule +yes +enforces it\n`, explanation)
	assert.Regexp(t,
		`gitlab_issue_search +deny +no +enforces it +gitlab_issue_search: deny in the project acme/web/shop\n`, explanation)

	fixture.ApplySetup(
		buildShopToolRulesSetup("search: deny, gitlab_issue_search: deny"),
		brokertest.BuildGitLabGroupSetup("settings: { mcp_tool_governance: false }"))
	assert.Equal(t, allowed, searchScope("issues"), "no rule is enforced if mcp_tool_governance is false")
	assert.Equal(t, []string{"gitlab_issue_search"}, getConnectionConfig(fixture.Broker, run.Token).policies.Deny)
	assert.Regexp(t, `gitlab_issue_search +deny +no +only tells the agent`, runExplain())
}

func TestToolRules_FlowToolListRestrictsSessionTools(t *testing.T) {
	t.Parallel()
	fixture := brokertest.NewGitLabFixture(t)
	run := fixture.StartRun("developer")
	fixture.ApplySetup(
		brokertest.BuildCallerFlowSetup(brokertest.DefaultFlowKeys+"tools: [gitlab_search, list_issues]"),
		brokertest.BuildGitLabGroupSetup(`mcp_servers: [{ key: docs, url: "https://mcp.example.com/mcp" }]`))

	config := getConnectionConfig(fixture.Broker, run.Token)
	assert.Equal(t, []string{"search"}, config.enabledTools)
	assert.Equal(t, []string{"search"}, *config.MCPServers["gitlab"].Tools)
	assert.Equal(t, []string{"search"}, config.listToolNames(t))

	externalServer := config.MCPServers["docs"]
	assert.Equal(t, "https://mcp.example.com/mcp", externalServer.URL)
	assert.Empty(t, externalServer.Headers, "the session token must not be sent to an external MCP server")
	assert.False(t, externalServer.Trusted)

	assert.Equal(t, "operator", fixture.ConnectMCP(run.Token).Call("get_issue", `{"issue_iid": 1}`).Error.FixedBy)
	assert.Equal(t, http.StatusOK, fixture.SendREST(run.Token, http.MethodGet, "projects/7/issues", "").StatusCode)
	gitOutput, _ := brokertest.RunGit(t, t.TempDir(), run.Token, "ls-remote", fixture.GetGitURL(brokertest.ShopPath))
	assert.Contains(t, gitOutput, "TOOL_DENIED")

	// An empty list allows no tool, also on a new replica that loads it from the database.
	fixture.ApplySetup(brokertest.BuildCallerFlowSetup(brokertest.DefaultFlowKeys + "tools: []"))
	config = getConnectionConfig(fixture.StartReplica(), run.Token)
	assert.Equal(t, []string{}, *config.MCPServers["gitlab"].Tools)
	assert.Empty(t, config.listToolNames(t))
}

func TestToolRules_ApplyOnlyToSessionTokens(t *testing.T) {
	t.Parallel()
	broker := brokertest.NewBroker(t)
	run := broker.StartRun("developer")
	groupSetup := brokertest.BuildAcmeSettingsSetup(
		"tool_rules: { get_duo_workflow_status: deny, start_duo_session: deny, run_command: ask }")
	projectSetup := brokertest.BuildShopSetup(
		"tool_rules: { run_command: allow, search: deny }", brokertest.DefaultConsumerKeys)
	request := &brokerv1.ApplyRequest{Content: []byte(groupSetup + "\n" + projectSetup)}
	response, err := broker.NewAdminClient().Admin.Apply(t.Context(), request)
	require.NoError(t, err)

	var unusedRules []string
	for _, warning := range response.Warnings {
		unusedRules = append(unusedRules, warning.Path+" "+warning.Rule)
	}
	assert.Equal(t, []string{"acme start_duo_session", "acme/web/shop run_command", "acme/web/shop search"}, unusedRules)

	sessionTools, userTools := broker.ConnectMCP(run.Token), broker.ConnectMCP(broker.GetToken("developer"))
	assert.Equal(t, "TOOL_DENIED", callSessionTool(sessionTools, "get_duo_session", run.SessionID, "").JoinReasons())
	assert.Empty(t, callSessionTool(userTools, "get_duo_session", run.SessionID, "").JoinReasons())
	nestedStart := sessionTools.Call("start_duo_session", `{"project_id": "7", "goal": "g"}`)
	assert.Equal(t, "TOKEN_NOT_ALLOWED", nestedStart.JoinReasons())
}

func TestToolRules_DeniedUpdateSendsNoGitLabRequest(t *testing.T) {
	t.Parallel()
	fixture := brokertest.NewGitLabFixture(t)
	fixture.ApplySetup(buildShopToolRulesSetup("update_merge_request: deny"))
	run := fixture.StartRun("developer")
	fixture.RequireNoAccountRequests(func() {
		response := fixture.SendREST(run.Token, http.MethodPut, "projects/7/merge_requests/1", `{"title": "t"}`)
		assert.Equal(t, "TOOL_DENIED", response.GetReason(t))
	})
}
