package mcp

import (
	"context"
	"time"

	protocol "github.com/mark3labs/mcp-go/mcp"

	"example.com/broker/internal/access"
)

// maxWaitSeconds is below the 30-second request timeout of some clients.
const maxWaitSeconds = 25

var getSessionTool = &servedTool{
	action: access.ActionRead,
	handle: getSession,
	spec: newToolSpec("get_duo_session", "Get Duo session", readAnnotation,
		"Returns a session's status, its answer or its question, what it has created, and what to do next.",
		workflowIDParameter,
		protocol.WithInteger("wait_seconds", protocol.Min(0), protocol.Max(maxWaitSeconds),
			protocol.Description("Wait up to this long for the next change. "+
				"A session that has ended, or that waits for you, is returned immediately.")),
	),
}

func getSession(ctx context.Context, call *toolCall) (*protocol.CallToolResult, error) {
	args := call.args
	sessionID := args.readPositiveInteger("workflow_id")
	waitSeconds := args.readInteger("wait_seconds")
	if waitSeconds < 0 {
		args.violations.Add("wait_seconds", "is invalid: it cannot be negative")
	}
	if err := args.violations.ToError(); err != nil {
		return nil, err
	}
	waitTimeout := time.Duration(min(waitSeconds, maxWaitSeconds)) * time.Second
	current, err := call.config.Sessions.WaitForChange(ctx, call.caller, sessionID, waitTimeout)
	if err != nil {
		return nil, err
	}
	return call.newSessionResult(current), nil
}
