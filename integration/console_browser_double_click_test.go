//go:build browser

package integration

import (
	"fmt"
	"testing"
	"time"

	"github.com/chromedp/cdproto/animation"
	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/integration/brokertest"
)

// maxDoubleClickInterval is the default of common operating systems.
const maxDoubleClickInterval = 500 * time.Millisecond

// setAnimationRate sets the speed of the animation clock of the current page and of later pages.
func (c chromiumTab) setAnimationRate(rate float64) {
	c.t.Helper()
	_, err := chromedp.Call(c.tabCtx, animation.Enable, cdp.Empty{})
	require.NoError(c.t, err)
	_, err = chromedp.Call(c.tabCtx, animation.SetPlaybackRate, animation.SetPlaybackRateParams{PlaybackRate: rate})
	require.NoError(c.t, err)
}

// doubleClickAcrossForms clicks the button with the text label, calls waitForNextForm, and clicks the button of that
// form. For the page, maxDoubleClickInterval passes between the clicks, however slow the machine is.
func (c chromiumTab) doubleClickAcrossForms(label string, waitForNextForm func()) {
	c.t.Helper()
	c.waitForAnimations()
	c.setAnimationRate(0)
	c.clickControl(label)
	waitForNextForm()
	c.evaluateExpression[bool](fmt.Sprintf(
		"document.getAnimations().forEach((animation) => animation.currentTime = %d) ?? true",
		maxDoubleClickInterval.Milliseconds()))
	c.evaluateExpression[bool](
		`addEventListener("submit", () => window.isSubmitted = true) ?? (window.isSamePage = true)`,
	)
	c.clickAt(c.locateControl(label))
	assert.True(c.t, c.evaluateExpression[bool]("!!window.isSamePage && !window.isSubmitted"),
		"the second click submitted a form")
	c.setAnimationRate(1)
}

func testDoubleClickOnApprove(t *testing.T, tab chromiumTab) {
	broker := brokertest.NewBroker(t)
	broker.ApplySetup(brokertest.BuildAcmeSettingsSetup(brokertest.AskBeforeListRule))
	run := broker.StartRun("developer")
	broker.RequestListApproval(run, brokertest.ShopPath)
	tab.signInToSession(broker, run.SessionID)

	tab.doubleClickAcrossForms("Approve", func() {
		broker.RequestListApproval(run, "acme/docs")
		tab.waitForText("The agent wants to call")
	})
	assert.Contains(t, broker.GetSession(run.SessionID).GetPending().GetArguments(), "acme/docs")

	tab.clickControl("Approve")
	assert.Equal(t, brokertest.StatusRunning, broker.GetSession(run.SessionID).Status)
}

func testDoubleClickOnResume(t *testing.T, tab chromiumTab) {
	broker := brokertest.NewBroker(t)
	for _, group := range []string{"acme", "globex"} {
		_, err := broker.NewAdminClient().Admin.Halt(t.Context(), &brokerv1.HaltRequest{Group: group})
		require.NoError(t, err)
	}
	tab.signIn(broker.URL+"/admin", brokertest.AdminToken)
	tab.checkLayout("activity")

	tab.doubleClickAcrossForms("Resume", func() { tab.waitForElementCount(`[name="halt"]`, 1) })
	assert.Equal(t, 1, broker.CountRows("halts"))
}

func testDoubleClickOnSend(t *testing.T, tab chromiumTab) {
	broker := brokertest.NewBroker(t)
	run := startQuestionRun(broker)
	tab.signInToSession(broker, run.SessionID)
	tab.setFields("message", "main")

	// The browser abandons the request of the first click, which the broker has already processed. The listener
	// reproduces that order, and keeps the form enabled as it is before the live update.
	tab.evaluateExpression[bool](`addEventListener("submit", async (event) => {
		event.preventDefault();
		const form = event.target;
		const body = new URLSearchParams(new FormData(form, event.submitter));
		await fetch(form.action, { method: "POST", body });
		event.submitter.disabled = false;
		form.requestSubmit(event.submitter);
	}, { once: true }) ?? true`)
	tab.clickControl("Send")

	assert.Regexp(t, `(?s)Queued.*Answered.*main`, tab.getText("main"))
	tab.waitForElementCount(`[role="alert"]`, 0)
}
