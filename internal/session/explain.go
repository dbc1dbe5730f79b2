package session

import (
	"context"

	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/internal/access"
	brokererrors "example.com/broker/internal/errors"
	"example.com/broker/internal/identity"
	"example.com/broker/internal/tool"
)

// Explanation lists every check that a start goes through, and the tool rules of each flow.
type Explanation struct {
	// Checks covers the project, the role and the selection of the flow. Flows is empty unless they all passed.
	Checks access.Checks
	Flows  []ExplainedFlow
}

// ExplainedFlow holds the checks and the tools of one flow.
type ExplainedFlow struct {
	access.FlowEvaluation
	Tools []tool.Explanation
	// Notes holds sentences about conditions that do not refuse a start.
	Notes []string
}

// ExplainStart returns the checks of the flow that target selects, or of every flow if it selects none.
func (s *Service) ExplainStart(
	ctx context.Context,
	caller *identity.Caller,
	target access.Target,
) (Explanation, error) {
	request, err := newExplainRequest(ctx, caller, target)
	if err != nil {
		return Explanation{}, err
	}
	evaluated, err := s.evaluateRequest(ctx, caller, request)
	if err != nil {
		return Explanation{}, err
	}
	explanation := Explanation{Checks: evaluated.Checks}
	for _, flow := range evaluated.Flows {
		tools := s.tools.Explain(ctx, evaluated.Project.GetToolPolicy(flow.Flow))
		notes := s.loadFlowNotes(ctx, caller.View, evaluated.Project, flow.EnabledFlow)
		explanation.Flows = append(explanation.Flows, ExplainedFlow{FlowEvaluation: flow, Tools: tools, Notes: notes})
	}
	return explanation, nil
}

// ListFlows returns the flows that are enabled in the project of target, each with the checks that a start would get.
func (s *Service) ListFlows(
	ctx context.Context, caller *identity.Caller, target access.Target,
) ([]access.FlowEvaluation, error) {
	request, err := access.NewListRequest(caller.Caller, target)
	if err != nil {
		return nil, err
	}
	evaluated, err := s.evaluateRequest(ctx, caller, request)
	if err != nil {
		return nil, err
	}
	if refusals := evaluated.Checks.ListRefusals(); len(refusals) > 0 {
		return nil, refusals[0]
	}
	return evaluated.Flows, nil
}

// newExplainRequest is access.NewListRequest, but also lets a Maintainer name another member of the project.
func newExplainRequest(ctx context.Context, caller *identity.Caller, target access.Target) (*access.Request, error) {
	request, err := access.NewListRequest(caller.Caller, target)
	if caller.User == nil || brokererrors.GetReason(err) != brokerv1.Reason_DELEGATION_NOT_ALLOWED {
		return request, err
	}
	if err := target.Validate(caller.Caller); err != nil {
		return nil, err
	}
	membership, err := caller.View.LoadMembership(ctx, caller.User, target.Project)
	if err != nil {
		return nil, err
	}
	return access.NewMemberRequest(caller.Caller, target, membership)
}

// evaluateRequest validates request, and calls access.Explain.
func (s *Service) evaluateRequest(
	ctx context.Context, caller *identity.Caller, request *access.Request,
) (access.Explanation, error) {
	if err := request.ListViolations().ToError(); err != nil {
		return access.Explanation{}, err
	}
	facts, err := s.loadFacts(ctx, caller, request, true)
	if err != nil {
		return access.Explanation{}, err
	}
	if err := request.CheckMember(facts.Membership); err != nil {
		return access.Explanation{}, err
	}
	explanation := access.Explain(request, facts)
	s.nameActiveSessions(ctx, caller, facts, explanation.Flows)
	addressChecks(ctx, caller, explanation.Checks)
	for _, flow := range explanation.Flows {
		addressChecks(ctx, caller, flow.Checks)
	}
	return explanation, nil
}

// addressChecks replaces each refusal in checks with the one that a start by caller would receive.
func addressChecks(ctx context.Context, caller *identity.Caller, checks access.Checks) {
	for i, check := range checks {
		if check.Refusal != nil {
			checks[i].Refusal = caller.AddressRefusal(ctx, check.Refusal)
		}
	}
}

// loadFacts returns the facts for request. Unless countSessions is set, ActiveSessionCount is 0.
func (s *Service) loadFacts(
	ctx context.Context, caller *identity.Caller, request *access.Request, countSessions bool,
) (access.Facts, error) {
	facts, err := caller.View.LoadFacts(ctx, request)
	if err != nil {
		return access.Facts{}, err
	}
	if len(facts.Flows) > 0 && facts.Membership.Project.Group.HasMonthlyBudget() {
		if facts.Spending, err = s.store.readMonthlySpending(ctx, facts.Membership); err != nil {
			return access.Facts{}, err
		}
	}
	facts.SessionLimit = s.limits.ActiveSessionsPerUser
	if countSessions && len(facts.Flows) > 0 {
		facts.ActiveSessionCount, err = s.store.countActiveSessions(ctx, facts.Membership.User.ID)
	}
	return facts, err
}
