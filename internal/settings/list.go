package settings

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"

	"example.com/broker/internal/access"
	"example.com/broker/internal/identity"
	"example.com/broker/internal/tool"
)

// Setting is one key of a project or a group, as one caller sees it.
type Setting struct {
	Key access.SettingKey
	// Value is the effective value, and Source says where it comes from and who can change it.
	Value  string
	Source access.SettingSource
	// OwnValue is the self-service value of the target, even if another value overrides it. It is empty if there is none.
	OwnValue string
	// CanChange reports whether the caller can set Key in the target, if only to a stricter value.
	CanChange bool
	// AllowedValues lists the values that are not locked in the target. It is empty for an allowlist.
	AllowedValues []string
	// Lock is the source of the value that excludes some or all values in the target. It is nil if none is excluded.
	Lock *access.SettingSource
	// Warning says why a tool rule has no effect, or is empty.
	Warning string
	// Digest is the element of Changes.DisplayedDigests for Key. It is empty unless the caller manages the target and the
	// target can have Key, because it derives from values that other callers may not see.
	Digest string
}

// fixedKeys lists all keys except those of tool rules, in the order of a listing.
var fixedKeys = []access.SettingKey{
	access.SettingDuo, access.SettingSessionVisibility, access.SettingSeats, access.SettingBetaFeatures,
	access.SettingFoundationalFlows, access.SettingFoundationalAllowlist, access.SettingCustomFlows,
	access.SettingCustomAgents, access.SettingThirdPartyFlows, access.SettingOwnFlowsOnly,
	access.SettingPlan, access.SettingMCPToolGovernance, access.SettingMonthlyBudget, access.SettingUserMonthlyBudget,
}

// The values of a setting that is not set in any layer, and has no default that can be set.
const (
	valueAll  = "all"
	valueNone = "none"
)

// List returns every setting that applies to target, including those of its top-level group. It lists a tool only if
// the target or a group above it has a rule for it.
func (s *Service) List(ctx context.Context, caller *identity.Caller, target Target) ([]Setting, error) {
	resolved, err := resolveForRead(ctx, caller, target)
	if err != nil {
		return nil, err
	}
	return s.listSettings(ctx, resolved)
}

func (s *Service) listSettings(ctx context.Context, resolved scope) ([]Setting, error) {
	var ruleKeys []access.SettingKey
	for _, namespace := range resolved.chain {
		for _, rules := range []tool.Rules{namespace.Stated.ToolRules, namespace.SelfService.ToolRules} {
			for name := range maps.Keys(rules) {
				ruleKeys = append(ruleKeys, access.NewToolRuleKey(name))
			}
		}
	}
	slices.Sort(ruleKeys)
	names, err := resolved.loadSeatUsernames(ctx)
	if err != nil {
		return nil, err
	}
	return s.describeSettings(resolved, slices.Concat(fixedKeys, slices.Compact(ruleKeys)), names), nil
}

// describeSettings returns each of keys in resolved.
func (s *Service) describeSettings(resolved scope, keys []access.SettingKey, names usernamesByID) []Setting {
	groupTools := tool.Set{Catalog: s.tools.GetCatalog(), Policy: resolved.buildGroupToolPolicy()}
	settings := make([]Setting, len(keys))
	for i, key := range keys {
		source := resolved.chain.ResolveSetting(key)
		setting := Setting{Key: key, Value: resolved.formatEffectiveValue(key, names), Source: source}
		setting.OwnValue, _ = resolved.formatValue(&resolved.chain[0].SelfService, key, names)
		if resolved.hasKey(key) {
			setting.AllowedValues = slices.DeleteFunc(key.ListValues(), func(value string) bool {
				return resolved.chain.FindLock(key, value) != nil
			})
			setting.Lock = resolved.chain.FindLock(key, "")
		}
		if resolved.hasKey(key) && resolved.canManage() {
			setting.CanChange = len(setting.AllowedValues) > 0 || setting.Lock == nil
			setting.Digest = resolved.computeDigest(key)
		}
		if name, isToolRule := key.GetToolName(); isToolRule && source.Layer != access.LayerDefault {
			if cause := groupTools.ExplainUnusedRule(name, tool.Effect(setting.Value)); cause != "" {
				setting.Warning = "The rule has no effect, since " + cause + "."
			}
		}
		settings[i] = setting
	}
	return settings
}

// hasKey reports whether the target can have a value of its own for key.
func (s scope) hasKey(key access.SettingKey) bool { return len(s.chain) == 1 || !key.IsTopLevelOnly() }

// getTopGroup returns the effective settings of the target's top-level group.
func (s scope) getTopGroup() *access.TopGroup {
	namespace := s.chain.GetTopGroup()
	return access.NewTopGroup(*s.caller.View.GetGroup(namespace.ID).Settings, namespace)
}

// buildGroupToolPolicy returns a policy that has the rules of the groups in s.chain.
func (s scope) buildGroupToolPolicy() tool.Policy {
	group := s.getTopGroup()
	return tool.Policy{
		Group: group.ToolRules, Subgroups: s.chain.ListSubgroupRules(), GovernanceDisabled: group.ServedToolsUngoverned,
	}
}

// formatEffectiveValue returns the value of key that applies to the target.
func (s scope) formatEffectiveValue(key access.SettingKey, names usernamesByID) string {
	if value, found := s.formatValue(s.chain.ResolveSetting(key).GetValues(), key, names); found {
		return value
	}
	defaultValue, isSwitch := access.SwitchDefaults[key]
	switch {
	case isSwitch:
		return strconv.FormatBool(defaultValue)
	case key.IsAllowlist():
		return valueAll
	case key == access.SettingSessionVisibility:
		return string(access.SessionVisibilityOwner)
	case key == access.SettingPlan:
		return string(s.getTopGroup().Plan)
	case key == access.SettingMCPToolGovernance:
		return strconv.FormatBool(!s.getTopGroup().ServedToolsUngoverned)
	case key == access.SettingMonthlyBudget:
		return formatBudget(s.getTopGroup().MonthlyBudget)
	case key == access.SettingUserMonthlyBudget:
		return formatBudget(s.getTopGroup().UserMonthlyBudget)
	}
	return valueNone
}

// formatBudget returns budget in dollars. A nil budget is no limit.
func formatBudget(budget *access.Microusd) string {
	if budget == nil {
		return valueNone
	}
	return budget.FormatUSD()
}

// formatValue returns the value of key in values, in the form that Update accepts. A caller who cannot change the seats
// gets only their number, because they name users from outside the caller's projects.
func (s scope) formatValue(
	values *access.SettingValues, key access.SettingKey, names usernamesByID,
) (value string, found bool) {
	ids := values.Allowlists[key]
	if ids == nil {
		return values.GetScalar(key)
	}
	if key == access.SettingSeats && (!s.canSeeSeats() || len(ids) > maxAllowlistLength) {
		return strconv.Itoa(len(ids)) + " seats", true
	}
	items := make([]string, len(ids))
	for i, id := range ids {
		items[i] = s.formatID(key, id, names)
	}
	return "[" + strings.Join(items, ",") + "]", true
}
