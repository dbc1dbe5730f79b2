package integration

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"example.com/broker/integration/brokertest"
)

func TestCIPipeline_IsReplacedAfterHalt(t *testing.T) {
	t.Parallel()
	fixture := brokertest.NewGitLabFixture(t)
	pendingID := fixture.QueueSession("goal")
	startedID, failedID := fixture.QueueSession("goal"), fixture.QueueSession("goal")
	fixture.WaitForPipeline(pendingID)
	startedPipeline, failedPipeline := fixture.WaitForPipeline(startedID), fixture.WaitForPipeline(failedID)

	fixture.RunCLI(brokertest.AdminToken, "halt").RequireSuccess()
	fixture.GitLab.SetPipelineStatus(startedPipeline.ID, "running")
	fixture.GitLab.SetPipelineStatus(failedPipeline.ID, "failed")

	// try_after is the time of the detachment, and due_at is set by each later step.
	const waitingLaunches = `launches
		WHERE pipeline_id = 0 AND due_at - try_after BETWEEN interval '3 s' AND interval '25 s'`
	brokertest.WaitUntil(t, "both launches wait without a pipeline", func() bool {
		return fixture.CountRows(waitingLaunches) == 2
	})
	assert.Equal(t, "canceled", fixture.ListPipelines(startedID)[0].Status, "a waiting job must not occupy a runner")
	assert.Len(t, fixture.GitLab.ListPipelines(brokertest.RunnerProjectID), 3, "a halted run must get no pipeline")

	fixture.RunCLI(brokertest.AdminToken, "resume").RequireSuccess()
	for sessionID, expectedCount := range map[int64]int{pendingID: 1, startedID: 2, failedID: 2} {
		assert.NoError(t, claimWithIDToken(fixture, signPipelineIDToken(fixture, sessionID), sessionID))
		assert.Len(t, fixture.ListPipelines(sessionID), expectedCount)
	}
}
