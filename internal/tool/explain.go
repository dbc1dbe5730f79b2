package tool

import (
	"cmp"
	"context"
	"fmt"
	"slices"
)

// Explanation describes how a policy applies to one tool.
type Explanation struct {
	Name   string
	Served bool
	Effect Effect
	// Rule describes the rule that determines Effect.
	Rule        string
	PreApproved bool
	// Enforced is false if the rule is advisory: the broker sends it to the agent and cannot apply it.
	Enforced bool
}

// Explain describes how policy applies to each served tool, and then to each native tool.
func (r *Registry) Explain(ctx context.Context, policy Policy) []Explanation {
	r.WaitForDiscovery(ctx)
	set := r.Resolve(policy)
	claim := set.buildClaim()
	var explanations []Explanation
	appendExplanation := func(explanation Explanation, claimName ClaimName, decision Decision) {
		explanation.Effect = decision.Effect
		explanation.Rule = policy.describeRule(decision)
		explanation.PreApproved = claim.isAllowed(claimName) && decision.Effect != Deny
		explanations = append(explanations, explanation)
	}
	for _, definition := range set.Catalog.ListServedTools() {
		if definition.isServedToSessions() {
			name := definition.Name
			decision := set.DecideCall(Call{Served: name})
			appendExplanation(Explanation{Name: string(name), Served: true, Enforced: true}, name.ToClaimName(), decision)
		}
	}
	for _, name := range set.Catalog.ListNativeTools() {
		decision, isEnforced := r.decideNativeTool(set, name)
		appendExplanation(Explanation{Name: string(name), Enforced: isEnforced}, name.ToClaimName(), decision)
	}
	return explanations
}

// decideNativeTool returns the decision of set for the native tool name, and whether the GitLab proxy enforces it.
func (r *Registry) decideNativeTool(set Set, name NativeName) (decision Decision, isEnforced bool) {
	if !slices.Contains(r.proxiedTools, name) {
		return set.DecideNativeTool(name), false
	}
	// The proxy enforces the flow's selection even if governance is disabled.
	if proxyDecision := set.DecideCall(Call{Natives: []NativeName{name}}); proxyDecision.Origin == OriginFlow {
		return proxyDecision, true
	}
	return set.DecideNativeTool(name), !set.Policy.GovernanceDisabled
}

// describeRule names the rule behind decision and its origin. It returns the empty string if no rule applies.
func (p *Policy) describeRule(decision Decision) string {
	switch {
	case decision.Origin == OriginFlow:
		return "not among the tools of the flow " + p.FlowName
	case decision.Effect == NoRule:
		return ""
	case decision.Origin == OriginGroup:
		groupPath := cmp.Or(decision.SubgroupPath, p.GroupPath)
		return fmt.Sprintf("%s: %s in the group %s", decision.Rule, decision.Effect, groupPath)
	}
	return fmt.Sprintf("%s: %s in the project %s", decision.Rule, decision.Effect, p.ProjectPath)
}

// ExplainUnusedRule returns the reason why adding a rule with name and effect to s would change nothing, or the empty
// string if the rule would apply. s must have only the rules of groups.
func (s Set) ExplainUnusedRule(name ConfiguredName, effect Effect) string {
	servedTools := s.Catalog.servedToolsByRuleName[name]
	servedIndex := slices.IndexFunc(servedTools, (*Definition).isServedToSessions)
	var existing Decision
	switch {
	case s.Catalog.isNative(NativeName(name)):
		existing = s.DecideNativeTool(NativeName(name))
	case servedIndex < 0:
		return "this broker does not serve that tool to sessions"
	case s.Policy.GovernanceDisabled:
		return "the group sets mcp_tool_governance to false"
	default:
		existing = s.evaluateServedRules(servedTools[servedIndex].Name)
	}
	if existing.Effect.IsStricterThan(effect) {
		return fmt.Sprintf("the group's rule %s: %s is stricter", existing.Rule, existing.Effect)
	}
	return ""
}
