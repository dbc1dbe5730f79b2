package mcp

import (
	"cmp"
	"context"
	"fmt"

	protocol "github.com/mark3labs/mcp-go/mcp"

	"example.com/broker/internal/access"
	brokererrors "example.com/broker/internal/errors"
	"example.com/broker/internal/session"
)

var startSessionTool = &servedTool{
	action: access.ActionStart,
	handle: startSession,
	spec: newToolSpec("start_duo_session", "Start Duo session", writeAnnotation,
		"Starts an agent that works on a goal in a project, and returns immediately with the session's id. "+
			"The agent can change the project, within your role. Send exactly one of url and project_id, "+
			"and at most one of flow, agent, flow_item_id and ai_catalog_item_consumer_id; "+
			"with none of those, it runs "+access.DefaultFlow+".",
		protocol.WithString("goal", protocol.Required(),
			protocol.Description("What the agent should do, with all that it needs to know.")),
		protocol.WithString("project_id", projectIDDescription),
		projectURLParameter,
		protocol.WithString("flow", protocol.Description("The name of a flow or agent, from list_duo_agents_and_flows.")),
		protocol.WithString("agent", protocol.Description("The same as flow.")),
		protocol.WithInteger("flow_item_id", protocol.Description("A flow's id, instead of its name.")),
		protocol.WithInteger("ai_catalog_item_consumer_id",
			protocol.Description("The id with which a flow is enabled in the project, instead of its name.")),
		protocol.WithString("request_id", protocol.MaxLength(access.MaxRequestIDCharacters),
			protocol.Description("An idempotency key, unique for each task. "+
				"Repeating a call with the same one returns its session instead of starting another.")),
		protocol.WithBoolean("dry_run", protocol.Description("Only check whether the session could start.")),
	),
}

func startSession(ctx context.Context, call *toolCall) (*protocol.CallToolResult, error) {
	started, err := call.config.Sessions.Start(ctx, call.caller, readStartRequest(call.args))
	if err != nil {
		return nil, err
	}
	s := started.Session
	if s.ID == 0 {
		return newDryRunResult(s), nil
	}
	result := newQueuedRunResult(s)
	result.WebURL = session.FormatWebURL(call.publicURL, s.ID)
	var replayNote string
	if started.Replayed {
		replayNote = fmt.Sprintf(" earlier, by a call with this request_id, and is now %s", s.Status)
	}
	message := fmt.Sprintf("Session %d started%s. %s Its page is %s", s.ID, replayNote, result.NextStep, result.WebURL)
	return newTextResult(message, result), nil
}

// readStartRequest converts args to a request. The violations of args are part of the request, so that the service
// reports them together with its own.
func readStartRequest(args *arguments) session.StartRequest {
	const oneProjectMessage = "Provide exactly one of: url or project_id"
	project := args.readProject(oneProjectMessage)
	goal := args.readString("goal")
	requestID := args.readString("request_id")
	flow := access.FlowSelector{
		Name:       cmp.Or(args.readString("flow"), args.readString("agent")),
		FlowID:     args.readPositiveInteger("flow_item_id"),
		ConsumerID: args.readPositiveInteger("ai_catalog_item_consumer_id"),
	}
	if !args.isPresent("url") && !args.isPresent("project_id") {
		args.addViolationMessage(oneProjectMessage)
	}
	selectorCount := brokererrors.CountTrue(
		args.isPresent("flow"), args.isPresent("agent"), flow.FlowID != 0, flow.ConsumerID != 0)
	if selectorCount > 1 {
		args.addViolationMessage("Provide at most one of: flow, flow_item_id, ai_catalog_item_consumer_id or agent")
	}
	isDryRun := args.readBool("dry_run")
	return session.StartRequest{
		Target:           access.Target{Project: project, Flow: flow},
		Goal:             goal,
		RequestID:        requestID,
		DryRun:           isDryRun,
		DecodeViolations: args.violations,
	}
}

// dryRunResult is the structured content of a successful dry run.
type dryRunResult struct {
	DryRun   bool   `json:"dry_run"`
	CanStart bool   `json:"can_start_session"`
	Flow     string `json:"flow"`
	// StatusDetail is set if no worker is connected.
	StatusDetail string `json:"status_detail,omitempty"`
	NextStep     string `json:"next_step"`
}

func newDryRunResult(s *session.Session) *protocol.CallToolResult {
	const nextStep = "Call again without dry_run to start it."
	summary := appendStatusDetail(fmt.Sprintf("The flow %s can start in %s.", s.Flow.Name, s.Project.Path), s)
	return newTextResult(summary+" This was a dry run. "+nextStep+" No session was started.", dryRunResult{
		DryRun: true, CanStart: true, Flow: s.Flow.Name, StatusDetail: s.Wait.Detail, NextStep: nextStep,
	})
}
