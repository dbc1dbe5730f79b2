package integration

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/broker/integration/brokertest"
	"example.com/broker/internal/platform/gitlab/gitlabtest"
)

func TestGitLabTools_AreRestrictedToSessionProject(t *testing.T) {
	t.Parallel()
	fixture := brokertest.NewGitLabFixture(t)
	run := fixture.StartRun("developer")
	fixture.GitLab.AddIssue(brokertest.ShopID, "Checkout fails", "")
	fixture.GitLab.AddMergeRequest(brokertest.ShopID, gitlabtest.MergeRequest{
		AuthorID: gitLabDeveloperID, Title: "Speed up", SourceBranch: "main", TargetBranch: "main",
	})

	t.Run("require a session token", func(t *testing.T) {
		broker := fixture.ForTest(t)
		expected := []string{
			"get_duo_session",
			"get_duo_session_log",
			"list_duo_sessions",
			"search",
			"get_issue",
			"get_merge_request",
			"save_note",
		}
		assert.ElementsMatch(t, expected, broker.ConnectMCP(run.Token).ListToolNames())

		userClient := broker.ConnectMCP(broker.GetToken("developer"))
		assert.NotContains(t, userClient.ListToolNames(), "search")
		assert.Equal(t, "TOKEN_NOT_ALLOWED", userClient.Call("search", `{"scope": "issues", "search": "a"}`).JoinReasons())
	})

	t.Run("read and write in the project", func(t *testing.T) {
		broker := fixture.ForTest(t)
		mcpClient := broker.ConnectMCP(run.Token)
		issueURL := fixture.GitLab.URL + "/acme/web/shop/-/work_items/1"
		diffsURL := fixture.GitLab.URL + "/acme/web/shop/-/merge_requests/1/diffs"
		// The last call reads the note that an earlier call creates.
		calls := []struct{ tool, arguments, expectedPattern string }{
			{"gitlab_search", `{"scope": "issues", "search": "checkout"}`, `"items":\[{.*Checkout fails`},
			{"get_issue", `{"id": "acme/web/shop", "issue_iid": "1"}`, `"title":"Checkout fails"`},
			{"save_note", `{"url": "` + issueURL + `", "body": "On it.", "internal": true}`, `"internal":true`},
			{
				"create_merge_request_note",
				`{"project_id": 7, "merge_request_iid": 1, "body": "Looks good."}`,
				`"body":"Looks good."`,
			},
			{"get_merge_request", `{"merge_request_iid": 1, "include": ["approvals"]}`, `"approvals":{"approved":false`},
			{
				"get_merge_request",
				`{"url": "` + diffsURL + `", "include": ["notes"]}`,
				`"notes":{"items":\[{.*Looks good.*"title":"Speed up"`,
			},
		}
		for _, call := range calls {
			result := mcpClient.Call(call.tool, call.arguments)
			require.False(t, result.IsError, result.Text)
			assert.Regexp(t, call.expectedPattern, result.StructuredJSON)
		}
		assert.Len(t, broker.GetSession(run.SessionID).Artifacts, 2)
		assert.Equal(t, "UPSTREAM_REFUSED", mcpClient.Call("get_issue", `{"issue_iid": 99}`).JoinReasons())
	})

	otherProjectURL := fixture.GitLab.URL + "/acme/docs/-/merge_requests/1"
	testCases := []struct{ name, tool, arguments string }{
		{"search in another project", "search", `{"scope": "issues", "search": "a", "project_id": "8"}`},
		{"search in a group", "search", `{"scope": "issues", "search": "a", "group_id": "10"}`},
		{"issue of another project", "get_issue", `{"id": "acme/docs", "issue_iid": 1}`},
		{"merge request of another project", "get_merge_request", `{"url": "` + otherProjectURL + `"}`},
		{"quick action", "save_note", `{"work_item_iid": 1, "body": "/close"}`},
	}
	for _, testCase := range testCases {
		runProxyRefusalSubtest(fixture, "refuse "+testCase.name, func(t *testing.T, fixture brokertest.GitLabFixture) {
			result := fixture.ConnectMCP(run.Token).Call(testCase.tool, testCase.arguments)
			assert.Equal(t, "OUTSIDE_SESSION_SCOPE", result.JoinReasons())
		})
	}
}
