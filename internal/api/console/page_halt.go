package console

import (
	"net/url"
	"strconv"
	"strings"

	"example.com/broker/internal/admin"
	"example.com/broker/internal/directory"
	brokererrors "example.com/broker/internal/errors"
)

// haltPage is the data of halt.html, which asks for the confirmation of a halt.
type haltPage struct {
	Halt directory.Halt
	// ReturnPath is the page that lists the halts of the target.
	ReturnPath string
	// Counts is nil if the sessions could not be counted. CountRefusal then has the cause.
	Counts       *admin.SessionCounts
	CountRefusal *brokererrors.Refusal
}

// showHaltConfirmation responds with what a halt of the target in the query would do. A failed count does not fail the
// page, because an emergency stop must stay available during an outage of GitLab.
func (c *console) showHaltConfirmation(r *pageRequest) error {
	target, err := newHaltTarget(directory.HaltScope(r.getQueryValue("scope")), r.getQueryValue("name"))
	if err != nil {
		return err
	}
	status, err := c.config.Admin.GetHaltStatus(r.getContext(), r.caller, target)
	if err != nil {
		return err
	}
	page := haltPage{Halt: status.Target, ReturnPath: r.getHaltListPath(string(status.Target.Scope), status.Target.Name)}
	counts, err := c.config.Admin.CountCoveredSessions(r.getContext(), r.caller, target)
	if page.CountRefusal = c.recordRefusal(r, err); err == nil {
		page.Counts = &counts
	}
	return c.renderPage(r, pageHalt, page, nil)
}

// createHalt halts the posted target. If the form lacks the ID of that target, which only the confirmation page
// displays, or if the name has since passed to another target, it redirects to that page instead.
func (c *console) createHalt(r *pageRequest) error {
	scope, name := r.getFormValue("scope"), strings.TrimSpace(r.getFormValue("name"))
	target, err := newHaltTarget(directory.HaltScope(scope), name)
	if err != nil {
		return err
	}
	status, err := c.config.Admin.GetHaltStatus(r.getContext(), r.caller, target)
	if err != nil {
		return err
	}
	if r.getFormValue("target") != strconv.FormatInt(status.Target.TargetID, 10) {
		r.redirectTo("/admin/halt?" + url.Values{"scope": {scope}, "name": {name}}.Encode())
		return nil
	}
	if _, err := c.config.Admin.Halt(r.getContext(), r.caller, target, r.getFormValue("reason")); err != nil {
		return err
	}
	r.redirectTo(r.getHaltListPath(scope, name))
	return nil
}

// removeHalt removes the halt whose ID the page displayed.
func (c *console) removeHalt(r *pageRequest) error {
	haltID, err := parseID("halt", r.getFormValue("halt"))
	if err != nil {
		return err
	}
	scope, name := r.getFormValue("scope"), r.getFormValue("name")
	target := admin.NewHaltTarget(directory.HaltScope(scope), name)
	if err := c.config.Admin.ResumeByID(r.getContext(), r.caller, target, haltID); err != nil {
		return err
	}
	r.redirectTo(r.getHaltListPath(scope, name))
	return nil
}

// newHaltTarget returns the target with scope and name. The zero target covers everything, so it requires that scope
// explicitly: an omitted name must not halt the whole broker.
func newHaltTarget(scope directory.HaltScope, name string) (admin.HaltTarget, error) {
	target := admin.NewHaltTarget(scope, name)
	if target == (admin.HaltTarget{}) && (scope != directory.HaltEverything || name != "") {
		const rule = "must be given for a group, a project, a flow or a person, and left empty for everything"
		return admin.HaltTarget{}, brokererrors.NewInvalidField("name", rule)
	}
	return target, nil
}
