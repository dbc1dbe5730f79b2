package admin

import (
	"context"
	"time"

	"example.com/broker/internal/directory"
	"example.com/broker/internal/identity"
	"example.com/broker/internal/platform/postgres/store"
	"example.com/broker/internal/session"
)

// haltCountTimeout bounds the count of a preview, so that a slow GitLab cannot delay an emergency stop for long.
const haltCountTimeout = 3 * time.Second

// SessionCounts holds the numbers of open sessions, by what a halt does to them.
type SessionCounts struct {
	// Running includes the runs that wait for the approval of a tool call. Waiting counts the sessions between two runs.
	Running, Queued, Waiting int64
}

// HaltStatus is the state of one target, as one caller sees it.
type HaltStatus struct {
	// Target is the halt that Halt would store, without a reason.
	Target directory.Halt
	// Halts holds the active halts that cover the whole target.
	Halts []ActiveHalt
	// CanHalt reports that the target itself has no halt of at least the caller's authority.
	CanHalt bool
}

// ActiveHalt is an element of HaltStatus.Halts.
type ActiveHalt struct {
	directory.Halt
	// CanResume reports that this is a halt of the target itself, which the caller may lift.
	CanResume bool
}

// GetHaltStatus returns the status of target, which caller must be allowed to halt.
func (s *Service) GetHaltStatus(ctx context.Context, caller *identity.Caller, target HaltTarget) (*HaltStatus, error) {
	resolved, err := target.resolve(ctx, caller)
	if err != nil {
		return nil, err
	}
	status := &HaltStatus{Target: resolved.halt, CanHalt: true}
	for _, halt := range caller.View.Halts {
		isOfTarget := caller.View.IsHaltOf(halt, resolved.halt)
		if !isOfTarget && !caller.View.HaltCoversNamespace(halt, resolved.chain) {
			continue
		}
		if isOfTarget && halt.GetRank(resolved.chain) >= resolved.halt.GetRank(resolved.chain) {
			status.CanHalt = false
		}
		status.Halts = append(status.Halts, ActiveHalt{Halt: halt, CanResume: isOfTarget && !resolved.isOutrankedBy(halt)})
	}
	return status, nil
}

// CountCoveredSessions returns the numbers of open sessions that a halt of target would cover.
func (s *Service) CountCoveredSessions(
	ctx context.Context, caller *identity.Caller, target HaltTarget,
) (SessionCounts, error) {
	resolved, err := target.resolve(ctx, caller)
	if err != nil {
		return SessionCounts{}, err
	}
	rows, err := s.db.Read(ctx, func(ctx context.Context, queries *store.Queries) ([]store.CountOpenSessionsRow, error) {
		return queries.CountOpenSessions(ctx)
	})
	if err != nil {
		return SessionCounts{}, err
	}
	lookupCtx, cancel := context.WithTimeout(ctx, haltCountTimeout)
	defer cancel()
	var counts SessionCounts
	for _, row := range rows {
		binding := directory.SessionBinding{ProjectID: row.ProjectID, FlowID: row.FlowID, OwnerID: row.OwnerID}
		isCovered, err := caller.View.HaltCoversSession(lookupCtx, resolved.halt, binding)
		if err != nil {
			return SessionCounts{}, err
		}
		if isCovered {
			counts.addSessions(session.Status(row.Status), row.SessionCount)
		}
	}
	return counts, nil
}

func (c *SessionCounts) addSessions(status session.Status, count int64) {
	switch {
	case status.HasLiveRun():
		c.Running += count
	case status == session.StatusCreated:
		c.Queued += count
	default:
		c.Waiting += count
	}
}
