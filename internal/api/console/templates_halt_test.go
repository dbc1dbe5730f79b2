package console

import (
	"net/url"
	"testing"

	"github.com/stretchr/testify/assert"

	"example.com/broker/internal/admin"
	"example.com/broker/internal/directory"
)

func testHaltStatusPage(t *testing.T, c *console) {
	page := haltStatusPage{MaintainedProjects: []string{"acme/shop"}}
	assert.Contains(t, renderHTML(t, c, pageHaltStatus, page), `href="?scope=project&amp;name=acme%2fshop"`)

	target := directory.Halt{Scope: directory.HaltGroup, Name: "acme", Reason: markup}
	page = haltStatusPage{
		Scope:  target.Scope,
		Name:   target.Name,
		Status: &admin.HaltStatus{Target: target, CanHalt: true},
	}
	assert.Regexp(t, `(?s)"group" selected.*group acme is not halted.*>Halt…<`, renderHTML(t, c, pageHaltStatus, page))

	page.Status = &admin.HaltStatus{Target: target, Halts: []admin.ActiveHalt{
		{Scope: directory.HaltEverything}, {Halt: target, CanResume: true},
	}}
	html := renderHTML(t, c, pageHaltStatus, page)
	assert.Regexp(t, `(?s)Halted: everything.*lift it: operator.*Halted: group acme.*Reason: .*>Resume<`, html)
	assert.NotContains(t, html, markup)
	assert.NotContains(t, html, ">Halt…<")
}

func testAuditPageOfManager(t *testing.T, c *console) {
	page := auditPage{RequiresTarget: true, MaintainedProjects: []string{"acme/shop"}}
	assert.Regexp(t, `(?s)a project that you maintain.*href="\?project=acme%2fshop"`, renderHTML(t, c, pageAudit, page))

	page = auditPage{
		Query:  url.Values{"project": {"acme/shop"}, "group": {"acme"}},
		Events: []admin.AuditEvent{{UserID: 2, Username: "developer"}},
	}
	assert.Contains(t, renderHTML(t, c, pageAudit, page), `href="?user=%232&amp;project=acme%2fshop&amp;group=acme"`)
}
