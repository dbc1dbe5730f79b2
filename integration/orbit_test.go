package integration

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/integration/brokertest"
	"example.com/broker/internal/gateway/orbit/orbittest"
	"example.com/broker/internal/platform/gitlab/gitlabtest"
)

// orbitTraversalQuery is an argument object of query_graph that matches every row of the fake Orbit.
const orbitTraversalQuery = `{"query": {"query_type": "traversal", "nodes": [{"id": "p", "entity": "Project"}]}}`

// newBrokerWithOrbit starts a fake Orbit and a broker with flags that uses it. The setup has every project for which
// the fake has a row.
func newBrokerWithOrbit(t *testing.T, flags ...string) (*brokertest.Broker, *orbittest.Orbit) {
	t.Helper()
	orbit, env := brokertest.StartOrbit(t)
	broker := brokertest.NewDeployment(t, env, flags...).StartReplica(t)
	broker.ApplySetup(brokertest.BaseSetup, "projects: [{ id: 12, path: acme/web/blog }]")
	return broker, orbit
}

// connectWithToolset connects to the MCP endpoint of broker with token, and enables toolset.
func connectWithToolset(broker *brokertest.Broker, token, toolset string) brokertest.MCPClient {
	broker.T.Helper()
	return broker.ConnectMCP(token, "X-Gitlab-Enabled-Mcp-Server-Toolsets", toolset)
}

// queryOrbit calls query_graph with orbitTraversalQuery, authenticating with token.
func queryOrbit(broker *brokertest.Broker, token string) brokertest.ToolResult {
	broker.T.Helper()
	return broker.ConnectMCP(token).Call("query_graph", orbitTraversalQuery)
}

// formatLastOrbitClaims returns the username, source type and traversal paths in the JWT of the last call to orbit.
func formatLastOrbitClaims(orbit *orbittest.Orbit) string {
	calls := orbit.ListCalls()
	claims := calls[len(calls)-1].Claims
	return fmt.Sprintf("%s %s %v", claims.Username, claims.SourceType, claims.Paths)
}

func TestOrbit_DiscoversCommandsAsTools(t *testing.T) {
	t.Parallel()
	broker, orbit := newBrokerWithOrbit(t)
	reporterToken := broker.GetToken("reporter")
	mcpClient := connectWithToolset(broker, reporterToken, "orbit")
	initialTools := []string{"query_graph", "get_graph_schema", "get_query_dsl", "get_response_format"}
	assert.ElementsMatch(t, initialTools, mcpClient.ListToolNames())
	assert.NotContains(t, broker.ConnectMCP(reporterToken).ListToolNames(), "query_graph", "the toolset must be opt-in")

	const schema = `{"type": "object", "properties": {"name": {"type": "string"}}, "additionalProperties": false}`
	for _, reservedName := range []string{"start_duo_session", "gitlab_search", "issue_search"} {
		orbit.PutCommand(reservedName, "Has a reserved name.", schema)
	}
	orbit.PutCommand("invalid_schema", "Has an invalid schema.", "{")
	orbit.PutCommand("drop_index", "Is unknown to the broker.", schema)
	brokertest.WaitUntil(t, "drop_index is listed", func() bool {
		return slices.Contains(mcpClient.ListToolNames(), "drop_index")
	})
	assert.ElementsMatch(t, append(initialTools, "drop_index"), mcpClient.ListToolNames())
	run := broker.StartRun("developer")

	t.Run("arguments are validated and forwarded", func(t *testing.T) {
		mcpClient := connectWithToolset(broker.ForTest(t), reporterToken, "orbit")
		assert.Equal(t, `drop_index ran with {"name":"x"}`, mcpClient.Call("drop_index", `{"name": "x"}`).Text)
		assert.Contains(t, mcpClient.Call("drop_index", `{"nome": "x"}`).Text, "nome")
	})

	t.Run("unknown command is treated as a write", func(t *testing.T) {
		broker := broker.ForTest(t)
		readOnlyToken := broker.CreateToken(&brokerv1.CreateTokenRequest{User: "reporter", Scope: "read_api"})
		response := broker.PostMCP(readOnlyToken, brokertest.BuildToolCall("drop_index", "{}"))
		assert.Equal(t, http.StatusForbidden, response.StatusCode)

		config := getConnectionConfig(broker, run.Token)
		assert.Contains(t, config.policies.Allow, "gitlab_query_graph")
		assert.NotContains(t, strings.Join(config.policies.Allow, ","), "drop_index")
		assert.NotContains(t, strings.Join(*config.MCPServers["gitlab"].PreApprovedTools, ","), "drop_index")
	})

	t.Run("tool rules apply", func(t *testing.T) {
		broker := broker.ForTest(t)
		const rules = "tool_rules: { query_graph: deny, drop_index: ask }"
		broker.ApplySetup(brokertest.BuildShopSetup(rules, brokertest.DefaultConsumerKeys))

		config := getConnectionConfig(broker, run.Token)
		listedTools := config.listToolNames(t)
		assert.ElementsMatch(t, *config.MCPServers["gitlab"].Tools, listedTools)
		assert.NotContains(t, listedTools, "query_graph")
		assert.Equal(t, "TOOL_DENIED", queryOrbit(broker, run.Token).JoinReasons())
		assert.Equal(t, "TOOL_APPROVAL_REQUIRED", broker.ConnectMCP(run.Token).Call("drop_index", "{}").JoinReasons())
	})

	t.Run("replica that never reached Orbit accepts a rule for a command", func(t *testing.T) {
		orbit.Stop()
		replica := broker.ForTest(t).StartReplica()
		setup := brokertest.BuildShopSetup("tool_rules: { drop_index: deny }", brokertest.DefaultConsumerKeys)
		_, err := replica.NewAdminClient().Admin.Apply(t.Context(), &brokerv1.ApplyRequest{Content: []byte(setup)})
		require.NoError(t, err)
	})
}

func TestOrbit_ReturnsOnlyAuthorizedRows(t *testing.T) {
	t.Parallel()
	broker, orbit := newBrokerWithOrbit(t)
	broker.ApplySetup("groups: [{ id: 11, path: acme/web, members: { outsider: reporter } }]")
	reporterToken := broker.GetToken("reporter")
	sessionToken := broker.StartRun("maintainer").Token

	t.Run("member of the top-level group", func(t *testing.T) {
		assert.Equal(t, "in the shop\nin the docs\nin the blog", queryOrbit(broker.ForTest(t), reporterToken).Text)
		assert.Equal(t, "reporter mcp [{1/10/ [20]}]", formatLastOrbitClaims(orbit))
	})

	t.Run("member of a subgroup", func(t *testing.T) {
		broker := broker.ForTest(t)
		assert.Equal(t, "in the shop\nin the blog", queryOrbit(broker, broker.GetToken("outsider")).Text)
	})

	t.Run("session token", func(t *testing.T) {
		assert.Equal(t, "in the shop", queryOrbit(broker.ForTest(t), sessionToken).Text)
		assert.Equal(t, "maintainer dws [{1/10/11/ [30]}]", formatLastOrbitClaims(orbit))
	})

	t.Run("aggregation", func(t *testing.T) {
		broker := broker.ForTest(t)
		aggregationQuery := strings.Replace(orbitTraversalQuery, "traversal", "aggregation", 1)
		userResult := broker.ConnectMCP(broker.GetToken("maintainer")).Call("query_graph", aggregationQuery)
		assert.Empty(t, userResult.JoinReasons())
		sessionResult := broker.ConnectMCP(sessionToken).Call("query_graph", aggregationQuery)
		assert.Contains(t, sessionResult.Text, "aggregation_refused",
			"the aggregate would include acme/web/blog, which is outside the session's project")
	})

	t.Run("resource types other than project", func(t *testing.T) {
		newRow := func(text, resourceType string, resourceID int64) orbittest.Row {
			resource := orbittest.Resource{Type: resourceType, Ability: "read_" + resourceType, ID: resourceID}
			return orbittest.Row{Text: text, Path: "1/10/", Resources: []orbittest.Resource{resource}}
		}
		orbit.SetRows(
			newRow("readable group", "group", 11),
			newRow("unreadable group", "group", 20),
			newRow("unsupported type", "work_item", brokertest.ShopID),
		)
		result := queryOrbit(broker.ForTest(t), reporterToken)
		assert.Regexp(t, `^readable group\n\nRows may be missing.*: work_item\.$`, result.Text)
	})
}

func TestOrbit_AuthorizesRowsWithGitLabDirectory(t *testing.T) {
	t.Parallel()
	fixture := brokertest.NewGitLabFixture(t, brokertest.DisableGitLabCacheFlag)
	orbit, orbitEnv := brokertest.StartOrbit(t)
	fixture.Deployment.Env = append(fixture.Deployment.Env, orbitEnv...)
	replica := fixture.StartReplica()
	reporterToken := fixture.GetToken("reporter")

	t.Run("readable projects", func(t *testing.T) {
		assert.Equal(t, "in the shop\nin the docs", queryOrbit(replica.ForTest(t), reporterToken).Text)
	})

	t.Run("setup omits an intermediate group", func(t *testing.T) {
		replica := replica.ForTest(t)
		fixture.GitLab.PutGroup(gitlabtest.Group{ID: 13, Path: "acme/web/team"})
		fixture.GitLab.PutProject(gitlabtest.Project{ID: 14, Path: "acme/web/team/tool"})
		fixture.ForTest(t).ApplySetup("groups: [{ id: 13, path: acme/web/team }]")
		started, err := startInProject(fixture, fixture.GetToken("developer"), "14")
		require.NoError(t, err)
		assert.Empty(t, queryOrbit(replica, started.Credentials.Token).JoinReasons())
	})

	t.Run("failed membership lookup fails the query", func(t *testing.T) {
		overrideGitLabRoute(fixture, "/projects/8/members", newStaticHandler(http.StatusBadGateway, "text/plain", ""))
		defer fixture.GitLab.Intercept(nil)
		assert.Equal(t, "DEPENDENCY_UNAVAILABLE", queryOrbit(replica.ForTest(t), reporterToken).JoinReasons())
	})

	t.Run("more than 100 projects", func(t *testing.T) {
		var resources []orbittest.Resource
		for index := range int64(101) {
			resources = append(resources, orbittest.Resource{Type: "project", Ability: "read_code", ID: 1000 + index})
		}
		orbit.SetRows(orbittest.Row{Text: "in 101 projects", Path: "1/10/", Resources: resources})
		assert.Contains(t, queryOrbit(replica.ForTest(t), reporterToken).Text, "at most 100 can be checked")
	})
}

func TestOrbit_EnforcesRateLimitAndPlan(t *testing.T) {
	t.Parallel()
	broker, orbit := newBrokerWithOrbit(t, "--orbit-queries-per-minute=2")
	userToken := broker.GetToken("developer")
	sessionToken := broker.StartRun("developer").Token

	t.Run("user and session share the rate limit", func(t *testing.T) {
		broker := broker.ForTest(t)
		assert.Empty(t, queryOrbit(broker, userToken).JoinReasons())
		assert.Empty(t, queryOrbit(broker, sessionToken).JoinReasons())

		limitedResult := queryOrbit(broker, userToken)
		assert.Equal(t, "rate_limited", limitedResult.Error.Type)
		assert.Positive(t, limitedResult.Error.RetryAfterSeconds)
		assert.Empty(t, broker.ConnectMCP(userToken).Call("get_query_dsl", "{}").JoinReasons(),
			"the rate limit must apply only to query_graph")
	})

	t.Run("free plan has no access", func(t *testing.T) {
		broker := broker.ForTest(t)
		broker.ApplySetup(brokertest.BuildAcmeSettingsSetup("plan: free"))
		initialCallCount := len(orbit.ListCalls())
		for _, token := range []string{userToken, sessionToken, broker.GetToken("outsider")} {
			assert.Empty(t, connectWithToolset(broker, token, "orbit").ListToolNames())
			assert.Equal(t, "PLAN_REQUIRED", broker.ConnectMCP(token).Call("get_query_dsl", "{}").JoinReasons())
		}
		assert.Len(t, orbit.ListCalls(), initialCallCount)
	})
}
