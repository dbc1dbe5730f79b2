package chaos

import (
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"example.com/broker/client"
	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/integration/brokertest"
)

const (
	clientCount = 4
	// requestDelay is how long a client sleeps before each request.
	requestDelay = 40 * time.Millisecond
)

// workload is a set of clients that run random scenarios, and record each response in history.
type workload struct {
	harness *harness
	history *history

	// owners are two users who may start sessions.
	owners                    []*client.Client
	reporter, worker, gateway *client.Client
	// mcpToken belongs to owners[0].
	mcpToken string

	scenarioCount atomic.Int64
	isStopping    atomic.Bool
	clients       sync.WaitGroup
}

// scenario is one sequence of requests of owner. If useRequestID is set, its start is idempotent.
type scenario func(owner *client.Client, useRequestID bool)

func startWorkload(h *harness) *workload {
	w := &workload{
		harness:  h,
		history:  newHistory(),
		owners:   []*client.Client{h.newClientAs("developer"), h.newClientAs("colleague")},
		reporter: h.newClientAs("reporter"),
		worker:   h.newClientAs("worker-service"),
		gateway:  h.newClientAs("gateway-service"),
		mcpToken: h.getReplica(0).GetToken("developer"),
	}
	// A scenario that is listed twice is selected twice as often.
	scenarios := []scenario{
		w.runDeniedStart,
		w.runWorkerSession,
		w.runCanceledSession,
		w.runCanceledSession,
		w.runMCPSession,
	}
	if h.includesOrbitQueries {
		scenarios = append(scenarios, w.runOrbitQuery, w.runOrbitQuery)
	}
	for range clientCount {
		random := h.newRandom()
		w.clients.Go(func() {
			for !w.isStopping.Load() {
				runScenario := scenarios[random.IntN(len(scenarios))]
				runScenario(w.owners[random.IntN(len(w.owners))], random.IntN(2) == 0)
				w.scenarioCount.Add(1)
			}
		})
	}
	return w
}

// stop waits until each client has completed its current scenario.
func (w *workload) stop() {
	w.isStopping.Store(true)
	w.clients.Wait()
}

// waitForProgress waits until the clients have completed several more scenarios.
func (w *workload) waitForProgress() {
	targetCount := w.scenarioCount.Load() + selectByMode[int64](2, 16)
	brokertest.WaitUntil(w.harness.t, "the clients complete scenarios", func() bool {
		return w.scenarioCount.Load() >= targetCount
	})
}

// injectUntilObserved calls injectFault, sleeps, and then waits until a client has had an indeterminate response.
func (w *workload) injectUntilObserved(injectFault func()) {
	initialCount := w.history.indeterminateCount.Load()
	injectFault()
	time.Sleep(selectByMode(200*time.Millisecond, 3*time.Second))
	brokertest.WaitUntil(w.harness.t, "a client observes the fault", func() bool {
		return w.history.indeterminateCount.Load() > initialCount
	})
}

// waitUntilStartSucceeds retries an idempotent start, and therefore returns once the broker has recovered.
func (w *workload) waitUntilStartSucceeds() { w.startSession(w.owners[0], brokertest.CallerFlow, true) }

// sendHeartbeatsDuringOutage claims two runs, sends heartbeats for one of them, and calls causeOutage. The other run
// must then time out, and the run that sends heartbeats must stay live.
func (w *workload) sendHeartbeatsDuringOutage(causeOutage func()) {
	abandonedID := w.startSession(w.owners[0], brokertest.WorkerFlow, true).GetSession().GetId()
	reportingID := w.startSession(w.owners[0], brokertest.WorkerFlow, true).GetSession().GetId()
	token := w.claimSession(reportingID)
	sendHeartbeat := func() bool { return w.reportStatus(reportingID, token, brokertest.StatusRunning) }

	var isDone atomic.Bool
	var heartbeats sync.WaitGroup
	heartbeats.Go(func() {
		for !isDone.Load() && sendHeartbeat() {
			time.Sleep(200 * time.Millisecond)
		}
	})
	defer heartbeats.Wait()
	defer isDone.Store(true)
	w.claimSession(abandonedID)
	sendHeartbeat()

	causeOutage()

	timedOutSession := fmt.Sprint("sessions WHERE end_reason = 'heartbeat_lost' AND id = ", abandonedID)
	brokertest.WaitUntil(w.harness.t, "the run without heartbeats times out", func() bool {
		return w.harness.getDatabase().CountRows(timedOutSession) == 1
	})
	if !sendHeartbeat() {
		w.history.addViolation("ended by outage: session %d sent heartbeats throughout", reportingID)
	}
}

// retryUntilDefinitive calls send until it gets a definitive response, and reports whether that was a success. call
// names the request, and sessionID is its session or 0. See history.recordResponse for expectedReasons.
func (w *workload) retryUntilDefinitive(
	call string, sessionID int64, send sendFunc, expectedReasons ...brokerv1.Reason,
) bool {
	deadline := time.Now().Add(2 * brokertest.WaitTimeout)
	for time.Now().Before(deadline) && !w.harness.t.Failed() {
		time.Sleep(requestDelay)
		sentAt := time.Now()
		session, err := send(w.harness.t.Context())
		if session != nil {
			w.history.recordStatus(session.Id, session.Status, sentAt)
		} else if getReason(err) == brokerv1.Reason_SESSION_ENDED {
			w.history.recordStatus(sessionID, unknownFinalStatus, sentAt)
		}
		if w.history.recordResponse(call, err, expectedReasons...) {
			return err == nil
		}
	}
	w.history.addViolation("no definitive response: %s", call)
	return false
}
