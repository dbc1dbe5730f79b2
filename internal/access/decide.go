package access

import (
	"errors"
	"slices"

	brokererrors "example.com/broker/internal/errors"
)

// Decide authorizes the start of a session. It checks the project, the user's role, the selection of the flow, the flow
// conditions and the session limit, in that order, and returns the refusal of the first step that fails. A caller
// therefore learns nothing about a hidden project, and nothing about its flows below the role Developer.
//
// It returns the first failure of the evaluation that Explain returns in full, so the two cannot disagree.
func Decide(request *Request, facts Facts) (*Grant, error) {
	if !request.IsStart() {
		return nil, errors.New("access.Decide requires a request from NewStartRequest")
	}
	explanation := Explain(request, facts)
	if refusals := explanation.Checks.ListRefusals(); len(refusals) > 0 {
		return nil, refusals[0]
	}
	evaluation := explanation.Flows[0]
	if refusals := evaluation.Checks.ListRefusals(); len(refusals) > 0 {
		return nil, brokererrors.Join(refusals)
	}
	return newGrant(facts.Membership, evaluation.EnabledFlow), nil
}

// AuthorizeRunningSession repeats the decision for an existing session: at a claim, at an answer, and at each use of
// its token. flow has the session's own version and service account, and is nil if the flow is no longer enabled.
// projectPath and flowName are the names that the session recorded at its start.
func AuthorizeRunningSession(
	membership ProjectMembership, flow *EnabledFlow, projectPath, flowName string,
) (*Grant, error) {
	switch {
	case !membership.User.IsActiveUser():
		return nil, brokererrors.NewOwnerBlocked()
	case !membership.IsProjectVisible():
		return nil, brokererrors.NewSessionProjectNotFound(projectPath)
	case membership.Level < Developer:
		return nil, brokererrors.NewDelegatedRoleTooLow(membership.User.Username, describeRoleMismatch(membership))
	case flow == nil:
		return nil, brokererrors.NewSessionFlowNotFound(flowName, membership.Project.Path)
	}
	checks := evaluateConditions(runConditions, &flowContext{
		EnabledFlow: *flow, user: membership.User, project: membership.Project, isRunning: true,
	})
	if refusals := checks.ListRefusals(); len(refusals) > 0 {
		return nil, joinSessionRefusals(refusals, flow.ServiceAccount)
	}
	return newGrant(membership, *flow), nil
}

// joinSessionRefusals combines the refusals of an existing session that runs as serviceAccount. An unusable account
// token is a fault in the configuration of one replica, so it is an outage and never a reason to end the session.
func joinSessionRefusals(refusals []*brokererrors.Refusal, serviceAccount *Account) error {
	denials := slices.DeleteFunc(refusals, func(refusal *brokererrors.Refusal) bool {
		return refusal.Variant == brokererrors.VariantAccountToken
	})
	if len(denials) == 0 {
		return brokererrors.NewAccountTokenMisconfigured(serviceAccount.Username, serviceAccount.TokenProblem)
	}
	return brokererrors.Join(denials)
}

// ListConfigurationErrors returns the refusals that would prevent every user from starting flow in project. It ignores
// halts, which are temporary.
func ListConfigurationErrors(project *Project, flow EnabledFlow, hasRunnerProject bool) []*brokererrors.Refusal {
	flow.Halt = nil
	return evaluateConditions(startConditions, &flowContext{
		EnabledFlow: flow, project: project, source: SourceRPC, hasRunnerProject: hasRunnerProject,
	}).ListRefusals()
}

// checkProject refuses a project that is missing, or hidden from the user or the caller. It also refuses a locked user.
func (r *Request) checkProject(membership ProjectMembership) *brokererrors.Refusal {
	switch {
	case r.CanSeeProject(membership):
		return membership.User.checkUserState()
	case r.target.OnBehalfOf != "":
		return brokererrors.NewDelegatedProjectNotFound(r.target.Project, r.target.OnBehalfOf)
	}
	return brokererrors.NewProjectNotFound(r.target.Project)
}

// checkRole refuses a user below Developer. checkProject must have passed.
func (r *Request) checkRole(membership ProjectMembership) *brokererrors.Refusal {
	switch {
	case membership.Level >= Developer:
		return nil
	case r.target.OnBehalfOf != "":
		return brokererrors.NewDelegatedRoleTooLow(membership.User.Username, describeRoleMismatch(membership))
	}
	return brokererrors.NewRoleTooLow(membership.User.Username, describeRoleMismatch(membership))
}

func describeRoleMismatch(membership ProjectMembership) brokererrors.RoleMismatch {
	return brokererrors.RoleMismatch{
		Project: membership.Project.Path, Role: membership.Level.String(), RequiredRole: Developer.String(),
	}
}

// checkFlowEnabled refuses a selector that matches none of facts.Flows, and lists the flows that could start.
func (r *Request) checkFlowEnabled(facts Facts) *brokererrors.Refusal {
	if slices.ContainsFunc(facts.Flows, r.SelectsFlow) {
		return nil
	}
	project := facts.Membership.Project
	return brokererrors.NewFlowNotFound(r.target.Flow.String(), project.Path, r.listStartableFlows(facts)).
		WithRemedy(project.Settings.GetEnableRemedy(facts.DisabledFlow))
}

// evaluateStartConditions checks every start condition of flow for the user and the caller of r.
func (r *Request) evaluateStartConditions(facts Facts, flow EnabledFlow) Checks {
	return evaluateConditions(startConditions, &flowContext{
		EnabledFlow: flow, user: facts.Membership.User, project: facts.Membership.Project,
		source: r.caller.Source, hasRunnerProject: facts.HasRunnerProject, spending: facts.Spending,
	})
}

// evaluateFlow checks every start condition of flow. If they all pass, it also checks the session limit.
func (r *Request) evaluateFlow(facts Facts, flow EnabledFlow) Checks {
	checks := r.evaluateStartConditions(facts, flow)
	if !checks.IsPassed() {
		if r.SuggestsAlternatives(flow) && r.isSingleFlowRequest() {
			r.addAlternatives(facts, checks)
		}
		return checks
	}
	limitCheck := Check{Requirement: "the person is under the session limit"}
	if facts.ActiveSessionCount >= facts.SessionLimit {
		limitCheck.Refusal = brokererrors.NewSessionLimitReached(facts.Membership.User.Username, facts.SessionLimit)
	}
	return append(checks, limitCheck)
}
