package integration

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/integration/brokertest"
)

// claimNextRun claims any run as the service workerName, and waits for one for at most waitSeconds.
func claimNextRun(broker *brokertest.Broker, workerName string, waitSeconds int32) *brokerv1.ClaimSessionResponse {
	broker.T.Helper()
	request := &brokerv1.ClaimSessionRequest{WaitSeconds: waitSeconds}
	claimed, err := broker.NewClientAs(workerName).Runs.ClaimSession(broker.Context(), request)
	require.NoError(broker.T, err)
	return claimed
}

// queueSessionAs starts brokertest.WorkerFlow as the user username, and returns the session ID.
func queueSessionAs(broker *brokertest.Broker, username string) int64 {
	broker.T.Helper()
	request := brokertest.NewStartRequest(brokertest.WorkerFlow, "true")
	started, err := broker.NewClientAs(username).Sessions.StartSession(broker.Context(), request)
	require.NoError(broker.T, err)
	return started.Session.Id
}

// expireClaimTimeout backdates the queued run of sessionID by the SQL interval age, and returns the session once the
// broker has renewed its claim timeout or ended it.
func expireClaimTimeout(broker *brokertest.Broker, sessionID int64, age string) *brokerv1.Session {
	broker.T.Helper()
	broker.ExecSQL(
		"UPDATE sessions SET updated_at = now() - $2::text::interval, touched_at = now() - $2::text::interval "+
			"WHERE id = $1",
		sessionID,
		age,
	)
	brokertest.WaitUntil(broker.T, "the expiration job has handled the run", func() bool {
		broker.ExecSQL("UPDATE sweep_clock SET steady_since = '2000-01-01'") // ends the grace period after the startup
		return broker.QueryColumn[bool]("SELECT touched_at > now() - interval '1 minute' FROM sessions WHERE id = $1",
			sessionID)[0]
	})
	return broker.GetSession(sessionID)
}

func TestClaimQueue_AlternatesBetweenOwnersOnEachReplica(t *testing.T) {
	t.Parallel()
	broker := brokertest.NewBroker(t)
	replicas := []*brokertest.Broker{broker, broker.StartReplica()}
	for range 4 {
		queueSessionAs(broker, "developer")
	}
	queueSessionAs(broker, "colleague")
	queueSessionAs(broker, "colleague")

	var actualIDs []int64
	for index := range 6 {
		actualIDs = append(actualIDs, claimNextRun(replicas[index%2], "worker-service", 0).GetSession().GetId())
	}

	assert.Equal(t, []int64{1, 2, 5, 6, 3, 4}, actualIDs)
}

func TestClaimTimeout_IsRenewedWhileAnotherOwnerOccupiesWorkers(t *testing.T) {
	t.Parallel()
	const notClaimed = brokerv1.EndReason_END_REASON_NOT_CLAIMED
	broker := brokertest.NewBroker(t)
	_, backlogID := queueSessionAs(broker, "developer"), queueSessionAs(broker, "developer")
	claimNextRun(broker, "worker-service", 0)
	waitingID := queueSessionAs(broker, "colleague")

	assert.Equal(t, brokertest.StatusCreated, expireClaimTimeout(broker, waitingID, "1 hour").Status)
	assert.Equal(t, notClaimed, expireClaimTimeout(broker, backlogID, "1 hour").EndReason,
		"a run that waits for the jobs of its own owner must expire")

	broker.ApplySetup("services: [{ name: worker-service, can: [work], groups: [acme], flows: [triage] }]")
	assert.Equal(t, notClaimed, expireClaimTimeout(broker, waitingID, "1 hour").EndReason,
		"a run that the busy worker may not claim must expire")
}
