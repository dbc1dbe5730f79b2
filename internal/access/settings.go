package access

import (
	"cmp"
	"maps"
	"slices"

	"example.com/broker/internal/tool"
)

// NamespaceKind distinguishes a group from a project. Its values are stored.
type NamespaceKind string

// The kinds of namespace.
const (
	NamespaceGroup   NamespaceKind = "group"
	NamespaceProject NamespaceKind = "project"
)

// GetManagerLevel returns the lowest role that may change the settings of a namespace of kind k.
func (k NamespaceKind) GetManagerLevel() Level {
	if k == NamespaceGroup {
		return Owner
	}
	return Maintainer
}

// NamespaceSettings holds the two layers of settings of one group or project.
type NamespaceSettings struct {
	Kind NamespaceKind
	ID   int64
	Path string
	// Stated comes from the setup file, and SelfService from Maintainers or Owners. A stated value takes precedence,
	// except that the stricter of two tool rules applies.
	Stated, SelfService SettingValues
	// Consumers and AvailableConsumers are the setup file's flows and available_flows.
	Consumers, AvailableConsumers []Consumer
}

// getSwitch returns the value of the boolean setting key in n alone.
func (n *NamespaceSettings) getSwitch(key SettingKey) bool {
	if value, isStated := n.Stated.Switches[key]; isStated {
		return value
	}
	if value, isSet := n.SelfService.Switches[key]; isSet {
		return value
	}
	return SwitchDefaults[key]
}

// getAllowlist returns the value of the allowlist key in n alone.
func (n *NamespaceSettings) getAllowlist(key SettingKey) IDAllowlist {
	if ids, isStated := n.Stated.Allowlists[key]; isStated {
		return ids
	}
	return n.SelfService.Allowlists[key]
}

// getToolRules returns the stricter rule of the two layers of n for each tool. The result must not be modified.
func (n *NamespaceSettings) getToolRules() tool.Rules {
	if len(n.SelfService.ToolRules) == 0 {
		return n.Stated.ToolRules
	}
	if len(n.Stated.ToolRules) == 0 {
		return n.SelfService.ToolRules
	}
	rules := maps.Clone(n.Stated.ToolRules)
	for name, effect := range n.SelfService.ToolRules {
		if effect.IsStricterThan(rules[name]) {
			rules[name] = effect
		}
	}
	return rules
}

// SettingsChain holds a group or a project followed by the groups above it, nearest first.
type SettingsChain []*NamespaceSettings

// GetTopGroup returns the top-level group of c.
func (c SettingsChain) GetTopGroup() *NamespaceSettings { return c[len(c)-1] }

// ListSubgroupRules returns the tool rules of the subgroups in c that have any, from the highest to the lowest.
func (c SettingsChain) ListSubgroupRules() []tool.SubgroupRules {
	var subgroups []tool.SubgroupRules
	for _, namespace := range slices.Backward(c[:len(c)-1]) {
		if namespace.Kind != NamespaceGroup {
			continue
		}
		if rules := namespace.getToolRules(); len(rules) > 0 {
			subgroups = append(subgroups, tool.SubgroupRules{Path: namespace.Path, Rules: rules})
		}
	}
	return subgroups
}

// NewTopGroup returns the effective settings of the top-level group namespace. It takes from stated only the settings
// that have no self-service layer.
func NewTopGroup(stated GroupSettings, namespace *NamespaceSettings) *TopGroup {
	group := &TopGroup{ID: namespace.ID, Path: namespace.Path, ToolRules: namespace.getToolRules(), GroupSettings: stated}
	for key, field := range group.GetSwitchFields() {
		*field = namespace.getSwitch(key)
	}
	group.Seats = namespace.getAllowlist(SettingSeats)
	group.FoundationalAllowlist = namespace.getAllowlist(SettingFoundationalAllowlist)
	return group
}

// ApplySettings sets the fields of p that derive from chain, whose first element is p itself.
func (p *Project) ApplySettings(chain SettingsChain) {
	p.Settings = chain
	p.Duo = chain[0].getSwitch(SettingDuo)
	p.ToolRules = chain[0].getToolRules()
	p.SubgroupRules = chain.ListSubgroupRules()
	for _, subgroup := range chain[1 : len(chain)-1] {
		if !subgroup.getSwitch(SettingDuo) {
			p.DuoDisabledSubgroup = subgroup.Path
		}
	}
	for _, namespace := range chain {
		if p.SessionVisibility != SessionVisibilityOwner {
			own := cmp.Or(namespace.Stated.SessionVisibility, namespace.SelfService.SessionVisibility)
			p.SessionVisibility = cmp.Or(own, p.SessionVisibility)
		}
	}
	p.SessionVisibility = cmp.Or(p.SessionVisibility, SessionVisibilityOwner)
}
