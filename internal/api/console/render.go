package console

import (
	"bytes"
	"fmt"
	"net/http"

	"example.com/broker/internal/access"
	"example.com/broker/internal/api/middleware"
	brokererrors "example.com/broker/internal/errors"
)

// layoutData is the data of layout.html. Content is the data of the page's own template.
type layoutData[Content any] struct {
	// CallerName and Navigation are empty unless the caller is signed in.
	CallerName string
	Navigation []navigationLink
	Content    Content
}

type navigationLink struct {
	Label, Path string
	IsCurrent   bool
}

// navigationSections lists the top-level pages, each with the action that it requires.
var navigationSections = []struct {
	label, path string
	action      *access.Action
}{
	{label: "Sessions", path: "/", action: access.ActionRead},
	{label: "Can I run this?", path: "/explain", action: access.ActionListFlows},
	{label: "Settings", path: settingsPath, action: access.ActionReadSettings},
	{label: "Usage", path: "/usage", action: access.ActionReadUsage},
	{label: "Activity", path: "/admin", action: access.ActionAudit},
	{label: "Halts", path: "/halts", action: access.ActionHalt},
	{label: "Audit trail", path: "/admin/audit", action: access.ActionAuditNamespace},
}

// listNavigationLinks returns a link to each section that the caller of r is authorized to use.
func listNavigationLinks(r *pageRequest) []navigationLink {
	var links []navigationLink
	for _, section := range navigationSections {
		if r.caller.Authorize(section.action) == nil {
			isCurrent := section.path == r.request.URL.Path
			links = append(links, navigationLink{Label: section.label, Path: section.path, IsCurrent: isCurrent})
		}
	}
	return links
}

// renderPage responds to r with the page name, rendered from content. If content displays a refusal, pass it as refusal
// too, which then determines the HTTP status. If the template fails, nothing is written.
func (c *console) renderPage[Content any](
	r *pageRequest, name pageName, content Content, refusal *brokererrors.Refusal,
) error {
	data := layoutData[Content]{Content: content}
	if r.caller != nil {
		data.CallerName = formatActor(r.caller.String())
		data.Navigation = listNavigationLinks(r)
	}
	var html bytes.Buffer
	if err := c.templates[name].Execute(&html, data); err != nil {
		return fmt.Errorf("render page %s: %w", name, err)
	}
	r.response.Header().Set("Content-Type", "text/html; charset=utf-8")
	if refusal != nil {
		r.response.WriteHeader(middleware.GetHTTPStatus(refusal))
	}
	_, _ = html.WriteTo(r.response) // fails only if the client has disconnected
	return nil
}

// recordRefusal logs and counts err, and returns it as a refusal. It returns nil if err is nil. It is for an error that
// a handler displays itself; the middleware records an error that a handler returns.
func (c *console) recordRefusal(r *pageRequest, err error) *brokererrors.Refusal {
	if err == nil {
		return nil
	}
	err = r.caller.AddressRefusal(r.getContext(), err)
	return c.config.Refusals.Record(r.getContext(), r.request.Pattern, middleware.GetCallerName(r.caller), err)
}

// refusalPage is the data of refusal.html.
type refusalPage struct {
	Refusal *brokererrors.Refusal
	// UnsentInput is nil unless the request posted a message to a session.
	UnsentInput *unsentInput
	// ReturnPath is the page that has the refused form. It is empty if the request was not a POST.
	ReturnPath string
}

// renderRefusal responds to r with a page that displays only refusal.
func (c *console) renderRefusal(r *pageRequest, refusal *brokererrors.Refusal) {
	if r.getContext().Err() != nil {
		return // the client has disconnected
	}
	page := refusalPage{Refusal: refusal, UnsentInput: readUnsentInput(r)}
	if r.request.Method == http.MethodPost {
		page.ReturnPath = r.getReturnPath()
	}
	if c.renderPage(r, pageRefusal, page, refusal) != nil {
		http.Error(r.response, refusal.Error(), middleware.GetHTTPStatus(refusal))
	}
}
