//go:build browser

package integration

import (
	"testing"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/integration/brokertest"
)

func TestConsoleSettings_WorkInChromium(t *testing.T) {
	browserCtx := startChromium(t)
	for name, test := range map[string]func(*testing.T, chromiumTab){
		"KeyboardWithoutJavaScript": testSettingsByKeyboardWithoutJavaScript,
		"Refusals":                  testSettingsRefusals,
	} {
		t.Run(name, func(t *testing.T) { test(t, openChromiumTab(browserCtx, t)) })
	}
}

func testSettingsByKeyboardWithoutJavaScript(t *testing.T, tab chromiumTab) {
	broker := newSettingsBroker(t)
	broker.StartRun("developer")
	require.NoError(t, setGroupSetting(broker, "colleague", "acme", "tool_rules.run_command", "ask"))
	require.NoError(t, setGroupSetting(broker, "colleague", "acme/web", "session_visibility", "owner"))
	_, err := chromedp.Call(tab.tabCtx, emulation.SetScriptExecutionDisabled,
		emulation.SetScriptExecutionDisabledParams{Value: true})
	require.NoError(t, err)

	tab.signIn(broker.URL+"/settings", broker.GetToken("maintainer"))
	tab.checkLayout("settings-chooser")
	tab.activateControl(brokertest.ShopPath)
	tab.waitForText("Settings of acme/web/shop")

	// Typing into a select element chooses the option that begins with that text.
	tab.runActions(chromedp.SendKeys(chromedp.CSS(`[name="version"]`), "PP"))
	tab.activateControl("Enable")
	tab.waitForText("Use version")
	started, err := startShopFlow(broker, "review")
	require.NoError(t, err)
	assert.Equal(t, "v2", started.GetSession().GetFlowVersion())

	tab.runActions(
		chromedp.SendKeys(chromedp.CSS(`[name="value:duo"]`), "Of"),
		chromedp.SendKeys(chromedp.CSS(`[name="tool"]`), "edit_file"),
	)
	tab.activateControl("Save settings")
	tab.waitForText("edit_file")
	brokertest.RequireReason(t, tryStartInShop(broker), brokerv1.Reason_DUO_DISABLED)
	tab.checkLayout("settings-project")
}

func testSettingsRefusals(t *testing.T, tab chromiumTab) {
	broker := newSettingsBroker(t)
	tab.signIn(broker.URL+groupSettingsPath, broker.GetToken("colleague"))

	tab.setFields("value:seats", "developer, missing", "value:beta_features", "true")
	tab.clickControl("Save settings")
	assert.Contains(t, tab.getText(`[role="alert"]`), `"missing", which is no user`)
	tab.checkLayout("settings-group")
	assert.Equal(t, "developer, missing",
		tab.evaluateExpression[string](`document.getElementsByName("value:seats")[0].value`))

	// After the sign-in has ended, the page repeats the entries and does not apply them.
	_, err := chromedp.Call(tab.tabCtx, network.ClearBrowserCookies, cdp.Empty{})
	require.NoError(t, err)
	tab.setFields("value:seats", "developer, reporter")
	tab.clickControl("Save settings")
	tab.waitForText("Your sign-in has ended")
	tab.runActions(chromedp.SendKeys(chromedp.CSS(`[name="token"]`), broker.GetToken("colleague")+"\r"))
	tab.waitForText("These entries were not saved")
	assert.Contains(t, tab.getText("#settings-draft"), "beta_features=true\nseats=developer, reporter")
	assert.Empty(t, listSettingChanges(broker))
}
