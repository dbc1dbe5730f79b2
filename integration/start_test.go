package integration

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"connectrpc.com/connect/v2"
	"connectrpc.com/connect/v2/connecthttp"
	"connectrpc.com/grpcreflect/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/reflect/protoreflect"

	"example.com/broker/client"
	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/integration/brokertest"
)

// maxGoalBytes is the size limit of a goal in UTF-8.
const maxGoalBytes = 130_048

func TestStartSession_WorksOverEachProtocol(t *testing.T) {
	t.Parallel()
	broker := brokertest.NewBroker(t)
	longestGoal := strings.Repeat("é", maxGoalBytes/len("é"))
	for name, protocol := range map[string]connecthttp.Option{
		"Connect with JSON": connecthttp.WithProtoJSON(),
		"Connect with gzip": connecthttp.WithSendGzip(),
		"gRPC":              connecthttp.WithGRPC(),
		"gRPC-Web":          connecthttp.WithGRPCWeb(),
	} {
		t.Run(name, func(t *testing.T) {
			broker := broker.ForTest(t)
			request := &brokerv1.StartSessionRequest{Project: "ACME/Web/Shop", Goal: longestGoal}
			response, err := newHTTP2Client(broker, "developer", protocol).StartSession(t.Context(), request)
			require.NoError(t, err)
			assert.Equal(t, brokertest.StatusCreated, response.Session.Status)
			assert.Equal(t, brokertest.WorkerFlow, response.Session.Flow)
			assert.Nil(t, response.Credentials, "only the worker receives the token of a worker flow")
			assert.Equal(t, longestGoal, broker.GetSession(response.Session.Id).Goal)

			_, err = newHTTP2Client(
				broker,
				"reporter",
				protocol,
			).StartSession(t.Context(), brokertest.NewStartRequest("", "g"))
			brokertest.RequireReason(t, err, brokerv1.Reason_ROLE_TOO_LOW)
		})
	}

	t.Run("gRPC reflection", func(t *testing.T) {
		httpClient := &http.Client{Transport: newH2CTransport(t)}
		grpcClient := connect.NewClient(connecthttp.NewTransport(httpClient, broker.URL, connecthttp.WithGRPC()))
		stream := grpcreflect.NewClient(grpcClient).NewStream(t.Context())
		services, err := stream.ListServices()
		require.NoError(t, err)
		assert.Contains(t, services, protoreflect.FullName("broker.v1.SessionService"))
		require.NoError(t, stream.Close())
	})
	t.Run("health checks", func(t *testing.T) { assertReady(broker.ForTest(t)) })
}

func TestStartSession_UsesVersionOfNearestConsumer(t *testing.T) {
	t.Parallel()
	broker := brokertest.NewBroker(t)
	// The project acme/web/shop pins version 1.0.0, and its group pins 1.10.
	const projectConsumerID, groupConsumerID = 774, 50
	broker.ApplySetup(
		brokertest.BuildCallerFlowSetup("group: acme, versions: [{ version: 1.0.0 }, { version: 1.10 }]"),
		brokertest.BuildAcmeSettingsSetup("flows: [{ id: 50, flow: triage, version: 1.10, service_account: duo }]"),
	)

	for _, test := range []struct {
		name            string
		request         *brokerv1.StartSessionRequest
		expectedVersion string
	}{
		{"flow name", &brokerv1.StartSessionRequest{Project: "7", Flow: "TRIAGE"}, "1.0.0"},
		{"flow ID", &brokerv1.StartSessionRequest{Project: "7", FlowId: 2}, "1.0.0"},
		{"consumer ID", &brokerv1.StartSessionRequest{Project: "7", ConsumerId: projectConsumerID}, "1.0.0"},
		{"inherited flow name", &brokerv1.StartSessionRequest{Project: "8", Flow: "triage"}, "1.10"},
		{"inherited consumer ID", &brokerv1.StartSessionRequest{Project: "8", ConsumerId: groupConsumerID}, "1.10"},
	} {
		t.Run(test.name, func(t *testing.T) {
			test.request.Goal = "Fix it."
			response, err := startSessionAs(broker.ForTest(t), "developer", test.request)
			require.NoError(t, err)
			assert.Equal(t, test.expectedVersion, response.Session.FlowVersion)
		})
	}

	t.Run("overridden consumer ID", func(t *testing.T) {
		broker := broker.ForTest(t)
		request := &brokerv1.StartSessionRequest{Project: "7", ConsumerId: groupConsumerID, Goal: "Fix it."}
		refusal := broker.RequireStartRefused(broker.NewClientAs("developer"), request, brokerv1.Reason_FLOW_NOT_FOUND)
		assert.Equal(t, "developer/v1, triage", refusal.Metadata["startable_flows"])
	})
}

func TestStartSession_DryRunWritesNothing(t *testing.T) {
	t.Parallel()
	broker := brokertest.NewBroker(t)
	developer := broker.NewClientAs("developer")
	request := newCallerFlowRequest()
	request.ValidateOnly = true
	broker.RequireNoWrites(func() {
		response, err := developer.Sessions.StartSession(t.Context(), request)
		require.NoError(t, err)
		assert.Zero(t, response.Session.Id)
		assert.Nil(t, response.Credentials)
		assert.Equal(t, "duo", response.Session.ServiceAccount.Username)
	})
}

// newIdempotentRequest returns a request that starts the caller flow, always with the same request ID.
func newIdempotentRequest() *brokerv1.StartSessionRequest {
	request := newCallerFlowRequest()
	request.RequestId = "first"
	return request
}

func TestStartSession_ConcurrentRetriesCreateOneSession(t *testing.T) {
	t.Parallel()
	const requestCount = 50
	broker := brokertest.NewBroker(t, "--active-sessions-per-user=1")
	callers := []*client.Client{broker.NewClientAs("developer"), broker.StartReplica().NewClientAs("developer")}

	results := make([]string, requestCount)
	brokertest.RunConcurrently(requestCount, func(index int) {
		response, err := callers[index%len(callers)].Sessions.StartSession(t.Context(), newIdempotentRequest())
		if assert.NoError(t, err) {
			claims := parseSessionClaims(t, response.Credentials.GetToken())
			results[index] = fmt.Sprintf("session %d, token %s, expiry %v", response.Session.Id, claims.ID, claims.ExpiresAt)
		}
	})

	for _, result := range results {
		assert.Equal(t, results[0], result)
	}
	assert.Equal(t, 1, broker.CountRows("sessions"))
	assert.Equal(t, 1, broker.CountRows("audit_events WHERE action = 'session.started'"))
}

func TestStartSession_HandlesRepeatedRequestID(t *testing.T) {
	t.Parallel()
	broker := brokertest.NewBroker(t)
	original, err := startSessionAs(broker, "developer", newIdempotentRequest())
	require.NoError(t, err)

	t.Run("different request", func(t *testing.T) {
		otherGoal, otherFlow, otherProject := newIdempotentRequest(), newIdempotentRequest(), newIdempotentRequest()
		otherGoal.Goal = "Another goal."
		otherFlow.Flow = brokertest.WorkerFlow
		otherProject.Project = "acme/docs"
		for _, request := range []*brokerv1.StartSessionRequest{otherGoal, otherFlow, otherProject} {
			_, err := startSessionAs(broker.ForTest(t), "developer", request)
			refusal := brokertest.RequireReason(t, err, brokerv1.Reason_REQUEST_ID_REUSED)
			assert.NotContains(t, refusal.Guidance, brokertest.NoSessionGuidance)
		}
	})

	t.Run("different caller or owner", func(t *testing.T) {
		for callerName, onBehalfOf := range map[string]string{"colleague": "", "chat-service": "developer"} {
			request := newIdempotentRequest()
			request.OnBehalfOf = onBehalfOf
			response, err := startSessionAs(broker.ForTest(t), callerName, request)
			require.NoError(t, err)
			assert.NotEqual(t, original.Session.Id, response.Session.Id)
		}
	})

	t.Run("owner has lost the role", func(t *testing.T) {
		broker := broker.ForTest(t)
		broker.ApplySetup(brokertest.BuildDeveloperRoleSetup("reporter"))

		// The replay names the same project and flow by their IDs.
		replay := newIdempotentRequest()
		replay.Project, replay.Flow, replay.FlowId = "7", "", 2
		response, err := startSessionAs(broker, "developer", replay)
		require.NoError(t, err)
		assert.Equal(t, original.Session.Id, response.Session.Id)
		assert.Nil(t, response.Credentials, "the session token is invalid without the role")

		newRequest := newIdempotentRequest()
		newRequest.RequestId = "second"
		_, err = startSessionAs(broker, "developer", newRequest)
		refusal := brokertest.RequireReason(t, err, brokerv1.Reason_ROLE_TOO_LOW)
		assert.Contains(t, refusal.Guidance, brokertest.NoSessionGuidance)
	})

	t.Run("owner has left the project", func(t *testing.T) {
		broker := broker.ForTest(t)
		broker.ApplySetup(brokertest.BuildAcmeSetup("duo: developer", ""))
		_, err := startSessionAs(broker, "developer", newIdempotentRequest())
		refusal := brokertest.RequireReason(t, err, brokerv1.Reason_PROJECT_NOT_FOUND)
		assert.NotContains(t, refusal.Guidance, brokertest.NoSessionGuidance)
	})
}

func TestStartSession_EnforcesSessionLimitUnderConcurrency(t *testing.T) {
	t.Parallel()
	const limit, canceledCount = 7, 5
	broker := brokertest.NewBroker(t, fmt.Sprint("--active-sessions-per-user=", limit))
	otherReplica := broker.StartReplica()
	callers := []*client.Client{
		broker.NewClientAs("developer"), otherReplica.NewClientAs("developer"),
		broker.NewClientAs("colleague"), otherReplica.NewClientAs("colleague"),
	}
	startUntilLimit := func() {
		brokertest.RunConcurrently(80, func(index int) {
			_, err := callers[index%len(callers)].Sessions.StartSession(t.Context(), brokertest.NewStartRequest("", "true"))
			if err != nil {
				assert.Equal(t, brokerv1.Reason_SESSION_LIMIT_REACHED, client.RefusalOf(err).Reason)
			}
		})
		activeCounts := broker.QueryColumn[int]("SELECT count(*) FROM sessions WHERE ended_at IS NULL GROUP BY owner_id")
		assert.Equal(t, []int{limit, limit}, activeCounts)
	}

	startUntilLimit()
	for _, sessionID := range broker.QueryColumn[int64]("SELECT id FROM sessions LIMIT $1", canceledCount) {
		require.NoError(t, broker.CancelSession(broker.NewAdminClient(), sessionID))
	}
	startUntilLimit()
	assert.Equal(t, 2*limit+canceledCount, broker.CountRows("sessions"))
}

func TestStartSession_RefusesRoleLostBetweenAuthorizationAndInsert(t *testing.T) {
	t.Parallel()
	broker := brokertest.NewBroker(t)
	developer := broker.NewClientAs("developer")
	// This transaction demotes the developer as Apply would, and stays uncommitted.
	applyConn := brokertest.HoldLock(t, broker.Deployment.DatabaseURL, `
		BEGIN;
		UPDATE revision SET number = number + 1;
		UPDATE directory_entries SET definition = jsonb_set(definition, '{members,101}', '20')
		WHERE kind = 'group' AND key = '10'`)

	result := make(chan error, 1)
	go func() {
		_, err := developer.Sessions.StartSession(t.Context(), brokertest.NewStartRequest("", "true"))
		result <- err
	}()
	brokertest.WaitUntil(t, "the insert waits for the lock", func() bool {
		return broker.CountRows("pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'") > 0
	})
	_, err := applyConn.Exec(t.Context(), "COMMIT")
	require.NoError(t, err)

	brokertest.RequireReason(t, <-result, brokerv1.Reason_ROLE_TOO_LOW)
	assert.Zero(t, broker.CountRows("sessions"))
}
