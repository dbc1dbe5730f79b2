//go:build browser

package integration

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/integration/brokertest"
	"example.com/broker/internal/platform/gitlab/gitlabtest"
)

const draftMessage = "Use the release branch,\nand keep the \"old\" API."

// typeDraft types draftMessage into the answer form.
func (c chromiumTab) typeDraft() {
	c.t.Helper()
	c.waitForAnimations()
	c.runActions(chromedp.SendKeys(chromedp.CSS("textarea"), strings.ReplaceAll(draftMessage, "\n", "\r")))
}

// sendRestoredDraft checks that the answer form holds draftMessage, and sends it.
func (c chromiumTab) sendRestoredDraft() {
	c.t.Helper()
	c.waitForExpression(fmt.Sprintf(`document.querySelector("textarea").value === %q`, draftMessage))
	c.clickControl("Send")
	assert.Contains(c.t, c.getText("#timeline"), draftMessage)
	assert.NotContains(c.t, c.getText("main"), "What you wrote")
}

func testSignInWithGitLab(t *testing.T, tab chromiumTab) {
	const appID, appSecret = "app", "app-secret"
	fixture := brokertest.NewGitLabFixture(t)
	fixture.Deployment.Env = append(fixture.Deployment.Env,
		"BROKER_GITLAB_SIGN_IN_SECRET="+appSecret, "BROKER_GITLAB_SIGN_IN_APP="+appID)
	fixture.Process.Terminate()
	fixture.Process.RequireSuccess()
	broker := fixture.Restart()
	app := gitlabtest.SignIn{AppID: appID, Secret: appSecret, RedirectURI: broker.URL + "/sign-in/gitlab/callback"}
	run := startQuestionRun(broker)

	// GitLab denies the first authorization. The second one still returns to the requested page.
	fixture.GitLab.PutSignIn(app)
	tab.runActions(chromedp.Navigate(broker.URL + brokertest.BuildSessionPath(run.SessionID)))
	tab.clickControl("Sign in with GitLab")
	tab.waitForText("GitLab did not authorize the sign-in")
	app.UserID = gitLabDeveloperID
	fixture.GitLab.PutSignIn(app)
	tab.clickControl("Sign in with GitLab")
	tab.waitForText("Which branch?")

	// The draft survives the expiry of the cookie, and the redirects through GitLab.
	tab.typeDraft()
	_, err := chromedp.Call(tab.tabCtx, network.ClearBrowserCookies, cdp.Empty{})
	require.NoError(t, err)
	tab.clickControl("Send")
	tab.waitForText("Your sign-in has ended")
	tab.checkLayout("sign-in-ended")
	tab.clickControl("Sign in with GitLab")
	tab.sendRestoredDraft()

	tab.clickControl("Sign out")
	tab.runActions(chromedp.Navigate(broker.URL))
	tab.waitForText("Sign in with GitLab")
}

func testDraftAfterSignInEnded(t *testing.T, tab chromiumTab) {
	broker := brokertest.NewBroker(t)
	run := startQuestionRun(broker)
	tab.signInToSession(broker, run.SessionID)
	tab.typeDraft()
	_, err := broker.NewAdminClient().Admin.RevokeTokens(t.Context(), &brokerv1.RevokeTokensRequest{User: "developer"})
	require.NoError(t, err)

	tab.clickControl("Send")
	tab.waitForText("Your sign-in has ended, so nothing was sent")
	assert.Equal(t, draftMessage, tab.getText("#unsent-input"))
	tab.setFields("token", broker.CreateToken(&brokerv1.CreateTokenRequest{User: "developer"}))
	tab.clickControl("Sign in with a token")
	tab.sendRestoredDraft()
}

func testExpiredSignInLink(t *testing.T, tab chromiumTab) {
	broker := brokertest.NewBroker(t)
	tab.runActions(chromedp.Navigate(broker.URL + "/sign-in/link?code=expired"))
	tab.waitForText("This sign-in link has expired")
	assert.NotContains(t, tab.getText("main"), "INVALID_ARGUMENT")
	tab.checkLayout("expired-link")
}
