package chaos

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/integration/brokertest"
	"example.com/broker/internal/platform/postgres/embedded"
)

func TestBroker_RecoversFromPostgresFaults(t *testing.T) {
	t.Parallel()
	// A short heartbeat timeout makes the expiration job run often.
	h, database := startTwoReplicas(t, brokertest.BaseSetup, "BROKER_HEARTBEAT_TIMEOUT=6s")
	h.runFault("Postgres: connection closed between a commit and its response", func(w *workload) {
		for range selectByMode(1, 14) {
			dropCommitResponses(w, database)
		}
	})
	h.runFault("Postgres: LISTEN connection closed", func(w *workload) {
		for range selectByMode(1, 5) {
			terminateListenConnections(w, database)
		}
	})
	h.runFault("Postgres: high latency", func(*workload) {
		latencyMillis := selectByMode[int64](30, 400)
		removeLatency := database.addLatency(latencyMillis, latencyMillis)
		defer removeLatency()
		time.Sleep(selectByMode(500*time.Millisecond, 8*time.Second))
	})
	h.runFault("Postgres: sessions table locked", func(*workload) {
		conn := brokertest.HoldLock(t, database.getDirectURL(), "BEGIN; LOCK TABLE sessions IN EXCLUSIVE MODE")
		defer conn.Close(t.Context())
		time.Sleep(selectByMode(300*time.Millisecond, 12*time.Second))
	})
	h.runFault("Postgres: connection limit reached", func(w *workload) {
		w.injectUntilObserved(func() { database.execSQL("ALTER ROLE broker CONNECTION LIMIT 1", terminateConnectionsSQL) })
		database.execSQL("ALTER ROLE broker CONNECTION LIMIT -1")
	})
	h.runFault("Postgres: read-only", func(w *workload) {
		// As after a failover, the connections that are opened during the fault stay read-only after it.
		w.injectUntilObserved(func() {
			database.execSQL("ALTER ROLE broker SET default_transaction_read_only = on", terminateConnectionsSQL)
		})
		time.Sleep(300 * time.Millisecond)
		database.execSQL("ALTER ROLE broker RESET default_transaction_read_only")
	})
	h.runFault("Postgres: restart", func(w *workload) {
		for range selectByMode(1, 3) {
			w.injectUntilObserved(database.stopServer)
			database.startServer()
			w.waitForProgress()
		}
	})
	h.runFault("Postgres: crash", func(w *workload) {
		for range selectByMode(1, 3) {
			w.injectUntilObserved(func() { killPostgres(t, database.dataDirectory) })
			w.waitUntilStartSucceeds()
		}
		h.waitForExpirationPass()
	})
	if isLongRun { // the broker recovers from this fault only through timeouts
		h.runFault("Postgres: every open connection blackholed", func(w *workload) {
			w.injectUntilObserved(func() { database.bridge.generation.Add(1) })
			w.waitUntilStartSucceeds()
			h.waitForExpirationPass()
		})
	}
}

// dropCommitResponses drops the response to one commit of each kind of write.
func dropCommitResponses(w *workload, database *faultyPostgres) {
	for _, pattern := range []commitPattern{
		{substrings: []string{goalMarker}},
		{substrings: []string{string(writeClaim)}},
		{substrings: []string{string(writeQuestion)}, isInTransaction: true},
		{substrings: []string{string(writeAnswer)}, isInTransaction: true},
		{substrings: []string{"session.ended", string(writeFinish)}},
		{substrings: []string{"session.ended", string(writeCancel)}},
	} {
		initialCount := w.history.indeterminateCount.Load()
		database.bridge.dropResponseTo.Store(&pattern)
		brokertest.WaitUntil(w.harness.t, fmt.Sprint("a client loses the response to ", pattern.substrings), func() bool {
			return database.bridge.dropResponseTo.Load() == nil && w.history.indeterminateCount.Load() > initialCount
		})
	}
}

// terminateListenConnections cancels a session on one replica while the other, on which the session is watched, has no
// LISTEN connection. The watcher must still receive the change.
func terminateListenConnections(w *workload, database *faultyPostgres) {
	const isListener = "query = 'LISTEN broker'"
	t, cancelingReplica, watchedReplica := w.harness.t, w.harness.getReplica(0), w.harness.getReplica(1)
	areAllListening := func() bool {
		return w.harness.getDatabase().CountRows("pg_stat_activity WHERE "+isListener) == replicaCount
	}
	brokertest.WaitUntil(t, "both replicas listen", areAllListening)

	sessionID := cancelingReplica.StartRun("developer").SessionID
	ended, err := watchedReplica.NewClientAs("developer").Watch(t.Context(), sessionID,
		func(session *brokerv1.Session) error {
			if session.Status == brokertest.StatusRunning {
				database.execSQL(terminateConnectionsSQL + " AND " + isListener)
				w.cancelSession(cancelingReplica.NewClientAs("developer"), sessionID)
			}
			return nil
		})

	require.NoError(t, err)
	require.Equal(t, brokertest.StatusStopped, ended.Status)
	brokertest.WaitUntil(t, "both replicas listen again", areAllListening)
}

// TestBroker_RecoversFromEmbeddedDatabaseFaults has one replica, because a data directory allows no more.
func TestBroker_RecoversFromEmbeddedDatabaseFaults(t *testing.T) {
	t.Parallel()
	dataDirectory := t.TempDir()
	h := newHarness(t, "BROKER_DATA_DIR="+dataDirectory)
	h.getDatabaseURL = func() string {
		databaseURL, _, err := embedded.OpenExisting(t.Context(), dataDirectory)
		require.NoError(t, err)
		return databaseURL
	}
	h.startReplicas(0)
	h.getReplica(0).ApplySetup(brokertest.BaseSetup)

	h.runFault("Embedded database: SIGKILL of its broker", func(*workload) {
		for range selectByMode(1, 10) {
			h.sleepRandomDuration()
			h.killReplica(0)
			h.startReplicas(0)
		}
	})
	secondBroker := h.startServeProcess() // started early, so that its wait for the lock overlaps the next fault
	h.runFault("Embedded database: SIGKILL of Postgres", func(w *workload) {
		for range selectByMode(1, 3) {
			w.injectUntilObserved(func() { killPostgres(t, dataDirectory) })
			waitUntilReady(h.getReplica(0), "SIGKILL of Postgres")
		}
	})
	h.runFault("Embedded database: second broker on the data directory", func(*workload) {
		assert.Contains(t, secondBroker.RequireExitCode(brokertest.ExitFailure), "another broker is using "+dataDirectory)
	})
	h.getReplica(0).Process.Terminate()
	h.getReplica(0).Process.RequireSuccess()
}
