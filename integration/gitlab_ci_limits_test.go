package integration

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"

	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/integration/brokertest"
)

// countGitLabRequests returns the number of requests that GitLab has received whose path ends with pathSuffix.
func countGitLabRequests(fixture brokertest.GitLabFixture, pathSuffix string) int {
	requestCount := 0
	for _, request := range fixture.GitLab.ListRequests() {
		if strings.HasSuffix(request.Path, pathSuffix) {
			requestCount++
		}
	}
	return requestCount
}

func TestCIPipeline_WaitsAtActiveJobLimit(t *testing.T) {
	t.Parallel()
	fixture := brokertest.NewGitLabFixture(t)
	fixture.GitLab.LimitActiveJobs(1)
	activePipeline := fixture.WaitForPipeline(fixture.QueueSession("goal"))
	fixture.GitLab.ResetRequests()

	sessionIDs := []int64{fixture.QueueSession("goal")}
	fixture.Process.WaitForStderr(`(allowed number of jobs in active pipelines)`)
	const laterSessionCount = 8
	for range laterSessionCount {
		sessionIDs = append(sessionIDs, fixture.QueueSession("goal"))
	}
	brokertest.WaitUntil(t, "the claim timeout of each waiting run is restarted", func() bool {
		return fixture.CountRows("sessions WHERE touched_at > created_at + interval '1 millisecond' AND job_url = ''") ==
			len(sessionIDs)
	})
	assert.Less(t, countGitLabRequests(fixture, "/pipeline"), laterSessionCount, "the runs must share one pause")

	fixture.GitLab.SetPipelineStatus(activePipeline.ID, "success")
	fixture.GitLab.LimitActiveJobs(len(sessionIDs))
	for _, sessionID := range sessionIDs {
		fixture.WaitForPipeline(sessionID)
		assert.Len(t, fixture.ListPipelines(sessionID), 1)
	}
	assert.Zero(t, countGitLabRequests(fixture, "/pipelines"), "a refused attempt needs no search for its pipeline")
}

func TestCIPipeline_IsRetriedAfterLockConflict(t *testing.T) {
	t.Parallel()
	fixture := brokertest.NewGitLabFixture(t)
	var faultInjected atomic.Bool
	fixture.GitLab.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if isPipelineCreation(r) && faultInjected.CompareAndSwap(false, true) {
			next = newStaticHandler(http.StatusConflict, "application/json", `{"message": "409 Conflict: Resource lock"}`)
		}
		next.ServeHTTP(w, r)
	})

	sessionID := fixture.QueueSession("goal")

	assert.NoError(t, claimWithIDToken(fixture, signPipelineIDToken(fixture, sessionID), sessionID))
}

func TestCIPipeline_StoresRefusalAsValidText(t *testing.T) {
	t.Parallel()
	fixture := brokertest.NewGitLabFixture(t)
	body := `{"message": {"base": ["bad \u003cjob\u003e \u0000 ` + "\xff " + strings.Repeat("é", 5000) + `"]}}`
	overrideGitLabRoute(fixture, "/pipeline", newStaticHandler(http.StatusBadRequest, "application/json", body))

	session := fixture.WaitForStatus(fixture.QueueSession("goal"), brokertest.StatusFailed)

	assert.Equal(t, brokerv1.EndReason_END_REASON_LAUNCH_FAILED, session.EndReason)
	assert.Contains(t, session.Message, "GitLab refused the pipeline: bad <job> \uFFFD \uFFFD éé")
	assert.Less(t, utf8.RuneCountInString(session.Message), 600)
}
