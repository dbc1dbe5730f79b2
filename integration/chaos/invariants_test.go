package chaos

import (
	"slices"
	"strings"
	"time"

	"example.com/broker/integration/brokertest"
)

// storedSessionsQuery selects each session as the JSON form of storedSession.
const storedSessionsQuery = `
	SELECT json_build_object(
		'id', id, 'goal', goal, 'status', status, 'endReason', end_reason,
		'hasEnded', ended_at IS NOT NULL, 'answerCount', answers,
		'auditActions', ARRAY(SELECT action FROM audit_events WHERE session_id = sessions.id ORDER BY audit_events.id),
		'writeTimes', (SELECT json_object_agg(kind, times) FROM (
			SELECT replace(action, 'session.ended', end_reason::text) AS kind,
				array_agg(happened_at ORDER BY happened_at) AS times
			FROM audit_events WHERE session_id = sessions.id GROUP BY 1) AS kinds))
	FROM sessions`

// miscountedOwnersQuery selects the owners whose stored count differs from their number of active sessions.
const miscountedOwnersQuery = `
	SELECT owner_id FROM session_counts
	FULL JOIN (SELECT owner_id, count(*) AS actual FROM sessions WHERE ended_at IS NULL GROUP BY owner_id) AS counted
		USING (owner_id)
	WHERE coalesce(active, 0) <> coalesce(actual, 0)`

// storedSession is a row of the table sessions, with its audit events.
type storedSession struct {
	ID                      int64
	Goal, Status, EndReason string
	HasEnded                bool
	AnswerCount             int
	// AuditActions holds the action of each audit event, oldest first.
	AuditActions []string
	// WriteTimes holds the times of the audit events. The key of the event "session.ended" is the end reason.
	WriteTimes map[writeKind][]time.Time
}

func (s storedSession) countEvents(action string) int {
	return strings.Count(strings.Join(s.AuditActions, " "), action)
}

// findViolations compares h with database, and returns every violation. The clients must have stopped.
func (h *history) findViolations(database *brokertest.Broker) []string {
	storedIDsByGoal := map[string][]int64{}
	for _, stored := range database.QueryColumn[storedSession](storedSessionsQuery) {
		storedIDsByGoal[stored.Goal] = append(storedIDsByGoal[stored.Goal], stored.ID)
		if h.startsByGoal[stored.Goal] == nil {
			continue
		}
		var observed observedSession
		h.updateSession(stored.ID, func(current *observedSession) { observed = *current })
		h.checkLifecycle(stored, observed)
		h.checkWrites(stored, observed)
		h.checkEndReason(stored, observed)
	}
	for goal, start := range h.startsByGoal {
		h.checkStart(goal, start, storedIDsByGoal[goal])
	}
	for _, ownerID := range database.QueryColumn[int64](miscountedOwnersQuery) {
		h.addViolation("wrong session count: owner %d", ownerID)
	}
	return h.violations
}

// checkStart compares the responses to the start of goal with storedIDs, the sessions that have that goal.
func (h *history) checkStart(goal string, start *observedStart, storedIDs []int64) {
	isStored := len(storedIDs) > 0
	switch {
	case len(storedIDs) > 1:
		h.addViolation("duplicate start: %q has the sessions %v", goal, storedIDs)
	case slices.ContainsFunc(start.acknowledgedIDs, func(id int64) bool { return !slices.Contains(storedIDs, id) }):
		h.addViolation("lost start: %q was acknowledged as %v, and is stored as %v", goal, start.acknowledgedIDs, storedIDs)
	case isStored && start.isDenied:
		h.addViolation("stored after denial: %q got %q, and is session %v", goal, brokertest.NoSessionGuidance, storedIDs)
	case isStored && len(start.acknowledgedIDs) == 0 && !start.hasUnknownOutcome:
		h.addViolation("stored after refusal: %q is session %v", goal, storedIDs)
	}
}

// checkLifecycle checks that the audit trail is complete, that each run was claimed once, that no answer was lost, and
// that the session did not change after its end.
func (h *history) checkLifecycle(stored storedSession, observed observedSession) {
	claimEventCount := stored.countEvents(string(writeClaim))
	endEventIndex := slices.Index(stored.AuditActions, "session.ended")
	hasEndEvent := endEventIndex >= 0

	lacksEndEvent := stored.HasEnded && !hasEndEvent
	if stored.countEvents("session.started") != 1 || lacksEndEvent || observed.claimCount > claimEventCount {
		h.addViolation("missing audit event: %+v", stored)
	}
	if runCount := stored.AnswerCount + 1; max(observed.claimCount, claimEventCount) > runCount {
		h.addViolation("duplicate claim: %+v had %d successful claims", stored, observed.claimCount)
	}
	if observed.answerCount > stored.AnswerCount {
		h.addViolation("lost answer: %+v", stored)
	}

	hasEventAfterEnd := hasEndEvent && endEventIndex < len(stored.AuditActions)-1
	isActiveAfterEnd := !stored.HasEnded && (hasEndEvent || !observed.endedAt.IsZero())
	hasOtherFinalStatus := observed.finalStatus != "" && observed.finalStatus != stored.Status
	if hasEventAfterEnd || isActiveAfterEnd || hasOtherFinalStatus {
		h.addViolation("change after end: %+v, observed as %q", stored, observed.finalStatus)
	}
}

// checkWrites requires a distinct recorded attempt for each stored write. The attempt must precede the write: a retry
// is also acknowledged, and would otherwise hide a write that was committed but reported as refused.
func (h *history) checkWrites(stored storedSession, observed observedSession) {
	kinds := []writeKind{writeQuestion, writeAnswer, writeCancel}
	if !h.hasWorkerProcesses {
		kinds = append(kinds, writeClaim, writeFinish)
	}
	for _, kind := range kinds {
		sendTimes := slices.SortedFunc(slices.Values(observed.writeTimes[kind]), time.Time.Compare)
		for i, storedAt := range stored.WriteTimes[kind] {
			if i >= len(sendTimes) || storedAt.Before(sendTimes[i].Truncate(time.Microsecond)) {
				h.addViolation("unacknowledged write: %s of session %d", kind, stored.ID)
			}
		}
	}
}

// checkEndReason allows a session to end only at a client's request, or because its runner stopped reporting. In
// particular, no fault may end it as access_lost.
func (h *history) checkEndReason(stored storedSession, observed observedSession) {
	switch endReason := writeKind(stored.EndReason); endReason {
	case "none", writeFinish, writeCancel:
	case "heartbeat_lost":
		wasReporting := func(endedAt time.Time) bool {
			return observed.reportingFrom.Before(endedAt) && endedAt.Before(observed.reportingUntil)
		}
		if slices.ContainsFunc(stored.WriteTimes[endReason], wasReporting) {
			h.addViolation("false heartbeat timeout: the runner of session %d was reporting", stored.ID)
		}
	default:
		h.addViolation("unexpected end reason: session %d ended as %s", stored.ID, endReason)
	}
}
