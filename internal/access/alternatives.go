package access

import (
	"slices"

	brokererrors "example.com/broker/internal/errors"
)

// SuggestsAlternatives reports whether r is refused for flow in a way that makes its guidance list the other flows.
// Facts.Flows must then be complete.
func (r *Request) SuggestsAlternatives(flow EnabledFlow) bool {
	return !flow.Flow.Enabled || (flow.Consumer.Runner == RunnerCaller && r.caller.Source == SourceMCP)
}

// isSingleFlowRequest reports whether r concerns the selected flow, and not every flow of the project.
func (r *Request) isSingleFlowRequest() bool { return r.IsStart() || r.target.Flow != (FlowSelector{}) }

// listStartableFlows returns the flows of facts that meet every start condition for r. It ignores the session limit,
// which applies to all flows alike.
func (r *Request) listStartableFlows(facts Facts) []brokererrors.FlowSummary {
	var flows []brokererrors.FlowSummary
	for _, flow := range facts.Flows {
		if r.isFlowAllowed(flow) && r.evaluateStartConditions(facts, flow).IsPassed() {
			flows = append(flows, brokererrors.FlowSummary{Name: flow.Flow.Name, Description: flow.Flow.Description})
		}
	}
	return flows
}

// addAlternatives adds the startable flows to the last refusal in checks, of which at least one must have failed. A
// refusal that lists released versions keeps that list.
func (r *Request) addAlternatives(facts Facts, checks Checks) {
	for i, check := range slices.Backward(checks) {
		if check.Refusal != nil && !check.Refusal.HasChoices() {
			checks[i].Refusal = check.Refusal.WithStartableFlows(r.listStartableFlows(facts))
			return
		}
	}
}
