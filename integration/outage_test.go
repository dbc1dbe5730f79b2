package integration

import (
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/integration/brokertest"
)

func TestGitLabOutage_NeitherGrantsNorDeniesAccess(t *testing.T) {
	t.Parallel()
	fixture := brokertest.NewGitLabFixture(t, brokertest.DisableGitLabCacheFlag)
	run := fixture.StartRun("developer")
	fixture.GetToken("gateway-service") // Creates the token while GitLab is available.

	const serverErrorBody = `{"message": "500 Internal Server Error"}`
	faults := map[string]http.HandlerFunc{
		"status 500":           newStaticHandler(http.StatusInternalServerError, "application/json", serverErrorBody),
		"status 200 with HTML": newStaticHandler(http.StatusOK, "text/html", "<html>Sign in</html>"),
		"empty JSON object":    newStaticHandler(http.StatusOK, "application/json", "{}"),
		"status 404 with HTML": newStaticHandler(http.StatusNotFound, "text/html", "<html>No such site</html>"),
		"status 403 with HTML": newStaticHandler(http.StatusForbidden, "text/html", "<html>Blocked by the firewall</html>"),
		"redirect":             http.RedirectHandler(fixture.URL+"/sign_in", http.StatusFound).ServeHTTP,
		"closed connection":    func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
	}
	pathsByLookup := map[string]string{
		"token":              "/self",
		"project":            "/projects/acme",
		"group":              "/groups/",
		"user membership":    "/members/all/101",
		"account membership": "/members/all/900",
		"user":               "/users",
	}
	for faultName, fault := range faults {
		for lookupName, path := range pathsByLookup {
			t.Run(faultName+" in "+lookupName+" lookup", func(t *testing.T) {
				overrideGitLabRoute(fixture, path, fault)
				err := startInShop(fixture, "developer")
				refusal := brokertest.RequireReason(t, err, brokerv1.Reason_DEPENDENCY_UNAVAILABLE)
				assert.True(t, refusal.Retryable)
			})
		}
	}
	assert.Equal(t, 1, fixture.CountRows("sessions"), "no refused start may create a session")

	overrideGitLabRoute(fixture, pathsByLookup["user"], faults["closed connection"])
	t.Run("introspection", func(t *testing.T) {
		response := fixture.ForTest(t).IntrospectAs("gateway-service", run.Token)
		assert.Equal(t, http.StatusServiceUnavailable, response.StatusCode)
	})
	t.Run("MCP request", func(t *testing.T) {
		const pingRequest = `{"jsonrpc": "2.0", "id": "a", "method": "ping", "params": {}}`
		response := fixture.ForTest(t).PostMCP(fixture.GetToken("developer"), pingRequest)
		assert.Equal(t, http.StatusServiceUnavailable, response.StatusCode)
	})
	t.Run("status reports", func(t *testing.T) {
		broker := fixture.ForTest(t)
		heartbeatErr := broker.ReportStatus(run.Token, brokertest.StatusRunning, "")
		brokertest.RequireReason(t, heartbeatErr, brokerv1.Reason_DEPENDENCY_UNAVAILABLE)
		assert.Equal(t, brokertest.StatusRunning, broker.GetSession(run.SessionID).Status,
			"an outage must not stop the session")
		require.NoError(t, broker.ReportStatus(run.Token, brokertest.StatusFinished, "Done."),
			"a final report must require only an active run")
	})
}

func TestGitLabOutage_HonorsRetryAfterPerToken(t *testing.T) {
	t.Parallel()
	fixture := brokertest.NewGitLabFixture(t, brokertest.DisableGitLabCacheFlag)
	var requestCount atomic.Int32
	fixture.GitLab.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		requestCount.Add(1)
		next.ServeHTTP(w, r)
	})
	fixture.GitLab.InjectRateLimit(1, time.Hour)

	for range 3 {
		refusal := brokertest.RequireReason(t, startInShop(fixture, "developer"), brokerv1.Reason_DEPENDENCY_UNAVAILABLE)
		assert.Greater(t, refusal.RetryAfter, 50*time.Minute)
	}

	assert.EqualValues(t, 1, requestCount.Load())
	require.NoError(t, startInShop(fixture, "maintainer"), "the rate limit of one user must not apply to another")
}

func TestGitLabOutage_RequeuesRunAndRestartsClaimTimeout(t *testing.T) {
	t.Parallel()
	const outageDuration = 7 * time.Second // Longer than --claim-timeout.
	fixture := brokertest.NewGitLabFixture(t, brokertest.DisableGitLabCacheFlag, "--claim-timeout=4s")
	fixture.ApplySetup(
		"services: [{ name: worker-service, can: [work], groups: [acme] }]",
		"groups: [{ id: 10, path: acme, flows: [{ id: 773, flow: developer/v1, version: 1.0.0, service_account: duo }] }]",
	)
	worker := fixture.NewClientAs("worker-service")
	request := &brokerv1.StartSessionRequest{Project: "acme/docs", Goal: "goal"}
	affected, err := fixture.NewClientAs("developer").Sessions.StartSession(t.Context(), request)
	require.NoError(t, err)
	unaffectedID := fixture.QueueSession("goal")
	// Only the lookups of acme/docs fail. Its session is at the head of the queue.
	overrideGitLabRoute(fixture, "/api/v4/projects/8", newStaticHandler(http.StatusInternalServerError, "text/plain", ""))

	var claimedIDs []int64
	deadline := time.Now().Add(outageDuration)
	for time.Now().Before(deadline) {
		response, err := worker.Runs.ClaimSession(t.Context(), &brokerv1.ClaimSessionRequest{})
		if err == nil && response.Session != nil {
			claimedIDs = append(claimedIDs, response.Session.Id)
		}
		time.Sleep(100 * time.Millisecond)
	}

	assert.Equal(t, []int64{unaffectedID}, claimedIDs)
	assert.Equal(t, brokertest.StatusCreated, fixture.GetSession(affected.Session.Id).Status)
}

func TestDatabaseOutage_TableLockSuspendsHeartbeatTimeout(t *testing.T) {
	t.Parallel()
	broker := brokertest.NewBroker(t, "--heartbeat-timeout=4s")
	claimed, err := broker.ClaimSession("worker-service", broker.QueueSession("goal"))
	require.NoError(t, err)

	// CREATE INDEX acquires this lock, which blocks heartbeat writes. It is held for longer than --heartbeat-timeout.
	const lockStatements = "BEGIN; LOCK TABLE sessions IN SHARE MODE; SELECT pg_sleep(6); COMMIT"
	brokertest.HoldLock(t, broker.Deployment.DatabaseURL, lockStatements)
	releasedAt := broker.QueryColumn[time.Time]("SELECT now()")[0]
	brokertest.WaitUntil(t, "the session expiry job has run", func() bool {
		return broker.QueryColumn[bool]("SELECT swept_at > $1 FROM sweep_clock", releasedAt)[0]
	})

	require.NoError(t, broker.ReportStatus(claimed.Credentials.Token, brokertest.StatusFinished, "Done."))
}
