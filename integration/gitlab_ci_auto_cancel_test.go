package integration

import (
	"net/http"
	"os"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/integration/brokertest"
)

// autoCancelingCIConfig leaves GitLab's auto-cancel enabled.
const autoCancelingCIConfig = "session: { interruptible: false, script: [broker job] }"

func TestExampleCIConfig_AllowsCommitsToRunnerProject(t *testing.T) {
	t.Parallel()
	fixture := brokertest.NewGitLabFixture(t)
	example, err := os.ReadFile("../examples/gitlab/.gitlab-ci.yml")
	require.NoError(t, err)

	fixture.GitLab.PushCIConfig(brokertest.RunnerProjectID, string(example))
	assert.Empty(t, fixture.GitLab.ListPipelines(brokertest.RunnerProjectID), "a push must not add a failed pipeline")

	sessionID := fixture.QueueSession("goal")
	fixture.WaitForPipeline(sessionID)
	fixture.GitLab.PushCIConfig(brokertest.RunnerProjectID, string(example)+"# a new image\n")
	fixture.WaitForPipeline(fixture.QueueSession("goal"))
	assert.Equal(t, "pending", fixture.ListPipelines(sessionID)[0].Status)
}

func TestCIPipeline_IsReplacedAfterAutoCancel(t *testing.T) {
	t.Parallel()
	fixture := brokertest.NewGitLabFixture(t)
	fixture.StartReplica()
	sessionID := fixture.QueueSession("echo ran")
	canceledPipeline := fixture.WaitForPipeline(sessionID)
	// The outcome of the first attempt to replace the pipeline is unknown, so the broker searches for it by name.
	var creationCount atomic.Int32
	fixture.GitLab.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if isPipelineCreation(r) && creationCount.Add(1) == 2 {
			next = newStaticHandler(http.StatusBadGateway, "text/plain", "")
		}
		next.ServeHTTP(w, r)
	})

	fixture.GitLab.PushCIConfig(brokertest.RunnerProjectID, autoCancelingCIConfig)
	fixture.QueueSession("goal")

	brokertest.WaitUntil(t, "the pipeline is replaced", func() bool {
		require.Equal(t, brokertest.StatusCreated, fixture.GetSession(sessionID).Status)
		return len(fixture.ListPipelines(sessionID)) == 2
	})
	assert.Equal(t, fixture.WaitForPipeline(sessionID).WebURL, fixture.GetSession(sessionID).JobUrl)
	canceledToken := fixture.GitLab.SignIDToken(canceledPipeline.ID, fixture.URL, nil)
	brokertest.RequireReason(t, claimWithIDToken(fixture, canceledToken, sessionID), brokerv1.Reason_TOKEN_NOT_ALLOWED)
	fixture.StartJob(sessionID).RequireSuccess()
	assert.Equal(t, "ran", fixture.GetSession(sessionID).Message)
	assert.Len(t, fixture.ListPipelines(sessionID), 2)
}

func TestCIPipeline_IsNotReplacedAfterOtherEnd(t *testing.T) {
	t.Parallel()
	fixture := brokertest.NewGitLabFixture(t)
	testCases := []struct {
		name                    string
		hasNewCommit, isClaimed bool
		statuses                []string
	}{
		{name: "canceled without a commit", statuses: []string{"canceled"}},
		{name: "canceled after its job started", hasNewCommit: true, statuses: []string{"running", "canceled"}},
		{name: "canceled after the claim", hasNewCommit: true, isClaimed: true, statuses: []string{"canceled"}},
		{name: "failed", hasNewCommit: true, statuses: []string{"failed"}},
	}
	for _, testCase := range testCases {
		t.Run(testCase.name, func(t *testing.T) {
			fixture := fixture.WithBroker(fixture.ForTest(t))
			sessionID := fixture.QueueSession("goal")
			pipeline := fixture.WaitForPipeline(sessionID)
			if testCase.isClaimed {
				require.NoError(t, claimWithIDToken(fixture, signPipelineIDToken(fixture, sessionID), sessionID))
			}
			if testCase.hasNewCommit {
				fixture.GitLab.PushCIConfig(brokertest.RunnerProjectID, autoCancelingCIConfig)
			}

			for _, status := range testCase.statuses {
				fixture.GitLab.SetPipelineStatus(pipeline.ID, status)
			}

			assert.Contains(t, fixture.WaitForStatus(sessionID, brokertest.StatusFailed).Message, "The pipeline ended as")
			assert.Len(t, fixture.ListPipelines(sessionID), 1)
		})
	}
}
