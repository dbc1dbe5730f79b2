package integration

import (
	"net/http"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/integration/brokertest"
	"example.com/broker/internal/platform/gitlab/gitlabtest"
)

// sendHeartbeatTo reports the run of sessionToken as running to replica.
func sendHeartbeatTo(replica *brokertest.Broker, sessionToken string) error {
	request := &brokerv1.ReportSessionRequest{Status: brokerv1.SessionStatus_SESSION_STATUS_RUNNING}
	_, err := replica.NewClient(sessionToken).Runs.ReportSession(replica.Context(), request)
	return err
}

// startReplicaWithEnv starts a replica of fixture in which the assignments in env take precedence.
func startReplicaWithEnv(t *testing.T, fixture brokertest.GitLabFixture, env ...string) *brokertest.Broker {
	t.Helper()
	originalEnv := fixture.Deployment.Env
	defer func() { fixture.Deployment.Env = originalEnv }()
	fixture.Deployment.Env = slices.Concat(originalEnv, env)
	return fixture.ForTest(t).StartReplica()
}

func TestMisconfiguredReplica_EndsNoSession(t *testing.T) {
	t.Parallel()
	fixture := brokertest.NewGitLabFixture(t)
	fixture.ApplySetup(`services: [{ name: worker-service, can: [work], groups: [acme] }]
groups: [{ id: 10, path: acme, flows: [
		{ id: 773, flow: developer/v1, version: 1.0.0, service_account: duo, runner: worker },
		{ id: 774, flow: triage, version: 1.0.0, service_account: duo, runner: caller }] }]`)
	createRevokedToken := func(userID int64) string {
		return fixture.GitLab.NewToken(gitlabtest.Token{UserID: userID, Scopes: []string{"api"}, Revoked: true})
	}
	testCases := []struct {
		name             string
		env              []string
		expectedGuidance string
	}{
		{"account token not set", []string{"BROKER_ACCOUNT_TOKEN_DUO="}, "duo is not set on the broker"},
		{"account token revoked", []string{"BROKER_ACCOUNT_TOKEN_DUO=" + createRevokedToken(gitLabAccountID)}, "revoked"},
		{
			"account token of another user",
			[]string{"BROKER_ACCOUNT_TOKEN_DUO=" + fixture.GetToken("runner")},
			"not its own",
		},
		{
			"directory token revoked",
			[]string{"BROKER_GITLAB_TOKEN=" + createRevokedToken(gitLabReaderID)},
			"GitLab rejects",
		},
		{"directory token without a role", []string{"BROKER_GITLAB_TOKEN=" + fixture.GetToken("runner")}, "cannot read"},
		{
			"no GitLab flags",
			[]string{
				"BROKER_GITLAB_URL=", "BROKER_GITLAB_TOKEN=", "BROKER_GITLAB_RUNNER_PROJECT=", "BROKER_GITLAB_RUNNER_TOKEN=",
			},
			"--gitlab-url is not set",
		},
	}
	for _, testCase := range testCases {
		t.Run(testCase.name, func(t *testing.T) {
			healthy := fixture.ForTest(t)
			misconfigured := startReplicaWithEnv(t, fixture, testCase.env...)
			run := healthy.StartRun("developer")
			request := brokertest.NewStartRequest(brokertest.WorkerFlow, "goal")
			queued, err := healthy.NewClientAs("developer").Sessions.StartSession(t.Context(), request)
			require.NoError(t, err)
			claim := &brokerv1.ClaimSessionRequest{SessionId: queued.Session.Id}
			workerToken := healthy.GetToken("worker-service")

			heartbeatErr := sendHeartbeatTo(misconfigured, run.Token)
			_, claimErr := misconfigured.NewClient(workerToken).Runs.ClaimSession(t.Context(), claim)
			_, authorizeErr := misconfigured.AuthorizeToken(run.Token, brokertest.ShopPath, 0)

			for _, err := range []error{heartbeatErr, claimErr, authorizeErr} {
				refusal := brokertest.RequireReason(t, err, brokerv1.Reason_DEPENDENCY_UNAVAILABLE)
				assert.Contains(t, refusal.Guidance, testCase.expectedGuidance)
			}
			require.NoError(t, sendHeartbeatTo(healthy, run.Token))
			_, err = healthy.NewClient(workerToken).Runs.ClaimSession(t.Context(), claim)
			assert.NoError(t, err)
		})
	}
}

func TestMisconfiguredReplica_WithoutRunnerProjectKeepsCIRun(t *testing.T) {
	t.Parallel()
	fixture := brokertest.NewGitLabFixture(t)
	request := brokertest.NewStartRequest(brokertest.WorkerFlow, "goal")
	started, err := fixture.NewClientAs("developer").Sessions.StartSession(t.Context(), request)
	require.NoError(t, err)
	idToken := fixture.GitLab.SignIDToken(fixture.WaitForPipeline(started.Session.Id).ID, fixture.URL, nil)
	claim := &brokerv1.ClaimSessionRequest{SessionId: started.Session.Id}
	misconfigured := startReplicaWithEnv(t, fixture, "BROKER_GITLAB_RUNNER_PROJECT=", "BROKER_GITLAB_RUNNER_TOKEN=")

	_, err = misconfigured.NewClient(idToken).Runs.ClaimSession(t.Context(), claim)

	refusal := brokertest.RequireReason(t, err, brokerv1.Reason_DEPENDENCY_UNAVAILABLE)
	assert.Contains(t, refusal.Guidance, "--gitlab-runner-project")
	claimed, err := fixture.NewClient(idToken).Runs.ClaimSession(t.Context(), claim)
	require.NoError(t, err)
	assert.NoError(t, sendHeartbeatTo(misconfigured, claimed.GetCredentials().GetToken()))
}

func TestMisconfiguredReplica_StillEndsSessionThatLostAccess(t *testing.T) {
	t.Parallel()
	fixture := brokertest.NewGitLabFixture(t, brokertest.DisableGitLabCacheFlag)
	archivedRun, movedRun := fixture.StartRun("developer"), fixture.StartRun("developer")
	misconfigured := startReplicaWithEnv(t, fixture, "BROKER_ACCOUNT_TOKEN_DUO=")

	fixture.GitLab.PutProject(gitlabtest.Project{ID: brokertest.ShopID, Path: brokertest.ShopPath, Archived: true})
	brokertest.RequireReason(t, sendHeartbeatTo(misconfigured, archivedRun.Token), brokerv1.Reason_PROJECT_ARCHIVED)

	fixture.GitLab.PutProject(gitlabtest.Project{ID: brokertest.ShopID, Path: "globex/shop"})
	brokertest.RequireReason(t, sendHeartbeatTo(fixture.Broker, movedRun.Token), brokerv1.Reason_PROJECT_NOT_FOUND)
}

func TestRejectedRunnerToken_KeepsRunQueued(t *testing.T) {
	t.Parallel()
	for _, testCase := range []struct {
		name, pathSubstring string
		status              int
	}{
		{"rejected at the project lookup", "/projects/platform/runner", http.StatusUnauthorized},
		{"runner project hidden", "/projects/platform/runner", http.StatusNotFound},
		{"rejected at the pipeline's creation", "/pipeline", http.StatusUnauthorized},
	} {
		t.Run(testCase.name, func(t *testing.T) {
			t.Parallel()
			fixture := brokertest.NewGitLabFixture(t, brokertest.DisableGitLabCacheFlag)
			var isRejected atomic.Bool
			overrideGitLabRoute(fixture, testCase.pathSubstring, func(w http.ResponseWriter, r *http.Request) {
				newStaticHandler(testCase.status, "application/json", `{"message": "rejected"}`)(w, r)
				isRejected.Store(true)
			})
			sessionID := fixture.QueueSession("goal")
			brokertest.WaitUntil(t, "GitLab rejects a request", isRejected.Load)

			fixture.GitLab.Intercept(nil)

			assert.NotZero(t, fixture.WaitForPipeline(sessionID).ID)
		})
	}
}
