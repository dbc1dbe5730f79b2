package integration

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/broker/client"
	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/integration/brokertest"
)

const (
	// nextQueuedSession is the session ID with which ClaimSession claims the oldest queued session.
	nextQueuedSession = 0
	// anyPendingID is the pending ID with which SendSessionInput answers the session's current request.
	anyPendingID = 0
)

func TestClaimSession_GrantsOneOfConcurrentClaims(t *testing.T) {
	t.Parallel()
	broker := brokertest.NewBroker(t)
	workers := []*client.Client{broker.NewClientAs("worker-service"), broker.StartReplica().NewClientAs("worker-service")}
	requestedIDs := []int64{nextQueuedSession, broker.QueueSession("true")}

	var grantedCount atomic.Int32
	brokertest.RunConcurrently(20, func(index int) {
		// The indexes cover each combination of a replica and a requested ID.
		worker, sessionID := workers[index%2], requestedIDs[index/2%2]
		response, err := worker.Runs.ClaimSession(t.Context(), &brokerv1.ClaimSessionRequest{SessionId: sessionID})
		if err != nil {
			assert.Equal(t, brokerv1.Reason_SESSION_ALREADY_CLAIMED, client.RefusalOf(err).Reason)
		} else if response.Credentials != nil {
			grantedCount.Add(1)
		}
	})
	assert.EqualValues(t, 1, grantedCount.Load())
}

func TestClaimSession_LongPollIsNotifiedByAnotherReplica(t *testing.T) {
	t.Parallel()
	broker := brokertest.NewBroker(t)
	worker := broker.StartReplica().NewClientAs("worker-service")
	broker.GetToken("developer")
	const goal = "Queued during the long poll."
	time.AfterFunc(300*time.Millisecond, func() { broker.QueueSession(goal) })

	// Without a notification, the broker would query the queue again only after the client's deadline.
	ctx, cancel := context.WithTimeout(t.Context(), 12*time.Second)
	defer cancel()
	response, err := worker.Runs.ClaimSession(ctx, &brokerv1.ClaimSessionRequest{WaitSeconds: 60})
	require.NoError(t, err)
	assert.Equal(t, goal, response.Session.GetGoal())
}

func TestClaimSession_AuthorizesCallerAndOwner(t *testing.T) {
	t.Parallel()
	broker := brokertest.NewBroker(t)
	broker.ApplySetup("services: [{ name: other-flow-service, can: [work], groups: [acme], flows: [triage] }]")
	firstID, secondID := broker.QueueSession("First."), broker.QueueSession("Second.")

	t.Run("worker of another group or flow", func(t *testing.T) {
		for _, serviceName := range []string{"foreign-service", "other-flow-service"} {
			_, err := broker.ForTest(t).ClaimSession(serviceName, firstID)
			brokertest.RequireReason(t, err, brokerv1.Reason_SESSION_NOT_FOUND)
			response, err := broker.ForTest(t).ClaimSession(serviceName, nextQueuedSession)
			require.NoError(t, err)
			assert.Nil(t, response.Session)
		}
	})

	t.Run("user", func(t *testing.T) {
		for _, sessionID := range []int64{firstID, nextQueuedSession} {
			_, err := broker.ForTest(t).ClaimSession("developer", sessionID)
			brokertest.RequireReason(t, err, brokerv1.Reason_TOKEN_NOT_ALLOWED)
		}
	})

	t.Run("owner has lost the role", func(t *testing.T) {
		broker := broker.ForTest(t)
		maintainerStart, err := startSessionAs(broker, "maintainer", brokertest.NewStartRequest("", "Third."))
		require.NoError(t, err)
		broker.ApplySetup(brokertest.BuildDeveloperRoleSetup("reporter"))

		_, err = broker.ClaimSession("worker-service", firstID)
		brokertest.RequireReason(t, err, brokerv1.Reason_ROLE_TOO_LOW)
		response, err := broker.ClaimSession("worker-service", nextQueuedSession)
		require.NoError(t, err)
		assert.Equal(t, maintainerStart.Session.Id, response.Session.GetId(), "the second session is skipped")
		for _, sessionID := range []int64{firstID, secondID} {
			session := broker.WaitForStatus(sessionID, brokertest.StatusStopped)
			assert.Equal(t, brokerv1.EndReason_END_REASON_ACCESS_LOST, session.EndReason)
		}
	})
}

func TestSendSessionInput_RefusesInvalidAnswersWithoutWrites(t *testing.T) {
	t.Parallel()
	broker := brokertest.NewBroker(t)
	owner := broker.NewClientAs("developer")
	run := broker.StartRun("developer")
	requireAnswerRefused := func(t *testing.T, caller *client.Client, pendingID int64, expected brokerv1.Reason) {
		t.Helper()
		broker.ForTest(t).RequireNoWrites(func() {
			brokertest.RequireReason(t, broker.SendAnswer(caller, run.SessionID, pendingID, "main"), expected)
		})
	}

	t.Run("before the question", func(t *testing.T) {
		requireAnswerRefused(t, owner, anyPendingID, brokerv1.Reason_SESSION_NOT_WAITING)
	})

	require.NoError(t, broker.ReportStatus(run.Token, brokertest.StatusInputRequired, "Which branch?"))
	pendingID := broker.GetSession(run.SessionID).Pending.Id

	t.Run("another pending ID", func(t *testing.T) {
		requireAnswerRefused(t, owner, pendingID+1, brokerv1.Reason_SESSION_NOT_WAITING)
	})
	t.Run("empty input", func(t *testing.T) {
		broker.ForTest(t).RequireNoWrites(func() {
			_, err := owner.Sessions.SendSessionInput(
				t.Context(),
				&brokerv1.SendSessionInputRequest{SessionId: run.SessionID},
			)
			brokertest.RequireReason(t, err, brokerv1.Reason_INVALID_ARGUMENT)
		})
	})
	for _, test := range []struct {
		name     string
		caller   *client.Client
		expected brokerv1.Reason
	}{
		{"another developer", broker.NewClientAs("colleague"), brokerv1.Reason_SESSION_NOT_FOUND},
		{"service that did not start it", broker.NewClientAs("chat-service"), brokerv1.Reason_SESSION_NOT_FOUND},
		{"maintainer", broker.NewClientAs("maintainer"), brokerv1.Reason_TOKEN_NOT_ALLOWED},
		{"admin", broker.NewAdminClient(), brokerv1.Reason_TOKEN_NOT_ALLOWED},
		{"session token", broker.NewClient(broker.StartRun("developer").Token), brokerv1.Reason_TOKEN_NOT_ALLOWED},
	} {
		t.Run(test.name, func(t *testing.T) { requireAnswerRefused(t, test.caller, anyPendingID, test.expected) })
	}
	t.Run("owner has lost the role", func(t *testing.T) {
		broker.ForTest(t).ApplySetup(brokertest.BuildDeveloperRoleSetup("reporter"))
		requireAnswerRefused(t, owner, pendingID, brokerv1.Reason_ROLE_TOO_LOW)
	})
}

func TestSendSessionInput_ContinuesSessionInNewRun(t *testing.T) {
	t.Parallel()
	broker := brokertest.NewBroker(t)
	firstRun := broker.StartRun("developer")
	sessionID := firstRun.SessionID
	const question, answer = "Which branch?", "main"
	// requireFirstRunEnded asserts that the first run can repeat its last report, and cannot report otherStatuses.
	requireFirstRunEnded := func(otherStatuses ...brokerv1.SessionStatus) {
		t.Helper()
		broker.RequireNoWrites(func() {
			require.NoError(t, broker.ReportStatus(firstRun.Token, brokertest.StatusInputRequired, question))
			for _, status := range otherStatuses {
				brokertest.RequireReason(t, broker.ReportStatus(firstRun.Token, status, "Late."), brokerv1.Reason_SESSION_ENDED)
			}
		})
	}

	// The question ends the first run.
	require.NoError(t, broker.ReportStatus(firstRun.Token, brokertest.StatusInputRequired, question))
	requireFirstRunEnded(brokertest.StatusFinished)

	// The project moves to another version before the owner answers.
	broker.ApplySetup(
		brokertest.BuildCallerFlowSetup(
			"group: acme, versions: [{ version: 1.0.0, command: [old] }, { version: 2, command: [new] }]"),
		brokertest.BuildShopSetup("", "version: 2, service_account: duo, runner: caller"),
	)
	pendingID := broker.GetSession(sessionID).Pending.Id
	require.NoError(t, broker.SendAnswer(broker.NewClientAs("developer"), sessionID, pendingID, answer))

	// The session keeps its version, and only the caller that started it can claim the second run.
	_, err := broker.ClaimSession("worker-service", sessionID)
	brokertest.RequireReason(t, err, brokerv1.Reason_SESSION_NOT_FOUND)
	_, err = broker.ClaimSession("maintainer", sessionID)
	brokertest.RequireReason(t, err, brokerv1.Reason_TOKEN_NOT_ALLOWED)
	secondRun, err := broker.ClaimSession("developer", sessionID)
	require.NoError(t, err)
	assert.Equal(t, []string{"old"}, secondRun.Command)
	require.Len(t, secondRun.Exchanges, 1)
	assert.Equal(t, question, secondRun.Exchanges[0].Question)
	assert.Equal(t, answer, secondRun.Exchanges[0].Answer)

	assert.False(t, broker.Introspect(firstRun.Token).Active, "the token of the first run stays invalid")
	requireFirstRunEnded(brokertest.StatusRunning, brokertest.StatusFailed)
	require.NoError(t, broker.ReportStatus(secondRun.Credentials.Token, brokertest.StatusFinished, "Done."))
}

func TestSendSessionInput_RequiresAnswerPermissionOfService(t *testing.T) {
	t.Parallel()
	broker := brokertest.NewBroker(t)
	answerOwnSession := func(serviceName string) error {
		response := startDelegatedSession(broker, serviceName, brokertest.CallerFlow)
		require.NoError(
			t,
			broker.ReportStatus(response.Credentials.Token, brokertest.StatusPlanApprovalRequired, "A plan."),
		)
		return broker.SendAnswer(broker.NewClientAs(serviceName), response.Session.Id, anyPendingID, "No.")
	}
	require.NoError(t, answerOwnSession("chat-service"))
	brokertest.RequireReason(t, answerOwnSession("mute-service"), brokerv1.Reason_TOKEN_NOT_ALLOWED)
}

func TestCancelSession_IsFinal(t *testing.T) {
	t.Parallel()
	broker := brokertest.NewBroker(t)
	run := broker.StartRun("developer")
	maintainer := broker.NewClientAs("maintainer")

	err := broker.CancelSession(broker.NewClientAs("colleague"), run.SessionID)
	brokertest.RequireReason(t, err, brokerv1.Reason_SESSION_NOT_FOUND)
	err = broker.CancelSession(broker.NewClient(run.Token), run.SessionID)
	brokertest.RequireReason(t, err, brokerv1.Reason_TOKEN_NOT_ALLOWED)

	// An owner who has been removed from the project can cancel the session, but cannot read it.
	broker.ApplySetup(brokertest.BuildAcmeSetup("duo: developer", ""))
	owner := broker.NewClientAs("developer")
	response, err := owner.Sessions.CancelSession(t.Context(), &brokerv1.CancelSessionRequest{SessionId: run.SessionID})
	require.NoError(t, err)
	assert.Empty(t, response.Session.Goal)

	broker.RequireNoWrites(func() {
		for _, status := range []brokerv1.SessionStatus{
			brokertest.StatusRunning, brokertest.StatusFinished, brokertest.StatusFailed, brokertest.StatusInputRequired,
		} {
			brokertest.RequireReason(t, broker.ReportStatus(run.Token, status, "Late."), brokerv1.Reason_SESSION_ENDED)
		}
		require.NoError(t, broker.CancelSession(maintainer, run.SessionID), "canceling is idempotent")
	})
	session := broker.WaitForStatus(run.SessionID, brokertest.StatusStopped)
	assert.Equal(t, brokerv1.EndReason_END_REASON_CANCELED, session.EndReason)
}

func TestReportSession_AcceptsOnlyFinalReportOfBlockedOwner(t *testing.T) {
	t.Parallel()
	broker := brokertest.NewBroker(t)
	finishingRun, continuingRun := broker.StartRun("developer"), broker.StartRun("developer")
	broker.ApplySetup(brokertest.BlockedDeveloperSetup)

	// The final report and its retry are accepted, and their responses omit the session's content.
	for range 2 {
		request := &brokerv1.ReportSessionRequest{Status: brokertest.StatusFinished, Message: "Done."}
		response, err := broker.NewClient(finishingRun.Token).Runs.ReportSession(t.Context(), request)
		require.NoError(t, err)
		assert.Empty(t, response.Session.Goal)
	}
	assert.Equal(t, "Done.", broker.WaitForStatus(finishingRun.SessionID, brokertest.StatusFinished).Message)

	// A heartbeat is refused and stops the session, which unblocking the owner does not undo.
	err := broker.ReportStatus(continuingRun.Token, brokertest.StatusRunning, "")
	brokertest.RequireReason(t, err, brokerv1.Reason_USER_BLOCKED)
	broker.ApplySetup(brokertest.BaseSetup)
	session := broker.WaitForStatus(continuingRun.SessionID, brokertest.StatusStopped)
	assert.Equal(t, brokerv1.EndReason_END_REASON_ACCESS_LOST, session.EndReason)
	assert.False(t, broker.Introspect(continuingRun.Token).Active)
}

func TestReportSession_ValidatesAndMasksReports(t *testing.T) {
	t.Parallel()
	const maxArtifacts = 100
	const running, finished = brokertest.StatusRunning, brokertest.StatusFinished
	broker := brokertest.NewBroker(t)
	run := broker.StartRun("developer")
	sendReport := func(request *brokerv1.ReportSessionRequest) error {
		return brokertest.DiscardResult(broker.NewClient(run.Token).Runs.ReportSession(t.Context(), request))
	}

	// The token is masked, and artifacts with the same URL are merged.
	message := "Using " + run.Token
	require.NoError(t, sendReport(&brokerv1.ReportSessionRequest{
		Status: running, Message: message, Artifacts: buildNoteArtifacts(0, 60),
	}))
	require.NoError(
		t,
		sendReport(&brokerv1.ReportSessionRequest{Status: running, Artifacts: buildNoteArtifacts(50, 100)}),
	)
	session := broker.GetSession(run.SessionID)
	assert.Equal(t, "Using [MASKED]", session.Message)
	assert.Len(t, session.Artifacts, maxArtifacts)

	for name, request := range map[string]*brokerv1.ReportSessionRequest{
		"no status":                     {},
		"status stopped":                {Status: brokertest.StatusStopped},
		"status created":                {Status: brokertest.StatusCreated},
		"message too long":              {Status: finished, Message: strings.Repeat("m", 65_537)},
		"NUL in the message":            {Status: finished, Message: "\x00"},
		"too many artifacts in total":   {Status: running, Artifacts: buildNoteArtifacts(100, 101)},
		"too many artifacts in request": {Status: finished, Artifacts: buildNoteArtifacts(0, 101)},
		"artifact URL is not HTTP":      {Status: finished, Artifacts: []*brokerv1.Artifact{{Url: "javascript:alert(1)"}}},
	} {
		t.Run(name, func(t *testing.T) {
			broker.ForTest(t).RequireNoWrites(func() {
				brokertest.RequireReason(t, sendReport(request), brokerv1.Reason_INVALID_ARGUMENT)
			})
		})
	}
	err := broker.ReportStatus(broker.GetToken("developer"), finished, "")
	brokertest.RequireReason(t, err, brokerv1.Reason_TOKEN_NOT_ALLOWED)

	// A final report is accepted although the list is full. The oldest artifact is dropped.
	require.NoError(
		t,
		sendReport(&brokerv1.ReportSessionRequest{Status: finished, Artifacts: buildNoteArtifacts(99, 101)}),
	)
	artifacts := broker.GetSession(run.SessionID).Artifacts
	require.Len(t, artifacts, maxArtifacts)
	assert.Equal(t, "https://h/1", artifacts[0].Url)
	assert.Equal(t, "https://h/100", artifacts[maxArtifacts-1].Url)
}

// buildNoteArtifacts returns artifacts whose URLs end in the numbers from start to end-1.
func buildNoteArtifacts(start, end int) []*brokerv1.Artifact {
	var artifacts []*brokerv1.Artifact
	for number := start; number < end; number++ {
		artifacts = append(artifacts, &brokerv1.Artifact{Kind: "note", Url: fmt.Sprint("https://h/", number)})
	}
	return artifacts
}

func TestExpireSessions_EndsOverdueSessions(t *testing.T) {
	t.Parallel()
	broker := brokertest.NewBroker(t, "--claim-timeout=2s", "--heartbeat-timeout=2s", "--wait-timeout=2s")

	noHeartbeatID := broker.QueueSession("Claimed, and sends no heartbeat.")
	_, err := broker.ClaimSession("worker-service", noHeartbeatID)
	require.NoError(t, err)
	unclaimedID := broker.QueueSession("Never claimed.")
	unansweredRun := broker.StartRun("developer")
	require.NoError(t, broker.ReportStatus(unansweredRun.Token, brokertest.StatusInputRequired, "Which branch?"))
	idleRun := broker.StartRun("developer")
	require.NoError(t, broker.ReportStatus(idleRun.Token, brokertest.StatusIdle, "Done so far."))
	callerRun := broker.StartRun("developer")
	broker.ApplySetup(brokertest.BuildCallerFlowSetup("group: acme, versions: [{ version: 1.0.0, timeout: 2s }]"))
	shortTimeoutRun := broker.StartRun("developer")

	for _, test := range []struct {
		sessionID         int64
		expectedStatus    brokerv1.SessionStatus
		expectedReason    brokerv1.EndReason
		expectedRetryable bool
	}{
		{noHeartbeatID, brokertest.StatusFailed, brokerv1.EndReason_END_REASON_HEARTBEAT_LOST, true},
		{unclaimedID, brokertest.StatusFailed, brokerv1.EndReason_END_REASON_NOT_CLAIMED, true},
		{unansweredRun.SessionID, brokertest.StatusStopped, brokerv1.EndReason_END_REASON_NOT_ANSWERED, false},
		{idleRun.SessionID, brokertest.StatusFinished, brokerv1.EndReason_END_REASON_COMPLETED, false},
		{shortTimeoutRun.SessionID, brokertest.StatusFailed, brokerv1.EndReason_END_REASON_TIMED_OUT, false},
	} {
		t.Run(test.expectedReason.String(), func(t *testing.T) {
			session := broker.ForTest(t).WaitForStatus(test.sessionID, test.expectedStatus)
			assert.Equal(t, test.expectedReason, session.EndReason)
			assert.Equal(t, test.expectedRetryable, session.Retryable)
			assert.Nil(t, session.Pending)
		})
	}
	assert.Equal(t, brokertest.StatusRunning, broker.GetSession(callerRun.SessionID).Status,
		"a run of a caller flow needs no heartbeat")
	assert.Equal(t, []int{1}, broker.QueryColumn[int]("SELECT active FROM session_counts"))
}

func TestService_LosesAccessWhenProjectLeavesItsGroups(t *testing.T) {
	t.Parallel()
	broker := brokertest.NewBroker(t)
	sessionID := startDelegatedSession(broker, "chat-service", brokertest.WorkerFlow).Session.Id

	broker.ApplySetup(`projects: [{ id: 7, path: globex/shop, members: { developer: developer, duo: developer },
		flows: [{ id: 773, flow: developer/v1, version: 1.0.0, service_account: duo }] }]`)

	service := broker.NewClientAs("chat-service")
	_, err := service.Sessions.GetSession(t.Context(), &brokerv1.GetSessionRequest{SessionId: sessionID})
	brokertest.RequireReason(t, err, brokerv1.Reason_SESSION_NOT_FOUND)
	_, err = broker.ClaimSession("worker-service", sessionID)
	brokertest.RequireReason(t, err, brokerv1.Reason_TOKEN_NOT_ALLOWED)
}
