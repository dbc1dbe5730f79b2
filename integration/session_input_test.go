package integration

import (
	"fmt"
	"net/http"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/integration/brokertest"
)

func TestSendSessionInput_RefusesBlankAnswerInEveryInterface(t *testing.T) {
	t.Parallel()
	broker := brokertest.NewBroker(t)
	token := broker.GetToken("developer")
	for _, status := range []brokerv1.SessionStatus{brokertest.StatusInputRequired, brokertest.StatusIdle} {
		run := broker.StartRun("developer")
		require.NoError(t, broker.ReportStatus(run.Token, status, "Which branch?"))
		pendingID := broker.GetSession(run.SessionID).Pending.Id

		for _, message := range []string{"", " \t\n", "\u3000\u200b"} {
			err := broker.SendAnswer(broker.NewClient(token), run.SessionID, pendingID, message)
			brokertest.RequireReason(t, err, brokerv1.Reason_INVALID_ARGUMENT)
		}
		arguments := brokertest.BuildWorkflowArguments(run.SessionID, `, "human_approval": false, "human_message": "  "`)
		assert.Contains(t, broker.ConnectMCP(token).Call("send_duo_session_input", arguments).Text,
			"human_message is empty or only white space")
		broker.RunCLI(token, "session", "send", fmt.Sprint(run.SessionID), "-m", "  ").WaitForStderr("only white space")
		response := broker.SignIn(token).PostForm(brokertest.BuildSessionPath(run.SessionID)+"/answer",
			"pending", fmt.Sprint(pendingID), "approved", "false", "message", "  ")
		assert.Equal(t, http.StatusBadRequest, response.StatusCode)

		require.NoError(t, broker.SendAnswer(broker.NewClient(token), run.SessionID, pendingID, "main"))
	}
}

func TestSendSessionInput_RepeatedApprovalLeavesNextCallPending(t *testing.T) {
	t.Parallel()
	broker := brokertest.NewBroker(t)
	broker.ApplySetup(brokertest.BuildAcmeSettingsSetup(brokertest.AskBeforeListRule))
	token := broker.GetToken("developer")
	run := broker.StartRun("developer")
	sessionID := fmt.Sprint(run.SessionID)
	firstID := broker.RequestListApproval(run, brokertest.ShopPath)
	broker.RunCLI(token, "session", "send", sessionID, "--approve", "--pending-id", firstID).RequireSuccess()
	secondID := broker.RequestListApproval(run, "acme/docs")

	broker.RunCLI(token, "session", "send", sessionID, "--approve", "--pending-id", firstID).
		WaitForStderr("SESSION_NOT_WAITING")
	broker.RunCLI(token, "session", "send", sessionID, "--approve").WaitForStderr("must name the tool call")
	for extraFields, expected := range map[string]string{
		`, "human_approval": true, "pending_id": ` + firstID: "SESSION_NOT_WAITING",
		`, "human_approval": true`:                           "INVALID_ARGUMENT",
	} {
		arguments := brokertest.BuildWorkflowArguments(run.SessionID, extraFields)
		assert.Equal(t, expected, broker.ConnectMCP(token).Call("send_duo_session_input", arguments).JoinReasons())
	}
	assert.Equal(t, secondID, strconv.FormatInt(broker.GetSession(run.SessionID).GetPending().GetId(), 10))
}

func TestListFlows_AcceptsCallersOwnUsername(t *testing.T) {
	t.Parallel()
	broker := brokertest.NewBroker(t)
	token := broker.GetToken("developer")
	broker.RunCLI(token, "explain", "--project", brokertest.ShopPath, "--user", "Developer").RequireSuccess()
	broker.RunCLI(token, "explain", "--project", brokertest.ShopPath, "--user", "colleague").
		WaitForStderr("ROLE_TOO_LOW")
}
