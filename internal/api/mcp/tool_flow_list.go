package mcp

import (
	"context"
	"slices"

	protocol "github.com/mark3labs/mcp-go/mcp"

	"example.com/broker/internal/access"
	brokererrors "example.com/broker/internal/errors"
	"example.com/broker/internal/platform/pagination"
	"example.com/broker/internal/platform/text"
)

const maxListedDescriptionCharacters = 200

var flowTypeNames = slices.Sorted(slices.Values(text.ToStrings(access.FlowTypes)))

var listFlowsTool = &servedTool{
	action: access.ActionListFlows,
	handle: listFlows,
	spec: newToolSpec("list_duo_agents_and_flows", "List Duo agents and flows", readAnnotation,
		"Lists the flows and agents that are enabled in a project, "+
			"and says for each whether you can start it, or why not.",
		protocol.WithString("project_id", protocol.Required(), projectIDDescription),
		protocol.WithString("item_type", protocol.Enum(flowTypeNames...), protocol.Description("Only items of this type.")),
		pageSizeParameter,
		pageCursorParameter,
	),
}

type flowListResult struct {
	Items    []flowListItem `json:"items"`
	PageInfo pageInfo       `json:"pageInfo"`
	NextStep string         `json:"next_step"`
}

type flowListItem struct {
	Name         string          `json:"name"`
	Description  string          `json:"description"`
	Type         access.FlowType `json:"type"`
	Foundational bool            `json:"foundational"`
	// WorkflowDefinition is always null, as it is in GitLab for a flow that is enabled in a project.
	WorkflowDefinition *string `json:"workflow_definition"`
	CanStart           bool    `json:"can_start_session"`
	// ConsumerID is set if CanStart is true. Otherwise Reasons and Guidance are set.
	ConsumerID *int64   `json:"ai_catalog_item_consumer_id"`
	Reasons    []string `json:"reasons,omitempty"`
	Guidance   string   `json:"guidance,omitempty"`
	// FixedBy, FixCommand and FixURL describe the remedy for the first of Reasons.
	FixedBy    brokererrors.ResponsibleParty `json:"fixed_by,omitempty"`
	FixCommand string                        `json:"fix_command,omitempty"`
	FixURL     string                        `json:"fix_url,omitempty"`
}

func listFlows(ctx context.Context, call *toolCall) (*protocol.CallToolResult, error) {
	args := call.args
	project := args.readString("project_id")
	flowType := args.readEnum("item_type", flowTypeNames)
	pageRequest := args.readPageRequest()
	if err := args.violations.ToError(); err != nil {
		return nil, err
	}
	evaluations, err := call.config.Sessions.ListFlows(ctx, call.caller, access.Target{Project: project})
	if err != nil {
		return nil, err
	}
	cursor, err := pagination.ParseCursor(pageRequest, []string{project, flowType})
	if err != nil {
		return nil, err
	}
	evaluations = slices.DeleteFunc(evaluations, func(evaluation access.FlowEvaluation) bool {
		isOnEarlierPage := evaluation.Consumer.ID <= cursor.LastID
		hasOtherType := flowType != "" && string(evaluation.Flow.Type) != flowType
		return isOnEarlierPage || hasOtherType
	})
	getConsumerID := func(evaluation access.FlowEvaluation) int64 { return evaluation.Consumer.ID }
	evaluations, nextCursor := cursor.TrimPage(evaluations, getConsumerID)

	items := make([]flowListItem, len(evaluations))
	for i, evaluation := range evaluations {
		items[i] = newFlowListItem(evaluation)
	}
	return newJSONResult(flowListResult{
		Items:    items,
		PageInfo: newPageInfo(nextCursor),
		NextStep: formatFlowListNextStep(items, nextCursor != ""),
	})
}

const nextPageInstruction = "For the next page, repeat this call with pageInfo.endCursor as after."

// formatFlowListNextStep returns the next step after a page with items. It advises a start only if one is possible.
func formatFlowListNextStep(items []flowListItem, hasNextPage bool) string {
	nextStep := "None of these can start; the guidance of each says who can change that."
	switch {
	case len(items) == 0:
		nextStep = "No flow or agent that matches this call is enabled in the project."
	case slices.ContainsFunc(items, func(item flowListItem) bool { return item.CanStart }):
		nextStep = "To start one that can start, call start_duo_session with its name as flow."
	}
	if hasNextPage {
		nextStep += " " + nextPageInstruction
	}
	return nextStep
}

func newFlowListItem(evaluation access.FlowEvaluation) flowListItem {
	item := flowListItem{
		Name:         evaluation.Flow.Name,
		Description:  formatPreview(evaluation.Flow.Description, maxListedDescriptionCharacters),
		Type:         evaluation.Flow.Type,
		Foundational: evaluation.Flow.Foundational,
	}
	refusals := evaluation.Checks.ListRefusals()
	if len(refusals) == 0 {
		item.CanStart = true
		item.ConsumerID = new(evaluation.Consumer.ID)
		return item
	}
	refusal := brokererrors.Join(refusals)
	item.Reasons = append([]string{refusal.Reason.String()}, refusal.ListAdditionalReasons()...)
	item.Guidance, item.FixedBy = refusal.Error(), refusal.GetResponsibleParty()
	item.FixCommand, item.FixURL = refusal.GetFixCommand(), refusal.GetFixURL()
	return item
}
