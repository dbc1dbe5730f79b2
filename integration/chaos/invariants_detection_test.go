package chaos

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/integration/brokertest"
)

// historyBuilder changes a real broker, and records in a history whatever response a test chooses.
type historyBuilder struct {
	broker  *brokertest.Broker
	history *history
}

// startSession queues a session for goal, and records the acknowledgement.
func (b historyBuilder) startSession(goal string) int64 {
	sessionID := b.broker.QueueSession(goal)
	b.history.recordStart(goal, sessionID, nil)
	return sessionID
}

// recordWrite calls write as a tracked write of kind, and returns its error.
func (b historyBuilder) recordWrite(sessionID int64, kind writeKind, write func() error) error {
	send := b.history.trackWrites(sessionID, kind, func(context.Context) (*brokerv1.Session, error) {
		return &brokerv1.Session{}, write()
	})
	return brokertest.DiscardResult(send(b.broker.Context()))
}

// cancelSession cancels sessionID successfully, and records recordedErr as the response.
func (b historyBuilder) cancelSession(sessionID int64, recordedErr error) {
	err := b.recordWrite(sessionID, writeCancel, func() error {
		require.NoError(b.broker.T, b.broker.CancelSession(b.broker.NewClientAs("developer"), sessionID))
		return recordedErr
	})
	require.Equal(b.broker.T, recordedErr, err)
}

// endSessionInDatabase ends sessionID with endReason, as a background job would.
func (b historyBuilder) endSessionInDatabase(sessionID int64, endReason string) {
	b.broker.ExecSQL(`
		WITH ended AS (
			UPDATE sessions SET status = 'failed', end_reason = $2, ended_at = now() WHERE id = $1 RETURNING id, owner_id
		), counted AS (
			UPDATE session_counts SET active = active - 1 WHERE owner_id = (SELECT owner_id FROM ended)
		)
		INSERT INTO audit_events (action, actor, session_id) SELECT 'session.ended', 'broker', id FROM ended`,
		sessionID, endReason)
}

func TestFindViolations_DetectsEachKind(t *testing.T) {
	t.Parallel()
	broker, history := brokertest.NewBroker(t), newHistory()
	builder := historyBuilder{broker: broker, history: history}

	// A consistent history has no violations.
	unauditedID, claimedID := builder.startSession("unaudited"), builder.startSession("claimed")
	canceledID, answeredID := builder.startSession("canceled"), builder.startSession("answered")
	builder.startSession("duplicated")
	require.NoError(t, builder.recordWrite(claimedID, writeClaim, func() error {
		return brokertest.DiscardResult(broker.ClaimSession("worker-service", claimedID))
	}))
	builder.cancelSession(canceledID, nil)
	builder.cancelSession(builder.startSession("unknown outcome"), newRPCError(brokerv1.Reason_OUTCOME_UNKNOWN))
	timedOutID := builder.startSession("timed out")
	history.recordRunStart(timedOutID)
	builder.endSessionInDatabase(timedOutID, "heartbeat_lost")
	require.Empty(t, history.findViolations(broker))

	var expectedKinds []string
	expectViolations := func(kinds ...string) { expectedKinds = append(expectedKinds, kinds...) }

	broker.ExecSQL("DELETE FROM audit_events WHERE session_id = $1", unauditedID)
	expectViolations("missing audit event")

	broker.ExecSQL("INSERT INTO audit_events (action, actor, session_id) VALUES ('session.claimed', '', $1)", claimedID)
	expectViolations("duplicate claim", "unacknowledged write")

	broker.ExecSQL("UPDATE sessions SET status = 'running', ended_at = NULL WHERE id = $1", canceledID)
	expectViolations("change after end", "wrong session count")

	history.updateSession(answeredID, func(observed *observedSession) { observed.answerCount++ })
	expectViolations("lost answer")

	history.recordStart("lost", 1<<40, nil)
	expectViolations("lost start")

	broker.QueueSession("duplicated")
	expectViolations("duplicate start")

	deniedRequest := brokertest.NewStartRequest(brokertest.WorkerFlow, "denied")
	_, denialErr := broker.NewClientAs("reporter").Sessions.StartSession(t.Context(), deniedRequest)
	broker.QueueSession("denied")
	history.recordStart("denied", 0, denialErr)
	history.recordResponse("start", denialErr)
	expectViolations("stored after denial", "unexpected reason")

	broker.QueueSession("refused")
	history.recordStart("refused", 0, newRPCError(brokerv1.Reason_UNAUTHENTICATED))
	expectViolations("stored after refusal")

	refusedCancelID := builder.startSession("refused cancel")
	builder.cancelSession(refusedCancelID, newRPCError(brokerv1.Reason_DEPENDENCY_UNAVAILABLE))
	builder.cancelSession(refusedCancelID, nil)
	expectViolations("unacknowledged write")

	builder.endSessionInDatabase(builder.startSession("access lost"), "access_lost")
	expectViolations("unexpected end reason")

	reportingID, reportSentAt := builder.startSession("reporting"), time.Now()
	history.recordRunStart(reportingID)
	builder.endSessionInDatabase(reportingID, "heartbeat_lost")
	history.recordReport(reportingID, reportSentAt)
	expectViolations("false heartbeat timeout")

	var actualKinds []string
	for _, violation := range history.findViolations(broker) {
		kind, _, _ := strings.Cut(violation, ":")
		actualKinds = append(actualKinds, kind)
	}
	assert.ElementsMatch(t, expectedKinds, actualKinds)
}
