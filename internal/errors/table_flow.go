package errors

import (
	"connectrpc.com/connect/v2"

	brokerv1 "example.com/broker/gen/broker/v1"
)

// flowReasons defines the reasons that concern a flow that is enabled in a project and cannot run there.
var flowReasons = map[brokerv1.Reason]reasonDefinition{
	brokerv1.Reason_HALTED: {
		code: connect.CodeFailedPrecondition,
		guidance: map[Variant]guidanceTemplate{
			VariantDefault: {FixedByOperator,
				"An operator has halted ${halt}, so ${flow} cannot run in ${project} (reason: ${halt_reason}). " +
					"${Ask} lift the halt${how}" + retryWillNotHelp},
			VariantGroupLevel: {FixedByGroupOwner,
				"An Owner of ${group} has halted ${halt}, so ${flow} cannot run in ${project} (reason: " +
					"${halt_reason}). ${Ask} lift the halt${how}" + retryWillNotHelp},
			VariantProjectManagement: {FixedByProjectMaintainer,
				"A Maintainer has halted ${halt}, so ${flow} cannot run there (reason: ${halt_reason}). ${Ask} " +
					"lift the halt${how}" + retryWillNotHelp},
		},
	},
	brokerv1.Reason_PROJECT_ARCHIVED: {
		code: connect.CodeFailedPrecondition,
		guidance: map[Variant]guidanceTemplate{
			VariantDefault: {FixedByGroupOwner,
				"The project ${project} is archived, so no agent can work in it. ${Ask} restore it${how}" +
					retryWillNotHelp},
		},
	},
	brokerv1.Reason_DUO_DISABLED: {
		code: connect.CodeFailedPrecondition,
		guidance: map[Variant]guidanceTemplate{
			VariantDefault: {FixedByProjectMaintainer,
				"Duo is switched off in the project ${project}. ${Ask} switch it on${how}" + retryWillNotHelp},
			VariantGroupLevel: {FixedByGroupOwner,
				"Duo is switched off for all of the group ${group}. ${Ask} switch it on${how}" +
					retryWillNotHelp},
		},
	},
	brokerv1.Reason_SEAT_REQUIRED: {
		code: connect.CodeFailedPrecondition,
		guidance: map[Variant]guidanceTemplate{
			VariantDefault: {FixedByGroupOwner,
				"The user ${user} has no Duo seat in the group ${group}. ${Ask} assign one${how}" +
					retryWillNotHelp},
		},
	},
	brokerv1.Reason_FLOW_DISABLED: {
		code: connect.CodeFailedPrecondition,
		guidance: map[Variant]guidanceTemplate{
			VariantDefault: {FixedByOperator,
				"The flow ${flow} is switched off. ${Ask} switch it on in the setup file" + retryWillNotHelp},
		},
	},
	brokerv1.Reason_FLOW_TYPE_DISABLED: {
		code: connect.CodeFailedPrecondition,
		guidance: map[Variant]guidanceTemplate{
			VariantDefault: {FixedByGroupOwner,
				"The group ${group} has switched off ${setting}, and ${flow} is one of those. ${Ask} switch " +
					"that on${how}" + retryWillNotHelp},
		},
	},
	brokerv1.Reason_FLOW_NOT_ALLOWLISTED: {
		code: connect.CodeFailedPrecondition,
		guidance: map[Variant]guidanceTemplate{
			VariantDefault: {FixedByGroupOwner,
				"The flow ${flow} is not among the foundational flows that the group ${group} allows. ${Ask} " +
					"add it to foundational_allowlist${how}" + retryWillNotHelp},
		},
	},
	brokerv1.Reason_FLOW_FROM_OTHER_GROUP: {
		code: connect.CodeFailedPrecondition,
		guidance: map[Variant]guidanceTemplate{
			VariantDefault: {FixedByGroupOwner,
				"The group ${group} runs only its own flows, and another group publishes ${flow}. ${Ask} switch " +
					"off own_flows_only${how}" + retryWillNotHelp},
		},
	},
	brokerv1.Reason_FLOW_RESTRICTED: {
		code: connect.CodeFailedPrecondition,
		guidance: map[Variant]guidanceTemplate{
			VariantDefault: {FixedByOperator,
				"The flow ${flow} is restricted to its publisher's group, which is not ${group}. ${Ask} lift " +
					"that restriction in the setup file" + retryWillNotHelp},
		},
	},
	brokerv1.Reason_BETA_FEATURES_DISABLED: {
		code: connect.CodeFailedPrecondition,
		guidance: map[Variant]guidanceTemplate{
			VariantDefault: {FixedByGroupOwner,
				"The flow ${flow} is in beta, and the group ${group} has beta features off. ${Ask} switch them " +
					"on${how}" + retryWillNotHelp},
		},
	},
	brokerv1.Reason_PLAN_REQUIRED: {
		code: connect.CodeFailedPrecondition,
		guidance: map[Variant]guidanceTemplate{
			VariantDefault: {FixedByOperator,
				"Using ${flow} requires the ${required_plan} plan, and the group ${group} is on ${plan}. ${Ask} " +
					"change the group's plan in the setup file" + retryWillNotHelp},
			VariantNoOrbitGroup: {FixedByGroupOwner,
				"Using Orbit requires the role Reporter or higher in a group, and not just in a project, that " +
					"is on the ${required_plan} plan or above. ${Ask} grant that role${how}" + retryWillNotHelp},
		},
	},
	brokerv1.Reason_FLOW_VERSION_UNAVAILABLE: {
		code: connect.CodeFailedPrecondition,
		guidance: map[Variant]guidanceTemplate{
			VariantDefault: {FixedByProjectMaintainer,
				"The flow ${flow} is pinned to version ${version} in ${project}, and has no such version. " +
					"${Ask} pin a released version${how}" + retryWillNotHelp},
			VariantDraftVersion: {FixedByProjectMaintainer,
				"The flow ${flow} is pinned to version ${version} in ${project}, which is a draft. ${Ask} pin a " +
					"released version${how}" + retryWillNotHelp},
			VariantRunningSession: {FixedByOperator,
				"The session runs version ${version} of the flow ${flow}, which is no longer released. Start a " +
					"new session, or ${ask} release that version again in the setup file" + retryWillNotHelp},
		},
	},
	brokerv1.Reason_COMPOSITE_IDENTITY_REQUIRED: {
		code: connect.CodeFailedPrecondition,
		guidance: map[Variant]guidanceTemplate{
			VariantDefault: {FixedByOperator,
				"The flow ${flow} has no composite identity service account in ${project}, and a job never runs " +
					"with a person's own rights. ${Ask} name one as the flow's service_account in the setup file" +
					retryWillNotHelp},
		},
	},
	brokerv1.Reason_SERVICE_ACCOUNT_UNAVAILABLE: {
		code: connect.CodeFailedPrecondition,
		guidance: map[Variant]guidanceTemplate{
			VariantDefault: {FixedByProjectMaintainer,
				"The flow's service account, ${service_account}, is not a Developer or higher in ${project}. " +
					"${Ask} give it that role${how}" + retryWillNotHelp},
			VariantBlockedAccount: {FixedByOperator,
				"The flow's service account, ${service_account}, is blocked. Ask " +
					"an operator to unblock it" + retryWillNotHelp},
			VariantAccountToken: {FixedByOperator,
				"The GitLab token of the flow's service account, " +
					`${service_account}, ${problem}. Ask an operator to run "broker doctor" and fix that` +
					retryWillNotHelp},
		},
	},
	brokerv1.Reason_RUNNER_UNAVAILABLE: {
		code: connect.CodeFailedPrecondition,
		guidance: map[Variant]guidanceTemplate{
			VariantDefault: {FixedByOperator,
				"The flow ${flow} runs in GitLab CI, and this broker has no runner project. Ask an operator to " +
					"set --gitlab-runner-project, or to give the flow another runner in the setup file" +
					retryWillNotHelp},
			VariantCallerFlowOverMCP: {FixedByCaller,
				"The flow ${flow} is run by whoever starts it, with a token that " +
					`is never sent over MCP. Start it with "broker session start" ` +
					"or the RPC; trying again over MCP will not help."},
		},
	},
}
