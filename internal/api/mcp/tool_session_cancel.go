package mcp

import (
	"context"
	"fmt"

	protocol "github.com/mark3labs/mcp-go/mcp"

	"example.com/broker/internal/access"
	"example.com/broker/internal/session"
)

var cancelSessionTool = &servedTool{
	action: access.ActionCancel,
	handle: cancelSession,
	spec: newToolSpec("cancel_duo_session", "Cancel Duo session",
		protocol.ToolAnnotation{DestructiveHint: new(true), IdempotentHint: new(true), OpenWorldHint: new(false)},
		"Stops a session permanently. Its agent loses access immediately; completed changes are not reverted.",
		workflowIDParameter,
	),
}

func cancelSession(ctx context.Context, call *toolCall) (*protocol.CallToolResult, error) {
	sessionID := call.args.readPositiveInteger("workflow_id")
	if err := call.args.violations.ToError(); err != nil {
		return nil, err
	}
	canceled, err := call.config.Sessions.Cancel(ctx, call.caller, sessionID)
	if err != nil {
		return nil, err
	}
	return call.newCancelResult(canceled), nil
}

// newCancelResult returns the result that names the canceled session, and what it left behind.
func (c *toolCall) newCancelResult(canceled *session.CancelResult) *protocol.CallToolResult {
	s := canceled.Session
	result, _ := c.describeSession(s)
	result.PushedBranches = canceled.PushedBranches
	summary := fmt.Sprintf("Session stopped: session %d was canceled.", s.ID)
	switch {
	case len(s.Artifacts)+len(canceled.PushedBranches) > 0:
		result.NextStep = "Canceling removes nothing: tell the user about the branches and artifacts that it left behind."
	case s.Project.ID != 0: // otherwise the caller may not read the session
		summary += " The broker has no record of a branch, a merge request or another artifact of it."
	}
	return newTextResult(formatSessionText(s, summary, &result), result)
}
