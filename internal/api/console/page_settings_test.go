package console

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"example.com/broker/internal/access"
	brokererrors "example.com/broker/internal/errors"
	"example.com/broker/internal/settings"
)

var (
	testGroup   = &access.NamespaceSettings{Kind: access.NamespaceGroup, Path: "acme"}
	testProject = &access.NamespaceSettings{Kind: access.NamespaceProject, Path: "acme/shop"}

	statedInGroup = access.SettingSource{Layer: access.LayerSetup, Namespace: testGroup}
	setInGroup    = access.SettingSource{Layer: access.LayerSelfService, Namespace: testGroup, Editor: testGroup}
)

func testSettingsPage(t *testing.T, c *console) {
	overview := settings.Overview{
		Chain: access.SettingsChain{testProject, testGroup}, CanManage: true, ToolNames: []string{"search"},
		Settings: []settings.Setting{
			{Key: access.SettingDuo, Value: "false", OwnValue: "true", Source: statedInGroup, Lock: &statedInGroup},
			{Key: access.SettingPlan, Value: "ultimate", Source: statedInGroup, Lock: &statedInGroup},
			{Key: access.SettingSeats, Value: "[a,b]", OwnValue: "[a,b]", Source: setInGroup, CanChange: true},
			{
				Key: "tool_rules.run_command", Value: "ask", Source: setInGroup, Lock: &setInGroup, CanChange: true,
				AllowedValues: []string{"ask", "deny"}, Warning: "The rule has no effect.",
			},
			{Key: access.SettingBetaFeatures, Value: "true", Source: access.SettingSource{Editor: testProject}},
		},
	}
	page := newSettingsPage(overview, settingsForm{
		Values: map[string]string{"seats": markup, "beta_features": "false"}, NewRuleTool: markup,
	})
	page.Refusal = brokererrors.NewInvalidField("seats", markup)
	html := renderHTML(t, c, pageSettings, page)
	for _, expected := range []string{
		"the setup file states it for acme.", "only the setup file can set it.", "Can only be stricter:",
		"The value set here has no effect: On.", `name="displayed:seats" value="a, b"`, "Not saved",
		"You entered <code>beta_features=false</code>", `href="/halts?scope=project&amp;name=acme%2fshop"`,
		`<option value="true" selected>On</option>`,
	} {
		assert.Contains(t, html, expected)
	}
	assert.NotContains(t, html, "You entered <code>seats")

	for _, chain := range []access.SettingsChain{{testGroup}, {testProject, testGroup}} {
		page = newSettingsPage(settings.Overview{Chain: chain}, settingsForm{})
		page.IsSaved = true
		html = renderHTML(t, c, pageSettings, page)
		assert.Contains(t, html, "You can only read these settings.")
		assert.NotContains(t, html, "Save settings")
		assert.NotContains(t, html, "/halts?")
	}
	overview.Chain = overview.Chain[1:]
	assert.Contains(t, renderHTML(t, c, pageSettings, newSettingsPage(overview, settingsForm{})), "Seats, kinds")
}

func testSettingsFlows(t *testing.T, c *console) {
	renderFlow := func(flow settings.Flow) string {
		flow.Definition = &access.Flow{Name: "review", Description: markup}
		flow.ReleasedVersions, flow.DefaultVersion = []string{"v1", "v2"}, "v1"
		if flow.CanChange {
			flow.Source.Editor = testGroup
		}
		overview := settings.Overview{Chain: access.SettingsChain{testGroup}, CanManage: true, Flows: []settings.Flow{flow}}
		return renderHTML(t, c, pageSettings, newSettingsPage(overview, settingsForm{}))
	}

	assert.Regexp(
		t,
		`(?s)Not enabled.*selected>Default \(v1\).*value="disable"`,
		renderFlow(settings.Flow{CanChange: true}),
	)
	pinned := settings.Flow{IsEnabled: true, CanChange: true, OwnChoice: &access.FlowChoice{Version: "v3"}}
	assert.Contains(t, renderFlow(pinned), `<option value="v3" selected>v3 (not released)</option>`)

	html := renderFlow(settings.Flow{Lock: &statedInGroup})
	assert.Contains(t, html, "the setup file enables it for acme")
	assert.NotContains(t, html, `name="operation"`)

	html = renderFlow(settings.Flow{Source: setInGroup, Lock: &setInGroup, OwnChoice: &access.FlowChoice{Enabled: true}})
	assert.Contains(t, html, "the group acme has disabled it.")
	assert.Contains(t, html, `value="reset"`)
	assert.NotContains(t, html, `value="enable"`)
}

func testSettingsChooserPage(t *testing.T, c *console) {
	page := settingsChooserPage{Target: settings.Target{Group: markup}, SuggestedProjects: []string{"acme/shop"}}
	assert.Contains(t, renderHTML(t, c, pageSettingsChooser, page), `href="/settings?project=acme%2fshop"`)
}
