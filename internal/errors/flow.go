package errors

import brokerv1 "example.com/broker/gen/broker/v1"

// This file has the refusals for a flow that is enabled in a project and cannot run there.

// FlowLocation names a flow, the project in which it was requested, and the top-level group of that project.
type FlowLocation struct{ Project, Group, Flow string }

func (l FlowLocation) newRefusal(reason brokerv1.Reason, variant Variant, metadata ...MetadataEntry) *Refusal {
	location := []MetadataEntry{newEntry("project", l.Project), newEntry("group", l.Group), newEntry("flow", l.Flow)}
	return newRefusal(reason, variant, append(location, metadata...)...)
}

// NewProjectArchived refuses a flow in an archived project.
func NewProjectArchived(location FlowLocation) *Refusal {
	return location.newRefusal(brokerv1.Reason_PROJECT_ARCHIVED, VariantDefault).WithRemedy(fixInDirectory(Remedy{
		party: FixedByGroupOwner, namespace: Namespace{Path: location.Group, IsGroup: true},
		gitLabPath: "/" + location.Project + "/edit",
	}))
}

// NewDuoDisabledInProject refuses a flow in a project that has Duo disabled.
func NewDuoDisabledInProject(location FlowLocation) *Refusal {
	return location.newRefusal(brokerv1.Reason_DUO_DISABLED, VariantDefault)
}

// NewDuoDisabledInGroup refuses a flow in a top-level group that has Duo disabled.
func NewDuoDisabledInGroup(location FlowLocation) *Refusal {
	return location.newRefusal(brokerv1.Reason_DUO_DISABLED, VariantGroupLevel)
}

// NewSeatRequired refuses username, who has no Duo seat in the group.
func NewSeatRequired(location FlowLocation, username string) *Refusal {
	return location.newRefusal(brokerv1.Reason_SEAT_REQUIRED, VariantDefault, newEntry("user", username))
}

// NewFlowDisabled refuses a flow that the setup file disables.
func NewFlowDisabled(location FlowLocation) *Refusal {
	return location.newRefusal(brokerv1.Reason_FLOW_DISABLED, VariantDefault)
}

// NewFlowTypeDisabled refuses a flow whose type is disabled by the group's setting.
func NewFlowTypeDisabled(location FlowLocation, setting string) *Refusal {
	return location.newRefusal(brokerv1.Reason_FLOW_TYPE_DISABLED, VariantDefault, newEntry("setting", setting))
}

// NewFlowNotAllowlisted refuses a foundational flow that is not on the group's allowlist.
func NewFlowNotAllowlisted(location FlowLocation) *Refusal {
	return location.newRefusal(brokerv1.Reason_FLOW_NOT_ALLOWLISTED, VariantDefault)
}

// NewFlowFromOtherGroup refuses another group's flow in a group that runs only its own.
func NewFlowFromOtherGroup(location FlowLocation) *Refusal {
	return location.newRefusal(brokerv1.Reason_FLOW_FROM_OTHER_GROUP, VariantDefault)
}

// NewFlowRestricted refuses a flow that its publisher restricts to another group.
func NewFlowRestricted(location FlowLocation) *Refusal {
	return location.newRefusal(brokerv1.Reason_FLOW_RESTRICTED, VariantDefault)
}

// NewBetaFeaturesDisabled refuses a beta flow in a group that has beta features disabled.
func NewBetaFeaturesDisabled(location FlowLocation) *Refusal {
	return location.newRefusal(brokerv1.Reason_BETA_FEATURES_DISABLED, VariantDefault)
}

// NewPlanRequired refuses a flow that needs requiredPlan in a group that is on plan.
func NewPlanRequired(location FlowLocation, plan, requiredPlan string) *Refusal {
	return location.newRefusal(brokerv1.Reason_PLAN_REQUIRED, VariantDefault,
		newEntry("plan", plan), newEntry("required_plan", requiredPlan))
}

// NewVersionNotFound refuses a flow that is pinned to a version that does not exist.
func NewVersionNotFound(location FlowLocation, version string) *Refusal {
	return location.newRefusal(brokerv1.Reason_FLOW_VERSION_UNAVAILABLE, VariantDefault, newEntry("version", version))
}

// NewVersionIsDraft refuses a flow that is pinned to a draft version.
func NewVersionIsDraft(location FlowLocation, version string) *Refusal {
	return location.newRefusal(
		brokerv1.Reason_FLOW_VERSION_UNAVAILABLE,
		VariantDraftVersion,
		newEntry("version", version),
	)
}

// NewSessionVersionUnavailable refuses a session whose own version is no longer released. Pinning another version
// does not help it.
func NewSessionVersionUnavailable(location FlowLocation, version string) *Refusal {
	return location.newRefusal(brokerv1.Reason_FLOW_VERSION_UNAVAILABLE, VariantRunningSession,
		newEntry("version", version))
}

// NewCompositeIdentityRequired refuses a flow that has no composite identity service account.
func NewCompositeIdentityRequired(location FlowLocation) *Refusal {
	return location.newRefusal(brokerv1.Reason_COMPOSITE_IDENTITY_REQUIRED, VariantDefault)
}

// NewServiceAccountRoleTooLow refuses a flow whose serviceAccount is below Developer in the project.
func NewServiceAccountRoleTooLow(location FlowLocation, serviceAccount string) *Refusal {
	return location.newRefusal(brokerv1.Reason_SERVICE_ACCOUNT_UNAVAILABLE, VariantDefault,
		newEntry("service_account", serviceAccount)).WithRemedy(fixProjectMembers(location.Project))
}

// NewServiceAccountBlocked refuses a flow whose serviceAccount is blocked.
func NewServiceAccountBlocked(location FlowLocation, serviceAccount string) *Refusal {
	return location.newRefusal(brokerv1.Reason_SERVICE_ACCOUNT_UNAVAILABLE, VariantBlockedAccount,
		newEntry("service_account", serviceAccount))
}

// AccountTokenProblem says why a service account's GitLab token is unusable. It is the predicate of a sentence whose
// subject is the token.
type AccountTokenProblem string

// The problems of a service account's GitLab token.
const (
	AccountTokenNotConfigured AccountTokenProblem = "is not named in the setup"
	AccountTokenNotSet        AccountTokenProblem = "is not set on the broker"
	AccountTokenInactive      AccountTokenProblem = "is expired, revoked or unknown to GitLab"
	AccountTokenOfOtherUser   AccountTokenProblem = "is not its own"
	AccountTokenRejected      AccountTokenProblem = "was refused by GitLab"
)

// NewServiceAccountTokenUnusable refuses a call that needs the GitLab token of serviceAccount, which has problem.
func NewServiceAccountTokenUnusable(serviceAccount string, problem AccountTokenProblem) *Refusal {
	return newRefusal(brokerv1.Reason_SERVICE_ACCOUNT_UNAVAILABLE, VariantAccountToken,
		newEntry("service_account", serviceAccount), newEntry("problem", string(problem)))
}

// NewRunnerProjectMissing refuses a gitlab_ci flow on a broker that has no runner project.
func NewRunnerProjectMissing(location FlowLocation) *Refusal {
	return location.newRefusal(brokerv1.Reason_RUNNER_UNAVAILABLE, VariantDefault)
}

// NewCallerFlowOverMCP refuses to start a caller flow over MCP, which never returns a session token.
func NewCallerFlowOverMCP(location FlowLocation) *Refusal {
	return location.newRefusal(brokerv1.Reason_RUNNER_UNAVAILABLE, VariantCallerFlowOverMCP)
}
