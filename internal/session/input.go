package session

import (
	"context"

	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/internal/access"
	brokererrors "example.com/broker/internal/errors"
	"example.com/broker/internal/identity"
	"example.com/broker/internal/platform/text"
)

// Input is the answer to a session's question, plan or tool call.
type Input struct {
	SessionID int64
	// Approved is required. It is a pointer so that a missing value can be refused.
	Approved *bool
	Message  string
	// PendingID, if set, restricts the answer to the pending input with that ID. The approval of a tool call requires it.
	PendingID int64
}

// SendInput records input after authorizing the session again. An answer to a tool call resumes the current run. Any
// other answer queues a new run.
func (s *Service) SendInput(ctx context.Context, caller *identity.Caller, input Input) (*Session, error) {
	if err := caller.Authorize(access.ActionAnswer); err != nil {
		return nil, err
	}
	if err := input.validate(); err != nil {
		return nil, err
	}
	session, err := s.getReadableSession(ctx, caller, input.SessionID)
	if err != nil {
		return nil, err
	}
	if err := authorizeInput(ctx, caller, session, input); err != nil {
		return nil, err
	}

	if session.Status != StatusToolCallApprovalRequired { // the answer queues a run
		if _, err := authorizeNextRun(ctx, s.store, caller.View, session); err != nil {
			return nil, err
		}
	}

	pendingID := session.Pending.ID
	change := statusChange{
		transition:  answerTransition,
		sessionID:   session.ID,
		actor:       caller,
		auditDetail: input.formatAuditDetail(session.Status),
	}
	if session.Status == StatusToolCallApprovalRequired {
		change.transition = answerApprovalTransition
	}
	session, err = s.store.withLockedSession(ctx, session.ID, func(ctx context.Context, tx *sessionTx) error {
		if err := checkPendingInput(tx.session, pendingID); err != nil {
			return err
		}
		if err := tx.answerExchange(ctx, pendingID, *input.Approved, caller.MaskToken(input.Message)); err != nil {
			return err
		}
		return tx.changeStatus(ctx, change)
	})
	if input.PendingID == 0 && brokererrors.GetReason(err) == brokerv1.Reason_OUTCOME_UNKNOWN {
		// Without PendingID, a retry could answer the session's next question.
		cause := brokererrors.ToRefusal(err).Unwrap()
		return nil, brokererrors.NewNonIdempotentOutcomeUnknown(brokererrors.DependencyDatabase, cause)
	}
	if err != nil {
		return nil, err
	}
	return s.withWait(ctx, caller, session), nil
}

func (i Input) validate() error {
	var violations brokererrors.Violations
	if i.Approved == nil {
		violations.Add("approved", "is missing")
	}
	violations.CheckText("message", i.Message, access.MaxMessageBytes, access.MaxMessageBytes)
	return violations.ToError()
}

// isQuestion reports whether a session in status waits for an answer in words, and not for an approval.
func isQuestion(status Status) bool { return status == StatusInputRequired || status == StatusIdle }

// formatAuditDetail returns the detail of the audit event for i, which a session in status receives.
func (i Input) formatAuditDetail(status Status) string {
	switch {
	case isQuestion(status):
		return "answered"
	case *i.Approved:
		return "approved"
	}
	return "not approved"
}

// isBlank reports whether i would give the agent no answer to a question. An approval without a message means yes.
func (i Input) isBlank() bool {
	isPlainApproval := *i.Approved && i.Message == ""
	return text.IsBlank(i.Message) && !isPlainApproval
}

// authorizeInput returns a refusal unless session waits for input, caller may send it, and the session may continue.
func authorizeInput(ctx context.Context, caller *identity.Caller, session *Session, input Input) error {
	if err := caller.AuthorizeOwnerOrStarter(session.getOwnership(), access.ActionAnswer); err != nil {
		return err
	}
	if err := checkPendingInput(session, input.PendingID); err != nil {
		return err
	}
	if isQuestion(session.Status) && input.isBlank() {
		return brokererrors.NewInvalidField("message", "is empty or only white space, so the question is still open")
	}
	if session.Status == StatusToolCallApprovalRequired && *input.Approved {
		if err := caller.AuthorizeApprover(session.getOwnership()); err != nil {
			return err
		}
		if input.PendingID == 0 {
			return brokererrors.NewInvalidField("pendingId",
				"is missing: an approval must name the tool call that you have seen")
		}
	}
	err := reauthorizeSession(ctx, caller, session)
	return err
}

// checkPendingInput returns a refusal unless session waits for input. If pendingID is not 0, it must identify that input.
func checkPendingInput(session *Session, pendingID int64) error {
	switch {
	case session.Status.IsFinal():
		return session.newRunEndedError()
	case session.Pending == nil:
		return brokererrors.NewSessionNotWaiting(session.ID, string(session.Status))
	case pendingID != 0 && pendingID != session.Pending.ID:
		return brokererrors.NewStaleQuestion(session.ID, string(session.Status))
	}
	return nil
}
