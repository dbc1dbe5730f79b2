package console

import (
	"net/url"
	"slices"
	"time"

	"example.com/broker/internal/admin"
	brokererrors "example.com/broker/internal/errors"
	"example.com/broker/internal/platform/pagination"
)

const auditEventsPerPage = 50

// auditPage is the data of audit.html.
type auditPage struct {
	// Query holds the values of the filter form, as they were entered.
	Query      url.Values
	Actions    []string
	Events     []admin.AuditEvent
	Pagination paginationLinks
	Refusal    *brokererrors.Refusal
	// RequiresTarget is set if the caller is a user who has named no project or group. MaintainedProjects then holds
	// suggestions.
	RequiresTarget     bool
	MaintainedProjects []string
}

// showAuditTrail responds with one page of the audit events that match the query.
func (c *console) showAuditTrail(r *pageRequest) error {
	page := auditPage{Query: r.request.URL.Query(), Actions: admin.ListAuditActions()}
	if action := r.getQueryValue("action"); action != "" && !slices.Contains(page.Actions, action) {
		page.Actions = append(page.Actions, action) // the form must display the filter that is in effect
	}
	if r.caller.User != nil && r.getQueryValue("project") == "" && r.getQueryValue("group") == "" {
		page.RequiresTarget, page.MaintainedProjects = true, c.listMaintainedProjects(r)
		return c.renderPage(r, pageAudit, page, nil)
	}
	var nextPageToken string
	filter, err := readAuditFilter(r)
	if err == nil {
		page.Events, nextPageToken, err = c.config.Admin.ListAuditEvents(r.getContext(), r.caller, filter,
			pagination.Request{Size: auditEventsPerPage, Token: r.getQueryValue(pageTokenParameter)})
	}
	page.Pagination, page.Refusal = r.buildPaginationLinks(nextPageToken), c.recordRefusal(r, err)
	return c.renderPage(r, pageAudit, page, page.Refusal)
}

// readAuditFilter returns the filter in the query of r. The parameters from and to are inclusive dates in UTC.
func readAuditFilter(r *pageRequest) (admin.AuditFilter, error) {
	var violations brokererrors.Violations
	readDate := func(name string, addedDays int) *time.Time {
		value := r.getQueryValue(name)
		if value == "" {
			return nil
		}
		return new(parseDate(&violations, name, value).AddDate(0, 0, addedDays))
	}
	filter := admin.AuditFilter{
		Action:  r.getQueryValue("action"),
		Actor:   r.getQueryValue("actor"),
		Since:   readDate("from", 0),
		Until:   readDate("to", 1),
		User:    r.getQueryValue("user"),
		Project: r.getQueryValue("project"),
		Group:   r.getQueryValue("group"),
	}
	if value := r.getQueryValue("session"); value != "" {
		var err error
		if filter.SessionID, err = parseID("session", value); err != nil {
			return filter, err
		}
	}
	return filter, violations.ToError()
}

// parseDate parses value as a date in UTC. If it is invalid, it adds a violation of field.
func parseDate(violations *brokererrors.Violations, field, value string) time.Time {
	date, err := time.Parse(time.DateOnly, value)
	if err != nil {
		violations.Add(field, "must be a date such as 2027-01-31")
	}
	return date
}
