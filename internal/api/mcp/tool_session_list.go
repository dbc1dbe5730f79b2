package mcp

import (
	"context"
	"maps"
	"slices"
	"time"

	protocol "github.com/mark3labs/mcp-go/mcp"

	"example.com/broker/internal/access"
	"example.com/broker/internal/platform/pagination"
	"example.com/broker/internal/platform/text"
	"example.com/broker/internal/session"
)

const maxListedGoalCharacters = 160

// statusesByGroup maps each value of the argument status_group to its statuses. Each status is in exactly one group.
var statusesByGroup = map[string][]session.Status{
	"active": {session.StatusCreated, session.StatusRunning},
	"paused": {session.StatusPaused},
	"awaiting_input": {
		session.StatusInputRequired, session.StatusPlanApprovalRequired, session.StatusToolCallApprovalRequired,
	},
	"completed": {session.StatusFinished, session.StatusIdle},
	"failed":    {session.StatusFailed},
	"canceled":  {session.StatusStopped},
}

var (
	statusGroupNames = slices.Sorted(maps.Keys(statusesByGroup))
	statusNames      = listStatusNames()
)

// listStatusNames returns the name of every status, sorted.
func listStatusNames() []string {
	var names []string
	for _, statuses := range statusesByGroup {
		names = append(names, text.ToStrings(statuses)...)
	}
	slices.Sort(names)
	return names
}

var listSessionsTool = &servedTool{
	action: access.ActionRead,
	handle: listSessions,
	spec: newToolSpec("list_duo_sessions", "List Duo sessions", readAnnotation,
		"Lists your own sessions, newest first, in one project or in all. "+
			"Pass an id to get_duo_session as workflow_id for more.",
		protocol.WithString("project_id", projectIDDescription),
		projectURLParameter,
		protocol.WithString("status_group", protocol.Enum(statusGroupNames...),
			protocol.Description("Only sessions in this group of statuses.")),
		protocol.WithArray("statuses", protocol.WithStringEnumItems(statusNames), protocol.MaxItems(len(statusNames)),
			protocol.Description("Only sessions with one of these statuses, instead of status_group.")),
		pageSizeParameter,
		pageCursorParameter,
	),
}

type sessionListResult struct {
	Sessions []sessionListItem `json:"sessions"`
	PageInfo pageInfo          `json:"pageInfo"`
	NextStep string            `json:"next_step"`
}

type sessionListItem struct {
	ID           int64          `json:"id"`
	Status       session.Status `json:"status"`
	StatusDetail string         `json:"status_detail,omitempty"`
	Goal         string         `json:"goal"`
	Flow         string         `json:"flow"`
	ProjectPath  string         `json:"project_path"`
	WebURL       string         `json:"web_url"`
	CreatedAt    string         `json:"created_at"`
}

func listSessions(ctx context.Context, call *toolCall) (*protocol.CallToolResult, error) {
	filter, pageRequest, err := readSessionListRequest(call.args)
	if err != nil {
		return nil, err
	}
	sessions, nextCursor, err := call.config.Sessions.List(ctx, call.caller, filter, pageRequest)
	if err != nil {
		return nil, err
	}
	items := make([]sessionListItem, len(sessions))
	for i, s := range sessions {
		items[i] = sessionListItem{
			ID:           s.ID,
			Status:       s.Status,
			StatusDetail: s.Wait.Detail,
			Goal:         formatPreview(s.Goal, maxListedGoalCharacters),
			Flow:         s.Flow.Name,
			ProjectPath:  s.Project.Path,
			WebURL:       session.FormatWebURL(call.publicURL, s.ID),
			CreatedAt:    s.CreatedAt.UTC().Format(time.RFC3339),
		}
	}
	nextStep := "For a session's answer or question, call get_duo_session with its id as workflow_id."
	switch {
	case nextCursor != "":
		nextStep += " " + nextPageInstruction
	case len(items) == 0:
		nextStep = "None of your own sessions matches. The sessions of other users are never listed."
	}
	return newJSONResult(sessionListResult{Sessions: items, PageInfo: newPageInfo(nextCursor), NextStep: nextStep})
}

// readSessionListRequest converts args to a filter and a page request. It fails if args has any violation.
func readSessionListRequest(args *arguments) (session.ListFilter, pagination.Request, error) {
	filter := session.ListFilter{Project: args.readProject("Provide at most one of: url or project_id"), OnlyOwn: true}
	pageRequest := args.readPageRequest()
	group := args.readEnum("status_group", statusGroupNames)
	for _, name := range args.readEnumList("statuses", statusNames) {
		filter.Statuses = append(filter.Statuses, session.Status(name))
	}
	if group != "" && len(filter.Statuses) > 0 {
		args.addViolationMessage("Provide at most one of: status_group or statuses")
	}
	filter.Statuses = append(filter.Statuses, statusesByGroup[group]...)
	return filter, pageRequest, args.violations.ToError()
}
