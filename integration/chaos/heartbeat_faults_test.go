package chaos

import (
	"fmt"
	"testing"
	"time"

	"example.com/broker/integration/brokertest"
)

func TestHeartbeatTimeout_EndsOnlyAbandonedRuns(t *testing.T) {
	t.Parallel()
	h, database := startTwoReplicas(t, brokertest.BaseSetup, fmt.Sprint("BROKER_HEARTBEAT_TIMEOUT=", heartbeatTimeout))
	h.waitForExpirationPass()
	h.runFault("Postgres: down for longer than the heartbeat timeout", func(w *workload) {
		w.sendHeartbeatsDuringOutage(func() {
			database.stopServer()
			time.Sleep(outageDuration)
			database.startServer()
		})
	})
	h.runFault("Worker: SIGKILL", func(w *workload) {
		w.history.hasWorkerProcesses = true
		for range selectByMode(2, 20) {
			sessionID := w.startSession(w.owners[0], brokertest.WorkerFlow, true).GetSession().GetId()
			worker := h.getReplica(0).StartWorker("--jobs", "8")
			brokertest.WaitUntil(t, "the worker claims the session", func() bool {
				return h.getReplica(0).GetSession(sessionID).Status != brokertest.StatusCreated
			})
			h.sleepRandomDuration()
			worker.Kill()
		}
		const abandonedRunsQuery = "SELECT id FROM sessions WHERE status = 'running' AND runner = 'worker' AND touched_at < $1"
		killedAt := time.Now()
		brokertest.WaitUntil(t, "the runs of the killed workers end", func() bool {
			return len(h.getDatabase().QueryColumn[int64](abandonedRunsQuery, killedAt)) == 0
		})
	})
}
