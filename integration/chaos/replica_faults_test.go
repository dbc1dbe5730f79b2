package chaos

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/durationpb"

	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/integration/brokertest"
)

func TestBroker_RecoversFromReplicaFaults(t *testing.T) {
	t.Parallel()
	h, database := startTwoReplicas(t, brokertest.BaseSetup,
		"BROKER_SHUTDOWN_DELAY=500ms", fmt.Sprint("BROKER_ACTIVE_SESSIONS_PER_USER=", sessionLimit))
	h.runFault("Replicas: concurrent migration, and a newer schema", func(*workload) { checkMigrations(h) })
	h.runFault("Replicas: signing key rotation", func(w *workload) {
		for i := range selectByMode(2, 20) {
			rotateKeys(w, h.getReplica(i), h.getReplica(i+1))
			h.sleepRandomDuration()
		}
	})
	h.runFault("Replicas: role or token revoked on the other replica", func(w *workload) {
		for i := range selectByMode(4, 100) {
			revokeAccess(w, h.getReplica(i), h.getReplica(i+1))
		}
	})
	h.runFault("Clients: invalid and canceled starts in shared batches", func(w *workload) {
		checkBatchIsolation(w, database)
	})
	h.runFault("Replicas: rolling SIGTERM", func(w *workload) {
		for i := range selectByMode(2, 20) {
			// On a busy machine the probe can miss the shutdown delay. The round is then repeated.
			brokertest.WaitUntil(t, "a replica is observed to be unready", func() bool {
				h.sleepRandomDuration()
				wasUnready := terminateBusyReplica(w, i%replicaCount)
				h.startReplicas(i % replicaCount)
				return wasUnready
			})
		}
	})
	h.runFault("Replicas: SIGKILL", func(*workload) {
		for range selectByMode(3, 20) {
			h.sleepRandomDuration()
			index := h.random.IntN(replicaCount)
			h.killReplica(index)
			h.startReplicas(index)
		}
		if isLongRun { // this waits until the lease of a killed River leader has expired
			h.waitForExpirationPass()
		}
	})
}

// checkMigrations checks that the replicas of h initialized the database once, and that a newer schema is rejected.
func checkMigrations(h *harness) {
	database := h.getDatabase()
	assert.Zero(
		h.t,
		database.CountRows("(SELECT FROM goose_db_version GROUP BY version_id HAVING count(*) > 1) repeated"),
	)
	assert.Equal(h.t, 1, database.CountRows("signing_keys"))

	database.ExecSQL("INSERT INTO goose_db_version (version_id, is_applied) VALUES (9999, true)")
	assert.Contains(h.t, h.startServeProcess().RequireExitCode(brokertest.ExitFailure), "schema version 9999")
	database.ExecSQL("DELETE FROM goose_db_version WHERE version_id = 9999")
}

// rotateKeys rotates the signing key on writer. reader must accept the tokens of both the old and the new key.
func rotateKeys(w *workload, writer, reader *brokertest.Broker) {
	oldKeyRun := w.harness.getReplica(0).StartRun("developer")
	request := &brokerv1.RotateKeysRequest{SignAfter: durationpb.New(0)}
	_, err := writer.NewAdminClient().Admin.RotateKeys(writer.Context(), request)
	require.NoError(writer.T, err)
	for _, run := range []brokertest.Run{writer.StartRun("developer"), oldKeyRun} {
		if !reader.Introspect(run.Token).Active {
			w.history.addViolation("valid token rejected: session %d", run.SessionID)
		}
	}
}

// revokeAccess lowers a role and revokes a token on writer. reader must apply each change to its next request.
func revokeAccess(w *workload, writer, reader *brokertest.Broker) {
	const otherMembers = "duo: developer, developer: developer, colleague: developer"
	token := writer.CreateToken(&brokerv1.CreateTokenRequest{User: "outsider"})
	checkDryRun := func(expected brokerv1.Reason) {
		request := brokertest.NewStartRequest(brokertest.CallerFlow, "Only a dry run.")
		request.ValidateOnly = true
		_, err := reader.NewClient(token).Sessions.StartSession(reader.Context(), request)
		w.history.requestCount.Add(1)
		if getReason(err) != expected || (err == nil) != (expected == noReason) {
			w.history.addViolation("stale decision: expected %s, got %v", expected, err)
		}
	}

	writer.ApplySetup(brokertest.BuildAcmeSetup(otherMembers+", outsider: developer", ""))
	checkDryRun(noReason)
	writer.ApplySetup(brokertest.BuildAcmeSetup(otherMembers+", outsider: reporter", ""))
	checkDryRun(brokerv1.Reason_ROLE_TOO_LOW)
	_, err := writer.NewAdminClient().Admin.RevokeTokens(
		writer.Context(),
		&brokerv1.RevokeTokensRequest{User: "outsider"},
	)
	require.NoError(writer.T, err)
	checkDryRun(brokerv1.Reason_UNAUTHENTICATED)
}
