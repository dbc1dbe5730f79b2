package access

import (
	"maps"
	"strconv"

	"example.com/broker/internal/tool"
)

// SettingValues holds the values that one layer gives to one group or project. An absent key has no value there.
type SettingValues struct {
	Switches map[SettingKey]bool `json:"switches,omitempty"`
	// Allowlists has no nil element.
	Allowlists        map[SettingKey]IDAllowlist `json:"allowlists,omitempty"`
	SessionVisibility SessionVisibility          `json:"session_visibility,omitempty"`
	ToolRules         tool.Rules                 `json:"tool_rules,omitempty"`
	// Flows is keyed by flow ID. Only the self-service layer has it.
	Flows map[int64]FlowChoice `json:"flows,omitempty"`
}

// IsEmpty reports whether v has no value.
func (v *SettingValues) IsEmpty() bool {
	return v.SessionVisibility == "" && len(v.Switches)+len(v.Allowlists)+len(v.ToolRules)+len(v.Flows) == 0
}

// Clone returns a copy of v that the setters of v do not affect.
func (v *SettingValues) Clone() SettingValues {
	return SettingValues{
		Switches: maps.Clone(v.Switches), Allowlists: maps.Clone(v.Allowlists), SessionVisibility: v.SessionVisibility,
		ToolRules: maps.Clone(v.ToolRules), Flows: maps.Clone(v.Flows),
	}
}

// GetScalar returns the value of key as text. found is false if v has none, or if key is an allowlist.
func (v *SettingValues) GetScalar(key SettingKey) (value string, found bool) {
	if name, isToolRule := key.GetToolName(); isToolRule {
		return string(v.ToolRules[name]), v.ToolRules[name] != tool.NoRule
	}
	if key == SettingSessionVisibility {
		return string(v.SessionVisibility), v.SessionVisibility != ""
	}
	if isOn, found := v.Switches[key]; found {
		return strconv.FormatBool(isOn), true
	}
	return "", false
}

// HasKey reports whether v has a value for key.
func (v *SettingValues) HasKey(key SettingKey) bool {
	_, hasScalar := v.GetScalar(key)
	return hasScalar || v.Allowlists[key] != nil
}

// GetStrictness returns the rank of the value of key in v, where 0 is the least strict, or -1 if there is none.
func (v *SettingValues) GetStrictness(key SettingKey) int {
	value, _ := v.GetScalar(key)
	return key.getStrictness(value)
}

// SetScalar sets key to value, which must be one of key.ListValues. The empty string removes the value.
func (v *SettingValues) SetScalar(key SettingKey, value string) {
	name, isToolRule := key.GetToolName()
	switch {
	case isToolRule:
		v.ToolRules = setOrDelete(v.ToolRules, name, tool.Effect(value), value != "")
	case key == SettingSessionVisibility:
		v.SessionVisibility = SessionVisibility(value)
	default:
		v.Switches = setOrDelete(v.Switches, key, value == "true", value != "")
	}
}

// SetAllowlist sets key to ids, which must be sorted. Nil removes the value.
func (v *SettingValues) SetAllowlist(key SettingKey, ids IDAllowlist) {
	v.Allowlists = setOrDelete(v.Allowlists, key, ids, ids != nil)
}

// SetFlowChoice sets the choice for flowID.
func (v *SettingValues) SetFlowChoice(flowID int64, choice FlowChoice) {
	v.Flows = setOrDelete(v.Flows, flowID, choice, true)
}

// setOrDelete assigns value to key in entries if isSet, and otherwise deletes key. It allocates entries if it is nil.
func setOrDelete[Key comparable, Value any](entries map[Key]Value, key Key, value Value, isSet bool) map[Key]Value {
	if !isSet {
		delete(entries, key)
		return entries
	}
	if entries == nil {
		entries = map[Key]Value{}
	}
	entries[key] = value
	return entries
}
