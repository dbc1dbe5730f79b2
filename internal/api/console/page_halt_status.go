package console

import (
	"net/url"

	"example.com/broker/internal/access"
	"example.com/broker/internal/admin"
	"example.com/broker/internal/directory"
	brokererrors "example.com/broker/internal/errors"
)

// haltStatusPage is the data of halt_status.html, on which a Maintainer or an Owner halts and resumes.
type haltStatusPage struct {
	// Scope and Name hold the values of the form.
	Scope directory.HaltScope
	Name  string
	// MaintainedProjects holds suggestions while Name is empty.
	MaintainedProjects []string
	// Status is nil while Name is empty, and if Refusal is set.
	Status  *admin.HaltStatus
	Refusal *brokererrors.Refusal
}

// showHaltStatus responds with the halts that cover the target in the query. Without a name, it responds with only the
// form.
func (c *console) showHaltStatus(r *pageRequest) error {
	if err := r.caller.Authorize(access.ActionHalt); err != nil {
		return err
	}
	page := haltStatusPage{Scope: directory.HaltScope(r.getQueryValue("scope")), Name: r.getQueryValue("name")}
	if page.Name == "" {
		page.MaintainedProjects = c.listMaintainedProjects(r)
		return c.renderPage(r, pageHaltStatus, page, nil)
	}
	target, err := newHaltTarget(page.Scope, page.Name)
	if err == nil {
		page.Status, err = c.config.Admin.GetHaltStatus(r.getContext(), r.caller, target)
	}
	page.Refusal = c.recordRefusal(r, err)
	return c.renderPage(r, pageHaltStatus, page, page.Refusal)
}

// listMaintainedProjects returns suggestions of projects for the caller. A failure is only logged, because a page is
// usable without them.
func (c *console) listMaintainedProjects(r *pageRequest) []string {
	paths, err := c.config.Sessions.ListMaintainedProjects(r.getContext(), r.caller)
	_ = c.recordRefusal(r, err)
	return paths
}

// getHaltListPath returns the page that lists the halts of the target with scope and name for the caller of r.
func (r *pageRequest) getHaltListPath(scope, name string) string {
	if r.caller == nil || r.caller.User == nil {
		return "/admin"
	}
	return "/halts?" + url.Values{"scope": {scope}, "name": {name}}.Encode()
}
