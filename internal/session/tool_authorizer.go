package session

import (
	"context"
	"errors"

	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/internal/access"
	brokererrors "example.com/broker/internal/errors"
	"example.com/broker/internal/identity"
	"example.com/broker/internal/platform/postgres"
	"example.com/broker/internal/tool"
)

// ToolAuthorizer applies the tool rules to the calls of jobs, manages approvals, and records what the calls did.
type ToolAuthorizer struct {
	store                 *sessionStore
	issuer                *identity.Issuer
	tools                 *tool.Registry
	publicURL, instanceID string
}

// ToolCall is an operation that a job asks the broker to perform.
type ToolCall struct {
	// Uses lists the tools that the operation corresponds to. The strictest rule among them applies.
	Uses []tool.Call
	// GetArguments returns the JSON that the owner must approve if the rule is "ask". It is nil for a preliminary step,
	// such as listing a repository's refs, which "deny" refuses and "ask" allows.
	GetArguments func() string
}

// GetToolSet returns the tools of the job caller under the current rules.
func (a *ToolAuthorizer) GetToolSet(caller *identity.Caller) (tool.Set, error) {
	if err := caller.Authorize(access.ActionUseTools); err != nil {
		return tool.Set{}, err
	}
	return a.tools.Resolve(caller.Job.Grant.GetToolPolicy()), nil
}

// AuthorizeToolCall returns nil if the job caller may perform call now. If the rule is "ask", it consumes the owner's
// approval of exactly this call, or else requests that approval and returns TOOL_APPROVAL_REQUIRED.
func (a *ToolAuthorizer) AuthorizeToolCall(ctx context.Context, caller *identity.Caller, call ToolCall) error {
	toolSet, err := a.GetToolSet(caller)
	if err != nil {
		return err
	}
	var decision tool.Decision
	for _, use := range call.Uses {
		decision = decision.CombineWith(toolSet.DecideCall(use))
	}
	switch {
	case decision.Effect == tool.Deny:
		return caller.Job.Grant.NewToolDeniedError(decision)
	case decision.Effect == tool.Ask && call.GetArguments != nil:
		return a.consumeOrRequestApproval(
			ctx,
			caller,
			string(call.Uses[0].GetConfiguredName()),
			caller.MaskToken(call.GetArguments()),
		)
	}
	return nil
}

// consumeOrRequestApproval returns nil if the owner has approved the call of toolName with arguments, and marks that
// approval as used. If the owner has not been asked, and has no other pending input, it requests the approval.
func (a *ToolAuthorizer) consumeOrRequestApproval(
	ctx context.Context, caller *identity.Caller, toolName, arguments string,
) error {
	var isRequested bool
	session, err := a.store.withLockedSession(ctx, caller.Job.SessionID, func(ctx context.Context, tx *sessionTx) error {
		if !tx.session.isLiveRun(caller.Job) {
			return tx.session.newRunEndedError()
		}
		approval, err := tx.getUnusedApproval(ctx, toolName, arguments)
		if errors.Is(err, postgres.ErrNotFound) {
			if pending := tx.session.Pending; pending != nil { // never replace what the owner is reviewing
				return brokererrors.NewOtherApprovalPending(a.describeApproval(tx.session, toolName, pending.ID))
			}
			isRequested = true
			return tx.requestApproval(ctx, caller, toolName, arguments)
		}
		switch {
		case err != nil:
			return err
		case approval.Approved:
			return tx.consumeApproval(ctx, caller.Job, approval.ID, toolName)
		case approval.Answered:
			return brokererrors.NewToolCallRejected(toolName, approval.Answer)
		}
		return brokererrors.NewToolApprovalRequired(a.describeApproval(tx.session, toolName, approval.ID))
	})
	if err == nil && isRequested { // returned after the transaction, because an error would roll back the request
		return brokererrors.NewToolApprovalRequired(a.describeApproval(session, toolName, session.Pending.ID))
	}
	return err
}

func (a *ToolAuthorizer) describeApproval(
	session *Session, toolName string, pendingID int64,
) brokererrors.PendingApproval {
	return brokererrors.PendingApproval{
		Tool: toolName, Owner: session.Owner.Username, WebURL: FormatWebURL(a.publicURL, session.ID),
		SessionID: session.ID, PendingID: pendingID,
	}
}

// RecordGitLabWrite adds the write that detail describes to the audit trail. Call it before sending the write, so that
// the audit trail never misses one. It returns SESSION_ENDED if the run of job has ended.
func (a *ToolAuthorizer) RecordGitLabWrite(ctx context.Context, job *access.Job, detail string) error {
	err := a.store.recordGitLabWrite(ctx, job, detail)
	if brokererrors.GetReason(err) == brokerv1.Reason_OUTCOME_UNKNOWN {
		// Only the audit event is in doubt. The write to GitLab has not been sent.
		return brokererrors.NewUnavailable(brokererrors.DependencyDatabase, err)
	}
	return err
}

// AddArtifact records artifact, which job has created in GitLab, even if the run has ended or the list is full.
func (a *ToolAuthorizer) AddArtifact(ctx context.Context, job *access.Job, artifact Artifact) error {
	_, err := a.store.withLockedSession(ctx, job.SessionID, func(ctx context.Context, tx *sessionTx) error {
		return tx.addArtifacts(ctx, []Artifact{artifact}, true)
	})
	return err
}
