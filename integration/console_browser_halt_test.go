//go:build browser

package integration

import (
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/integration/brokertest"
)

func testHaltConfirmation(t *testing.T, tab chromiumTab) {
	broker := brokertest.NewBroker(t)
	broker.StartRun("developer")
	broker.StartRun("colleague")
	startQuestionRun(broker)
	queuedID := broker.QueueSession("Fix the failing checkout test.")

	// The confirmation counts only the sessions that the halt covers, and changes nothing.
	tab.signIn(broker.URL+"/admin", brokertest.AdminToken)
	for _, target := range []struct{ scope, name, expectedPattern string }{
		{"group", "globex", `0 running jobs.*0 queued runs.*0 waiting sessions`},
		{"flow", brokertest.WorkerFlow, `0 running jobs.*1 queued run .*0 waiting sessions`},
		{"group", "acme/web", `2 running jobs will end permanently.*1 queued run will wait.*1 waiting session `},
	} {
		tab.runActions(chromedp.Navigate(broker.URL + "/admin"))
		tab.setFields("scope", target.scope, "name", target.name)
		tab.clickControl("Halt…")
		assert.Regexp(t, "(?s)"+target.expectedPattern, tab.getText("main"))
	}
	tab.checkLayout("halt")
	assert.Zero(t, broker.CountRows("halts"))
	tab.clickControl("Halt group acme/web")
	tab.waitForText("Halted: group acme/web")

	// A user sees the halts that cover their sessions, and no other.
	_, err := broker.NewAdminClient().Admin.Halt(t.Context(), &brokerv1.HaltRequest{Group: "globex"})
	require.NoError(t, err)
	tab.signIn(broker.URL+"/sign-in", broker.GetToken("developer"))
	for pageName, path := range map[string]string{"list": "/", "session": brokertest.BuildSessionPath(queuedID)} {
		tab.runActions(chromedp.Navigate(broker.URL + path))
		assert.Contains(t, tab.getText("main"), "Halted: group acme/web")
		assert.NotContains(t, tab.getText("main"), "globex")
		tab.checkLayout("halted-" + pageName)
	}

	// An open page drops the notice at the next event of its stream. A reconnect sends one immediately.
	tab.runActions(chromedp.Navigate(broker.URL + brokertest.BuildSessionPath(queuedID)))
	tab.waitForText("stays queued")
	_, err = broker.NewAdminClient().Admin.Resume(t.Context(), &brokerv1.ResumeRequest{Group: "acme/web"})
	require.NoError(t, err)
	tab.evaluateExpression[bool](`document.dispatchEvent(new Event("visibilitychange"))`)
	tab.waitForElementCount("#halts .notice", 0)
}
