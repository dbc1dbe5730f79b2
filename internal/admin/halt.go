package admin

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"example.com/broker/internal/access"
	"example.com/broker/internal/directory"
	brokererrors "example.com/broker/internal/errors"
	"example.com/broker/internal/identity"
	"example.com/broker/internal/platform/postgres/store"
	"example.com/broker/internal/platform/text"
	"example.com/broker/internal/settings"
)

const (
	// maxHaltReasonCharacters limits the reason of a halt, which every refusal by that halt quotes.
	maxHaltReasonCharacters = 200
	// haltChangesPerMinute limits each user, because every change makes all concurrent starts authorize again.
	haltChangesPerMinute = 120
)

// Halt refuses new sessions and invalidates session tokens within target. It returns the active halts that caller may
// know. A target has one halt: an existing one is replaced to raise its authority, or to change its reason.
func (s *Service) Halt(
	ctx context.Context, caller *identity.Caller, target HaltTarget, reason string,
) ([]directory.Halt, error) {
	resolved, err := target.resolve(ctx, caller)
	if err != nil {
		return nil, err
	}
	halt := resolved.halt
	if halt.Reason = strings.TrimSpace(reason); text.SanitizeLine(halt.Reason, maxHaltReasonCharacters) != halt.Reason {
		rule := fmt.Sprintf("must be one line of at most %d characters", maxHaltReasonCharacters)
		return nil, brokererrors.NewInvalidField("reason", rule)
	}
	return s.updateHalts(ctx, resolved, func(ctx context.Context, tx *haltTx, halts []directory.Halt) error {
		index := slices.IndexFunc(halts, func(existing directory.Halt) bool {
			return existing.Scope == halt.Scope && existing.TargetID == halt.TargetID
		})
		if index >= 0 {
			existing := halts[index]
			isRepeat := existing.GetRank(resolved.chain) == halt.GetRank(resolved.chain) &&
				(halt.Reason == "" || halt.Reason == existing.Reason)
			if isRepeat || resolved.isOutrankedBy(existing) {
				return nil
			}
			if err := tx.queries.DeleteHalt(ctx, existing.ID); err != nil {
				return err
			}
		}
		tx.addEvent(store.AuditHalted, halt)
		return tx.queries.InsertHalt(ctx, store.InsertHaltParams{
			Scope: string(halt.Scope), TargetID: halt.TargetID, Name: halt.Name, Reason: halt.Reason,
			Authority: string(halt.Authority), OwnerGroupID: halt.OwnerGroupID,
		})
	})
}

// Resume removes the halt of exactly target, if there is one. It returns the remaining halts that caller may know.
func (s *Service) Resume(ctx context.Context, caller *identity.Caller, target HaltTarget) ([]directory.Halt, error) {
	return s.removeHalts(ctx, caller, target, 0)
}

// ResumeByID is Resume for only the halt haltID, so it never removes a later halt with the same target. For an
// operator, target is ignored.
func (s *Service) ResumeByID(ctx context.Context, caller *identity.Caller, target HaltTarget, haltID int64) error {
	if caller.Authorize(access.ActionAdminister) == nil {
		index := slices.IndexFunc(caller.View.Halts, func(halt directory.Halt) bool { return halt.ID == haltID })
		if index < 0 {
			return nil
		}
		target = NewHaltTarget(caller.View.Halts[index].Scope, caller.View.Halts[index].Name)
	}
	_, err := s.removeHalts(ctx, caller, target, haltID)
	return err
}

// removeHalts removes the halts of target, or only haltID of them unless that is 0.
func (s *Service) removeHalts(
	ctx context.Context, caller *identity.Caller, target HaltTarget, haltID int64,
) ([]directory.Halt, error) {
	resolved, err := target.resolveExisting(ctx, caller)
	if err != nil {
		return nil, err
	}
	return s.updateHalts(ctx, resolved, func(ctx context.Context, tx *haltTx, halts []directory.Halt) error {
		for _, halt := range halts {
			isOfTarget := caller.View.IsHaltOf(halt, resolved.halt) || (caller.User == nil && target.hasRecordedName(halt))
			if !isOfTarget || (haltID != 0 && halt.ID != haltID) {
				continue
			}
			if err := resolved.authorizeResume(halt); err != nil {
				return err
			}
			if err := tx.queries.DeleteHalt(ctx, halt.ID); err != nil {
				return err
			}
			halt.Reason = ""
			tx.addEvent(store.AuditResumed, halt)
		}
		return nil
	})
}

// haltTx is a transaction that changes the halts of target.
type haltTx struct {
	queries *store.Queries
	target  resolvedTarget
	events  []store.InsertAuditEventsParams
}

// addEvent queues the audit event of action on halt.
func (tx *haltTx) addEvent(action string, halt directory.Halt) {
	chain := tx.target.chain
	if !tx.target.caller.View.IsHaltOf(halt, tx.target.halt) { // another namespace has taken over the recorded name
		chain = nil
	}
	event := settings.NewAuditEvent(tx.target.caller, action, chain)
	switch {
	case halt.Scope == directory.HaltUser:
		event.UserID, event.Username = halt.TargetID, halt.Name
	case halt.Scope == directory.HaltProject && len(chain) == 0:
		event.ProjectID, event.ProjectPath = halt.TargetID, halt.Name
	case halt.Scope == directory.HaltGroup && len(chain) == 0:
		event.GroupIds = []int64{halt.TargetID}
	}
	if event.Detail = halt.String(); halt.Reason != "" {
		event.Detail += ": " + halt.Reason
	}
	tx.events = append(tx.events, event)
}

// updateHalts calls write with the stored halts, which cannot change meanwhile. If write adds an event, it records that
// and publishes the halts. It returns the resulting halts that the caller of target may know.
func (s *Service) updateHalts(
	ctx context.Context, target resolvedTarget, write func(context.Context, *haltTx, []directory.Halt) error,
) ([]directory.Halt, error) {
	if target.caller.User != nil {
		if err := s.haltLimiter.Consume(target.caller.GetLimitKey()); err != nil {
			return nil, err
		}
	}
	halts, err := s.db.Transact(ctx, func(ctx context.Context, queries *store.Queries) ([]directory.Halt, error) {
		if err := queries.LockHalts(ctx); err != nil {
			return nil, err
		}
		halts, err := directory.ReadHalts(ctx, queries)
		if err != nil {
			return nil, err
		}
		tx := &haltTx{queries: queries, target: target}
		if err := write(ctx, tx, halts); err != nil || len(tx.events) == 0 {
			return halts, err
		}
		if err := queries.RecordAuditEvents(ctx, tx.events...); err != nil {
			return nil, err
		}
		if halts, err = directory.ReadHalts(ctx, queries); err != nil {
			return nil, err
		}
		return halts, directory.PublishHalts(ctx, queries)
	})
	return target.filterVisibleHalts(halts), err
}
