package integration

import (
	"net/http"
	"strings"

	"github.com/stretchr/testify/require"

	"example.com/broker/client"
	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/integration/brokertest"
	brokererrors "example.com/broker/internal/errors"
)

// sendModelRequest returns a call that posts body to the provider anthropic.
func sendModelRequest(body string) func(*remedyFixture) *client.Refusal {
	return func(f *remedyFixture) *client.Refusal {
		response := sendMessage(f.Broker, f.run, body)
		if response.StatusCode == http.StatusOK {
			return nil
		}
		decoded := brokertest.DecodeJSON[providerError](f.T, response.Body)
		refusal := parseTextRefusal(decoded.Error.Code, decoded.Error.Message)
		require.NotNil(f.T, refusal, response.Body)
		return refusal
	}
}

// priceModels returns a step that applies the providers, with a price for the models that match pattern.
func priceModels(pattern string) func(*remedyFixture) {
	return func(f *remedyFixture) {
		f.ApplySetup(strings.ReplaceAll(brokertest.BuildModelProviderSetup(f.providerURL), "large*", pattern))
	}
}

func listModelRemedyCases() []remedyCase {
	const exceeded, notAllowed = brokerv1.Reason_BUDGET_EXCEEDED, brokerv1.Reason_MODEL_NOT_ALLOWED
	const providerKeys = "model_provider: anthropic, "
	startRunWith := func(versionKeys, groupKeys string) func(*remedyFixture) {
		return runSteps(priceModels("large*"), stateVersionKeys(versionKeys), stateGroupKeys(groupKeys),
			(*remedyFixture).startRun)
	}
	sendPlainRequest := sendModelRequest(plainMessageBody)
	newMonthlyBudgetCase := func(variant brokererrors.Variant, key string) remedyCase {
		return remedyCase{
			name: key, reason: exceeded, variant: variant, call: sendPlainRequest, exhaustsLimit: true,
			cause:  startRunWith(providerKeys, "settings: { "+key+": 0.01 }"),
			remedy: actAsOperator(stateGroupKeys("settings: { " + key + ": 100 }")),
		}
	}
	return []remedyCase{
		newMonthlyBudgetCase(brokererrors.VariantUserBudget, "user_monthly_budget_usd"),
		newMonthlyBudgetCase(brokererrors.VariantGroupBudget, "monthly_budget_usd"),
		{
			name: "budget_usd", reason: exceeded, call: sendPlainRequest, exhaustsLimit: true,
			cause:  startRunWith(providerKeys+"budget_usd: 0.01", ""),
			remedy: actAsOperator(stateVersionKeys(providerKeys + "budget_usd: 10")),
		},
		{
			name: "no price", reason: notAllowed, call: sendModelRequest(`{"model":"small-1","max_tokens":1000}`),
			cause: startRunWith(providerKeys, ""), remedy: actAsOperator(priceModels("small*")),
		},
		{
			name: "other provider", reason: notAllowed, variant: brokererrors.VariantOtherProvider, call: sendPlainRequest,
			cause: startRunWith("model_provider: openai", ""), remedy: actAsOperator(stateVersionKeys(providerKeys)),
		},
		{
			name:    "provider",
			reason:  brokerv1.Reason_HOST_NOT_ALLOWED,
			variant: brokererrors.VariantProviderNetwork,
			cause: startRunWith(
				providerKeys,
				"",
			),
			remedy: actAsOperator(stateVersionKeys(providerKeys + `allowed_hosts: ["*"]`)),
			call: sendModelRequest(
				`{"model":"large-1","max_tokens":1000,"mcp_servers":[{"url":"https://mcp.example.com"}]}`,
			),
		},
	}
}
