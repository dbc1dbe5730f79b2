package integration

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/broker/client"
	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/integration/brokertest"
)

func TestService_InheritsNothingFromRemovedServiceWithItsName(t *testing.T) {
	t.Parallel()
	broker := brokertest.NewBroker(t)
	newServiceClient := func() *client.Client {
		return broker.NewClient(broker.CreateToken(&brokerv1.CreateTokenRequest{Service: "chat-service"}))
	}
	startSession := func(service *client.Client) *brokerv1.Session {
		request := brokertest.NewStartRequest(brokertest.WorkerFlow, "true")
		request.OnBehalfOf, request.RequestId = "developer", "request-1"
		response, err := service.Sessions.StartSession(t.Context(), request)
		require.NoError(t, err)
		return response.Session
	}
	oldSession := startSession(newServiceClient())
	renamedSetup := strings.ReplaceAll(brokertest.BaseSetup, "chat-service", "other-service")
	pruneRequest := &brokerv1.ApplyRequest{Content: []byte(renamedSetup), Prune: true, Force: true}
	require.NoError(t, brokertest.DiscardResult(broker.NewAdminClient().Admin.Apply(t.Context(), pruneRequest)))
	broker.ApplySetup(brokertest.BaseSetup)
	service := newServiceClient()

	_, err := service.Sessions.GetSession(t.Context(), &brokerv1.GetSessionRequest{SessionId: oldSession.Id})
	brokertest.RequireReason(t, err, brokerv1.Reason_SESSION_NOT_FOUND)
	newSession := startSession(service)
	assert.NotEqual(t, oldSession.Id, newSession.Id, "the request ID of the removed service")
	assert.Equal(t, "chat-service#2", newSession.StartedBy)
	assert.Equal(t, 1, broker.CountRows("audit_events WHERE actor = 'service:chat-service#2'"))

	broker.ApplySetup("services: [{ name: chat-service, can: [delegate], groups: [acme] }]")
	assert.Equal(t, []int64{newSession.Id}, listSessionIDs(t, service, &brokerv1.ListSessionsRequest{}))
	_, err = broker.ClaimSession("worker-service", oldSession.Id)
	assert.ErrorContains(t, err, "chat-service")
	_, err = broker.ClaimSession("worker-service", newSession.Id)
	assert.NoError(t, err)
}
