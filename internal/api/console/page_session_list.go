package console

import (
	"maps"
	"net/url"
	"slices"

	"example.com/broker/internal/access"
	"example.com/broker/internal/directory"
	brokererrors "example.com/broker/internal/errors"
	"example.com/broker/internal/platform/pagination"
	"example.com/broker/internal/session"
)

// statusOption is one option of the status filter. Value is its value of the query parameter status.
type statusOption struct {
	Value, Label string
	statuses     []session.Status
}

var statusOptions = []statusOption{
	{Value: "", Label: "Any"},
	{Value: "waiting", Label: "Waiting for an answer", statuses: []session.Status{
		session.StatusInputRequired,
		session.StatusPlanApprovalRequired,
		session.StatusToolCallApprovalRequired,
		session.StatusIdle,
	}},
	{Value: "working", Label: "Queued or running", statuses: []session.Status{
		session.StatusCreated,
		session.StatusRunning,
	}},
	{Value: "finished", Label: "Finished", statuses: []session.Status{session.StatusFinished}},
	{Value: "failed", Label: "Failed", statuses: []session.Status{session.StatusFailed}},
	{Value: "stopped", Label: "Stopped", statuses: []session.Status{session.StatusStopped}},
}

// sessionListPage is the data of session_list.html.
type sessionListPage struct {
	Filter         session.ListFilter
	StatusOptions  []statusOption
	SelectedStatus string
	// IsUser is false if the caller is a service.
	IsUser     bool
	Sessions   []*session.Session
	Pagination paginationLinks
	Refusal    *brokererrors.Refusal
	// MaintainedProjects holds the projects in which the caller may list everyone's sessions. It is set only on the first
	// page without a project.
	MaintainedProjects []string
	Halts              []directory.Halt
}

// IsFiltered reports whether the page can omit a session that the caller may read by default.
func (p sessionListPage) IsFiltered() bool {
	hasFilter := p.Filter.Project != "" || p.Filter.Owner != "" || p.Filter.Flow != "" || p.SelectedStatus != ""
	return hasFilter || p.Pagination != paginationLinks{}
}

// BuildProjectLink returns the URL of the list of the project at path, with the other filters of p.
func (p sessionListPage) BuildProjectLink(path string) string {
	query := url.Values{
		"project": {path},
		"user":    {p.Filter.Owner},
		"flow":    {p.Filter.Flow},
		"status":  {p.SelectedStatus},
	}
	maps.DeleteFunc(query, func(_ string, values []string) bool { return values[0] == "" })
	return "/?" + query.Encode()
}

// redirectToSessionList redirects to the home page, and keeps the query.
func redirectToSessionList(r *pageRequest) error {
	r.redirectTo((&url.URL{Path: "/", RawQuery: r.request.URL.RawQuery}).String())
	return nil
}

// showSessionList responds with one page of the sessions that match the query. It is the home page, so it redirects a
// caller that may audit but may not read sessions to the activity page.
func (c *console) showSessionList(r *pageRequest) error {
	isOnlyAuditor := r.caller.Authorize(access.ActionRead) != nil && r.caller.Authorize(access.ActionAudit) == nil
	if isOnlyAuditor {
		r.redirectTo("/admin")
		return nil
	}
	selectedStatus := r.getQueryValue("status")
	optionIndex := slices.IndexFunc(statusOptions, func(option statusOption) bool {
		return option.Value == selectedStatus
	})
	if optionIndex < 0 {
		return brokererrors.NewInvalidField("status", "must be waiting, working, finished, failed or stopped")
	}
	filter := session.ListFilter{
		Project:  r.getQueryValue("project"),
		Owner:    r.getQueryValue("user"),
		Flow:     r.getQueryValue("flow"),
		OnlyOwn:  r.getQueryValue("mine") != "",
		Statuses: statusOptions[optionIndex].statuses,
	}
	sessions, nextPageToken, err := c.config.Sessions.List(r.getContext(), r.caller, filter,
		pagination.Request{Token: r.getQueryValue(pageTokenParameter)})
	page := sessionListPage{
		Filter:         filter,
		StatusOptions:  statusOptions,
		SelectedStatus: selectedStatus,
		IsUser:         r.caller.User != nil,
		Sessions:       sessions,
		Pagination:     r.buildPaginationLinks(nextPageToken),
		Refusal:        c.recordRefusal(r, err),
	}
	page.Halts = r.caller.View.Halts
	if r.caller.Authorize(access.ActionAudit) != nil { // other callers must not learn the names of unrelated targets
		page.Halts = c.listCoveringHalts(r, sessions...)
	}
	if filter.Project == "" && page.Pagination.Newest == "" {
		page.MaintainedProjects = c.listMaintainedProjects(r)
	}
	return c.renderPage(r, pageSessionList, page, page.Refusal)
}
