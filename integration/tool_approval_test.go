package integration

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/broker/client"
	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/integration/brokertest"
)

// approveToolCall approves the pending request pendingID of the session sessionID as caller.
func approveToolCall(t *testing.T, caller *client.Client, sessionID, pendingID int64) error {
	request := &brokerv1.SendSessionInputRequest{SessionId: sessionID, PendingId: pendingID, Approved: new(true)}
	return brokertest.DiscardResult(caller.Sessions.SendSessionInput(t.Context(), request))
}

func TestToolApproval_AuthorizesExactCallOnce(t *testing.T) {
	t.Parallel()
	const (
		approvedArguments = `{"work_item_iid": 1, "body": "<b>Fixed</b>"}`
		otherArguments    = `{"work_item_iid": 1, "body": "Something else"}`
	)
	fixture := brokertest.NewGitLabFixture(t)
	fixture.GitLab.AddIssue(brokertest.ShopID, "An issue", "")
	fixture.ApplySetup(buildShopToolRulesSetup("create_workitem_note: ask"))
	owner, chatService := fixture.NewClientAs("developer"), fixture.NewClientAs("chat-service")
	request := brokertest.NewStartRequest(brokertest.CallerFlow, "g")
	request.OnBehalfOf = "developer"
	started, err := chatService.Sessions.StartSession(t.Context(), request)
	require.NoError(t, err)
	sessionID, sessionToken := started.Session.Id, started.Credentials.Token
	tools := fixture.ConnectMCP(sessionToken)

	// A tool that requires approval is listed.
	config := getConnectionConfig(fixture.Broker, sessionToken)
	assert.Contains(t, config.policies.Ask, "gitlab_save_note")
	assert.Contains(t, config.listToolNames(t), "save_note")

	quickAction := tools.Call("save_note", `{"work_item_iid": 1, "body": "/close"}`)
	assert.Equal(t, "OUTSIDE_SESSION_SCOPE", quickAction.JoinReasons())
	assert.Nil(t, fixture.GetSession(sessionID).Pending, "a call that would be refused must not request approval")

	// The first call creates a pending request, which a different call does not replace.
	firstCall := tools.Call("save_note", approvedArguments)
	assert.Equal(t, "TOOL_APPROVAL_REQUIRED", firstCall.JoinReasons())
	const guidancePattern = `approval of developer.*/sessions/\d+.*` +
		`get_duo_session with workflow_id=\d+ and wait_seconds=25.*exactly the same arguments`
	assert.Regexp(t, guidancePattern, firstCall.Text)
	assert.Contains(t, tools.Call("save_note", otherArguments).Text, "no approval was requested")
	require.NoError(t, fixture.ReportStatus(sessionToken, brokertest.StatusRunning, "Waiting."),
		"the run must continue while an approval is pending")
	pending := fixture.WaitForStatus(sessionID, brokerv1.SessionStatus_SESSION_STATUS_TOOL_CALL_APPROVAL_REQUIRED).Pending
	assert.Equal(t, `save_note {"body":"<b>Fixed</b>","work_item_iid":1}`, pending.Tool+" "+pending.Arguments)
	ownerTools := fixture.ConnectMCP(fixture.GetToken("developer"))
	assert.Contains(t, callSessionTool(ownerTools, "get_duo_session", sessionID, "").Text, pending.Arguments)

	// Only the owner can approve, and only with the ID of the pending request.
	for _, nonOwner := range []*client.Client{
		fixture.NewClient(sessionToken), chatService, fixture.NewClientAs("maintainer"), fixture.NewAdminClient(),
	} {
		brokertest.RequireReason(t, approveToolCall(t, nonOwner, sessionID, pending.Id), brokerv1.Reason_TOKEN_NOT_ALLOWED)
	}
	brokertest.RequireReason(t, approveToolCall(t, owner, sessionID, 0), brokerv1.Reason_INVALID_ARGUMENT)
	brokertest.RequireReason(t, approveToolCall(t, owner, sessionID, pending.Id+1), brokerv1.Reason_SESSION_NOT_WAITING)
	assert.Empty(t, fixture.GitLab.ListNotes(brokertest.ShopID))
	require.NoError(t, approveToolCall(t, owner, sessionID, pending.Id))
	assert.Equal(t, "running", callSessionTool(tools, "get_duo_session", sessionID, waitSecondsField).Status)

	// A call with other arguments requires its own approval, which the owner rejects.
	assert.Equal(t, "TOOL_APPROVAL_REQUIRED", tools.Call("save_note", otherArguments).JoinReasons())
	require.NoError(t, fixture.SendAnswer(owner, sessionID, 0, "Not that."))
	assert.Regexp(t, "rejected this call.*Not that", tools.Call("save_note", otherArguments).Text)
	logLine := fixture.Process.WaitForStderr(`"reason":"TOOL_DENIED".*`)
	assert.NotContains(t, logLine, "Not that", "the owner's message must not be logged")

	// Exactly one of several concurrent calls consumes the approval. They use an alias and equivalent arguments.
	const equivalentArguments = `{"body": "<b>Fixed</b>", "url": null, "work_item_iid": 1}`
	equivalentCall := brokertest.BuildToolCall("create_work_item_note", equivalentArguments)
	var successCount atomic.Int32
	brokertest.RunConcurrently(8, func(int) {
		if !strings.Contains(fixture.PostMCP(sessionToken, equivalentCall).Body, "isError") {
			successCount.Add(1)
		}
	})
	assert.EqualValues(t, 1, successCount.Load())
	assert.Len(t, fixture.GitLab.ListNotes(brokertest.ShopID), 1)

	require.NoError(t, fixture.ReportStatus(sessionToken, brokertest.StatusFinished, "Done without it."),
		"the run must be able to end while an approval is pending")
	assert.Nil(t, fixture.GetSession(sessionID).Pending)
}

func TestToolApproval_AppliesToProxyRequests(t *testing.T) {
	t.Parallel()
	fixture := brokertest.NewGitLabFixture(t)
	fixture.ApplySetup(buildShopToolRulesSetup("run_git_command: ask, create_merge_request: ask"))
	run := fixture.StartRun("developer")
	owner := fixture.NewClientAs("developer")

	cloneDirectory := fixture.CloneWithCommit(run)
	refspec := "HEAD:refs/heads/" + run.GetBranchName()
	pushOutput, _ := brokertest.RunGit(t, cloneDirectory, run.Token, "push", "origin", refspec)
	assert.Contains(t, pushOutput, "TOOL_APPROVAL_REQUIRED")
	pendingPush := fixture.GetSession(run.SessionID).Pending
	commitSHA := brokertest.MustRunGit(t, cloneDirectory, "", "rev-parse", "HEAD")
	assert.Contains(t, pendingPush.Arguments, commitSHA)
	require.NoError(t, approveToolCall(t, owner, run.SessionID, pendingPush.Id))
	brokertest.MustRunGit(t, cloneDirectory, run.Token, "push", "origin", refspec)

	createMergeRequest := func() brokertest.Response {
		body := `{"source_branch": "` + run.GetBranchName() + `", "target_branch": "main", "title": "t"}`
		return fixture.SendREST(run.Token, http.MethodPost, "projects/7/merge_requests", body)
	}
	assert.Equal(t, "TOOL_APPROVAL_REQUIRED", createMergeRequest().GetReason(t))
	pendingMergeRequest := fixture.GetSession(run.SessionID).Pending
	require.NoError(t, approveToolCall(t, owner, run.SessionID, pendingMergeRequest.Id))
	assert.Equal(t, http.StatusCreated, createMergeRequest().StatusCode)
}
