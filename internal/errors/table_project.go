package errors

import (
	"connectrpc.com/connect/v2"

	brokerv1 "example.com/broker/gen/broker/v1"
)

// projectReasons defines the reasons that concern a project, a role in it, the selection of a flow, and settings.
var projectReasons = map[brokerv1.Reason]reasonDefinition{
	brokerv1.Reason_PROJECT_NOT_FOUND: {
		code: connect.CodeNotFound,
		guidance: map[Variant]guidanceTemplate{
			VariantDefault: {FixedByCaller,
				"The project ${project} does not exist, or you cannot see it. Check its full path or id; if " +
					"that is right, ${ask} add you${how}" + retryWillNotHelp},
			VariantOtherHost: {FixedByCaller,
				"The project ${project} is not on ${gitlab_url}, the GitLab instance that this broker serves. If that " +
					"is another address of the same instance, send the project's full path instead" + retryWillNotHelp},
			VariantDelegated: {FixedByCaller,
				"The project ${project} does not exist, is outside this service's groups, or cannot be seen by " +
					"an active person named ${user}. Check the project and the username; if both are right, ${ask} " +
					"add them${how}" + retryWillNotHelp},
			VariantGroupRequest: {FixedByCaller,
				"The group ${group} does not exist, is not served by this broker, or you are not a member of " +
					"it. Check its full path; if that is right, ask an Owner of the group to make the change, or an " +
					"operator if this broker does not serve the group" + retryWillNotHelp},
			VariantRunningSession: {FixedByProjectMaintainer,
				"The session's project, ${project}, no longer exists, or its owner can no longer see it. ${Ask} " +
					"add them again${how}" + retryWillNotHelp},
			VariantProjectNotServed: {FixedByOperator,
				"You can see the project ${project} in GitLab, but its group is not onboarded to this broker. " +
					"${Ask} list the top-level group in the setup file, and make the account of BROKER_GITLAB_TOKEN " +
					"a Reporter there" + retryWillNotHelp},
		},
	},
	brokerv1.Reason_ROLE_TOO_LOW: {
		code: connect.CodePermissionDenied,
		guidance: map[Variant]guidanceTemplate{
			VariantDefault: {FixedByProjectMaintainer,
				"Your role in ${project} is ${role}, and running a flow requires ${required_role} or higher. " +
					"${Ask} give you that role${how}; trying again before then will not help. Whether this flow is " +
					"available there is checked only after that."},
			VariantDelegated: {FixedByProjectMaintainer,
				"The role of ${user} in ${project} is ${role}, and running a flow requires ${required_role} or " +
					"higher. ${Ask} give them that role${how}; trying again before then will not help. Whether this " +
					"flow is available there is checked only after that."},
			VariantProjectManagement: {FixedByProjectMaintainer,
				"Your role in ${project} is ${role}, and ${action} requires ${required_role} or higher. Ask a " +
					"Maintainer of the project to do it" + retryWillNotHelp},
			VariantGroupRequest: {FixedByGroupOwner,
				"Your role in the group ${group} is ${role}, and ${action} requires ${required_role} or higher. Ask an " +
					"Owner of the group to do it" + retryWillNotHelp},
			VariantSessionTokenRole: {FixedByProjectMaintainer,
				"The session acts as ${role} in ${project}, and this requires ${required_role} or higher. " +
					"${Ask} raise the roles of both the person and the service account${how}, which helps only " +
					"sessions that run after that."},
		},
	},
	brokerv1.Reason_FLOW_NOT_FOUND: {
		code: connect.CodeNotFound,
		guidance: map[Variant]guidanceTemplate{
			VariantDefault: {FixedByProjectMaintainer,
				"The flow ${flow} is not available to you in ${project}. ${Ask} enable it${how}" + retryWillNotHelp},
			VariantFlowNotAvailable: {FixedByOperator,
				"The flow ${flow} is not available in ${path}. Flows that can be enabled there: " +
					"${available_flows}. ${Ask} add it to available_flows in the setup file" + retryWillNotHelp},
			VariantRunningSession: {FixedByProjectMaintainer,
				"The session's flow, ${flow}, is no longer enabled in ${project}. ${Ask} enable it again${how}" +
					retryWillNotHelp},
		},
	},
	brokerv1.Reason_SETTING_LOCKED: {
		code: connect.CodeFailedPrecondition,
		guidance: map[Variant]guidanceTemplate{
			VariantDefault: {FixedByOperator,
				"The setup file states ${setting} for ${path}, which locks it. ${Ask} change it in that file, " +
					"or leave it out" + retryWillNotHelp},
			VariantOperatorOnlySetting: {FixedByOperator,
				"Only the setup file can set ${setting}. ${Ask} change it there for the group ${group}" +
					retryWillNotHelp},
			VariantGroupLevel: {FixedByGroupOwner,
				"The group ${group} has a stricter value for ${setting}, which nothing below it can loosen. " +
					"${Ask} remove that value${how}" + retryWillNotHelp},
		},
	},
}
