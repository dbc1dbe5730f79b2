package access

import (
	"slices"

	brokererrors "example.com/broker/internal/errors"
)

// flowContext is the input of the flow conditions: one flow in one project.
type flowContext struct {
	EnabledFlow
	project *Project
	// user is nil when the conditions are evaluated for no particular user.
	user             *Account
	source           Source
	hasRunnerProject bool
	spending         Spending
	// isRunning is set if the conditions are evaluated for an existing session, whose version is fixed.
	isRunning bool
}

// condition is a requirement on a flow. check returns nil if the requirement is met.
type condition struct {
	requirement string
	check       func(*flowContext) *brokererrors.Refusal
}

// runConditions must hold for as long as a session runs. A refusal lists the failed ones in this order.
var runConditions = []condition{
	{"no halt covers it", checkNotHalted},
	{"the project is not archived", checkNotArchived},
	{"Duo is on in the project and its group", checkDuoEnabled},
	{"the person has a seat", checkSeat},
	{"the flow is switched on", checkFlowSwitchedOn},
	{"the group allows this type of flow", checkFlowType},
	{"a foundational flow is on the group's allowlist", checkFoundationalAllowlist},
	{"the group accepts the flow's publisher", checkPublisherAccepted},
	{"the publisher shares the flow with the group", checkFlowShared},
	{"a beta flow has beta features on", checkBetaFeatures},
	{"the group's plan covers the flow", checkPlan},
	{"the pinned version is released", checkVersion},
	{"the flow has a composite identity service account", checkCompositeIdentity},
	{"the service account is an active Developer or higher", checkServiceAccount},
}

// startConditions must hold when a session starts.
var startConditions = slices.Concat(runConditions, []condition{
	{"no monthly budget is spent", checkBudgetsRemain},
	{"a runner can take it", checkRunner},
})

// evaluateConditions checks all conditions against c, so that the caller learns every cause in one refusal.
func evaluateConditions(conditions []condition, c *flowContext) Checks {
	checks := make(Checks, len(conditions), len(conditions)+1) // evaluateFlow appends one more
	for i, condition := range conditions {
		checks[i] = Check{Requirement: condition.requirement, Refusal: condition.check(c)}
	}
	return checks
}

func (c *flowContext) getLocation() brokererrors.FlowLocation {
	return newFlowLocation(c.project, c.Flow)
}

func newFlowLocation(project *Project, flow *Flow) brokererrors.FlowLocation {
	return brokererrors.FlowLocation{Project: project.Path, Group: project.Group.Path, Flow: flow.Name}
}

// isFromOtherGroup reports whether the flow's publisher is outside the project's top-level group.
func (c *flowContext) isFromOtherGroup() bool {
	return c.PublisherTopGroupID != 0 && c.PublisherTopGroupID != c.project.Group.ID
}

func checkNotHalted(c *flowContext) *brokererrors.Refusal {
	if c.Halt != nil {
		return brokererrors.NewHalted(c.getLocation(), *c.Halt)
	}
	return nil
}

func checkNotArchived(c *flowContext) *brokererrors.Refusal {
	if c.project.Archived {
		return brokererrors.NewProjectArchived(c.getLocation())
	}
	return nil
}

func checkDuoEnabled(c *flowContext) *brokererrors.Refusal {
	var refusal *brokererrors.Refusal
	switch {
	case !c.project.Group.Duo:
		refusal = brokererrors.NewDuoDisabledInGroup(c.getLocation())
	case c.project.DuoDisabledSubgroup != "":
		location := c.getLocation()
		location.Group = c.project.DuoDisabledSubgroup
		refusal = brokererrors.NewDuoDisabledInGroup(location)
	case !c.project.Duo:
		refusal = brokererrors.NewDuoDisabledInProject(c.getLocation())
	default:
		return nil
	}
	return refusal.WithRemedy(c.project.Settings.getSetRemedy(SettingDuo, "true"))
}

func checkSeat(c *flowContext) *brokererrors.Refusal {
	if c.user != nil && !c.project.Group.Seats.Allows(c.user.ID) {
		return brokererrors.NewSeatRequired(c.getLocation(), c.user.Username).
			WithRemedy(c.project.Settings.getSetRemedy(SettingSeats, AllowlistAdditionPrefix+c.user.Username))
	}
	return nil
}

func checkFlowSwitchedOn(c *flowContext) *brokererrors.Refusal {
	if !c.Flow.Enabled {
		return brokererrors.NewFlowDisabled(c.getLocation())
	}
	return nil
}

func checkFlowType(c *flowContext) *brokererrors.Refusal {
	flow, group := c.Flow, c.project.Group
	var disabledSetting SettingKey
	switch {
	case flow.Foundational && !group.FoundationalFlows:
		disabledSetting = SettingFoundationalFlows
	case flow.Type == FlowTypeThirdParty && !group.ThirdPartyFlows:
		disabledSetting = SettingThirdPartyFlows
	case flow.Type == FlowTypeFlow && !flow.Foundational && !group.CustomFlows:
		disabledSetting = SettingCustomFlows
	case flow.Type == FlowTypeAgent && !flow.Foundational && !group.CustomAgents:
		disabledSetting = SettingCustomAgents
	default:
		return nil
	}
	return brokererrors.NewFlowTypeDisabled(c.getLocation(), string(disabledSetting)).
		WithRemedy(c.project.Settings.getSetRemedy(disabledSetting, "true"))
}

func checkFoundationalAllowlist(c *flowContext) *brokererrors.Refusal {
	if c.Flow.Foundational && !c.project.Group.FoundationalAllowlist.Allows(c.Flow.ID) {
		return brokererrors.NewFlowNotAllowlisted(c.getLocation()).
			WithRemedy(c.project.Settings.getSetRemedy(SettingFoundationalAllowlist, AllowlistAdditionPrefix+c.Flow.Name))
	}
	return nil
}

func checkPublisherAccepted(c *flowContext) *brokererrors.Refusal {
	if c.project.Group.OwnFlowsOnly && !c.Flow.Foundational && c.isFromOtherGroup() {
		return brokererrors.NewFlowFromOtherGroup(c.getLocation()).
			WithRemedy(c.project.Settings.getSetRemedy(SettingOwnFlowsOnly, "false"))
	}
	return nil
}

func checkFlowShared(c *flowContext) *brokererrors.Refusal {
	if c.Flow.Restricted && c.isFromOtherGroup() {
		return brokererrors.NewFlowRestricted(c.getLocation())
	}
	return nil
}

func checkBetaFeatures(c *flowContext) *brokererrors.Refusal {
	if c.Flow.Beta && !c.project.Group.BetaFeatures {
		return brokererrors.NewBetaFeaturesDisabled(c.getLocation()).
			WithRemedy(c.project.Settings.getSetRemedy(SettingBetaFeatures, "true"))
	}
	return nil
}

func checkPlan(c *flowContext) *brokererrors.Refusal {
	if plan := c.project.Group.Plan; !plan.Includes(c.Flow.Plan) {
		return brokererrors.NewPlanRequired(c.getLocation(), string(plan), string(c.Flow.Plan))
	}
	return nil
}

func checkVersion(c *flowContext) *brokererrors.Refusal {
	version := c.Flow.FindVersion(c.Consumer.Version)
	switch {
	case version != nil && !version.Draft:
		return nil
	case c.isRunning:
		return brokererrors.NewSessionVersionUnavailable(c.getLocation(), c.Consumer.Version)
	}
	newRefusal := brokererrors.NewVersionIsDraft
	if version == nil {
		newRefusal = brokererrors.NewVersionNotFound
	}
	return newRefusal(c.getLocation(), c.Consumer.Version).WithReleasedVersions(c.Flow.ListReleasedVersions()).
		WithRemedy(c.project.Settings.GetEnableRemedy(c.Flow))
}

func checkCompositeIdentity(c *flowContext) *brokererrors.Refusal {
	account := c.ServiceAccount
	if account == nil || !account.IsServiceAccount || !account.CompositeIdentity {
		return brokererrors.NewCompositeIdentityRequired(c.getLocation())
	}
	return nil
}

func checkServiceAccount(c *flowContext) *brokererrors.Refusal {
	account := c.ServiceAccount
	switch {
	case account == nil:
		return nil // checkCompositeIdentity reports this
	case account.Blocked:
		return brokererrors.NewServiceAccountBlocked(c.getLocation(), account.Username)
	case account.TokenProblem != "":
		return brokererrors.NewServiceAccountTokenUnusable(account.Username, account.TokenProblem)
	case c.ServiceAccountLevel < Developer:
		return brokererrors.NewServiceAccountRoleTooLow(c.getLocation(), account.Username)
	}
	return nil
}

func checkRunner(c *flowContext) *brokererrors.Refusal {
	switch {
	case c.Consumer.Runner == RunnerCaller && c.source == SourceMCP:
		return brokererrors.NewCallerFlowOverMCP(c.getLocation())
	case c.Consumer.Runner == RunnerGitLabCI && !c.hasRunnerProject:
		return brokererrors.NewRunnerProjectMissing(c.getLocation())
	}
	return nil
}
