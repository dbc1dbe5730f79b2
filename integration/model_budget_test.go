package integration

import (
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/integration/brokertest"
)

// Four default replies cost 0.017 USD, so this budget admits five.
const (
	smallBudget         = "0.02"
	repliesWithinBudget = 5
)

func TestBudget_HoldsForParallelRequestsAcrossReplicas(t *testing.T) {
	t.Parallel()
	testCases := []struct {
		name, setup, expectedGuidance string
		usernames                     []string
	}{
		{
			"session", brokertest.BuildModelFlowSetup("model_provider: anthropic, budget_usd: " + smallBudget),
			"budget_usd", []string{"developer"},
		},
		{
			"user", brokertest.BuildAcmeSettingsSetup("settings: { user_monthly_budget_usd: " + smallBudget + " }"),
			"user_monthly_budget_usd", []string{"developer", "developer"},
		},
		{
			"group", brokertest.BuildAcmeSettingsSetup("settings: { monthly_budget_usd: " + smallBudget + " }"),
			" monthly_budget_usd", []string{"developer", "colleague"},
		},
	}
	for _, testCase := range testCases {
		t.Run(testCase.name, func(t *testing.T) {
			t.Parallel()
			fixture := brokertest.NewModelFixture(t)
			fixture.ApplySetup(testCase.setup)
			replicas := []*brokertest.Broker{fixture.Broker, fixture.StartReplica()}
			var runs []brokertest.Run
			for _, username := range testCase.usernames {
				runs = append(runs, fixture.StartRun(username))
			}

			var successCount atomic.Int64
			brokertest.RunConcurrently(24, func(index int) {
				response := sendMessage(replicas[index%2], runs[index/2%len(runs)], streamMessageBody)
				if response.StatusCode == http.StatusOK {
					successCount.Add(1)
					return
				}
				assert.Equal(t, http.StatusPaymentRequired, response.StatusCode)
				assert.Contains(t, response.Body, testCase.expectedGuidance)
			})

			assert.EqualValues(t, repliesWithinBudget, successCount.Load())
			assert.Len(t, fixture.Provider.ListRequests(), repliesWithinBudget)
			for _, source := range []string{"sessions", "daily_model_usage", "monthly_spending WHERE owner_id = 0"} {
				actual := fixture.QueryColumn[int64]("SELECT sum(cost_microusd)::bigint FROM " + source)
				assert.Equal(t, []int64{repliesWithinBudget * brokertest.DefaultReplyCost}, actual, source)
			}
			actualSessionCount := fixture.QueryColumn[int]("SELECT sum(session_count)::int FROM daily_model_usage")[0]
			assert.Equal(t, fixture.CountRows("sessions WHERE cost_microusd > 0"), actualSessionCount)
		})
	}
}

func TestBudget_EndOfSessionStatesSpentBudget(t *testing.T) {
	t.Parallel()
	fixture := brokertest.NewModelFixture(t)
	fixture.ApplySetup(brokertest.BuildModelFlowSetup("model_provider: anthropic, budget_usd: 0.001"))
	spendBudget := func() (run brokertest.Run, guidance string) {
		run = fixture.StartRun("developer")
		require.Equal(t, http.StatusOK, sendMessage(fixture.Broker, run, plainMessageBody).StatusCode)
		response := sendMessage(fixture.Broker, run, plainMessageBody)
		return run, requireProviderError(t, response, http.StatusPaymentRequired, "BUDGET_EXCEEDED")
	}

	failedRun, guidance := spendBudget()
	for range 2 { // A repeated report succeeds.
		require.NoError(t, fixture.ReportStatus(failedRun.Token, brokertest.StatusFailed, "API error"))
	}
	session := fixture.GetSession(failedRun.SessionID)
	assert.Equal(t, brokerv1.EndReason_END_REASON_BUDGET_EXCEEDED, session.EndReason)
	assert.Equal(t, guidance+"\n\nAPI error", session.Message)
	assert.Equal(t, 1, fixture.CountRows("audit_events WHERE action = 'session.ended' AND detail = 'budget_exceeded'"))

	resumedRun, _ := spendBudget()
	fixture.ApplySetup(brokertest.BuildModelFlowSetup("model_provider: anthropic, budget_usd: 1"))
	require.Equal(t, http.StatusOK, sendMessage(fixture.Broker, resumedRun, plainMessageBody).StatusCode)
	require.NoError(t, fixture.ReportStatus(resumedRun.Token, brokertest.StatusFailed, "tests failed"))
	session = fixture.GetSession(resumedRun.SessionID)
	assert.Equal(t, brokerv1.EndReason_END_REASON_JOB_FAILED, session.EndReason)
	assert.Equal(t, "tests failed", session.Message)
}

func TestBudget_SpentMonthlyBudgetRefusesStartUntilNextMonth(t *testing.T) {
	t.Parallel()
	fixture := brokertest.NewModelFixture(t)
	fixture.ApplySetup(brokertest.BuildAcmeSettingsSetup("settings: { user_monthly_budget_usd: 0.001 }"))
	require.Equal(
		t,
		http.StatusOK,
		sendMessage(fixture.Broker, fixture.StartRun("developer"), plainMessageBody).StatusCode,
	)
	developer, request := fixture.NewClientAs("developer"), brokertest.NewStartRequest(brokertest.CallerFlow, "goal")

	fixture.RequireNoWrites(func() {
		_, err := developer.Sessions.StartSession(t.Context(), request)
		brokertest.RequireReason(t, err, brokerv1.Reason_BUDGET_EXCEEDED)
	})
	fixture.StartRun("colleague")
	fixture.QueueSession("This flow has no model provider.")

	fixture.ExecSQL("UPDATE monthly_spending SET month = month - interval '1 month'")
	fixture.StartRun("developer")
}
