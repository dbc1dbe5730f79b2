package integration

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/broker/client"
	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/integration/brokertest"
)

// TestSessionStateMachine_IsLinearizable applies random operations to a session, two at a time on two replicas. Their
// results and the session's status must match sessionModel for one of the two sequential orders.
func TestSessionStateMachine_IsLinearizable(t *testing.T) {
	t.Parallel()
	const seedCount, sessionsPerSeed, pairsPerSession = 4, 12, 8
	firstReplica := brokertest.NewBroker(t, "--claim-timeout=1h", "--heartbeat-timeout=1h")
	secondReplica := firstReplica.StartReplica()
	// Create the tokens before the goroutines use them.
	firstReplica.GetToken("worker-service")
	firstReplica.GetToken("developer")

	brokertest.RunConcurrently(seedCount, func(seed int) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			replicas := [2]*brokertest.Broker{firstReplica.ForTest(t), secondReplica.ForTest(t)}
			random := rand.New(rand.NewPCG(uint64(seed), 3))
			for range sessionsPerSeed {
				simulation := startSessionSimulation(replicas, random)
				simulation.runOperationPairs(pairsPerSession)
				simulation.checkAuditEventCount()
			}
			// Only one session for each seed times out, because waiting for the expiry job takes seconds.
			simulation := startSessionSimulation(replicas, random)
			simulation.runTimeout()
			simulation.checkAuditEventCount()
		})
	})

	activeCount := firstReplica.CountRows("sessions WHERE ended_at IS NULL")
	assert.Equal(t, []int{activeCount}, firstReplica.QueryColumn[int]("SELECT active FROM session_counts"))
}

type operationKind string

const (
	operationNone    operationKind = "none"
	operationClaim   operationKind = "claim"
	operationReport  operationKind = "report"
	operationAnswer  operationKind = "answer"
	operationCancel  operationKind = "cancel"
	operationTimeout operationKind = "timeout"
)

// sessionOperation is an action of a worker, a job, the session's owner or the expiry job.
type sessionOperation struct {
	kind operationKind
	// runIndex and status are the run that reports and the status that it reports, for operationReport.
	runIndex int
	status   brokerv1.SessionStatus
}

// sessionModel is the expected state of a session. It is written independently of the broker's transition table.
type sessionModel struct {
	status brokerv1.SessionStatus
	// runEndStatuses has one element for each run: the status whose report ended the run, or else 0.
	runEndStatuses  []brokerv1.SessionStatus
	auditEventCount int
}

func (m sessionModel) isQueuedOrRunning() bool {
	return m.status == brokertest.StatusCreated || m.status == brokertest.StatusRunning
}

func (m sessionModel) isWaitingForInput() bool {
	return m.status == brokertest.StatusInputRequired ||
		m.status == brokertest.StatusPlanApprovalRequired ||
		m.status == brokertest.StatusIdle
}

// withStatus returns m after a transition to status, which records one audit event.
func (m sessionModel) withStatus(status brokerv1.SessionStatus) sessionModel {
	m.status = status
	m.auditEventCount++
	return m
}

// applyOperation returns the state after operation, and whether operation succeeds. It does not modify m.
func (m sessionModel) applyOperation(operation sessionOperation) (next sessionModel, succeeds bool) {
	m.runEndStatuses = slices.Clone(m.runEndStatuses)
	switch operation.kind {
	case operationClaim:
		if m.status == brokertest.StatusCreated {
			m.runEndStatuses = append(m.runEndStatuses, 0)
			return m.withStatus(brokertest.StatusRunning), true
		}
	case operationReport:
		return m.applyReport(operation.runIndex, operation.status)
	case operationAnswer:
		if m.isWaitingForInput() {
			return m.withStatus(brokertest.StatusCreated), true
		}
	case operationCancel:
		if m.isWaitingForInput() || m.isQueuedOrRunning() {
			return m.withStatus(brokertest.StatusStopped), true
		}
		return m, m.status == brokertest.StatusStopped // Canceling is idempotent.
	case operationTimeout:
		if m.isQueuedOrRunning() {
			return m.withStatus(brokertest.StatusFailed), true
		}
	case operationNone:
	}
	return m, false
}

// applyReport is applyOperation for a report of status by the run runIndex.
func (m sessionModel) applyReport(runIndex int, status brokerv1.SessionStatus) (next sessionModel, succeeds bool) {
	isCurrentRun := m.status == brokertest.StatusRunning && runIndex == len(m.runEndStatuses)-1
	if !isCurrentRun {
		return m, m.runEndStatuses[runIndex] == status // A run that has ended can only repeat its last report.
	}
	if status == brokertest.StatusRunning {
		return m, true
	}
	m.runEndStatuses[runIndex] = status
	return m.withStatus(status), true
}

// sessionSimulation drives one real session and its model.
type sessionSimulation struct {
	replicas  [2]*brokertest.Broker
	random    *rand.Rand
	sessionID int64
	// runTokens has the session token of each run.
	runTokens []string
	model     sessionModel
}

// startSessionSimulation queues a session and returns its simulation.
func startSessionSimulation(replicas [2]*brokertest.Broker, random *rand.Rand) *sessionSimulation {
	return &sessionSimulation{
		replicas:  replicas,
		random:    random,
		sessionID: replicas[0].QueueSession("true"),
		model:     sessionModel{status: brokertest.StatusCreated, auditEventCount: 1},
	}
}

// weightedReportStatuses lists the statuses that a job reports. A status that is listed twice is twice as likely.
var weightedReportStatuses = []brokerv1.SessionStatus{
	brokertest.StatusRunning, brokertest.StatusRunning,
	brokertest.StatusInputRequired, brokertest.StatusInputRequired,
	brokertest.StatusPlanApprovalRequired,
	brokertest.StatusIdle, brokertest.StatusIdle,
	brokertest.StatusFinished,
	brokertest.StatusFailed,
}

// chooseOperation returns a random operation: 5% cancel, 25% answer, 30% claim and 40% report.
func (s *sessionSimulation) chooseOperation() sessionOperation {
	sample := s.random.IntN(20)
	switch {
	case sample == 0:
		return sessionOperation{kind: operationCancel}
	case sample < 6:
		return sessionOperation{kind: operationAnswer}
	case sample < 12 || len(s.runTokens) == 0:
		return sessionOperation{kind: operationClaim}
	}
	runIndex := len(s.runTokens) - 1
	reportsAsPreviousRun := s.random.IntN(4) == 3
	if reportsAsPreviousRun && runIndex > 0 {
		runIndex--
	}
	status := weightedReportStatuses[s.random.IntN(len(weightedReportStatuses))]
	return sessionOperation{kind: operationReport, runIndex: runIndex, status: status}
}

// sendOperation sends operation to broker. runToken is the session token if operation is a successful claim.
func (s *sessionSimulation) sendOperation(
	broker *brokertest.Broker, operation sessionOperation,
) (runToken string, succeeded bool) {
	var err error
	switch operation.kind {
	case operationClaim:
		var response *brokerv1.ClaimSessionResponse
		response, err = broker.ClaimSession("worker-service", s.sessionID)
		runToken = response.GetCredentials().GetToken()
	case operationReport:
		err = broker.ReportStatus(s.runTokens[operation.runIndex], operation.status, "A message.")
	case operationAnswer:
		err = broker.SendAnswer(broker.NewClientAs("developer"), s.sessionID, 0, "An answer.")
	case operationCancel:
		err = broker.CancelSession(broker.NewClientAs("developer"), s.sessionID)
	default:
		broker.T.Errorf("operation %q has no RPC", operation.kind)
	}
	assert.False(broker.T, client.IsTransient(err), "%s failed with a transient error: %v", operation.kind, err)
	return runToken, err == nil
}

// runOperationPairs sends pairCount pairs of concurrent operations, and checks each pair against the model.
func (s *sessionSimulation) runOperationPairs(pairCount int) {
	for range pairCount {
		operations := [2]sessionOperation{s.chooseOperation(), s.chooseOperation()}
		var runTokens [2]string
		var succeeded [2]bool
		brokertest.RunConcurrently(2, func(index int) {
			runTokens[index], succeeded[index] = s.sendOperation(s.replicas[index], operations[index])
		})
		for _, token := range runTokens {
			if token != "" {
				s.runTokens = append(s.runTokens, token)
			}
		}
		s.checkOperationPair(operations, succeeded)
	}
}

// runTimeout makes the session overdue while it is queued or running, waits until the expiry job ends it, and sends
// more operations.
func (s *sessionSimulation) runTimeout() {
	for s.random.IntN(2) == 0 && s.model.status == brokertest.StatusCreated {
		s.runOperationPairs(1)
	}
	if !s.model.isQueuedOrRunning() {
		return
	}
	broker := s.replicas[0]
	broker.ExecSQL("UPDATE sessions SET touched_at = now() - interval '2 hours' WHERE id = $1", s.sessionID)
	brokertest.WaitUntil(broker.T, "the session has expired", func() bool {
		// The expiry job suspends the timeouts after an outage, so record that it has run for a day without one.
		broker.ExecSQL("UPDATE sweep_clock SET swept_at = now(), steady_since = now() - interval '1 day'")
		return broker.GetSession(s.sessionID).Status != s.model.status
	})
	s.checkOperationPair([2]sessionOperation{{kind: operationTimeout}, {kind: operationNone}}, [2]bool{true, false})
	s.runOperationPairs(4)
}

// checkOperationPair finds an order of operations in which the model yields succeeded and the session's actual status,
// and advances the model in that order. It fails the test if there is none.
func (s *sessionSimulation) checkOperationPair(operations [2]sessionOperation, succeeded [2]bool) {
	broker := s.replicas[0]
	actualStatus := broker.GetSession(s.sessionID).Status
	for firstIndex := range 2 {
		secondIndex := 1 - firstIndex
		intermediate, firstSucceeds := s.model.applyOperation(operations[firstIndex])
		final, secondSucceeds := intermediate.applyOperation(operations[secondIndex])
		resultsMatch := firstSucceeds == succeeded[firstIndex] && secondSucceeds == succeeded[secondIndex]
		if resultsMatch && final.status == actualStatus {
			s.model = final
			return
		}
	}
	require.Failf(broker.T, "no sequential order matches the results",
		"model %+v, operations %+v, succeeded %v, actual status %s", s.model, operations, succeeded, actualStatus)
}

// checkAuditEventCount asserts that the session has one audit event for each transition of the model.
func (s *sessionSimulation) checkAuditEventCount() {
	broker := s.replicas[0]
	actual := broker.CountRows(fmt.Sprint("audit_events WHERE session_id = ", s.sessionID))
	assert.Equal(broker.T, s.model.auditEventCount, actual)
}
