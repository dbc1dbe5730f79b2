package errors

import (
	"connectrpc.com/connect/v2"

	brokerv1 "example.com/broker/gen/broker/v1"
)

// modelReasons defines the reasons that concern model requests and their budgets.
var modelReasons = map[brokerv1.Reason]reasonDefinition{
	brokerv1.Reason_BUDGET_EXCEEDED: {
		code: connect.CodeResourceExhausted,
		guidance: map[Variant]guidanceTemplate{
			VariantDefault: {FixedByOperator,
				"This session has spent its budget of ${budget_usd} USD. Start a new session for the remaining work, " +
					"or ask an operator to raise budget_usd of the flow ${flow}" + retryWillNotHelp},
			VariantUserBudget: {FixedByOperator,
				"${user} has spent the monthly budget of ${budget_usd} USD for one user of the group ${group}. Wait " +
					"for the next month in UTC, or ask an operator to raise user_monthly_budget_usd" + retryWillNotHelp},
			VariantGroupBudget: {FixedByOperator,
				"The group ${group} has spent its monthly budget of ${budget_usd} USD. Wait for the next month in " +
					"UTC, or ask an operator to raise monthly_budget_usd" + retryWillNotHelp},
		},
	},
	brokerv1.Reason_MODEL_NOT_ALLOWED: {
		code: connect.CodePermissionDenied,
		guidance: map[Variant]guidanceTemplate{
			VariantDefault: {FixedByOperator,
				"The model ${model} has no price at the provider ${provider}. Use one of ${models}, or ask an " +
					"operator to add it to the provider's models."},
			VariantOtherProvider: {FixedByOperator,
				"This version of the flow ${flow} does not use the model provider ${provider}. Use the URL in the " +
					"job's ANTHROPIC_BASE_URL or OPENAI_BASE_URL, or ask an operator to set the version's model_provider."},
		},
	},
}
