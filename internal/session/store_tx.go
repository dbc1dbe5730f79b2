package session

import (
	"context"
	"errors"
	"slices"

	"github.com/jackc/pgx/v5"

	"example.com/broker/internal/access"
	"example.com/broker/internal/identity"
	"example.com/broker/internal/platform/postgres"
	"example.com/broker/internal/platform/postgres/store"
)

// sessionTx is a transaction that holds the row lock of one session, for a change that needs several statements.
type sessionTx struct {
	queries *store.Queries
	// session is the state when the lock was acquired, or after the latest changeStatus or recordHeartbeat.
	session *Session
	// isModified reports whether watchers must be notified after the commit.
	isModified bool
}

// withLockedSession locks the session sessionID and calls fn. If fn succeeds, it commits and returns the session.
func (s *sessionStore) withLockedSession(
	ctx context.Context, sessionID int64, fn func(context.Context, *sessionTx) error,
) (*Session, error) {
	tx, err := s.db.Transact(ctx, func(ctx context.Context, queries *store.Queries) (*sessionTx, error) {
		row, err := queries.LockSession(ctx, sessionID)
		if err != nil {
			return nil, err
		}
		tx := &sessionTx{queries: queries, session: convertRow(&row)}
		return tx, fn(ctx, tx)
	})
	if err != nil {
		return nil, err
	}
	if tx.isModified {
		s.publishChange(tx.session)
	}
	return tx.session, nil
}

// changeStatus applies change to the locked session.
func (tx *sessionTx) changeStatus(ctx context.Context, change statusChange) error {
	updated, err := updateStatuses(ctx, tx.queries, change)
	if err != nil {
		return err
	}
	session, wasUpdated := updated[change.sessionID]
	if !wasUpdated {
		return errPreconditionFailed
	}
	tx.session, tx.isModified = session, true
	return nil
}

// recordHeartbeat records a heartbeat of job. An empty message keeps the current one.
func (tx *sessionTx) recordHeartbeat(ctx context.Context, job *access.Job, message string) error {
	session, err := updateHeartbeat(ctx, tx.queries, job, message)
	if err != nil {
		return err
	}
	tx.session, tx.isModified = session, true
	return nil
}

// addArtifacts merges added into the session's artifacts. See mergeArtifacts for evictIfFull.
func (tx *sessionTx) addArtifacts(ctx context.Context, added []Artifact, evictIfFull bool) error {
	merged, err := mergeArtifacts(tx.session.Artifacts, added, evictIfFull)
	if err != nil || slices.Equal(merged, tx.session.Artifacts) {
		return err
	}
	stored := make([]store.Artifact, len(merged))
	for i, artifact := range merged {
		stored[i] = store.Artifact(artifact)
	}
	tx.isModified = true
	return tx.queries.SetArtifacts(ctx, tx.session.ID, stored)
}

// insertExchange stores the question of exchange for the current run, and returns its ID.
func (tx *sessionTx) insertExchange(ctx context.Context, exchange Exchange) (int64, error) {
	return tx.queries.InsertExchange(ctx, store.InsertExchangeParams{
		SessionID: tx.session.ID, TokenID: tx.session.lease.TokenID,
		Status: store.Status(exchange.Status), Tool: exchange.Tool, Question: exchange.Question,
	})
}

func (tx *sessionTx) answerExchange(ctx context.Context, exchangeID int64, approved bool, answer string) error {
	return tx.queries.AnswerExchange(ctx, store.AnswerExchangeParams{ID: exchangeID, Approved: approved, Answer: answer})
}

// toolApproval is the state of an approval request.
type toolApproval struct {
	ID                 int64
	Answered, Approved bool
	Answer             string
}

// getUnusedApproval returns the current run's request for toolName with arguments, or postgres.ErrNotFound.
func (tx *sessionTx) getUnusedApproval(ctx context.Context, toolName, arguments string) (toolApproval, error) {
	row, err := tx.queries.GetUnusedApproval(ctx, store.GetUnusedApprovalParams{
		SessionID: tx.session.ID, TokenID: tx.session.lease.TokenID, Tool: toolName, Question: arguments,
	})
	if errors.Is(err, pgx.ErrNoRows) {
		return toolApproval{}, postgres.ErrNotFound
	}
	return toolApproval(row), err
}

// requestApproval makes the call of toolName with arguments the session's pending input.
func (tx *sessionTx) requestApproval(ctx context.Context, caller *identity.Caller, toolName, arguments string) error {
	exchange := Exchange{Status: StatusToolCallApprovalRequired, Tool: toolName, Question: arguments}
	pendingID, err := tx.insertExchange(ctx, exchange)
	if err != nil {
		return err
	}
	err = tx.queries.SetPendingToolCall(ctx, store.SetPendingToolCallParams{
		ID: tx.session.ID, PendingTool: toolName, PendingArguments: arguments,
	})
	if err != nil {
		return err
	}
	return tx.changeStatus(ctx, statusChange{
		transition: requestApprovalTransition, sessionID: tx.session.ID, pendingID: pendingID,
		actor: caller, auditDetail: toolName,
	})
}

// consumeApproval marks approvalID as used, and records the call of toolName in the audit trail.
func (tx *sessionTx) consumeApproval(ctx context.Context, job *access.Job, approvalID int64, toolName string) error {
	if err := tx.queries.MarkApprovalUsed(ctx, approvalID); err != nil {
		return err
	}
	return insertRunAuditEvent(ctx, tx.queries, job, store.AuditToolAdmitted, toolName)
}
