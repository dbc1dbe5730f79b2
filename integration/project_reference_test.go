package integration

import (
	"fmt"
	"net/url"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/integration/brokertest"
)

// listShopReferences returns spellings of the project acme/web/shop on the GitLab at gitLabURL.
func listShopReferences(t *testing.T, gitLabURL string) []string {
	t.Helper()
	parsed, err := url.Parse(gitLabURL)
	require.NoError(t, err)
	return []string{
		"acme/web/shop/", "/acme/web/shop", "acme/web/shop.git", "acme%2Fweb%2Fshop", " acme/web/shop", "acme/web/shop\n",
		"git@" + parsed.Hostname() + ":acme/web/shop.git", "ssh://git@" + parsed.Host + "/acme/web/shop.git",
		parsed.Host + "/acme/web/shop", gitLabURL + "/acme/web/shop/-/tree/main?ref_type=heads",
		gitLabURL + "/acme/web/shop/-/blob/main/node_modules/@types/x",
	}
}

// checkShopReferences asserts that every interface of broker accepts each of references as acme/web/shop.
func checkShopReferences(t *testing.T, broker *brokertest.Broker, references []string) {
	t.Helper()
	developerToken, run := broker.GetToken("developer"), broker.StartRun("developer")
	developer, admin := broker.NewClient(developerToken), broker.NewClient(brokertest.AdminToken)
	tools := broker.ConnectMCP(developerToken)
	for _, project := range references {
		// The lists below have two sessions only if each start after the first is a replay.
		_, err := developer.Sessions.StartSession(t.Context(),
			&brokerv1.StartSessionRequest{Project: project, Goal: "Fix it.", RequestId: "one"})
		require.NoError(t, err, project)

		_, err = developer.Sessions.ListFlows(t.Context(), &brokerv1.ListFlowsRequest{Project: project})
		assert.NoError(t, err, project)
		sessions, err := developer.Sessions.ListSessions(t.Context(), &brokerv1.ListSessionsRequest{Project: project})
		assert.Len(t, sessions.GetSessions(), 2, "%q: %v", project, err)
		events, err := admin.Admin.ListAuditEvents(t.Context(), &brokerv1.ListAuditEventsRequest{Project: project})
		assert.NotEmpty(t, events.GetEvents(), "%q: %v", project, err)
		_, err = broker.AuthorizeToken(run.Token, project, 0)
		assert.NoError(t, err, project)
		for _, argument := range []string{"project_id", "url"} {
			assert.Len(t, tools.Call("list_duo_sessions", fmt.Sprintf("{%q: %q}", argument, project)).Sessions, 2, project)
		}
	}
}

func TestProjectReference_BuiltInDirectoryAcceptsEverySpelling(t *testing.T) {
	t.Parallel()
	broker := brokertest.NewBroker(t)
	checkShopReferences(t, broker, listShopReferences(t, "https://gitlab.example.com"))

	auditor := broker.NewClient(brokertest.AdminToken).Admin
	_, err := auditor.ListAuditEvents(t.Context(),
		&brokerv1.ListAuditEventsRequest{Project: "https://ada:hunter2@gitlab.example.com/acme/web/shop"})
	brokertest.RequireReason(t, err, brokerv1.Reason_INVALID_ARGUMENT)
	assert.NotContains(t, err.Error(), "hunter2")
}

func TestProjectReference_GitLabDirectoryAcceptsEverySpellingOfItsHost(t *testing.T) {
	t.Parallel()
	fixture := brokertest.NewGitLabFixture(t)
	references := listShopReferences(t, fixture.GitLab.URL)
	checkShopReferences(t, fixture.Broker, references)

	sessionTools := fixture.ConnectMCP(fixture.StartRun("developer").Token)
	for _, project := range references {
		arguments := fmt.Sprintf(`{"scope": "issues", "search": "a", "project_id": %q}`, project)
		assert.Empty(t, sessionTools.Call("search", arguments).JoinReasons(), project)
	}

	_, err := startInProject(fixture, fixture.GetToken("developer"), "hunter2@other.example:acme/web/shop.git")
	brokertest.RequireReason(t, err, brokerv1.Reason_PROJECT_NOT_FOUND)
	assert.ErrorContains(t, err, "is not on "+fixture.GitLab.URL)
	assert.ErrorContains(t, err, brokertest.NoSessionGuidance)
	assert.NotContains(t, err.Error(), "hunter2")
}
