package access

import (
	"slices"

	brokererrors "example.com/broker/internal/errors"
)

// Check is one requirement and its result.
type Check struct {
	Requirement string
	// Refusal is nil if the requirement is met.
	Refusal *brokererrors.Refusal
}

// Checks is a list of checks in the order of their evaluation.
type Checks []Check

// IsPassed reports whether every check passed.
func (c Checks) IsPassed() bool {
	return !slices.ContainsFunc(c, func(check Check) bool { return check.Refusal != nil })
}

// ListRefusals returns the refusals of the checks that failed.
func (c Checks) ListRefusals() []*brokererrors.Refusal {
	var refusals []*brokererrors.Refusal
	for _, check := range c {
		if check.Refusal != nil {
			refusals = append(refusals, check.Refusal)
		}
	}
	return refusals
}

// Explanation lists every check that a start goes through.
type Explanation struct {
	// Checks covers the project, the role and the selection of the flow, and ends at the first failure.
	Checks Checks
	// Flows is empty unless all Checks passed.
	Flows []FlowEvaluation
	// Project is nil unless the checks of the project and the role passed.
	Project *Project
}

// FlowEvaluation holds the checks of the flow conditions and the session limit for one flow.
type FlowEvaluation struct {
	EnabledFlow
	Checks Checks
}

// Explain evaluates request against facts. A list request with an empty flow selector covers every flow that the caller
// may use. Any other request covers the selected flow.
func Explain(request *Request, facts Facts) Explanation {
	explanation := Explanation{Checks: make(Checks, 0, 3)}
	addCheck := func(requirement string, refusal *brokererrors.Refusal) (passed bool) {
		explanation.Checks = append(explanation.Checks, Check{Requirement: requirement, Refusal: refusal})
		return refusal == nil
	}
	if !addCheck("the project exists, and the person can see it", request.checkProject(facts.Membership)) {
		return explanation
	}
	if !addCheck("the person is a Developer or higher", request.checkRole(facts.Membership)) {
		return explanation
	}
	explanation.Project = facts.Membership.Project

	matchesFlow := request.isFlowAllowed
	if request.isSingleFlowRequest() {
		matchesFlow = request.SelectsFlow
		addCheck("the flow is enabled in the project", request.checkFlowEnabled(facts))
	}
	for _, flow := range facts.Flows {
		if matchesFlow(flow) {
			evaluation := FlowEvaluation{EnabledFlow: flow, Checks: request.evaluateFlow(facts, flow)}
			explanation.Flows = append(explanation.Flows, evaluation)
		}
	}
	return explanation
}
