package integration

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/net/html"

	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/integration/brokertest"
)

const (
	shopSettingsPath  = "/settings?project=" + brokertest.ShopPath
	groupSettingsPath = "/settings?group=acme"
)

// displayedForm is a form with the values that a browser would submit without any edit.
type displayedForm struct {
	browser brokertest.BrowserClient
	action  string
	values  url.Values
}

// parseForm returns the first form of page that has a control named fieldName.
func parseForm(t *testing.T, browser brokertest.BrowserClient, page brokertest.Page, fieldName string) displayedForm {
	t.Helper()
	document, err := html.Parse(strings.NewReader(page.Body))
	require.NoError(t, err)
	for node := range document.Descendants() {
		if node.Type != html.ElementNode || node.Data != "form" {
			continue
		}
		if values := readFormValues(node); values.Has(fieldName) {
			return displayedForm{browser: browser, action: getAttribute(node, "action").Val, values: values}
		}
	}
	require.FailNow(t, "no form has the control "+fieldName, page.Body)
	return displayedForm{}
}

func readFormValues(form *html.Node) url.Values {
	values := url.Values{}
	for node := range form.Descendants() {
		switch {
		case node.Data == "input":
			values.Set(getAttribute(node, "name").Val, getAttribute(node, "value").Val)
		case node.Data == "option" && getAttribute(node, "selected").Key != "":
			values.Set(getAttribute(node.Parent, "name").Val, getAttribute(node, "value").Val)
		}
	}
	return values
}

// getAttribute returns the attribute key of node, or the zero value.
func getAttribute(node *html.Node, key string) html.Attribute {
	for _, attribute := range node.Attr {
		if attribute.Key == key {
			return attribute
		}
	}
	return html.Attribute{}
}

// loadForm is parseForm for the page at path.
func loadForm(t *testing.T, browser brokertest.BrowserClient, path, fieldName string) displayedForm {
	t.Helper()
	return parseForm(t, browser, browser.Get(path), fieldName)
}

// submitFields posts f with the changed fields, which alternates names and values.
func (f displayedForm) submitFields(fields ...string) brokertest.Page {
	values := f.values.Clone()
	for pair := range slices.Chunk(fields, 2) {
		values.Set(pair[0], pair[1])
	}
	return f.browser.Send(http.MethodPost, f.action, values.Encode())
}

const outdatedText = "has changed since it was displayed"

func TestSettingsPage_SavesOnlyChangedKeysOnce(t *testing.T) {
	t.Parallel()
	broker := newSettingsBroker(t)
	form := loadForm(t, broker.SignIn(broker.GetToken("maintainer")), shopSettingsPath, "value:duo")
	broker.RequireNoWrites(func() { assert.NotContains(t, form.submitFields().Body, "Saved.") })
	require.NoError(t, setProjectSetting(broker, "colleague", "session_visibility", "developers"))

	for range 2 { // a double click sends the form twice
		assert.Contains(
			t,
			form.submitFields("value:duo", "false", "tool", " Run_Command ", "effect", "deny").Body,
			"Saved.",
		)
	}

	assert.Equal(t, []string{
		"user:colleague 7 project acme/web/shop: session_visibility: owner (unset) -> developers",
		"user:maintainer 7 project acme/web/shop: duo: true (unset) -> false",
		"user:maintainer 7 project acme/web/shop: tool_rules.run_command: none (unset) -> deny",
	}, listSettingChanges(broker))
	form = loadForm(t, form.browser, shopSettingsPath, "value:duo")
	assert.Contains(
		t,
		form.submitFields("tool", "run_command", "value:tool_rules.run_command", "").Body,
		"more than once",
	)
	assert.Contains(t, form.submitFields("tool", "Run_Command", "effect", "ask", "value:duo", "").Body, "Saved.")
	require.NoError(t, tryStartInShop(broker))
}

func TestSettingsPage_RefusesOutdatedFormAndKeepsItsEntries(t *testing.T) {
	t.Parallel()
	broker := newSettingsBroker(t)
	browser := broker.SignIn(broker.GetToken("colleague"))
	require.NoError(t, setGroupSetting(broker, "colleague", "acme", "seats", "developer"))
	form := loadForm(t, browser, groupSettingsPath, "value:seats")
	shopForm := loadForm(t, browser, shopSettingsPath, "value:duo")
	replica := broker.StartReplica()
	require.NoError(t, setGroupSetting(replica, "colleague", "acme", "seats", "developer,maintainer"))
	require.NoError(t, setGroupSetting(replica, "colleague", "acme", "tool_rules.run_command", "deny"))
	require.NoError(t, setGroupSetting(replica, "colleague", "acme", "session_visibility", "developers"))

	var page brokertest.Page
	broker.RequireNoWrites(func() {
		assert.Contains(t, form.submitFields("tool", "run_command", "effect", "allow").Body, outdatedText)
		assert.Contains(t, shopForm.submitFields("value:session_visibility", "owner").Body, outdatedText)
		assert.Contains(t, browser.PostForm(groupSettingsPath, "value:duo", "false").Body, outdatedText)
		page = form.submitFields("value:seats", "developer, reporter", "value:beta_features", "true")
	})

	assert.Equal(t, http.StatusBadRequest, page.StatusCode)
	assert.Contains(t, page.Body, "seats "+outdatedText)
	assert.Contains(t, page.Body, "developer, maintainer")
	assert.Contains(t, parseForm(t, browser, page, "value:seats").submitFields().Body, "Saved.")
	assert.Subset(t, listSettingChanges(broker), []string{
		"user:colleague 0 group acme: seats: [developer,maintainer] -> [developer,reporter]",
		"user:colleague 0 group acme: beta_features: false (unset) -> true",
	})
}

func TestSettingsPage_RefusesFormAfterPathPassedToAnotherProject(t *testing.T) {
	t.Parallel()
	broker := newSettingsBroker(t)
	browser := broker.SignIn(broker.GetToken("maintainer"))
	settingsForm := loadForm(t, browser, "/settings?project=acme/docs", "value:duo")
	flowForm := loadForm(t, browser, "/settings?project=acme/docs", "flow")

	broker.ApplySetup("projects: [{ id: 8, path: acme/old-docs }, { id: 88, path: acme/docs }]")

	broker.RequireNoWrites(func() {
		assert.Contains(t, settingsForm.submitFields("value:duo", "false").Body, outdatedText)
		assert.Contains(t, flowForm.submitFields("operation", "enable").Body, outdatedText)
	})
}

func TestSettingsPage_ChangesOnlyTheDisplayedFlow(t *testing.T) {
	t.Parallel()
	broker := newSettingsBroker(t)
	browser := broker.SignIn(broker.GetToken("maintainer"))
	loadFlowForm := func() displayedForm { return loadForm(t, browser, shopSettingsPath, "flow") }
	requireVersion := func(expected string) {
		t.Helper()
		started, err := startShopFlow(broker, "review")
		require.NoError(t, err)
		assert.Equal(t, expected, started.GetSession().GetFlowVersion())
	}

	outdatedForm := loadFlowForm()
	for range 2 {
		assert.Contains(t, outdatedForm.submitFields("operation", "enable", "version", "v2").Body, "Saved.")
	}
	broker.RequireNoWrites(func() {
		for _, operation := range []string{"enable", "disable", "reset"} {
			page := outdatedForm.submitFields("operation", operation, "version", "v1")
			assert.Contains(t, page.Body, "flow review "+outdatedText)
			assert.Equal(t, "v1", parseForm(t, browser, page, "flow").values.Get("version"))
		}
		assert.Contains(t, loadFlowForm().submitFields("operation", "enable", "version", "v3").Body, "one of [v1, v2]")
		assert.Contains(t, loadFlowForm().submitFields().Body, "operation must be one of")
	})
	requireVersion("v2")
	loadFlowForm().submitFields("operation", "enable", "version", "")
	requireVersion("v1")

	// The label of the default version is part of what the form displayed.
	loadFlowForm().submitFields("operation", "reset")
	outdatedForm = loadFlowForm()
	broker.ApplySetup(strings.Replace(selfServiceSetup, "version: v1, service", "version: v2, service", 1))
	assert.Contains(t, outdatedForm.submitFields("operation", "enable").Body, outdatedText)
}

func TestSettingsPage_ShowsLocksAndOffersOnlyPermittedControls(t *testing.T) {
	t.Parallel()
	broker := newSettingsBroker(t)
	maintainer := broker.SignIn(broker.GetToken("maintainer"))
	require.NoError(t, setProjectSetting(broker, "maintainer", "tool_rules.edit_file", "allow"))
	earlierForm := loadForm(t, maintainer, shopSettingsPath, "value:duo")
	broker.ApplySetup(brokertest.BuildShopSetup("duo: true", brokertest.DefaultConsumerKeys))
	for key, value := range map[string]string{
		"session_visibility": "owner", "tool_rules.run_command": "ask", "tool_rules.edit_file": "deny", "seats": "outsider",
	} {
		require.NoError(t, setGroupSetting(broker, "colleague", "acme", key, value))
	}

	page := maintainer.Get(shopSettingsPath)
	assert.Contains(t, page.Body, "the setup file states it for acme/web/shop.")
	assert.Contains(t, page.Body, "the group acme has set it")
	assert.Contains(t, page.Body, "The value set here has no effect: allow.")
	assert.NotContains(t, page.Body, "outsider")
	form := parseForm(t, maintainer, page, "value:tool_rules.run_command")
	for _, key := range []string{"duo", "session_visibility", "seats", "plan"} {
		assert.False(t, form.values.Has("value:"+key), key)
	}
	assert.Contains(t, form.submitFields("value:tool_rules.run_command", "deny").Body, "Saved.")
	assert.Contains(t, form.submitFields("value:tool_rules.edit_file", "").Body, "Saved.")
	page = earlierForm.submitFields("value:duo", "false")
	assert.Contains(t, page.Body, "SETTING_LOCKED")
	assert.Contains(t, page.Body, "You entered <code>duo=false</code>")

	readOnlyToken := broker.CreateToken(&brokerv1.CreateTokenRequest{User: "maintainer", Scope: "read_api"})
	for _, token := range []string{broker.GetToken("developer"), readOnlyToken} {
		form.browser = broker.SignIn(token)
		page = form.browser.Get(shopSettingsPath)
		assert.Contains(t, page.Body, "You can only read these settings.")
		assert.NotRegexp(t, `name="(value:|digest|operation)`, page.Body)
		broker.RequireNoWrites(func() {
			page = form.submitFields("tool", "typed_tool")
			assert.Equal(t, http.StatusForbidden, page.StatusCode)
			assert.Contains(t, page.Body, "tool_rules.typed_tool=ask")
		})
	}
	assert.Contains(t, broker.SignIn(broker.GetToken("reporter")).Get(shopSettingsPath).Body, "ROLE_TOO_LOW")
	page = broker.SignIn(broker.GetToken("outsider")).Get(shopSettingsPath)
	assert.Equal(t, http.StatusNotFound, page.StatusCode)
	assert.Contains(t, page.Body, `value="acme/web/shop"`)
}
