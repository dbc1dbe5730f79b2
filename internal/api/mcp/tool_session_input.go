package mcp

import (
	"context"
	"fmt"

	protocol "github.com/mark3labs/mcp-go/mcp"

	"example.com/broker/internal/access"
	"example.com/broker/internal/session"
)

// maxHumanMessageCharacters is GitLab's limit on the argument human_message.
const maxHumanMessageCharacters = 2000

var sendInputTool = &servedTool{
	action: access.ActionAnswer,
	handle: sendInput,
	spec: newToolSpec("send_duo_session_input", "Send input to Duo session", writeAnnotation,
		"Answers a session of yours that is waiting, after which its agent resumes. To answer a question or reject a "+
			"plan, send human_approval=false with human_message. This never cancels the session.",
		workflowIDParameter,
		protocol.WithBoolean("human_approval", protocol.Required(),
			protocol.Description("true approves the step; false rejects it, or answers a question.")),
		protocol.WithString("human_message", protocol.MaxLength(maxHumanMessageCharacters),
			protocol.Description("The answer, or the reason for rejecting. Only with human_approval=false.")),
		protocol.WithInteger("pending_id",
			protocol.Description("pending.id from get_duo_session. With it, the answer applies only to that "+
				"question. Required to approve a tool call.")),
	),
}

func sendInput(ctx context.Context, call *toolCall) (*protocol.CallToolResult, error) {
	input, err := readSessionInput(call.args)
	if err != nil {
		return nil, err
	}
	resumed, err := call.config.Sessions.SendInput(ctx, call.caller, input)
	if err != nil {
		return nil, err
	}
	result := newQueuedRunResult(resumed)
	summary := fmt.Sprintf("Session %d received your answer, and continues.", resumed.ID)
	if resumed.Status == session.StatusCreated {
		summary = fmt.Sprintf("Session %d received your answer, and its next run is queued.", resumed.ID)
	}
	return newTextResult(summary+" "+result.NextStep, result), nil
}

// readSessionInput converts args to an input. It fails if args has any violation.
func readSessionInput(args *arguments) (session.Input, error) {
	input := session.Input{
		SessionID: args.readPositiveInteger("workflow_id"),
		Approved:  args.readOptionalBool("human_approval"),
		Message:   args.readString("human_message"),
		PendingID: args.readPositiveInteger("pending_id"),
	}
	args.violations.CheckText("human_message", input.Message, maxHumanMessageCharacters, access.MaxMessageBytes)
	isApproval := input.Approved != nil && *input.Approved
	if isApproval && input.Message != "" {
		args.violations.Add("human_message",
			"cannot be sent with human_approval=true: to answer or to give a reason, send false")
	}
	return input, args.violations.ToError()
}
