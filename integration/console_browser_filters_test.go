//go:build browser

package integration

import (
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/integration/brokertest"
)

func testSessionList(t *testing.T, tab chromiumTab) {
	const rowSelector = ".rows li"
	broker := brokertest.NewBroker(t)
	require.NoError(t, broker.ReportStatus(broker.StartRun("colleague").Token, brokertest.StatusFailed, "Exit 1."))
	broker.StartRun("developer")
	broker.QueueSession("Fix the failing checkout test.")

	// A Maintainer without a session of their own is offered the project.
	tab.signIn(broker.URL+"/sessions", broker.GetToken("maintainer"))
	assert.NotContains(t, tab.getText("main"), "No sessions yet")
	tab.checkLayout("empty")
	tab.clickControl(brokertest.ShopPath)
	tab.waitForElementCount(rowSelector, 3)
	tab.checkLayout("project")

	tab.setFields("user", "colleague")
	tab.clickControl("Filter")
	tab.waitForElementCount(rowSelector, 1)
	assert.Regexp(t, `(?s)colleague.*Failed.*The job failed`, tab.getText(rowSelector))
	tab.setFields("user", "", "flow", brokertest.CallerFlow)
	tab.clickControl("Filter")
	tab.waitForElementCount(rowSelector, 2)

	// A Developer is offered no project, and /sessions keeps its query.
	tab.signIn(broker.URL+"/sign-in", broker.GetToken("developer"))
	tab.waitForElementCount(rowSelector, 2)
	tab.waitForElementCount("main nav", 0)
	tab.runActions(chromedp.Navigate(broker.URL + "/sessions/?flow=" + brokertest.CallerFlow))
	tab.waitForElementCount(rowSelector, 1)
}

func testAuditFilters(t *testing.T, tab chromiumTab) {
	const rowSelector = "tbody tr"
	broker := brokertest.NewBroker(t)
	firstDay := time.Now().UTC()
	broker.StartRun("developer")
	broker.ApplySetup(`users: [{ id: 101, username: renamed, email: developer@example.com }]`)
	broker.ApplySetup(`users: [{ id: 106, username: developer, email: successor@example.com }]`)
	broker.StartRun("colleague")
	_, err := broker.NewAdminClient().Admin.Halt(t.Context(), &brokerv1.HaltRequest{Group: "globex"})
	require.NoError(t, err)
	lastDay := time.Now().UTC()
	tab.signIn(broker.URL+"/admin/audit", brokertest.AdminToken)
	tab.checkLayout("audit")

	const started = "session.started"
	for _, testCase := range []struct {
		fields           []string
		expectedRowCount int
	}{
		{[]string{"action", "broker.halted"}, 1},
		{[]string{"action", started, "actor", "colleague"}, 1},
		{[]string{"action", started, "from", firstDay.Format(time.DateOnly), "to", lastDay.Format(time.DateOnly)}, 2},
		{[]string{"from", lastDay.AddDate(0, 0, 1).Format(time.DateOnly)}, 0},
		{[]string{"to", firstDay.AddDate(0, 0, -1).Format(time.DateOnly)}, 0},
		{[]string{"action", started, "user", "#101"}, 1},
		{[]string{"action", started, "user", "#106"}, 0},
	} {
		tab.runActions(chromedp.Navigate(broker.URL + "/admin/audit"))
		tab.setFields(testCase.fields...)
		tab.clickControl("Filter")
		tab.waitForElementCount(rowSelector, testCase.expectedRowCount)
		tab.waitForElementCount(`[role="alert"]`, 0)
	}

	// The username in an event leads to the events of that person, and not to those of the name's current holder.
	tab.runActions(chromedp.Navigate(broker.URL + "/admin/audit?action=" + started))
	tab.clickControl("developer")
	assert.Contains(t, tab.getText("table"), started)
	assert.NotContains(t, tab.getText("table"), "colleague")
}
