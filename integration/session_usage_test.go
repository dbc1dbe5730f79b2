package integration

import (
	"fmt"
	"net/http"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/integration/brokertest"
)

// chargeDefaultReply sends the first model request of run, and waits until it is charged.
func chargeDefaultReply(fixture brokertest.ModelFixture, run brokertest.Run) {
	fixture.T.Helper()
	const body = `{"model": "large", "max_tokens": 100, "messages": [{"role": "user", "content": "Hello"}]}`
	require.Equal(fixture.T, http.StatusOK, sendMessage(fixture.Broker, run, body).StatusCode)
	fixture.AssertChargedReplies(run.SessionID, 1)
}

func TestSessionUsage_AppearsInMCPCommandLineAndConsole(t *testing.T) {
	t.Parallel()
	fixture := brokertest.NewModelFixture(t)
	run, token := fixture.StartRun("developer"), fixture.GetToken("developer")
	mcpClient, browser := fixture.ConnectMCP(token), fixture.SignIn(token)
	readSession := func() (result brokertest.ToolResult, output, page string) {
		return mcpClient.Call("get_duo_session", brokertest.BuildWorkflowArguments(run.SessionID, "")),
			fixture.RunCLI(token, "session", "get", fmt.Sprint(run.SessionID)).RequireSuccess(),
			browser.Get(brokertest.BuildSessionPath(run.SessionID)).Body
	}
	result, output, earlierPage := readSession()
	assert.NotContains(t, result.StructuredJSON, "usage")
	assert.NotContains(t, result.Text+output+earlierPage, " USD")

	chargeDefaultReply(fixture, run)

	result, output, page := readSession()
	assert.Contains(t, result.StructuredJSON, `"usage":{"cache_read_tokens":1000,"cache_write_tokens":200,`+
		`"cost_microusd":4250,"input_tokens":100,"output_tokens":50}`)
	for _, text := range []string{result.Text, output} {
		assert.Contains(t, text, "0.00425 USD")
		assert.Contains(t, text, "100 input, 1000 cache read, 200 cache write, 50 output")
	}
	assert.Regexp(t, `(?s)0.00425 USD.*Input.*>100 .*Cache read.*>1,000 .*Cache write.*>200 .*Output.*>50 `, page)
	// An open page reloads only if its version changes.
	versionPattern := regexp.MustCompile(`data-version="[^"]+"`)
	assert.NotEqual(t, versionPattern.FindString(earlierPage), versionPattern.FindString(page))
}

func TestSettings_ShowBudgetsAsLocked(t *testing.T) {
	t.Parallel()
	broker := brokertest.NewBroker(t)
	broker.ApplySetup(brokertest.BuildAcmeSetup("colleague: owner", "settings: { monthly_budget_usd: 2000 }"))

	settings := listShopSettings(broker, "maintainer")

	for key, expected := range map[string]string{"monthly_budget_usd": "2000.00", "user_monthly_budget_usd": "none"} {
		assert.Equal(t, expected, settings[key].GetValue())
		brokertest.RequireReason(t, setGroupSetting(broker, "colleague", "acme", key, "1"), brokerv1.Reason_SETTING_LOCKED)
	}
}
