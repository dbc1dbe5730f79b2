package integration

import (
	"io"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/broker/client"
	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/gen/broker/v1/brokerv1connect"
	"example.com/broker/integration/brokertest"
)

// listSessionIDs sends request as caller, follows all page tokens, and returns the IDs of the sessions.
func listSessionIDs(t *testing.T, caller *client.Client, request *brokerv1.ListSessionsRequest) []int64 {
	t.Helper()
	var sessionIDs []int64
	for {
		page, err := caller.Sessions.ListSessions(t.Context(), request)
		require.NoError(t, err)
		for _, session := range page.Sessions {
			sessionIDs = append(sessionIDs, session.Id)
		}
		if page.NextPageToken == "" {
			return sessionIDs
		}
		request.PageToken = page.NextPageToken
	}
}

// filterReadableSessions returns the sessionIDs that caller can get. All others must be refused as SESSION_NOT_FOUND.
func filterReadableSessions(t *testing.T, caller *client.Client, sessionIDs []int64) []int64 {
	t.Helper()
	var readableIDs []int64
	for _, sessionID := range sessionIDs {
		_, err := caller.Sessions.GetSession(t.Context(), &brokerv1.GetSessionRequest{SessionId: sessionID})
		if err != nil {
			brokertest.RequireReason(t, err, brokerv1.Reason_SESSION_NOT_FOUND)
			continue
		}
		readableIDs = append(readableIDs, sessionID)
	}
	return readableIDs
}

func TestListSessions_ReturnsWhatGetSessionAllows(t *testing.T) {
	t.Parallel()
	broker := brokertest.NewBroker(t)
	developerRun := broker.StartRun("developer")
	delegatedID := startDelegatedSession(broker, "chat-service", brokertest.WorkerFlow).Session.Id
	colleagueID := broker.StartRun("colleague").SessionID
	const missingID = 999
	allIDs := []int64{colleagueID, delegatedID, developerRun.SessionID}
	developerIDs := []int64{delegatedID, developerRun.SessionID}
	developer := broker.NewClientAs("developer")

	for _, test := range []struct {
		name          string
		caller        *client.Client
		developerRole string // The role is not changed if this is empty.
		expected      []int64
	}{
		{name: "owner", caller: developer, expected: developerIDs},
		{name: "maintainer", caller: broker.NewClientAs("maintainer"), expected: allIDs},
		{name: "admin", caller: broker.NewAdminClient(), expected: allIDs},
		{name: "another member", caller: broker.NewClientAs("reporter")},
		{name: "service that started one", caller: broker.NewClientAs("chat-service"), expected: []int64{delegatedID}},
		{name: "another service", caller: broker.NewClientAs("mute-service")},
		{name: "session token", caller: broker.NewClient(developerRun.Token), expected: []int64{developerRun.SessionID}},
		{name: "owner demoted to reporter", caller: developer, developerRole: "reporter", expected: developerIDs},
		{name: "owner demoted to guest", caller: developer, developerRole: "guest"},
	} {
		t.Run(test.name, func(t *testing.T) {
			if test.developerRole != "" {
				broker.ForTest(t).ApplySetup(brokertest.BuildDeveloperRoleSetup(test.developerRole))
			}
			assert.Equal(t, test.expected, filterReadableSessions(t, test.caller, slices.Concat(allIDs, []int64{missingID})))
			request := &brokerv1.ListSessionsRequest{Project: brokertest.ShopPath, PageSize: 1}
			assert.Equal(t, test.expected, listSessionIDs(t, test.caller, request))
		})
	}
}

func TestListSessions_FiltersAndPaginates(t *testing.T) {
	t.Parallel()
	broker := brokertest.NewBroker(t)
	developer := broker.NewClientAs("developer")
	oldestID, middleID, newestID := broker.QueueSession("1"), broker.QueueSession("2"), broker.QueueSession("3")
	beforeCancel := broker.GetSession(newestID).UpdateTime
	require.NoError(t, broker.CancelSession(developer, oldestID))
	firstPage, err := developer.Sessions.ListSessions(t.Context(), &brokerv1.ListSessionsRequest{PageSize: 2})
	require.NoError(t, err)

	t.Run("by update time", func(t *testing.T) {
		request := &brokerv1.ListSessionsRequest{UpdatedAfter: beforeCancel}
		assert.Equal(t, []int64{oldestID}, listSessionIDs(t, developer, request))
	})
	t.Run("by status", func(t *testing.T) {
		statuses := []brokerv1.SessionStatus{brokertest.StatusCreated, brokertest.StatusRunning}
		request := &brokerv1.ListSessionsRequest{Statuses: statuses}
		assert.Equal(t, []int64{newestID, middleID}, listSessionIDs(t, developer, request))
	})
	t.Run("a new session does not shift the next page", func(t *testing.T) {
		broker.ForTest(t).QueueSession("4")
		request := &brokerv1.ListSessionsRequest{PageToken: firstPage.NextPageToken}
		assert.Equal(t, []int64{oldestID}, listSessionIDs(t, developer, request))
	})
	for name, request := range map[string]*brokerv1.ListSessionsRequest{
		"page token of another filter": {PageToken: firstPage.NextPageToken, Project: brokertest.ShopPath},
		"malformed page token":         {PageToken: "not a token"},
		"negative page size":           {PageSize: -1},
		"unknown status":               {Statuses: []brokerv1.SessionStatus{99}},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := developer.Sessions.ListSessions(t.Context(), request)
			brokertest.RequireReason(t, err, brokerv1.Reason_INVALID_ARGUMENT)
		})
	}
}

func TestWatchSession_StreamsChangesFromAnotherReplica(t *testing.T) {
	t.Parallel()
	broker := brokertest.NewBroker(t)
	otherReplica := broker.StartReplica()
	run := broker.StartRun("developer")
	openWatchAs := func(username string) brokerv1connect.SessionServiceWatchSessionClientStream {
		stream, err := brokertest.OpenWatch(t.Context(), otherReplica.NewClientAs(username).Sessions, run.SessionID)
		require.NoError(t, err)
		t.Cleanup(func() { _ = stream.Close() })
		return stream
	}
	ownerStream, maintainerStream := openWatchAs("developer"), openWatchAs("maintainer")
	reportAndReceive := func(status brokerv1.SessionStatus, message string) *brokerv1.WatchSessionResponse {
		require.NoError(t, broker.ReportStatus(run.Token, status, message))
		response, err := ownerStream.Receive()
		require.NoError(t, err)
		return response
	}

	// Each message is authorized, so the stream of a removed member ends with the next change.
	broker.ApplySetup("groups: [{ id: 10, path: acme, members: { developer: developer, duo: developer } }]")
	assert.Equal(t, "In progress.", reportAndReceive(brokertest.StatusRunning, "In progress.").Session.Message)
	_, err := maintainerStream.Receive()
	brokertest.RequireReason(t, err, brokerv1.Reason_SESSION_NOT_FOUND)

	assert.True(t, reportAndReceive(brokertest.StatusRunning, "").Keepalive, "a heartbeat is not a change")

	assert.Equal(t, brokertest.StatusFinished, reportAndReceive(brokertest.StatusFinished, "Done.").Session.Status)
	_, err = ownerStream.Receive()
	require.ErrorIs(t, err, io.EOF)
}
