package mcp

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"example.com/broker/internal/access"
	"example.com/broker/internal/session"
)

func TestFormatWaitAdvice_StopsPollingThatCannotHelp(t *testing.T) {
	now, earlier := time.Now(), time.Now().Add(-longQueueDuration)
	for wait, expectsPolling := range map[session.Wait]bool{
		{}: true,
		{Cause: session.WaitForWorker, Since: now}:         true,
		{Cause: session.WaitForPipeline, Since: now}:       true,
		{Cause: session.WaitForBusyWorker, Since: earlier}: false,
		{Cause: session.WaitForPipeline, Since: earlier}:   false,
		{Cause: session.WaitForAbsentWorker, Since: now}:   false,
		{Cause: session.WaitForHalt, Since: now}:           false,
		{Cause: session.WaitForCaller, Since: now}:         false,
	} {
		actual := formatWaitAdvice(&session.Session{ID: 7, Wait: wait})
		assert.Equal(t, expectsPolling, actual == formatPollInstruction(7), "%v: %s", wait, actual)
	}
}

func TestNewQueuedRunResult_AdvisesNoPollingForEndedSession(t *testing.T) {
	result := newQueuedRunResult(&session.Session{ID: 7, Status: session.StatusFinished})
	assert.Equal(t, "Call get_duo_session with workflow_id=7 for its result or its question.", result.NextStep)
}

func TestNewSessionResult_BlamesRunnerOfUnclaimedSession(t *testing.T) {
	for runner, expected := range map[access.Runner]string{
		access.RunnerWorker: "No worker", access.RunnerGitLabCI: "No GitLab runner", access.RunnerCaller: "The client",
	} {
		message, _ := formatSession(t, userCaller, session.Session{
			Status: session.StatusFailed, EndReason: session.EndReasonNotClaimed, Runner: runner,
		})
		assert.Contains(t, message, "Session failed. "+expected)
	}
}

func TestFormatFlowListNextStep_AdvisesStartOnlyIfPossible(t *testing.T) {
	assert.NotContains(t, formatFlowListNextStep(nil, false), "start_duo_session")
	assert.NotContains(t, formatFlowListNextStep([]flowListItem{{}}, false), "start_duo_session")
	assert.Regexp(t, "start_duo_session.*endCursor", formatFlowListNextStep([]flowListItem{{}, {CanStart: true}}, true))
}
