package tool

// Set evaluates a policy against a catalog, for one session. A decision takes a few map lookups, regardless of the
// number of rules.
type Set struct {
	Catalog *Catalog
	Policy  Policy
}

// Call is an operation that a session requests from the broker, identified by the tools that perform it. It must have
// at least one tool.
type Call struct {
	// Served is a canonical name, or empty.
	Served  ServedName
	Natives []NativeName
}

// GetConfiguredName returns the served tool of c, or else its first native tool.
func (c Call) GetConfiguredName() ConfiguredName {
	if c.Served != "" {
		return ConfiguredName(c.Served)
	}
	return ConfiguredName(c.Natives[0])
}

// DecideCall returns the strictest rule for any tool of call. It denies call if the flow selects none of its tools.
func (s Set) DecideCall(call Call) Decision {
	decision := s.evaluateServedRules(call.Served)
	isSelected := s.isServedToolSelected(call.Served)
	for _, name := range call.Natives {
		if !s.Policy.GovernanceDisabled {
			decision = decision.CombineWith(s.DecideNativeTool(name))
		}
		isSelected = isSelected || s.Policy.isAnySelected(s.Catalog.ruleNamesByNativeTool[name])
	}
	if !isSelected {
		return decision.CombineWith(Decision{Effect: Deny, Origin: OriginFlow, Rule: call.GetConfiguredName()})
	}
	return decision
}

// DecideNativeTool returns the decision that the broker sends to the agent for the native tool name. If governance is
// disabled, the rules for a served tool with the same name do not apply.
func (s Set) DecideNativeTool(name NativeName) Decision {
	if s.Policy.GovernanceDisabled {
		return s.Policy.evaluateRules([]ConfiguredName{ConfiguredName(name)})
	}
	return s.Policy.evaluateRules(s.Catalog.ruleNamesByNativeTool[name])
}

// ListOfferedTools returns the served tools that are available to the session.
func (s Set) ListOfferedTools() []*Definition {
	offered := make([]*Definition, 0, len(s.Catalog.servedTools))
	for _, definition := range s.Catalog.servedTools {
		if definition.isServedToSessions() && s.DecideCall(Call{Served: definition.Name}).Effect != Deny {
			offered = append(offered, definition)
		}
	}
	return offered
}

// evaluateServedRules returns the strictest rule for the served tool name, regardless of the flow's selection.
func (s Set) evaluateServedRules(name ServedName) Decision {
	if s.Policy.GovernanceDisabled {
		return Decision{}
	}
	return s.Policy.evaluateRules(s.Catalog.ruleNamesByServedTool[name])
}

func (s Set) isServedToolSelected(name ServedName) bool {
	return s.Policy.isAnySelected(s.Catalog.ruleNamesByServedTool[name])
}
