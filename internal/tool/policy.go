package tool

import "slices"

// Effect is the outcome that a rule prescribes.
type Effect string

// The effects, from the least to the most strict.
const (
	NoRule Effect = ""
	Allow  Effect = "allow"
	Ask    Effect = "ask"
	Deny   Effect = "deny"
)

// Effects lists the effects that a rule can have, from the least to the most strict.
var Effects = []Effect{Allow, Ask, Deny}

// IsStricterThan reports whether e is stricter than other. Each of Effects is stricter than NoRule.
func (e Effect) IsStricterThan(other Effect) bool {
	return slices.Index(Effects, e) > slices.Index(Effects, other)
}

// Rules are the tool rules of one group or project.
type Rules map[ConfiguredName]Effect

// SubgroupRules are the tool rules of the subgroup with the full path Path.
type SubgroupRules struct {
	Path  string
	Rules Rules
}

// Policy holds everything that governs the tools of one session.
type Policy struct {
	// Group holds the rules of the top-level group.
	Group, Project Rules
	// Subgroups is ordered from the highest subgroup to the lowest.
	Subgroups []SubgroupRules
	// GovernanceDisabled exempts the served tools and the GitLab proxy from the rules.
	GovernanceDisabled bool
	// Selection lists the tools of the flow. Nil selects every tool, and an empty list selects none.
	Selection []ConfiguredName
	// OrbitEnabled reports whether the group's plan includes Orbit's tools.
	OrbitEnabled bool
	// GroupPath, ProjectPath and FlowName name the origins of the rules in explanations.
	GroupPath, ProjectPath, FlowName string
}

// evaluateRules returns the strictest rule for any of names. On a tie, the rule of the highest group decides.
func (p *Policy) evaluateRules(names []ConfiguredName) Decision {
	var decision Decision
	for _, name := range names {
		decision = decision.CombineWith(Decision{Effect: p.Group[name], Origin: OriginGroup, Rule: name})
	}
	for _, subgroup := range p.Subgroups {
		for _, name := range names {
			decision = decision.CombineWith(Decision{
				Effect: subgroup.Rules[name], Origin: OriginGroup, SubgroupPath: subgroup.Path, Rule: name,
			})
		}
	}
	for _, name := range names {
		decision = decision.CombineWith(Decision{Effect: p.Project[name], Origin: OriginProject, Rule: name})
	}
	return decision
}

// isAnySelected reports whether the flow's selection includes any of names.
func (p *Policy) isAnySelected(names []ConfiguredName) bool {
	isSelected := func(name ConfiguredName) bool { return slices.Contains(p.Selection, name) }
	return p.Selection == nil || slices.ContainsFunc(names, isSelected)
}

// Origin is the source of a Decision.
type Origin string

// The origins.
const (
	OriginGroup   Origin = "group"
	OriginProject Origin = "project"
	// OriginFlow denies a tool that is not in Policy.Selection.
	OriginFlow Origin = "flow"
)

// Decision is an effect with its cause. The zero value means that no rule applies.
type Decision struct {
	Effect Effect
	Origin Origin
	// SubgroupPath is set if Origin is OriginGroup and the rule is not that of the top-level group.
	SubgroupPath string
	// Rule is the name in the deciding rule. For OriginFlow, it is the tool that is not selected.
	Rule ConfiguredName
}

// CombineWith returns the stricter of d and other, or d if they are equally strict.
func (d Decision) CombineWith(other Decision) Decision {
	if other.Effect.IsStricterThan(d.Effect) {
		return other
	}
	return d
}
