package integration

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/integration/brokertest"
)

func TestStart_SuggestsAnotherFlowOnlyIfItCanStart(t *testing.T) {
	t.Parallel()
	broker := brokertest.NewBroker(t)
	const workerFlowFormat = "flows: [{ id: 1, name: developer/v1, foundational: true, description: Writes code., " +
		"enabled: %t, versions: [{ version: 1.0.0, command: [sh] }] }]"
	tools := broker.ConnectMCP(broker.GetToken("developer"))
	startFlow := func(flow string) string {
		return tools.Call("start_duo_session", `{"project_id": 7, "goal": "true", "flow": "`+flow+`"}`).Text
	}

	broker.ApplySetup(fmt.Sprintf(workerFlowFormat, true))
	for _, flow := range []string{brokertest.CallerFlow, "missing"} {
		assert.Contains(t, startFlow(flow), `choose another flow that can start there: developer/v1 ("Writes code.").`)
	}

	broker.ApplySetup(fmt.Sprintf(workerFlowFormat, false))
	for _, flow := range []string{brokertest.WorkerFlow, brokertest.CallerFlow, "missing"} {
		assert.NotContains(t, strings.ToLower(startFlow(flow)), "choose", "a caller flow cannot start over MCP")
	}
	request := brokertest.NewStartRequest(brokertest.WorkerFlow, "true")
	refusal := broker.RequireStartRefused(broker.NewClientAs("developer"), request, brokerv1.Reason_FLOW_DISABLED)
	assert.Contains(t, refusal.Guidance, "choose another flow that can start there: triage.")
}

func TestStart_NamesReleasedVersions(t *testing.T) {
	t.Parallel()
	broker := brokertest.NewBroker(t)
	broker.ApplySetup(brokertest.BuildCallerFlowSetup(
		"group: acme, versions: [{ version: 0.9.0 }, { version: 1.0.0, draft: true }, { version: 1.1.0 }]"))
	request := brokertest.NewStartRequest(brokertest.CallerFlow, "true")

	refusal := broker.RequireStartRefused(
		broker.NewClientAs("developer"),
		request,
		brokerv1.Reason_FLOW_VERSION_UNAVAILABLE,
	)

	assert.Contains(t, refusal.Guidance, "Its released versions: 0.9.0, 1.1.0.")
}

func TestStart_NamesOnlyReadableSessionsAtLimit(t *testing.T) {
	t.Parallel()
	broker := brokertest.NewBroker(t, "--active-sessions-per-user", "2")
	ownID := broker.StartRun("developer").SessionID
	service, request := broker.NewClientAs("chat-service"), brokertest.NewStartRequest(brokertest.WorkerFlow, "true")
	request.OnBehalfOf = "developer"
	delegated, err := service.Sessions.StartSession(t.Context(), request)
	require.NoError(t, err)
	ownEntry := fmt.Sprintf("session %d (running in acme/web/shop)", ownID)
	delegatedEntry := fmt.Sprintf("session %d (created in acme/web/shop)", delegated.Session.Id)

	refusal := broker.RequireStartRefused(service, request, brokerv1.Reason_SESSION_LIMIT_REACHED)
	assert.Contains(t, refusal.Guidance, "include "+delegatedEntry+".")
	assert.Equal(t, strconv.FormatInt(delegated.Session.Id, 10), refusal.Metadata["active_sessions"])

	request.OnBehalfOf = ""
	refusal = broker.RequireStartRefused(broker.NewClientAs("developer"), request, brokerv1.Reason_SESSION_LIMIT_REACHED)
	assert.Contains(t, refusal.Guidance, ownEntry+", "+delegatedEntry)
	explained := broker.RunCLI(broker.GetToken("developer"), "explain", "--project", brokertest.ShopPath)
	assert.Contains(t, explained.RequireSuccess(), ownEntry)
}

func TestStart_DeniesEarlierSessionOnlyForUnusedRequestID(t *testing.T) {
	t.Parallel()
	broker := brokertest.NewBroker(t)
	for callerName, onBehalfOf := range map[string]string{"developer": "", "chat-service": "developer"} {
		caller, request := broker.NewClientAs(callerName), brokertest.NewStartRequest(brokertest.WorkerFlow, "true")
		request.OnBehalfOf, request.RequestId = onBehalfOf, "used"
		require.NoError(t, brokertest.DiscardResult(caller.Sessions.StartSession(t.Context(), request)))

		request.Project = "acme/missing"
		assert.ErrorContains(t, brokertest.DiscardResult(caller.Sessions.StartSession(t.Context(), request)),
			"an earlier one with the same request id may have")

		request.RequestId = "unused"
		broker.RequireStartRefused(caller, request, brokerv1.Reason_PROJECT_NOT_FOUND)
		request.RequestId = "with \x00"
		broker.RequireStartRefused(caller, request, brokerv1.Reason_INVALID_ARGUMENT)
	}

	// The guidance must not reveal that a user is unknown, and must allow for a rename since the earlier call.
	service, request := broker.NewClientAs("chat-service"), brokertest.NewStartRequest(brokertest.WorkerFlow, "true")
	request.OnBehalfOf, request.RequestId = "unknown", "unused"
	broker.RequireStartRefused(service, request, brokerv1.Reason_PROJECT_NOT_FOUND)
	request.RequestId = "used"
	assert.ErrorContains(t, brokertest.DiscardResult(service.Sessions.StartSession(t.Context(), request)), "may have")

	readToken := broker.CreateToken(&brokerv1.CreateTokenRequest{User: "developer", Scope: "read_api"})
	call := brokertest.BuildToolCall("start_duo_session", `{"project_id": 7, "goal": "x", "request_id": "unused"}`)
	assert.Contains(t, broker.PostMCP(readToken, call).Body, brokertest.NoSessionGuidance)
}
