package chaos

import (
	"context"
	"strings"
	"sync"
	"time"

	"example.com/broker/client"
	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/integration/brokertest"
)

// orbitRowText is the only row of the fake Orbit.
const orbitRowText = "a row of the graph"

var orbitQueryMessage = brokertest.BuildToolCall("query_graph", `{"query": {"query_type": "traversal"}}`)

// runDeniedStart sends a start as a Reporter, which must never succeed.
func (w *workload) runDeniedStart(_ *client.Client, useRequestID bool) {
	started := w.startSession(w.reporter, brokertest.WorkerFlow, useRequestID, brokerv1.Reason_ROLE_TOO_LOW)
	if started != nil {
		w.history.addViolation("unexpected success: a Reporter started session %d", started.Session.Id)
	}
}

// runWorkerSession completes a session of two runs, with a question between them.
func (w *workload) runWorkerSession(owner *client.Client, useRequestID bool) {
	sessionID := w.startSession(owner, brokertest.WorkerFlow, useRequestID).GetSession().GetId()
	if sessionID == 0 {
		return
	}
	token := w.claimSession(sessionID)
	hasAsked := token != "" &&
		w.reportStatus(sessionID, token, brokertest.StatusRunning) &&
		w.reportStatus(sessionID, token, brokertest.StatusInputRequired)
	if !hasAsked {
		return
	}
	w.answerSession(owner, sessionID)
	if token = w.claimSession(sessionID); token != "" {
		w.reportStatus(sessionID, token, brokertest.StatusFinished)
		w.authorizeToken(sessionID, token)
	}
}

// runCanceledSession watches a session whose runner is the caller, and checks its token before and after canceling it.
func (w *workload) runCanceledSession(owner *client.Client, useRequestID bool) {
	started := w.startSession(owner, brokertest.CallerFlow, useRequestID)
	if started == nil {
		return
	}
	sessionID, token := started.Session.Id, started.GetCredentials().GetToken()
	var watcher sync.WaitGroup
	defer watcher.Wait()
	watchCtx, cancelWatch := context.WithCancel(w.harness.t.Context())
	defer cancelWatch()
	watcher.Go(func() {
		sentAt := time.Now()
		_, err := owner.Watch(watchCtx, sessionID, func(session *brokerv1.Session) error {
			w.history.recordStatus(sessionID, session.Status, sentAt)
			return nil
		})
		if err == nil || watchCtx.Err() == nil {
			w.history.recordResponse("watch", err)
		}
	})
	w.authorizeToken(sessionID, token)
	w.cancelSession(owner, sessionID)
	w.authorizeToken(sessionID, token)
}

// runMCPSession queues a session over MCP, and cancels it.
func (w *workload) runMCPSession(_ *client.Client, useRequestID bool) {
	if started := w.sendStart(
		w.startOverMCP,
		newUniqueStartRequest(brokertest.WorkerFlow, useRequestID),
	); started != nil {
		w.cancelSession(w.owners[0], started.Session.Id)
	}
}

// runOrbitQuery retries a query until it succeeds. A success must contain orbitRowText.
func (w *workload) runOrbitQuery(*client.Client, bool) {
	w.retryUntilDefinitive("Orbit query", 0, func(ctx context.Context) (*brokerv1.Session, error) {
		result, err := w.callTool(ctx, orbitQueryMessage)
		isOutOfCredits := getReason(err) == brokerv1.Reason_UPSTREAM_REFUSED && strings.Contains(result.Text, "credits")
		switch {
		case isOutOfCredits && w.harness.expectsExhaustedCredits:
			err = newRPCError(brokerv1.Reason_DEPENDENCY_UNAVAILABLE) // so that the query is retried
		case err == nil && !strings.Contains(result.Text, orbitRowText):
			w.history.addViolation("unexpected result: an Orbit query got %s", result.Text)
		}
		return nil, err
	})
}
