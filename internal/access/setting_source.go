package access

import (
	"slices"
	"strings"

	"example.com/broker/internal/platform/text"
	"example.com/broker/internal/tool"
)

// SettingLayer is the layer from which a value comes.
type SettingLayer string

// The layers.
const (
	LayerDefault     SettingLayer = "default"
	LayerSetup       SettingLayer = "setup"
	LayerSelfService SettingLayer = "self_service"
)

// SettingSource says where the effective value of a setting comes from, and who can change it.
type SettingSource struct {
	Layer SettingLayer
	// Namespace has the value. It is nil for LayerDefault.
	Namespace *NamespaceSettings
	// Editor is the project whose Maintainers, or the group whose Owners, can change the value. It is nil if only the
	// operator can, in the setup file.
	Editor *NamespaceSettings
}

// GetValues returns the layer that has the value, which is empty for LayerDefault.
func (s SettingSource) GetValues() *SettingValues {
	switch s.Layer {
	case LayerSetup:
		return &s.Namespace.Stated
	case LayerSelfService:
		return &s.Namespace.SelfService
	case LayerDefault:
	}
	return &SettingValues{}
}

const toolRuleKeyPrefix = "tool_rules."

// NewToolRuleKey returns the key of the rule for the tool name.
func NewToolRuleKey(name tool.ConfiguredName) SettingKey { return SettingKey(toolRuleKeyPrefix + name) }

// GetToolName returns the tool of k, if k is the key of a tool rule.
func (k SettingKey) GetToolName() (name tool.ConfiguredName, isToolRule bool) {
	suffix, isToolRule := strings.CutPrefix(string(k), toolRuleKeyPrefix)
	return tool.ConfiguredName(suffix), isToolRule
}

// IsOperatorOnly reports whether only the setup file can set k.
func (k SettingKey) IsOperatorOnly() bool {
	return k == SettingPlan || k == SettingMCPToolGovernance || k == SettingMonthlyBudget || k == SettingUserMonthlyBudget
}

// IsTopLevelOnly reports whether only a top-level group has k. Any other key is valid in every group and project, and
// its strictest value applies.
func (k SettingKey) IsTopLevelOnly() bool { return k.listValuesByStrictness() == nil }

// listValuesByStrictness returns the values of k from the least to the most strict, or nil if they have no order.
func (k SettingKey) listValuesByStrictness() []string {
	_, isToolRule := k.GetToolName()
	switch {
	case isToolRule:
		return text.ToStrings(tool.Effects)
	case k == SettingDuo:
		return []string{"true", "false"}
	case k == SettingSessionVisibility:
		return []string{string(SessionVisibilityDevelopers), string(SessionVisibilityOwner)}
	}
	return nil
}

// getStrictness returns the rank of value, where 0 is the least strict, or -1 if k has no such value or no order.
func (k SettingKey) getStrictness(value string) int {
	return slices.Index(k.listValuesByStrictness(), value)
}

// IsAllowlist reports whether the value of k is a list of IDs.
func (k SettingKey) IsAllowlist() bool { return k == SettingSeats || k == SettingFoundationalAllowlist }

// ListValues returns the values that k can have in the self-service layer, in a new slice.
// It is empty for an allowlist.
func (k SettingKey) ListValues() []string {
	if _, isSwitch := SwitchDefaults[k]; isSwitch {
		return []string{"true", "false"}
	}
	return k.listValuesByStrictness()
}

// ResolveSetting returns the source of the effective value of key in c[0]. If several namespaces have the strictest
// value, it returns the highest, because a change below that one has no effect.
func (c SettingsChain) ResolveSetting(key SettingKey) SettingSource {
	if key.IsOperatorOnly() {
		return SettingSource{Layer: LayerSetup, Namespace: c.GetTopGroup()}
	}
	if key.IsTopLevelOnly() {
		return c.GetTopGroup().resolveSetting(key)
	}
	own := c[0].resolveSetting(key)
	source := own
	for _, namespace := range c[1:] {
		inherited := namespace.resolveSetting(key)
		strictness := inherited.GetValues().GetStrictness(key)
		if strictness >= 0 && strictness >= source.GetValues().GetStrictness(key) {
			source = inherited
		}
	}
	if source.GetValues().GetStrictness(key) > 0 {
		return source
	}
	// The least strict value restricts nothing below it, so c[0] can still choose.
	if own.Layer != LayerDefault {
		return own
	}
	source.Editor = own.Editor
	return source
}

// resolveSetting returns the source of the value of key in n alone.
func (n *NamespaceSettings) resolveSetting(key SettingKey) SettingSource {
	_, isToolRule := key.GetToolName()
	hasStricterRule := isToolRule && n.SelfService.GetStrictness(key) > n.Stated.GetStrictness(key)
	switch {
	case n.Stated.HasKey(key) && !hasStricterRule:
		return SettingSource{Layer: LayerSetup, Namespace: n}
	case n.SelfService.HasKey(key):
		return SettingSource{Layer: LayerSelfService, Namespace: n, Editor: n}
	}
	return SettingSource{Layer: LayerDefault, Editor: n}
}
