package integration

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/integration/brokertest"
)

const (
	noWorkerDetail   = "for a worker; no worker is connected that may claim it."
	idleWorkerDetail = "for a worker to claim it."
	busyWorkerDetail = "for a worker; every worker that may claim it is busy."
)

// pollForRun asks once for a run as serviceName, which makes its workers count as connected.
func pollForRun(broker *brokertest.Broker, serviceName string, isSandboxed bool) *brokerv1.ClaimSessionResponse {
	broker.T.Helper()
	request := &brokerv1.ClaimSessionRequest{Sandboxed: isSandboxed}
	response, err := broker.NewClientAs(serviceName).Runs.ClaimSession(broker.Context(), request)
	require.NoError(broker.T, err)
	return response
}

// waitForStatusDetail waits until the session sessionID has waited for expected since its start.
func waitForStatusDetail(broker *brokertest.Broker, sessionID int64, expected string) {
	broker.T.Helper()
	brokertest.WaitUntil(broker.T, "the session waits "+expected, func() bool {
		session := broker.GetSession(sessionID)
		return session.StatusDetail == "Waiting since "+session.CreateTime.AsTime().Format(time.RFC3339)+" "+expected
	})
}

// listExplainNotes returns the notes of flow, which the user developer must be able to start.
func listExplainNotes(broker *brokertest.Broker, flow string) []string {
	broker.T.Helper()
	request := &brokerv1.ExplainStartRequest{Project: brokertest.ShopPath, Flow: flow}
	response, err := broker.NewClientAs("developer").Sessions.ExplainStart(broker.Context(), request)
	require.NoError(broker.T, err)
	require.True(broker.T, response.Flows[0].Flow.CanStart, "a note must not refuse the start")
	return response.Flows[0].Notes
}

func TestStatusDetail_ReportsAbsentWorkerOnEveryInterface(t *testing.T) {
	t.Parallel()
	broker := brokertest.NewBroker(t)
	broker.ApplySetup("services: [{ name: triage-service, can: [work], groups: [acme], flows: [triage] }]")
	pollForRun(broker, "foreign-service", true)
	pollForRun(broker, "triage-service", true)
	token := broker.GetToken("developer")
	tools := broker.ConnectMCP(token)

	started := tools.Call("start_duo_session", `{"project_id": 7, "goal": "true"}`)
	waitForStatusDetail(broker, started.WorkflowID, noWorkerDetail)
	current := callSessionTool(tools, "get_duo_session", started.WorkflowID, "")
	assert.Regexp(t, `"status_detail":"Waiting since [^"]+no worker is connected`, current.StructuredJSON)
	for _, result := range []brokertest.ToolResult{started, current} {
		assert.Contains(t, result.Text, noWorkerDetail+" Polling will not help.")
		assert.Contains(t, result.StructuredJSON, noWorkerDetail)
		assert.NotContains(t, result.Text, "wait_seconds")
	}
	assert.Contains(t, tools.Call("list_duo_sessions", "{}").Text, noWorkerDetail)
	assert.Contains(t, tools.Call("start_duo_session", `{"project_id": 7, "goal": "true", "dry_run": true}`).Text,
		"No worker is connected")

	sessionID := strconv.FormatInt(started.WorkflowID, 10)
	assert.Contains(t, broker.RunCLI(token, "session", "get", sessionID).RequireSuccess(), noWorkerDetail)
	broker.RunCLI(token, "session", "watch", sessionID).WaitForStdout("no worker is connected")
	assert.Contains(t, broker.RunCLI(token, "explain", "--project", brokertest.ShopPath).RequireSuccess(),
		"  note  No worker is connected")

	browser := broker.SignIn(token)
	assert.Contains(t, browser.Get(brokertest.BuildSessionPath(started.WorkflowID)).GetText(), noWorkerDetail)
	assert.Contains(t, browser.Get("/explain?project="+brokertest.ShopPath).GetText(), "No worker is connected")
}

func TestStatusDetail_FollowsWorkerOfAnotherReplica(t *testing.T) {
	t.Parallel()
	broker := brokertest.NewBroker(t)
	workerReplica := broker.StartReplica()
	broker.QueueSession("first")
	sessionID := broker.QueueSession("second")
	waitForStatusDetail(broker, sessionID, noWorkerDetail)

	claim := pollForRun(workerReplica, "worker-service", true)
	waitForStatusDetail(broker, sessionID, idleWorkerDetail)
	assert.Empty(t, broker.GetSession(claim.Session.Id).StatusDetail, "a running session waits for nothing")

	// The worker has one slot, so it does not poll while its job runs.
	const backdatePresence = `UPDATE worker_presence
		SET polled_at = now() - interval '10 min', seen_at = now() - interval '10 min'`
	broker.ExecSQL("UPDATE audit_events SET happened_at = now() - interval '10 min'")
	broker.ExecSQL(backdatePresence)
	require.NoError(t, broker.ReportStatus(claim.Credentials.Token, brokertest.StatusRunning, ""))
	waitForStatusDetail(broker, sessionID, busyWorkerDetail)

	// The worker is killed, so its run stays live without heartbeats.
	broker.ExecSQL("UPDATE sessions SET touched_at = now() - interval '40 s' WHERE status = 'running'")
	broker.ExecSQL(backdatePresence)
	brokertest.WaitUntil(t, "the last heartbeat is recorded", func() bool {
		return broker.CountRows("worker_presence WHERE seen_at > now() - interval '5 min'") == 1
	})
	waitForStatusDetail(broker, sessionID, noWorkerDetail)
}

func TestWorkerPresence_ThrottlesWrites(t *testing.T) {
	t.Parallel()
	broker := brokertest.NewBroker(t)
	const pollCount = 20
	writeTimes := map[time.Time]bool{}
	for range pollCount {
		pollForRun(broker, "worker-service", true)
		writeTimes[broker.QueryColumn[time.Time]("SELECT polled_at FROM worker_presence")[0]] = true
	}
	assert.Less(t, len(writeTimes), pollCount/2)
}

func TestStatusDetail_NamesHaltAndHidesPrivateReason(t *testing.T) {
	t.Parallel()
	broker := brokertest.NewBroker(t)
	sessionID := broker.QueueSession("true")
	haltAsOperator(broker, &brokerv1.HaltRequest{User: "developer", Reason: "laptop stolen"})

	result := callSessionTool(broker.ConnectMCP(broker.GetToken("developer")), "get_duo_session", sessionID, "")
	assert.Contains(
		t,
		result.Text,
		"the halt of user developer to be lifted (reason: laptop stolen). Polling will not help.",
	)

	result = callSessionTool(broker.ConnectMCP(broker.GetToken("maintainer")), "get_duo_session", sessionID, "")
	assert.Contains(t, result.Text, "the halt of user developer")
	assert.NotContains(t, result.Text+result.StructuredJSON, "laptop stolen")
}

func TestStatusDetail_KeepsTimeOfToolCallDuringProgressReports(t *testing.T) {
	t.Parallel()
	broker := brokertest.NewBroker(t)
	broker.ApplySetup(brokertest.BuildAcmeSettingsSetup("tool_rules: { list_duo_sessions: ask }"))
	run := broker.StartRun("developer")
	broker.RequestListApproval(run, brokertest.ShopPath)
	broker.ExecSQL("UPDATE sessions SET status_changed_at = status_changed_at - interval '1 hour'")
	expected := broker.GetSession(run.SessionID).StatusDetail
	askedAt := broker.GetSession(run.SessionID).UpdateTime.AsTime().Add(-time.Hour)
	require.Contains(t, expected, "Waiting since "+askedAt.Format("2006-01-02T15"))
	require.Contains(t, expected, "for its owner, developer, to approve or reject a tool call.")

	require.NoError(t, broker.ReportStatus(run.Token, brokertest.StatusRunning, "Still here."))
	assert.Equal(t, expected, broker.GetSession(run.SessionID).StatusDetail)

	result := callSessionTool(broker.ConnectMCP(broker.GetToken("maintainer")), "get_duo_session", run.SessionID, "")
	assert.Contains(t, result.Text, "Only its owner, developer, can answer")
	assert.NotContains(t, result.Text, "send_duo_session_input")
}

func TestStatusDetail_NamesPipeline(t *testing.T) {
	t.Parallel()
	fixture := brokertest.NewGitLabFixture(t)
	waitForStatusDetail(
		fixture.Broker,
		fixture.QueueSession("true"),
		"for a GitLab runner to start the job of its pipeline.",
	)

	notes := listExplainNotes(fixture.Broker, brokertest.WorkerFlow)
	assert.Regexp(t, `^\[allowed_hosts is not enforced unless .*--isolation sandbox`, fmt.Sprint(notes))
}

func TestExplain_NotesUnenforcedAllowedHosts(t *testing.T) {
	t.Parallel()
	broker := brokertest.NewBroker(t)
	assert.Regexp(
		t,
		`^\[allowed_hosts is not enforced: the caller`,
		fmt.Sprint(listExplainNotes(broker, brokertest.CallerFlow)),
	)

	pollForRun(broker, "worker-service", true)
	pollForRun(broker, "foreign-service", false)
	assert.Empty(t, listExplainNotes(broker, brokertest.WorkerFlow))

	broker.StartWorker()
	brokertest.WaitUntil(t, "explain has a note", func() bool {
		return len(listExplainNotes(broker, brokertest.WorkerFlow)) > 0
	})
	assert.Regexp(t, `^\[allowed_hosts is not enforced on a connected worker`,
		fmt.Sprint(listExplainNotes(broker, brokertest.WorkerFlow)))
}
