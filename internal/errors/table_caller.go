package errors

import (
	"connectrpc.com/connect/v2"

	brokerv1 "example.com/broker/gen/broker/v1"
)

// callerReasons defines the reasons that concern the caller's token and identity.
var callerReasons = map[brokerv1.Reason]reasonDefinition{
	brokerv1.Reason_UNAUTHENTICATED: {
		code: connect.CodeUnauthenticated,
		guidance: map[Variant]guidanceTemplate{
			VariantDefault: {FixedByOperator,
				"The token ${problem}; trying again with it will not help. ${Ask} create a new one${how}, and " +
					`then send that as "Authorization: Bearer".`},
			VariantMissingToken: {FixedByCaller,
				`The token is missing. Send one as "Authorization: Bearer". If you have none, ${ask} create ` +
					"one${how}."},
			VariantInspectedToken: {FixedByNobody,
				"The session token that you asked about ${problem}. Refuse whoever " +
					"presented it; your own token is fine."},
			VariantRunningSession: {FixedByNobody,
				"The session token ${problem}. It was valid for one run and cannot " +
					"be renewed, so stop the job."},
			VariantIDToken: {FixedByOperator,
				"The CI job's ID token ${problem}. Ask an operator to ${remedy}, and then start a new session."},
		},
	},
	brokerv1.Reason_USER_BLOCKED: {
		code: connect.CodePermissionDenied,
		guidance: map[Variant]guidanceTemplate{
			VariantDefault: {FixedByOperator,
				"Your account is blocked or deactivated. ${Ask} restore it${how}" + retryWillNotHelp},
			VariantUserLocked: {FixedByNobody,
				"GitLab has locked the account of ${user} after too many failed sign-ins. The lock expires by itself, " +
					"and GitLab may have emailed a code to remove it sooner" + retryWillNotHelp},
			VariantRejectedByGitLab: {FixedByCaller,
				`GitLab rejects the tokens of your account: "${message}" If that names a step, such as accepting ` +
					"terms, complete it in GitLab. A lock after failed sign-ins expires by itself. Otherwise ask an " +
					"administrator of GitLab to restore the account" + retryWillNotHelp},
			VariantRunningSession: {FixedByOperator,
				"The session's owner is blocked or no longer exists, so nothing may act for them. ${Ask} " +
					"restore the account${how}" + retryWillNotHelp},
		},
	},
	brokerv1.Reason_TOKEN_NOT_ALLOWED: {
		code: connect.CodePermissionDenied,
		guidance: map[Variant]guidanceTemplate{
			VariantDefault: {FixedByCaller,
				"${token_kind} cannot ${action}. That requires ${needed}; trying " +
					"again with this token will not help."},
			VariantInsufficientScope: {FixedByCaller,
				"A token with the scope ${scope} cannot ${action}. Use one with the scope api. If you have " +
					"none, ${ask} create one${how}; trying again with this token will not help."},
			VariantNotOwner: {FixedByNobody,
				"Only ${who} can ${action}, and session ${session_id} belongs to " +
					"${user}. Trying again will not help."},
			VariantUnsupportedGitLabToken: {FixedByCaller,
				"The broker does not accept ${token_kind}. Use a person's own GitLab token with the scope api. " +
					"If you have none, ${ask} create one${how}; trying again with this one will not help."},
		},
	},
	brokerv1.Reason_DELEGATION_NOT_ALLOWED: {
		code: connect.CodePermissionDenied,
		guidance: map[Variant]guidanceTemplate{
			VariantDefault: {FixedByOperator,
				"You cannot act on behalf of someone else. A person leaves " +
					`onBehalfOf out; a service needs an operator to add "delegate" to what it can do` +
					retryWillNotHelp},
		},
	},
}
