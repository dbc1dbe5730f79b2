package console

import (
	"slices"

	"example.com/broker/internal/access"
	brokererrors "example.com/broker/internal/errors"
	"example.com/broker/internal/platform/pagination"
	"example.com/broker/internal/session"
	"example.com/broker/internal/tool"
)

// explainPage is the data of explain.html.
type explainPage struct {
	Project, Username string
	// RequiresUsername is set if the caller is a service, which must name the user whom the checks are for.
	RequiresUsername bool
	// RecentProjects holds suggestions while Project is empty.
	RecentProjects []string
	Checks         access.Checks
	Flows          []flowSection
	Refusal        *brokererrors.Refusal
}

// flowSection holds the checks and the tools of one flow.
type flowSection struct {
	Name, Version, Description      string
	Checks                          access.Checks
	Notes                           []string
	ToolsWithRule, ToolsWithoutRule []tool.Explanation
}

// showExplanation responds with the checks that a start in the query's project would go through. Without a project, it
// responds with only the form.
func (c *console) showExplanation(r *pageRequest) error {
	page := explainPage{
		Project:          r.getQueryValue("project"),
		Username:         r.getQueryValue("user"),
		RequiresUsername: r.caller.User == nil,
	}
	if page.Project == "" {
		projects, err := c.listRecentProjects(r)
		page.RecentProjects, page.Refusal = projects, c.recordRefusal(r, err)
		return c.renderPage(r, pageExplain, page, page.Refusal)
	}

	target := access.Target{Project: page.Project, OnBehalfOf: page.Username}
	explanation, err := c.config.Sessions.ExplainStart(r.getContext(), r.caller, target)
	page.Checks, page.Refusal = explanation.Checks, c.recordRefusal(r, err)
	for _, flow := range explanation.Flows {
		page.Flows = append(page.Flows, newFlowSection(flow))
	}
	return c.renderPage(r, pageExplain, page, page.Refusal)
}

// listRecentProjects returns the distinct project paths of the first page of the caller's sessions, sorted.
func (c *console) listRecentProjects(r *pageRequest) ([]string, error) {
	sessions, _, err := c.config.Sessions.List(r.getContext(), r.caller, session.ListFilter{}, pagination.Request{})
	if err != nil {
		return nil, err
	}
	paths := make([]string, len(sessions))
	for i, s := range sessions {
		paths[i] = s.Project.Path
	}
	slices.Sort(paths)
	return slices.Compact(paths), nil
}

func newFlowSection(explained session.ExplainedFlow) flowSection {
	section := flowSection{
		Name:        explained.Flow.Name,
		Version:     explained.Consumer.Version,
		Description: explained.Flow.Description,
		Checks:      explained.Checks,
		Notes:       explained.Notes,
	}
	for _, explanation := range explained.Tools {
		if explanation.Effect == tool.NoRule {
			section.ToolsWithoutRule = append(section.ToolsWithoutRule, explanation)
		} else {
			section.ToolsWithRule = append(section.ToolsWithRule, explanation)
		}
	}
	return section
}
