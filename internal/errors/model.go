package errors

import (
	"strings"

	brokerv1 "example.com/broker/gen/broker/v1"
)

// This file has the refusals of the model gateway. Each budget is an amount in US dollars, such as "10.00".

// NewSessionBudgetExceeded refuses a model request of a session that has spent its budget.
func NewSessionBudgetExceeded(location FlowLocation, budget string) *Refusal {
	return location.newRefusal(brokerv1.Reason_BUDGET_EXCEEDED, VariantDefault, newEntry("budget_usd", budget))
}

// NewUserBudgetExceeded refuses a start or a model request for user, who has spent the monthly budget in group.
func NewUserBudgetExceeded(group, user, budget string) *Refusal {
	return newRefusal(brokerv1.Reason_BUDGET_EXCEEDED, VariantUserBudget,
		newEntry("group", group), newEntry("user", user), newEntry("budget_usd", budget))
}

// NewGroupBudgetExceeded refuses a start or a model request in group, which has spent its monthly budget.
func NewGroupBudgetExceeded(group, budget string) *Refusal {
	return newRefusal(brokerv1.Reason_BUDGET_EXCEEDED, VariantGroupBudget,
		newEntry("group", group), newEntry("budget_usd", budget))
}

// NewModelWithoutPrice refuses a model of provider that none of pricedModels matches.
func NewModelWithoutPrice(provider, model string, pricedModels []string) *Refusal {
	return newRefusal(brokerv1.Reason_MODEL_NOT_ALLOWED, VariantDefault, newEntry("provider", provider),
		newEntry("model", model), newEntry("models", strings.Join(pricedModels, ", ")))
}

// NewOtherModelProvider refuses a request to provider, which is not the model provider of the session's flow version.
func NewOtherModelProvider(flow, provider string) *Refusal {
	return newRefusal(brokerv1.Reason_MODEL_NOT_ALLOWED, VariantOtherProvider,
		newEntry("flow", flow), newEntry("provider", provider))
}

// NewProviderNetworkAccess refuses a model request whose feature would make the provider reach the network.
func NewProviderNetworkAccess(feature string) *Refusal {
	return newRefusal(brokerv1.Reason_HOST_NOT_ALLOWED, VariantProviderNetwork, newEntry("feature", feature))
}
