package integration

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/integration/brokertest"
)

func TestListSessions_FiltersByOwnerAndFlow(t *testing.T) {
	t.Parallel()
	broker := brokertest.NewBroker(t)
	workerFlowID := broker.QueueSession("true")
	callerFlowID := broker.StartRun("colleague").SessionID
	listAs := func(username, owner, flow string) []int64 {
		request := &brokerv1.ListSessionsRequest{Project: "acme/web/shop", Owner: owner, Flow: flow}
		return listSessionIDs(t, broker.NewClientAs(username), request)
	}

	assert.Equal(t, []int64{callerFlowID}, listAs("maintainer", "colleague", ""))
	assert.Equal(t, []int64{callerFlowID}, listAs("maintainer", "#105", ""))
	assert.Equal(t, []int64{workerFlowID}, listAs("maintainer", "", brokertest.WorkerFlow))
	assert.Empty(t, listAs("maintainer", "colleague", brokertest.WorkerFlow))
	assert.Empty(t, listAs("maintainer", "unknown", ""))
	assert.Empty(t, listAs("developer", "colleague", ""), "a Developer lists only their own sessions")
}

func TestListAuditEvents_FindsUserAfterUsernameIsReused(t *testing.T) {
	t.Parallel()
	broker := brokertest.NewBroker(t)
	sessionID := broker.StartRun("colleague").SessionID
	broker.ApplySetup("users: [{ id: 105, username: renamed, email: renamed@example.com }, " +
		"{ id: 106, username: colleague, email: colleague@example.com }]")
	listStarts := func(user, actor string) (sessionIDs []int64) {
		request := &brokerv1.ListAuditEventsRequest{User: user, Actor: actor, Action: "session.started"}
		response, err := broker.NewAdminClient().Admin.ListAuditEvents(t.Context(), request)
		require.NoError(t, err)
		for _, event := range response.Events {
			sessionIDs = append(sessionIDs, event.SessionId)
		}
		return sessionIDs
	}

	assert.Empty(t, listStarts("colleague", ""))
	for _, user := range []string{"#105", "105", "renamed", "duo"} {
		assert.Equal(t, []int64{sessionID}, listStarts(user, ""), user)
	}
	assert.Equal(t, []int64{sessionID}, listStarts("", "user:colleague"))
	assert.Empty(t, listStarts("", "service:colleague"))
	_, err := broker.NewAdminClient().Admin.ListAuditEvents(t.Context(), &brokerv1.ListAuditEventsRequest{Action: "halt"})
	assert.ErrorContains(t, err, "broker.halted")
}
