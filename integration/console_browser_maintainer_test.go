//go:build browser

package integration

import (
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"

	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/integration/brokertest"
)

func testMaintainerPowers(t *testing.T, tab chromiumTab) {
	broker := brokertest.NewBroker(t)
	broker.StartRun("developer")
	haltAsOperator(broker, &brokerv1.HaltRequest{Group: "globex"})
	tab.signIn(broker.URL+"/sign-in", broker.GetToken("maintainer"))

	tab.clickControl("Halts")
	tab.waitForText("A Maintainer can halt")
	tab.clickControl(brokertest.ShopPath)
	tab.waitForText("is not halted")
	tab.clickControl("Halt…")
	tab.waitForText("1 running job will end permanently")
	tab.setFields("reason", "<b>Broken</b> release")
	tab.checkLayout("maintainer-halt")
	tab.clickControl("Halt project " + brokertest.ShopPath)
	tab.waitForText("Reason: <b>Broken</b> release")
	assert.NotContains(t, tab.getText("main"), "globex")
	tab.checkLayout("maintainer-halted")

	tab.clickControl("Can I run this?")
	tab.waitForText("Nothing is started")
	tab.setFields("project", brokertest.ShopPath, "user", "developer")
	tab.clickControl("Check")
	tab.waitForText("A Maintainer has halted project acme/web/shop")
	tab.checkLayout("maintainer-explain")

	tab.clickControl("Audit trail")
	tab.waitForText("Enter a project that you maintain")
	tab.clickControl(brokertest.ShopPath)
	tab.waitForText("project acme/web/shop: <b>Broken</b> release")
	assert.NotContains(t, tab.getText("main"), "globex")
	tab.checkLayout("maintainer-audit")
	tab.clickControl("developer")
	tab.waitForElementCount("tbody tr", 1)

	statusURL := broker.URL + "/halts?scope=project&name=" + brokertest.ShopPath
	tab.runActions(chromedp.Navigate(statusURL))
	tab.clickControl("Resume")
	tab.waitForText("is not halted")

	haltAsOperator(broker, &brokerv1.HaltRequest{Project: brokertest.ShopPath})
	tab.runActions(chromedp.Navigate(statusURL))
	tab.waitForText("Who can lift it: operator")
	assert.NotRegexp(t, "Resume|Halt…", tab.getText("main"))
}
