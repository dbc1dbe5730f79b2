package integration

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/integration/brokertest"
)

// waitSecondsField is the extraFields argument of [brokertest.BuildWorkflowArguments] that makes get_duo_session wait
// for a status change.
const waitSecondsField = `, "wait_seconds": 25`

// callSessionTool calls tool with sessionID as its workflow_id. See [brokertest.BuildWorkflowArguments] for
// extraFields.
func callSessionTool(
	tools brokertest.MCPClient, tool string, sessionID int64, extraFields string,
) brokertest.ToolResult {
	return tools.Call(tool, brokertest.BuildWorkflowArguments(sessionID, extraFields))
}

func TestStartSessionTool_ParsesArguments(t *testing.T) {
	t.Parallel()
	broker := brokertest.NewBroker(t)
	token := broker.CreateToken(&brokerv1.CreateTokenRequest{User: "developer", Scope: "mcp"})

	t.Run("accepts equivalent forms", func(t *testing.T) {
		tools := broker.ForTest(t).ConnectMCP(token)
		const (
			textPatternFormat = `^Session %d started.*get_duo_session with workflow_id=%[1]d.*/sessions/%[1]d$`
			jsonPattern       = `"poll_after_seconds":15,"status":"created","web_url":"[^"]+",` +
				`"workflow_id":\d+,"workload_id":null`
		)
		for _, fields := range []string{
			`"project_id": "acme/web/shop"`,
			`"project_id": 7, "url": "", "flow": null, "flow_item_id": 0, "ai_catalog_item_consumer_id": -1, ` +
				`"dry_run": "false"`,
			`"project_id": "acme%2Fweb%2Fshop", "agent": "developer/v1"`,
			`"url": "https://gitlab.example.com/acme/web/shop/-/merge_requests/3", "flow_item_id": 1.0`,
			`"url": "https://gitlab.example.com/acme/web/shop.git", "ai_catalog_item_consumer_id": "773"`,
		} {
			result := tools.Call("start_duo_session", `{"goal": "Fix it.", `+fields+`}`)
			require.False(t, result.IsError, result.Text)
			assert.Regexp(t, fmt.Sprintf(textPatternFormat, result.WorkflowID), result.Text)
			assert.Regexp(t, jsonPattern, result.StructuredJSON)
		}
	})

	t.Run("rejects invalid arguments", func(t *testing.T) {
		broker := broker.ForTest(t)
		tools := broker.ConnectMCP(token)
		const exactlyOneProject = "Provide exactly one of: url or project_id"
		testCases := []struct{ arguments, expectedMessage string }{
			{`{"project_id": "7"}`, "goal is missing"},
			{`{"goal": "g"}`, exactlyOneProject},
			{`{"goal": "g", "project_id": "7", "url": "https://h/acme/web/shop"}`, exactlyOneProject},
			{`{"goal": "g", "url": "https://h/groups/acme/web"}`, "does not name a project"},
			{`{"goal": "g", "project_id": "7", "flow": "a", "agent": "b"}`, "Provide at most one of: flow, flow_item_id"},
			{`{"goal": "g", "project_id": "7", "flow_item_id": 1.5}`, "flow_item_id is invalid"},
			{`{"goal": "g", "project_id": "7", "dry_run": "perhaps"}`, "dry_run is invalid"},
			{`{"goal": "g", "project": "7"}`, "project is invalid"},
			{`{"goal": ["g"], "project_id": "7"}`, "goal is invalid"},
		}
		broker.RequireNoWrites(func() {
			for _, testCase := range testCases {
				result := tools.Call("start_duo_session", testCase.arguments)
				assert.Equal(t, "INVALID_ARGUMENT", result.JoinReasons(), testCase.arguments)
				pattern := "^Validation error: .*" + testCase.expectedMessage + ".*" + brokertest.NoSessionGuidance + "$"
				assert.Regexp(t, pattern, result.Text)
			}
		})
	})
}

func TestStartSessionTool_NeverReturnsSessionToken(t *testing.T) {
	t.Parallel()
	broker := brokertest.NewBroker(t)
	token := broker.GetToken("developer")

	t.Run("refuses a flow that the caller runs", func(t *testing.T) {
		broker := broker.ForTest(t)
		tools := broker.ConnectMCP(token)
		broker.RequireNoWrites(func() {
			result := tools.Call("start_duo_session", `{"goal": "g", "project_id": "7", "flow": "triage"}`)
			assert.Equal(t, "RUNNER_UNAVAILABLE", result.JoinReasons(), "a session token must not enter a model's context")
		})
	})

	t.Run("omits the token from an idempotent replay", func(t *testing.T) {
		broker := broker.ForTest(t)
		request := brokertest.NewStartRequest(brokertest.CallerFlow, "g")
		request.RequestId = "r"
		original, err := broker.NewClient(token).Sessions.StartSession(t.Context(), request)
		require.NoError(t, err)

		const arguments = `{"goal": "g", "project_id": "7", "flow": "triage", "request_id": "r"}`
		replay := broker.ConnectMCP(token).Call("start_duo_session", arguments)
		assert.Equal(t, original.Session.Id, replay.WorkflowID)
		const jwtPrefix = "eyJ"
		assert.NotContains(t, replay.Text+replay.StructuredJSON, jwtPrefix)
	})
}

func TestSessionTools_DescribeSession(t *testing.T) {
	t.Parallel()
	broker := brokertest.NewBroker(t)
	token := broker.GetToken("developer")

	testCases := []struct {
		status                   brokerv1.SessionStatus
		textPattern, jsonPattern string
	}{
		{brokertest.StatusRunning, "is running.*wait_seconds=25", `"latest_message":"Said.".*"poll_after_seconds":15`},
		{brokertest.StatusFinished, "^Session finished", `"answer":"Said.".*"end_reason":"completed".*"retryable":false`},
		{
			brokertest.StatusFailed,
			"^Session failed.*unlikely to help",
			`"end_reason":"job_failed","failure_reason":"[^"]*Said.","job_url":null`,
		},
		{
			brokertest.StatusInputRequired,
			"send_duo_session_input",
			`"answer":"Said.".*"pending":{"id":\d+}.*"turn_complete":true`,
		},
		{brokertest.StatusIdle, "is idle", `"turn_complete":true`},
		{brokertest.StatusPlanApprovalRequired, "Polling will not help.*human_approval=true", `"awaiting_approval":true`},
	}
	for _, testCase := range testCases {
		t.Run(testCase.status.String(), func(t *testing.T) {
			broker := broker.ForTest(t)
			run := broker.StartRun("developer")
			require.NoError(t, broker.ReportStatus(run.Token, testCase.status, "Said."))

			// get_duo_workflow_status is an alias of get_duo_session.
			result := callSessionTool(broker.ConnectMCP(token), "get_duo_workflow_status", run.SessionID, "")
			assert.False(t, result.IsError)
			assert.Regexp(t, "(?s)"+testCase.textPattern+".*Said.$", result.Text)
			assert.Regexp(t, testCase.jsonPattern, result.StructuredJSON)
			assert.Contains(
				t,
				result.StructuredJSON,
				`"created_merge_requests":[],"created_notes":[],"created_work_items":[]`,
			)
		})
	}

	run := broker.StartRun("developer")

	t.Run("truncates artifacts", func(t *testing.T) {
		broker := broker.ForTest(t)
		const artifactLimit = 20
		artifacts := []*brokerv1.Artifact{{Kind: "merge_request", Title: "Fix", Url: "https://h/mr/1"}}
		for index := range artifactLimit + 1 {
			note := &brokerv1.Artifact{
				Kind:  "note",
				Title: strings.Repeat("é", 200),
				Url:   fmt.Sprint("https://h/note/", index),
			}
			artifacts = append(artifacts, note)
		}
		report := &brokerv1.ReportSessionRequest{Status: brokertest.StatusRunning, Artifacts: artifacts}
		_, err := broker.NewClient(run.Token).Runs.ReportSession(t.Context(), report)
		require.NoError(t, err)

		result := callSessionTool(broker.ConnectMCP(token), "cancel_duo_session", run.SessionID, "")
		assert.Regexp(t, "(?s)^Session stopped.*Fix https://h/mr/1", result.Text)
		expected := `"artifact_limit":20,"artifacts_truncated":["created_notes"],` +
			`"created_merge_requests":[{"title":"Fix","url":"https://h/mr/1"}],` +
			`"created_notes":[{"body":"` + strings.Repeat("é", 157) + `...","url":"https://h/note/20"}`
		assert.Contains(t, result.StructuredJSON, expected)
	})

	t.Run("hides the session from another user", func(t *testing.T) {
		tools := broker.ForTest(t).ConnectMCP(broker.GetToken("colleague"))
		assert.Equal(t, "SESSION_NOT_FOUND", callSessionTool(tools, "get_duo_session", run.SessionID, "").JoinReasons())
	})
}

func TestGetSessionTool_WaitsForStatusChange(t *testing.T) {
	t.Parallel()
	broker := brokertest.NewBroker(t)
	replica := broker.StartReplica()
	run := broker.StartRun("developer")
	token := broker.GetToken("developer")
	tools := broker.ConnectMCP(token)

	timedOut := callSessionTool(tools, "get_duo_session", run.SessionID, `, "wait_seconds": 1`)
	assert.Equal(t, "running", timedOut.Status)

	responses := make(chan brokertest.Response, 1)
	go func() {
		defer close(responses)
		arguments := brokertest.BuildWorkflowArguments(run.SessionID, waitSecondsField)
		responses <- broker.PostMCP(token, brokertest.BuildToolCall("get_duo_session", arguments))
	}()
	time.Sleep(300 * time.Millisecond) // Lets the call start waiting.

	// Neither a heartbeat nor another user's cancellation of the same JSON-RPC ID ends the wait.
	require.NoError(t, replica.ReportStatus(run.Token, brokertest.StatusRunning, ""))
	const cancellation = `{"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 0}}`
	broker.PostMCP(broker.GetToken("outsider"), cancellation)
	require.NoError(t, replica.ReportStatus(run.Token, brokertest.StatusInputRequired, "Which one?"))
	assert.Contains(t, (<-responses).Body, `"status":"input_required"`)

	t.Run("send_duo_session_input answers the pending request", func(t *testing.T) {
		tools := broker.ForTest(t).ConnectMCP(token)
		pendingID := callSessionTool(tools, "get_duo_session", run.SessionID, waitSecondsField).Pending.ID
		sendInput := func(extraFields string) brokertest.ToolResult {
			return callSessionTool(tools, "send_duo_session_input", run.SessionID, extraFields)
		}
		approvalWithMessage := sendInput(`, "human_approval": true, "human_message": "m"`)
		assert.Contains(t, approvalWithMessage.Text, "human_message cannot be sent with human_approval=true")
		assert.Contains(t, sendInput("").Text, "human_approval is missing")
		answered := sendInput(
			fmt.Sprint(`, "human_approval": "false", "human_message": "This.", "pending_id": `, pendingID),
		)
		assert.Equal(t, "created", answered.Status)
	})
}

func TestListTools_FilterAndPaginate(t *testing.T) {
	t.Parallel()
	broker := brokertest.NewBroker(t)
	token := broker.GetToken("maintainer")

	t.Run("list_duo_sessions", func(t *testing.T) {
		broker := broker.ForTest(t)
		broker.StartRun("developer")
		idleRun, activeRun := broker.StartRun("maintainer"), broker.StartRun("maintainer")
		require.NoError(t, broker.ReportStatus(idleRun.Token, brokertest.StatusIdle, ""))
		tools := broker.ConnectMCP(token)
		listSessionIDs := func(arguments string) []int64 {
			result := tools.Call("list_duo_sessions", arguments)
			require.False(t, result.IsError, result.Text)
			assert.JSONEq(t, result.StructuredJSON, result.Text)
			var sessionIDs []int64
			for _, session := range result.Sessions {
				sessionIDs = append(sessionIDs, session.ID)
			}
			return sessionIDs
		}

		assert.Equal(t, []int64{activeRun.SessionID, idleRun.SessionID}, listSessionIDs(`{"project_id": "7"}`),
			"the list must have only the caller's sessions")
		assert.Equal(t, []int64{idleRun.SessionID}, listSessionIDs(`{"status_group": "completed"}`))
		assert.Equal(t, []int64{activeRun.SessionID}, listSessionIDs(`{"statuses": "[\"running\"]"}`))
		cursor := tools.Call("list_duo_sessions", `{"first": 1}`).PageInfo.EndCursor
		assert.Equal(t, []int64{idleRun.SessionID}, listSessionIDs(`{"after": "`+cursor+`"}`))

		for _, testCase := range []struct{ arguments, expectedMessage string }{
			{`{"first": 101}`, "first is invalid"},
			{`{"statuses": ["gone"]}`, "Invalid statuses: 'gone'. Must be one of"},
			{`{"statuses": ["idle"], "status_group": "active"}`, "Provide at most one of: status_group or statuses"},
			{`{"status_group": "active", "after": "` + cursor + `"}`, "after belongs to a request with different filters"},
		} {
			assert.Contains(t, tools.Call("list_duo_sessions", testCase.arguments).Text, testCase.expectedMessage)
		}
	})

	t.Run("list_duo_agents_and_flows", func(t *testing.T) {
		tools := broker.ForTest(t).ConnectMCP(token)
		listFlows := func(fields string) brokertest.ToolResult {
			return tools.Call("list_duo_agents_and_flows", `{"project_id": "7", `+fields+`}`)
		}
		firstPage := listFlows(`"first": 1`)
		assert.Contains(t, firstPage.StructuredJSON, `"ai_catalog_item_consumer_id":773,"can_start_session":true`)
		lastPage := listFlows(`"after": "` + firstPage.PageInfo.EndCursor + `"`)
		assert.Contains(t, lastPage.StructuredJSON, `"ai_catalog_item_consumer_id":null,"can_start_session":false`)
		assert.False(t, lastPage.PageInfo.HasNextPage)
		assert.Empty(t, listFlows(`"item_type": "agent"`).Items)
	})
}
