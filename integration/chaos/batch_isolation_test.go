package chaos

import (
	"context"
	"net/http/httptrace"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stretchr/testify/require"

	"example.com/broker/client"
	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/integration/brokertest"
)

// sessionLimit exceeds the number of sessions that TestBroker_RecoversFromReplicaFaults leaves active for one user.
var sessionLimit = selectByMode(60, 400)

// batchingLatency delays the responses of the database, so that concurrent starts share batches.
const batchingLatency = 10 * time.Millisecond

// checkBatchIsolation mixes invalid and canceled starts with those of w. No dependency fails, so every other request
// must get a definitive response.
func checkBatchIsolation(w *workload, database *faultyPostgres) {
	h := w.harness
	for range sessionLimit - 1 {
		h.getReplica(0).StartRun("maintainer")
	}
	removeLatency := database.addLatency(batchingLatency.Milliseconds(), 0)
	defer removeLatency()
	ownerNearLimit, random := h.newClientAs("maintainer"), h.newRandom()

	var isDone atomic.Bool
	var clients sync.WaitGroup
	stopClients := func() {
		isDone.Store(true)
		clients.Wait()
	}
	defer stopClients()
	for _, runScenario := range []func(){
		func() { w.runCanceledStart(time.Duration(random.Int64N(int64(2 * batchingLatency)))) },
		func() { w.runRaceForLastSlot(ownerNearLimit) },
		w.runReusedRequestID,
	} {
		clients.Go(func() {
			runScenario()
			for !isDone.Load() {
				runScenario()
			}
		})
	}
	for i := range selectByMode(3, 30) {
		w.runRevokedTokenStart(h.getReplica(i))
	}
	stopClients()

	if count := w.history.indeterminateCount.Load(); count > 0 {
		w.history.addViolation("batch not isolated: %d requests got an indeterminate response", count)
	}
}

// runCanceledStart disconnects delay after sending a start. The retry must find the session, or create it.
func (w *workload) runCanceledStart(delay time.Duration) {
	owner, request := w.owners[0], newUniqueStartRequest(brokertest.CallerFlow, true)
	ctx, cancel := context.WithCancel(w.harness.t.Context())
	defer cancel()
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		WroteRequest: func(httptrace.WroteRequestInfo) { time.AfterFunc(delay, cancel) },
	})
	response, err := owner.Sessions.StartSession(ctx, request)
	w.history.requestCount.Add(1)
	w.history.recordStart(request.Goal, response.GetSession().GetId(), err)
	if started := w.sendStart(owner.Sessions.StartSession, request); started != nil {
		w.cancelSession(owner, started.Session.Id)
	}
}

// runRaceForLastSlot sends concurrent starts for an owner who is one session below the limit. They violate the limit's
// constraint, which fails the statement of the whole batch. Exactly one must succeed.
func (w *workload) runRaceForLastSlot(owner *client.Client) {
	const startCount = 6
	startedIDs := make(chan int64, startCount)
	brokertest.RunConcurrently(startCount, func(int) {
		started := w.startSession(owner, brokertest.CallerFlow, false, brokerv1.Reason_SESSION_LIMIT_REACHED)
		if started != nil {
			startedIDs <- started.Session.Id
		}
	})
	close(startedIDs)
	if len(startedIDs) != 1 {
		w.history.addViolation("session limit not enforced: expected 1 successful start, got %d", len(startedIDs))
	}
	for sessionID := range startedIDs {
		w.cancelSession(owner, sessionID)
	}
}

// runReusedRequestID sends two goals with one request ID. The second must be refused.
func (w *workload) runReusedRequestID() {
	owner := w.owners[1]
	first, second := newUniqueStartRequest(
		brokertest.CallerFlow,
		true,
	), newUniqueStartRequest(
		brokertest.CallerFlow,
		true,
	)
	second.RequestId = first.RequestId
	started := w.sendStart(owner.Sessions.StartSession, first)
	if started == nil {
		return
	}
	if reused := w.sendStart(owner.Sessions.StartSession, second, brokerv1.Reason_REQUEST_ID_REUSED); reused != nil {
		w.history.addViolation("unexpected success: a reused request ID got session %d", reused.Session.Id)
	}
	w.cancelSession(owner, started.Session.Id)
}

// runRevokedTokenStart uses a new token on each replica, so that both cache it, and then revokes it on revoker. Only the
// INSERT can refuse the starts that follow.
func (w *workload) runRevokedTokenStart(revoker *brokertest.Broker) {
	ctx, admin := revoker.Context(), revoker.NewAdminClient().Admin
	created, err := admin.CreateToken(ctx, &brokerv1.CreateTokenRequest{User: "colleague"})
	require.NoError(revoker.T, err)
	var owners [replicaCount]*client.Client
	for i := range owners {
		owners[i] = w.harness.getReplica(i).NewClient(created.Secret)
		if started := w.startSession(owners[i], brokertest.CallerFlow, false); started != nil {
			w.cancelSession(owners[i], started.Session.Id)
		}
	}

	_, err = admin.RevokeTokens(ctx, &brokerv1.RevokeTokensRequest{Id: created.Token.Id})
	require.NoError(revoker.T, err)
	brokertest.RunConcurrently(replicaCount, func(i int) {
		// startSession would sleep first, which lets the replica observe the revocation through another request.
		request := newUniqueStartRequest(brokertest.CallerFlow, false)
		response, err := owners[i].Sessions.StartSession(ctx, request)
		w.history.recordStart(request.Goal, response.GetSession().GetId(), err)
		w.history.recordResponse("start with a revoked token", err, brokerv1.Reason_UNAUTHENTICATED)
		if err == nil {
			w.history.addViolation("unexpected success: a revoked token started session %d", response.Session.Id)
		}
	})
}
