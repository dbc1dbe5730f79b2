package chaos

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"example.com/broker/client"
	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/integration/brokertest"
	"example.com/broker/internal/api/rpc"
	brokererrors "example.com/broker/internal/errors"
)

const (
	// noReason is the reason of a success, or of an error that is not a refusal.
	noReason = brokerv1.Reason_REASON_UNSPECIFIED
	// unknownFinalStatus means that a response showed that a session has ended, but not in which status.
	unknownFinalStatus = brokerv1.SessionStatus_SESSION_STATUS_UNSPECIFIED
	// maxReportGap is the longest gap between two reports that counts as continuous. It is below every heartbeat timeout.
	maxReportGap = time.Second
)

// history records the responses that clients received. It is safe for concurrent use.
type history struct {
	requestCount, indeterminateCount atomic.Int64
	// hasWorkerProcesses means that real workers also claim and finish sessions, which the history does not record.
	hasWorkerProcesses bool

	mutex sync.Mutex
	// startsByGoal relies on each start having a unique goal.
	startsByGoal map[string]*observedStart
	sessionsByID map[int64]*observedSession
	violations   []string
}

// observedStart holds the responses to one start and to its retries.
type observedStart struct {
	acknowledgedIDs []int64
	// hasUnknownOutcome is set if an attempt got no response, or OUTCOME_UNKNOWN.
	hasUnknownOutcome bool
	// isDenied is set if the guidance of a response said that no session was started.
	isDenied bool
}

// observedSession holds what the responses said about one session.
type observedSession struct {
	claimCount, answerCount int
	// endedAt is when a client first observed that the session had ended. finalStatus is set if it observed the status.
	endedAt     time.Time
	finalStatus string
	// writeTimes holds the send time of each write that was acknowledged, or whose outcome is unknown.
	writeTimes map[writeKind][]time.Time
	// The runner of the latest run reported continuously from reportingFrom until reportingUntil.
	reportingFrom, reportingUntil time.Time
}

// writeKind is a change that a client can request. Its value is the audit action, or the end reason.
type writeKind string

const (
	writeClaim    writeKind = "session.claimed"
	writeQuestion writeKind = "session.asked"
	writeAnswer   writeKind = "session.answered"
	writeFinish   writeKind = "completed"
	writeCancel   writeKind = "canceled"
)

// sendFunc sends one request, and returns the session in the response, if there is one.
type sendFunc func(context.Context) (*brokerv1.Session, error)

func newHistory() *history {
	return &history{startsByGoal: map[string]*observedStart{}, sessionsByID: map[int64]*observedSession{}}
}

func getReason(err error) brokerv1.Reason {
	if refusal := client.RefusalOf(err); refusal != nil {
		return refusal.Reason
	}
	return noReason
}

// newRPCError returns the error that an RPC client receives for a refusal with reason.
func newRPCError(reason brokerv1.Reason) error {
	return rpc.ToConnectError(&brokererrors.Refusal{Reason: reason})
}

// isOutcomeUnknown reports whether a write that failed with err may have been committed.
func isOutcomeUnknown(err error) bool {
	reason := getReason(err)
	return err != nil && (reason == noReason || reason == brokerv1.Reason_OUTCOME_UNKNOWN)
}

// addViolation records a violation. The text before the first colon is its kind.
func (h *history) addViolation(format string, args ...any) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	h.violations = append(h.violations, fmt.Sprintf(format, args...))
}

// recordResponse counts one response to call, and reports whether it is definitive. err must be nil, indicate an outage,
// or have one of expectedReasons, which are the refusals that the call could also get without a fault.
func (h *history) recordResponse(call string, err error, expectedReasons ...brokerv1.Reason) (isDefinitive bool) {
	h.requestCount.Add(1)
	reason := getReason(err)
	switch {
	case err == nil || slices.Contains(expectedReasons, reason):
	case isOutcomeUnknown(err) || reason == brokerv1.Reason_DEPENDENCY_UNAVAILABLE:
		h.indeterminateCount.Add(1)
		return false
	default:
		h.addViolation("unexpected reason: %s got %s: %v", call, reason, err)
	}
	return true
}

// recordStart records that an attempt to start goal returned sessionID and err.
func (h *history) recordStart(goal string, sessionID int64, err error) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if h.startsByGoal[goal] == nil {
		h.startsByGoal[goal] = &observedStart{}
	}
	start := h.startsByGoal[goal]
	switch {
	case err == nil:
		start.acknowledgedIDs = append(start.acknowledgedIDs, sessionID)
	case strings.Contains(err.Error(), brokertest.NoSessionGuidance):
		start.isDenied = true
	case isOutcomeUnknown(err):
		start.hasUnknownOutcome = true
	}
}

// updateSession calls update with the observations of sessionID, while holding the mutex.
func (h *history) updateSession(sessionID int64, update func(*observedSession)) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if h.sessionsByID[sessionID] == nil {
		h.sessionsByID[sessionID] = &observedSession{writeTimes: map[writeKind][]time.Time{}}
	}
	update(h.sessionsByID[sessionID])
}

// recordStatus records that the response to a request that was sent at sentAt showed sessionID in status.
func (h *history) recordStatus(sessionID int64, status brokerv1.SessionStatus, sentAt time.Time) {
	var hasChangedAfterEnd bool
	h.updateSession(sessionID, func(observed *observedSession) {
		switch status {
		case brokertest.StatusFinished, brokertest.StatusFailed, brokertest.StatusStopped:
			hasChangedAfterEnd = observed.finalStatus != "" && observed.finalStatus != client.Word(status)
			observed.finalStatus = client.Word(status)
		case unknownFinalStatus:
		default:
			hasChangedAfterEnd = !observed.endedAt.IsZero() && observed.endedAt.Before(sentAt)
			return
		}
		if observed.endedAt.IsZero() {
			observed.endedAt = time.Now()
		}
	})
	if hasChangedAfterEnd {
		h.addViolation("change after end: session %d had the status %s", sessionID, status)
	}
}

// trackWrites wraps send, so that each attempt that may have changed sessionID is recorded as a write of kind.
func (h *history) trackWrites(sessionID int64, kind writeKind, send sendFunc) sendFunc {
	return func(ctx context.Context) (*brokerv1.Session, error) {
		sentAt := time.Now()
		session, err := send(ctx)
		if err == nil || isOutcomeUnknown(err) {
			h.updateSession(sessionID, func(observed *observedSession) {
				observed.writeTimes[kind] = append(observed.writeTimes[kind], sentAt)
			})
		}
		return session, err
	}
}

// recordRunStart records that the runner of sessionID has received its token.
func (h *history) recordRunStart(sessionID int64) {
	now := time.Now()
	h.updateSession(sessionID, func(observed *observedSession) {
		observed.reportingFrom, observed.reportingUntil = now, now
	})
}

// recordReport records that a report for sessionID, which was sent at sentAt, has just completed. After a gap in the
// reports, a heartbeat timeout is legitimate, so the period of continuous reports is not extended.
func (h *history) recordReport(sessionID int64, sentAt time.Time) {
	h.updateSession(sessionID, func(observed *observedSession) {
		if sentAt.Sub(observed.reportingUntil) < maxReportGap {
			observed.reportingUntil = time.Now()
		}
	})
}
