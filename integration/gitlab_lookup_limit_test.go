package integration

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/integration/brokertest"
)

func TestGitLabLookupLimit_RefusesOnlyCallerThatExceedsIt(t *testing.T) {
	t.Parallel()
	const lookupsPerMinute = 3
	fixture := brokertest.NewGitLabFixture(t, fmt.Sprint("--gitlab-lookups-per-minute=", lookupsPerMinute))
	run := fixture.StartRun("developer")
	sessions := fixture.NewClientAs("developer").Sessions
	listFlows := func(project string) error {
		_, err := sessions.ListFlows(t.Context(), &brokerv1.ListFlowsRequest{Project: project})
		return err
	}
	fixture.GitLab.ResetRequests()

	for index := range 30 {
		require.Error(t, listFlows(fmt.Sprint("acme/missing-", index)))
	}

	// Each lookup that finds nothing is repeated with the caller's own token, to detect a group that is not onboarded.
	requestCountsByUser := map[int64]int{}
	for _, request := range fixture.GitLab.ListRequests() {
		requestCountsByUser[request.UserID]++
	}
	assert.LessOrEqual(t, requestCountsByUser[directoryAccountID], lookupsPerMinute)
	assert.LessOrEqual(t, requestCountsByUser[gitLabDeveloperID], lookupsPerMinute)
	brokertest.RequireReason(t, listFlows("acme/missing-rpc"), brokerv1.Reason_RATE_LIMITED)
	_, err := sessions.ListSessions(t.Context(), &brokerv1.ListSessionsRequest{Project: "acme/missing-list"})
	brokertest.RequireReason(t, err, brokerv1.Reason_RATE_LIMITED)
	result := fixture.ConnectMCP(fixture.GetToken("developer")).
		Call("start_duo_session", `{"project_id": "acme/missing-mcp", "goal": "goal", "dry_run": true}`)
	assert.Contains(t, result.Text, "project lookups in GitLab")

	assert.NoError(t, listFlows(brokertest.ShopPath), "a cached project needs no lookup")
	assert.NoError(t, sendHeartbeatTo(fixture.Broker, run.Token))
	_, err = startInProject(fixture, fixture.GetToken("reporter"), "acme/docs")
	brokertest.RequireReason(t, err, brokerv1.Reason_ROLE_TOO_LOW)
}

func TestGitLabLookupLimit_ExemptsSessionTokenChecks(t *testing.T) {
	t.Parallel()
	fixture := brokertest.NewGitLabFixture(t)
	run := fixture.StartRun("developer")
	replica := fixture.StartReplica("--gitlab-lookups-per-minute=1", brokertest.DisableGitLabCacheFlag)

	for range 3 {
		require.NoError(t, sendHeartbeatTo(replica, run.Token))
		require.True(t, replica.Introspect(run.Token).Active)
	}
}

func TestGitLabLookupLimit_CountsUnknownTokensPerClientAddress(t *testing.T) {
	t.Parallel()
	fixture := brokertest.NewGitLabFixture(t)
	listSessions := func(clientAddress, token string) int {
		return fixture.SendRequest(http.MethodPost, "/broker.v1.SessionService/ListSessions", "{}",
			"Content-Type", "application/json", "Authorization", "Bearer "+token, "X-Forwarded-For", clientAddress,
		).StatusCode
	}

	statusCounts := map[int]int{}
	for index := range 150 {
		statusCounts[listSessions("192.0.2.1", fmt.Sprint("glpat-unknown-token-", index))]++
	}

	assert.Greater(t, statusCounts[http.StatusTooManyRequests], 75)
	assert.Zero(t, statusCounts[http.StatusServiceUnavailable], "the limit of all clients must not be reached")
	assert.Equal(t, http.StatusOK, listSessions("192.0.2.2", fixture.GetToken("developer")))
}

func TestGitLabProxy_LimitsFileReadsBelowOtherRequests(t *testing.T) {
	t.Parallel()
	fixture := brokertest.NewGitLabFixture(t, "--mcp-calls-per-minute=5")
	token := fixture.StartRun("developer").Token
	const filePath = "projects/7/repository/files/README.md/raw?ref=main"

	for range 2 {
		require.Equal(t, http.StatusOK, fixture.SendREST(token, http.MethodGet, filePath, "").StatusCode)
	}

	assert.Contains(t, fixture.SendREST(token, http.MethodGet, filePath, "").Body, "2 file reads a minute")
	assert.Equal(t, http.StatusOK, fixture.SendREST(token, http.MethodGet, "projects/7/issues", "").StatusCode)
}
