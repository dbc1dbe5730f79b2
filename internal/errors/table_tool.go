package errors

import (
	"connectrpc.com/connect/v2"

	brokerv1 "example.com/broker/gen/broker/v1"
)

// toolReasons defines the reasons that concern a job's tool calls, requests and connections.
var toolReasons = map[brokerv1.Reason]reasonDefinition{
	brokerv1.Reason_OUTSIDE_SESSION_SCOPE: {
		code: connect.CodePermissionDenied,
		guidance: map[Variant]guidanceTemplate{
			VariantDefault: {FixedByNobody,
				"This session's token is valid only in ${project}. Work in another " +
					"project requires a session started there; trying again will not help."},
			VariantForbiddenRequest: {FixedByNobody,
				"A session may not ${action}. Nothing was sent to GitLab; the same " +
					"request will be refused again."},
		},
	},
	brokerv1.Reason_UPSTREAM_REFUSED: {
		code: connect.CodeFailedPrecondition,
		guidance: map[Variant]guidanceTemplate{
			VariantDefault: {FixedByCaller,
				"${problem}. Check what you asked for; the same call is likely to " +
					"fail again."},
			VariantOrbitError: {FixedByCaller,
				orbitErrorGuidance},
			VariantOrbitOperatorError: {FixedByOperator,
				orbitErrorGuidance},
		},
	},
	brokerv1.Reason_TOOL_DENIED: {
		code: connect.CodePermissionDenied,
		guidance: map[Variant]guidanceTemplate{
			VariantDefault: {FixedByProjectMaintainer,
				"A rule of the project ${project} denies ${tool}, so this did not run. Go on without it, and do " +
					"not try the same by another way. If it is essential, ${ask} remove the rule${how}" +
					retryWillNotHelp},
			VariantGroupLevel: {FixedByGroupOwner,
				"A rule of the group ${group} denies ${tool}, so this did not run. Go on without it, and do not " +
					"try the same by another way. If it is essential, ${ask} remove the rule${how}" +
					retryWillNotHelp},
			VariantNotInFlow: {FixedByOperator,
				"The flow ${flow} does not have ${tool} among its tools, so this did not run. Go on without it. " +
					"If it is essential, ${ask} add it to the flow in the setup file" + retryWillNotHelp},
			VariantRejectedByOwner: {FixedByNobody,
				"The session's owner rejected this call of ${tool}, so it did not " +
					"run, and repeating it will not help. They said: ${answer}"},
		},
	},
	brokerv1.Reason_TOOL_APPROVAL_REQUIRED: {
		code:      connect.CodePermissionDenied,
		retryable: true,
		guidance: map[Variant]guidanceTemplate{
			VariantDefault: {FixedByCaller,
				"This call of ${tool} needs the approval of ${user}, so it has not " +
					"run. They can give it at ${web_url} (pending_id ${pending_id}). Keep your run going: call " +
					"get_duo_session with workflow_id=${session_id} and wait_seconds=25 until the status is " +
					"running, or just wait a while. Then repeat this call with exactly the same arguments. An " +
					"approval admits it once."},
			VariantOtherCallPending: {FixedByCaller,
				"This call of ${tool} needs the approval of ${user}, who has yet " +
					"to answer an earlier call, so it has not run and no approval was requested. Call " +
					"get_duo_session with workflow_id=${session_id} and wait_seconds=25 until the status is " +
					"running, or just wait a while. Then repeat this call."},
		},
	},
	brokerv1.Reason_HOST_NOT_ALLOWED: {
		code: connect.CodePermissionDenied,
		guidance: map[Variant]guidanceTemplate{
			VariantDefault: {FixedByOperator,
				`The sandbox blocked a connection to ${host}. Ask an operator to add "${host}" to allowed_hosts ` +
					"of this version of the flow; that takes effect in the next run."},
			VariantProviderNetwork: {FixedByOperator,
				"The model request has ${feature}, with which the provider would reach the network for the job. Send " +
					`it without that, or ask an operator to add "*" to allowed_hosts of this version of the flow.`},
			VariantHostNotPublic: {FixedByOperator,
				"The sandbox blocked a connection to ${host}: a wildcard in allowed_hosts allows only a host that the " +
					`worker resolves to a public address. Ask an operator to add exactly "${host}" to allowed_hosts ` +
					"of this version of the flow; that takes effect in the next run."},
		},
	},
}
