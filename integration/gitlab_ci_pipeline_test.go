package integration

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/integration/brokertest"
	"example.com/broker/internal/platform/gitlab/gitlabtest"
)

// isPipelineCreation reports whether request is for GitLab's endpoint that creates a pipeline.
func isPipelineCreation(request *http.Request) bool {
	return strings.HasSuffix(request.URL.Path, "/pipeline")
}

func TestCIPipeline_IsCreatedOnceDespiteFailedRequest(t *testing.T) {
	t.Parallel()
	fixture := brokertest.NewGitLabFixture(t)
	fixture.StartReplica()
	const rateLimitBody = `{"message": {"base": ["Too many pipelines created in the last minute. Try again later."]}}`
	testCases := []struct {
		name string
		// createsPipeline makes GitLab process the first request before respond replaces its response.
		createsPipeline bool
		respond         http.HandlerFunc
	}{
		{
			"connection closed after creation",
			true,
			func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
		},
		{"status 500 after creation", true, newStaticHandler(http.StatusInternalServerError, "text/plain", "")},
		{"status 503", false, newStaticHandler(http.StatusServiceUnavailable, "text/plain", "")},
		{"pipeline rate limit", false, newStaticHandler(http.StatusBadRequest, "text/plain", rateLimitBody)},
	}
	for _, testCase := range testCases {
		t.Run(testCase.name, func(t *testing.T) {
			fixture := fixture.WithBroker(fixture.ForTest(t))
			var faultInjected atomic.Bool
			fixture.GitLab.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
				isFirstCreation := isPipelineCreation(r) && faultInjected.CompareAndSwap(false, true)
				if !isFirstCreation {
					next.ServeHTTP(w, r)
					return
				}
				if testCase.createsPipeline {
					next.ServeHTTP(httptest.NewRecorder(), r)
				}
				testCase.respond(w, r)
			})

			sessionID := fixture.QueueSession("goal")

			pipeline := fixture.WaitForPipeline(sessionID)
			assert.Equal(t, pipeline.WebURL, fixture.GetSession(sessionID).JobUrl)
			assert.Len(t, fixture.ListPipelines(sessionID), 1)
		})
	}
}

func TestCIPipeline_EndsWithSession(t *testing.T) {
	t.Parallel()
	fixture := brokertest.NewGitLabFixture(t)

	t.Run("canceled session cancels its pipeline", func(t *testing.T) {
		fixture := fixture.WithBroker(fixture.ForTest(t))
		sessionID := fixture.QueueSession("goal")
		var statusAtPipelineCancel atomic.Value
		fixture.GitLab.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			if strings.HasSuffix(r.URL.Path, "/cancel") {
				statusAtPipelineCancel.Store(fixture.GetSession(sessionID).Status)
			}
			next.ServeHTTP(w, r)
		})
		defer fixture.GitLab.Intercept(nil)
		require.NoError(t, claimWithIDToken(fixture, signPipelineIDToken(fixture, sessionID), sessionID))

		require.NoError(t, fixture.CancelSession(fixture.NewClientAs("developer"), sessionID))

		brokertest.WaitUntil(t, "the pipeline is canceled", func() bool {
			return fixture.ListPipelines(sessionID)[0].Status == "canceled"
		})
		assert.Equal(t, brokertest.StatusStopped, statusAtPipelineCancel.Load(),
			"the session token must be invalid before the pipeline is canceled")
	})

	t.Run("failed pipeline fails its session", func(t *testing.T) {
		fixture := fixture.WithBroker(fixture.ForTest(t))
		unclaimedID := fixture.QueueSession("goal")
		claimedID := fixture.QueueSession("goal")
		require.NoError(t, claimWithIDToken(fixture, signPipelineIDToken(fixture, claimedID), claimedID))
		mcpClient := fixture.ConnectMCP(fixture.GetToken("developer"))
		expectedReasons := map[int64]brokerv1.EndReason{
			unclaimedID: brokerv1.EndReason_END_REASON_LAUNCH_FAILED,
			claimedID:   brokerv1.EndReason_END_REASON_JOB_FAILED,
		}
		for sessionID, expected := range expectedReasons {
			pipeline := fixture.WaitForPipeline(sessionID)
			fixture.GitLab.SetPipelineStatus(pipeline.ID, "failed")

			assert.Equal(t, expected, fixture.WaitForStatus(sessionID, brokertest.StatusFailed).EndReason)
			result := mcpClient.Call("get_duo_session", brokertest.BuildWorkflowArguments(sessionID, ""))
			assert.Contains(t, result.StructuredJSON, fmt.Sprintf(`"job_url":%q`, pipeline.WebURL))
		}
	})

	t.Run("rejected pipeline fails its session", func(t *testing.T) {
		fixture := fixture.WithBroker(fixture.ForTest(t))
		// The user of the runner token has only the Developer role.
		fixture.GitLab.SetProtected(brokertest.RunnerProjectID, "main", true, gitlabtest.Maintainer)

		session := fixture.WaitForStatus(fixture.QueueSession("goal"), brokertest.StatusFailed)

		assert.Equal(t, brokerv1.EndReason_END_REASON_LAUNCH_FAILED, session.EndReason)
		assert.Contains(t, session.Message, "sufficient permission")
	})

	brokertest.WaitUntil(t, "no launch is scheduled for reconciliation", func() bool {
		return fixture.CountRows("launches WHERE due_at IS NOT NULL") == 0
	})
}
