package session

import (
	"context"
	"fmt"
	"slices"

	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/internal/access"
	brokererrors "example.com/broker/internal/errors"
	"example.com/broker/internal/identity"
	"example.com/broker/internal/platform/cache"
	"example.com/broker/internal/platform/postgres"
	"example.com/broker/internal/platform/postgres/store"
	"example.com/broker/internal/platform/text"
)

const (
	maxRefusedActionCharacters   = 200
	maxRefusalGuidanceCharacters = 500
	maxCachedRefusals            = 10_000
)

// unrecordedReasons are the denials that say nothing about what a job attempted: its run has ended, its call waits for
// an approval, or the broker allowed the call and GitLab or Orbit rejected it.
var unrecordedReasons = []brokerv1.Reason{
	brokerv1.Reason_UNAUTHENTICATED, brokerv1.Reason_SESSION_ENDED,
	brokerv1.Reason_TOOL_APPROVAL_REQUIRED, brokerv1.Reason_UPSTREAM_REFUSED,
}

// refusalRecorder adds the refused actions of jobs to the audit trail, which is also the source of a timeline.
type refusalRecorder struct {
	db *postgres.DB
	// recorded spares the database the requests of a job that repeats an action, or that has reached the limit.
	recorded cache.Cache[refusalKey, struct{}]
}

// refusalKey identifies a recorded refusal. With an empty detail, it stands for all further refusals of the session.
type refusalKey struct {
	sessionID int64
	detail    string
}

func newRefusalRecorder(db *postgres.DB) *refusalRecorder {
	recorded := cache.New[refusalKey](cache.Options[struct{}]{MaxEntries: maxCachedRefusals})
	return &refusalRecorder{db: db, recorded: recorded}
}

// RecordRefusal records that the job caller was refused action, such as a tool's name. It ignores an outage, a wait
// and a repeat. Instead of the first refusal beyond access.MaxRecordedRefusals, it records that the list is truncated.
func (a *ToolAuthorizer) RecordRefusal(
	ctx context.Context, caller *identity.Caller, action string, refusal *brokererrors.Refusal,
) error {
	return a.store.refusals.recordRefusal(ctx, caller, action, refusal)
}

func (r *refusalRecorder) recordRefusal(
	ctx context.Context, caller *identity.Caller, action string, refusal *brokererrors.Refusal,
) error {
	truncatedKey := refusalKey{sessionID: caller.Job.SessionID}
	if _, isTruncated := r.recorded.Get(truncatedKey); isTruncated || !isRefusedAction(refusal) {
		return nil
	}
	key := refusalKey{sessionID: caller.Job.SessionID, detail: formatRefusalDetail(caller, action, refusal)}
	if _, isRepeat := r.recorded.Get(key); isRepeat {
		return nil
	}
	// A job must not avoid the record by disconnecting.
	isTruncated, err := r.db.Transact(context.WithoutCancel(ctx), key.insertEvent)
	if err != nil {
		return err
	}
	if isTruncated {
		key = truncatedKey
	}
	r.recorded.Set(key, struct{}{})
	return nil
}

// isRefusedAction reports whether refusal is a final decision about an action. A refused start is excluded, because it
// must write nothing.
func isRefusedAction(refusal *brokererrors.Refusal) bool {
	return brokererrors.IsDenial(refusal) && !refusal.IsRetryable() && !refusal.HasStartOutcome() &&
		!slices.Contains(unrecordedReasons, refusal.Reason)
}

// formatRefusalDetail returns one bounded line without secrets. The job controls action and parts of the guidance.
func formatRefusalDetail(caller *identity.Caller, action string, refusal *brokererrors.Refusal) string {
	sanitize := func(value string, maxCharacters int) string {
		return text.SanitizeLine(text.MaskLikelySecrets(caller.MaskToken(value)), maxCharacters)
	}
	return fmt.Sprintf("%s %s: %s", refusal.Reason, sanitize(action, maxRefusedActionCharacters),
		sanitize(refusal.FormatPublicGuidance(), maxRefusalGuidanceCharacters))
}

// insertEvent inserts the event of k unless it exists, and reports whether the session's refusals are truncated.
func (k refusalKey) insertEvent(ctx context.Context, queries *store.Queries) (isTruncated bool, err error) {
	if err := queries.LockSessionRefusals(ctx, k.sessionID); err != nil {
		return false, err
	}
	events, err := queries.ListSessionRefusals(ctx, k.sessionID,
		[]string{store.AuditSessionRefused, store.AuditRefusalsTruncated})
	if err != nil {
		return false, err
	}
	isRepeat := slices.ContainsFunc(events, func(event store.ListSessionRefusalsRow) bool {
		return event.Detail == k.detail
	})
	if isTruncated = len(events) > access.MaxRecordedRefusals; isTruncated || isRepeat {
		return isTruncated, nil
	}
	event := store.InsertSessionRefusalParams{
		SessionID: k.sessionID, Action: store.AuditSessionRefused, Actor: "job", Detail: k.detail,
	}
	if isTruncated = len(events) == access.MaxRecordedRefusals; isTruncated {
		event.Action, event.Actor = store.AuditRefusalsTruncated, store.AuditActorBroker
		event.Detail = fmt.Sprintf("The session had more than %d distinct refusals. Further ones are only in the "+
			"server's log.", access.MaxRecordedRefusals)
	}
	return isTruncated, queries.InsertSessionRefusal(ctx, event)
}
