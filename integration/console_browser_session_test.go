//go:build browser

package integration

import (
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/integration/brokertest"
)

// signInToSession signs in as the user developer on the page of the session sessionID.
func (c chromiumTab) signInToSession(broker *brokertest.Broker, sessionID int64) {
	c.t.Helper()
	c.signIn(broker.URL+brokertest.BuildSessionPath(sessionID), broker.GetToken("developer"))
}

// startQuestionRun starts a session of the user developer that waits for the answer to a question.
func startQuestionRun(broker *brokertest.Broker) brokertest.Run {
	broker.T.Helper()
	run := broker.StartRun("developer")
	require.NoError(broker.T, broker.ReportStatus(run.Token, brokertest.StatusInputRequired, "Which branch?"))
	return run
}

func testLiveUpdates(t *testing.T, tab chromiumTab) {
	broker := brokertest.NewBroker(t)
	broker.ApplySetup(brokertest.BuildAcmeSettingsSetup(brokertest.AskBeforeListRule))
	run := broker.StartRun("developer")
	tab.signInToSession(broker, run.SessionID)

	// A live update preserves the focus and the draft in the text area.
	broker.RequestListApproval(run, brokertest.ShopPath)
	tab.waitForText("The agent wants to call")
	tab.checkLayout("session")
	tab.runActions(chromedp.SendKeys(chromedp.CSS("textarea"), "Draft answer"))
	require.NoError(t, broker.ReportStatus(run.Token, brokertest.StatusRunning, "Still waiting."))
	tab.waitForText("Still waiting.")
	tab.waitForExpression(`document.activeElement.value === "Draft answer"`)

	// If another request replaces the displayed one, the form keeps its content and disables approval.
	require.NoError(t, broker.SendAnswer(broker.NewClientAs("developer"), run.SessionID, 0, "No."))
	broker.RequestListApproval(run, "acme/\u202eother")
	tab.waitForText("no longer waits for this")
	tab.waitForText("U+202E")
	assert.Contains(t, tab.getText("#pending-input .arguments"), "shop")
	tab.waitForExpression(`document.querySelector("textarea").value === "Draft answer"`)
	tab.waitForExpression(`document.querySelector('button[value="true"]').disabled`)

	// After a reload, the draft is outside the form, and the owner can approve the current request.
	tab.activateControl("Reload the session")
	tab.waitForText("What you wrote")
	assert.Contains(t, tab.getText("#outdated-draft"), "Draft answer")
	assert.Empty(t, tab.evaluateExpression[string](`document.querySelector("textarea").value`))
	assert.Contains(t, tab.getText("#pending-input .arguments"), "U+202Eother")
	tab.activateControl("Approve")
	tab.waitForText("Approved")
	assert.Equal(t, brokertest.StatusRunning, broker.GetSession(run.SessionID).Status)

	// Markup in the result is displayed as text.
	broker.FinishWithMarkup(run)
	tab.waitForText(brokertest.InjectionMarkup)
	tab.waitForExpression(`!window.injected && !document.querySelector('main img, main script:not([src*="log.js"])')`)
	tab.checkLayout("finished")
}

func testKeyboardNavigation(t *testing.T, tab chromiumTab) {
	broker := brokertest.NewBroker(t)
	tab.signInToSession(broker, broker.QueueSession("Fix the failing checkout test."))
	tab.activateControl("Cancel session")
	tab.activateControl("Cancel it")
	tab.waitForText("Cancelled")
	tab.activateControl("Can I run this?")
	tab.waitForText("Nothing is started.")
	tab.activateControl(brokertest.ShopPath)
	tab.waitForText("Can start")

	tab.runActions(chromedp.Navigate(broker.URL + "/explain?user=developer&project=" + brokertest.ShopPath))
	tab.waitForText("Can start")
	tab.checkLayout("explain")
}

func testUntrustedText(t *testing.T, tab chromiumTab) {
	const emoji = "⚠\ufe0f 👩\u200d💻"
	broker := brokertest.NewBroker(t)
	run := broker.StartRun("developer")
	_, err := broker.NewClient(run.Token).Runs.ReportSession(t.Context(), &brokerv1.ReportSessionRequest{
		Status:    brokertest.StatusPlanApprovalRequired,
		Message:   "Ship it " + emoji,
		Artifacts: []*brokerv1.Artifact{{Kind: "note", Title: "report\u202efdp.exe", Url: "https://example.com/1"}},
	})
	require.NoError(t, err)

	tab.signInToSession(broker, run.SessionID)
	assert.Equal(t, "Ship it "+emoji, tab.getText("#pending-input .message"))
	assert.Equal(t, "reportU+202Efdp.exe", tab.getText("#outcome a"))
	tab.checkLayout("plan")
}

func testLongGoal(t *testing.T, tab chromiumTab) {
	broker := brokertest.NewBroker(t)
	request := brokertest.NewStartRequest(brokertest.CallerFlow, strings.Repeat("One more requirement.\n", 300))
	started, err := broker.NewClientAs("developer").Sessions.StartSession(t.Context(), request)
	require.NoError(t, err)
	tab.signInToSession(broker, started.Session.Id)
	require.NoError(t, broker.ReportStatus(started.Credentials.Token, brokertest.StatusInputRequired, "Which branch?"))
	tab.waitForText("The agent asks")

	for _, viewportWidth := range []int64{phoneWidth, desktopWidth} {
		tab.runActions(chromedp.EmulateViewport(viewportWidth, viewportHeight))
		tab.waitForExpression(`document.getElementById("pending-input").getBoundingClientRect().bottom <= innerHeight`)
	}
	tab.checkLayout("long-goal")
}

func testBlankAnswer(t *testing.T, tab chromiumTab) {
	broker := brokertest.NewBroker(t)
	run := startQuestionRun(broker)
	tab.signInToSession(broker, run.SessionID)
	tab.setFields("message", "   ")
	tab.clickControl("Send")
	tab.waitForText("only white space")
	tab.checkLayout("blank-answer")
	assert.Equal(t, brokertest.StatusInputRequired, broker.GetSession(run.SessionID).Status)

	tab.setFields("message", "main")
	tab.clickControl("Send")
	tab.waitForText("Answered")
	assert.NotContains(t, tab.getText("main"), "What you wrote")

	tab.signIn(broker.URL+"/sign-in?next=/admin/audit", brokertest.AdminToken)
	tab.waitForText("session.answered")
	assert.NotContains(t, tab.getText("table"), "not approved")
}
