package session

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"
)

const (
	// The bounds of the delay before an authorization that failed without a decision is retried.
	minClaimBackoff = time.Second
	maxClaimBackoff = 30 * time.Second
	// backoffRetention is how long an elapsed backoff is kept while no worker asks for its runs.
	backoffRetention = 10 * time.Minute
)

// claimExclusions tracks the queued runs that one replica must not offer to a worker at the moment.
type claimExclusions struct {
	mutex sync.Mutex
	// reservations maps the ID of a session that a worker is authorizing to the Done channel of that attempt.
	reservations map[int64]<-chan struct{}
	// backoffs is keyed by formatOwnerKey for a failed authorization, and by formatFlowKey for a halt.
	backoffs map[string]claimBackoff
}

type claimBackoff struct {
	delay   time.Duration
	retryAt time.Time
}

func newClaimExclusions() claimExclusions {
	return claimExclusions{reservations: map[int64]<-chan struct{}{}, backoffs: map[string]claimBackoff{}}
}

// addReservation excludes the session sessionID until done is closed.
func (e *claimExclusions) addReservation(sessionID int64, done <-chan struct{}) {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	e.reservations[sessionID] = done
}

// excludeHaltedFlow excludes the runs with the project and the flow of session for minClaimBackoff.
func (e *claimExclusions) excludeHaltedFlow(session *Session) {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	e.backoffs[formatFlowKey(session)] = claimBackoff{retryAt: time.Now().Add(minClaimBackoff)}
}

// extendBackoff excludes the runs with the project, flow and owner of session, whose authorization has the same inputs.
// It returns the delay, which doubles with each call.
func (e *claimExclusions) extendBackoff(session *Session) time.Duration {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	key := formatOwnerKey(session)
	delay := min(max(2*e.backoffs[key].delay, minClaimBackoff), maxClaimBackoff)
	e.backoffs[key] = claimBackoff{delay: delay, retryAt: time.Now().Add(delay)}
	return delay
}

// beginRetry reports whether the last authorization of session failed. If so, it excludes its runs until the next call
// of extendBackoff or endBackoff, or for maxClaimBackoff.
func (e *claimExclusions) beginRetry(session *Session) bool {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	if len(e.backoffs) == 0 {
		return false
	}
	key := formatOwnerKey(session)
	backoff, hasFailed := e.backoffs[key]
	if hasFailed {
		e.backoffs[key] = claimBackoff{delay: backoff.delay, retryAt: time.Now().Add(maxClaimBackoff)}
	}
	return hasFailed
}

// endBackoff reverses extendBackoff and beginRetry.
func (e *claimExclusions) endBackoff(session *Session) {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	delete(e.backoffs, formatOwnerKey(session))
}

// listExclusions returns the reserved sessions and the keys of the active backoffs. It removes the expired entries.
func (e *claimExclusions) listExclusions() (sessionIDs []int64, backoffKeys []string) {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	for sessionID, done := range e.reservations {
		select {
		case <-done:
			delete(e.reservations, sessionID)
		default:
		}
	}
	for key, backoff := range e.backoffs {
		if remaining := time.Until(backoff.retryAt); remaining > 0 {
			backoffKeys = append(backoffKeys, key)
		} else if remaining < -backoffRetention {
			delete(e.backoffs, key)
		}
	}
	return slices.Collect(maps.Keys(e.reservations)), backoffKeys
}

// hasExclusions reports whether the last query may have skipped a run that becomes available without a notification.
func (e *claimExclusions) hasExclusions() bool {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	for _, backoff := range e.backoffs {
		if time.Since(backoff.retryAt) < minClaimBackoff {
			return true
		}
	}
	return len(e.reservations) > 0
}

// formatFlowKey and formatOwnerKey return the keys that the query ListQueuedRuns compares with excluded_keys.
func formatFlowKey(session *Session) string {
	return fmt.Sprintf("%d/%d", session.Project.ID, session.Flow.ID)
}

func formatOwnerKey(session *Session) string {
	return formatFlowKey(session) + "/" + formatID(session.Owner.ID)
}
