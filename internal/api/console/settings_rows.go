package console

import (
	"cmp"
	"slices"
	"strings"

	"example.com/broker/internal/access"
	"example.com/broker/internal/settings"
)

// settingLabel is the title and the description of a setting.
type settingLabel struct{ Title, Description string }

var labelsBySettingKey = map[access.SettingKey]settingLabel{
	access.SettingDuo: {"Duo", "While it is off, no session starts, and running sessions lose their access."},
	access.SettingSessionVisibility: {
		"Session visibility", "Who can read a session, including earlier ones. Maintainers always can.",
	},
	access.SettingSeats:                 {"Seats", "The users who can start sessions."},
	access.SettingBetaFeatures:          {"Beta features", "Allows flows that are in beta."},
	access.SettingFoundationalFlows:     {"Foundational flows", "Allows foundational flows."},
	access.SettingFoundationalAllowlist: {"Foundational allowlist", "The foundational flows that can run."},
	access.SettingCustomFlows:           {"Custom flows", "Allows flows that are not foundational."},
	access.SettingCustomAgents:          {"Custom agents", "Allows agents that are not foundational."},
	access.SettingThirdPartyFlows:       {"Third-party flows", "Allows flows that run a third party's agent."},
	access.SettingOwnFlowsOnly:          {"Own flows only", "Refuses flows that another top-level group publishes."},
	access.SettingPlan:                  {"Plan", "The group's GitLab plan."},
	access.SettingMCPToolGovernance:     {"Tool governance", "While it is off, the broker enforces no tool rules."},
	access.SettingMonthlyBudget:         {"Group budget", "What model requests can cost in a calendar month, in USD."},
	access.SettingUserMonthlyBudget:     {"User budget", "The same limit for each user in the group."},
}

var labelsBySettingValue = map[string]string{
	"true": "On", "false": "Off", "[]": "none",
	string(access.SessionVisibilityOwner): "Its owner", string(access.SessionVisibilityDevelopers): "All Developers",
}

// formatSettingValue returns value, a value of key, for display.
func formatSettingValue(key access.SettingKey, value string) string {
	if label, hasLabel := labelsBySettingValue[value]; hasLabel {
		return label
	}
	if key.IsAllowlist() {
		return formatAllowlistInput(value)
	}
	return value
}

// formatAllowlistInput returns value, such as "[a,b]", as it appears in a text field. The empty list keeps its brackets,
// because an empty field unsets the key.
func formatAllowlistInput(value string) string {
	return cmp.Or(strings.ReplaceAll(strings.Trim(value, "[]"), ",", ", "), value)
}

// selectOption is one option of a select element.
type selectOption struct {
	Value, Label string
	IsSelected   bool
}

func buildValueOptions(key access.SettingKey, values []string, selectedValue string) []selectOption {
	options := make([]selectOption, len(values))
	for i, value := range values {
		options[i] = selectOption{Value: value, Label: formatSettingValue(key, value), IsSelected: value == selectedValue}
	}
	return options
}

// settingRow is one setting on the settings page.
type settingRow struct {
	settings.Setting
	settingLabel
	IsToolRule bool
	// ValueLabel is the effective value, and ColorClass the CSS class of its badge. A list has no badge.
	ValueLabel, ColorClass string
	// OverriddenLabel is the namespace's own value if another value applies instead, and otherwise empty.
	OverriddenLabel string
	// HasControl reports whether the caller can set the key, or at least remove its value.
	HasControl bool
	// StoredInput is the content of the control for the stored value, and Input its actual content.
	StoredInput, Input string
	// Options is empty if the control is a text field.
	Options []selectOption
}

// newSettingRow returns the row of setting. Its control has the entry of form, if form has one for it.
func newSettingRow(setting settings.Setting, canManage bool, form settingsForm) settingRow {
	key := setting.Key
	row := settingRow{
		Setting: setting, settingLabel: labelsBySettingKey[key], ValueLabel: formatSettingValue(key, setting.Value),
		StoredInput: setting.OwnValue,
	}
	switch name, isToolRule := key.GetToolName(); {
	case isToolRule:
		row.IsToolRule, row.Title, row.ColorClass = true, string(name), setting.Value
	case key.IsAllowlist():
		row.StoredInput = formatAllowlistInput(setting.OwnValue)
	case setting.Value == "true":
		row.ColorClass = "success"
	default:
		row.ColorClass = "neutral"
	}
	if setting.OwnValue != "" && setting.OwnValue != setting.Value {
		row.OverriddenLabel = formatSettingValue(key, setting.OwnValue)
	}
	// If only the inherited value is allowed, setting it would change nothing.
	hasChoice := setting.CanChange && len(setting.AllowedValues) != 1
	row.HasControl = hasChoice || (canManage && setting.OwnValue != "")

	input, isEntered := form.Values[string(key)]
	if !isEntered {
		input = row.StoredInput
	}
	row.Input = input
	if !key.IsAllowlist() {
		row.Options = listSettingOptions(setting, input)
	}
	return row
}

// listSettingOptions returns the options of setting, with selectedValue selected. They include the stored and the
// selected value even if those are locked, because the browser would otherwise submit a value that nobody chose.
func listSettingOptions(setting settings.Setting, selectedValue string) []selectOption {
	values := slices.DeleteFunc(setting.Key.ListValues(), func(value string) bool {
		return !slices.Contains(setting.AllowedValues, value) && value != setting.OwnValue && value != selectedValue
	})
	unset := selectOption{Label: "Not set", IsSelected: selectedValue == ""}
	return append([]selectOption{unset}, buildValueOptions(setting.Key, values, selectedValue)...)
}

// IsUnsaved reports whether the control has an entry of a refused form.
func (r settingRow) IsUnsaved() bool { return r.HasControl && r.Input != r.StoredInput }

// IsRestricted reports whether Lock excludes only some of the values that would have an effect.
func (r settingRow) IsRestricted() bool { return len(r.AllowedValues) > 1 }

// flowRow is one flow on the settings page.
type flowRow struct {
	settings.Flow
	// CanDisable is also set for a flow that a group has not enabled, because the projects below it may have.
	CanDisable bool
	// CanReset reports whether the caller can remove the namespace's own choice.
	CanReset       bool
	VersionOptions []selectOption
}

// newFlowRow returns the row of flow. It selects the version of form, if form is that of flow.
func newFlowRow(flow settings.Flow, canManage bool, form settingsForm) flowRow {
	row := flowRow{Flow: flow, CanReset: canManage && flow.OwnChoice != nil}
	isGroupUndecided := flow.CanChange && flow.OwnChoice == nil && flow.Source.Editor.Kind == access.NamespaceGroup
	row.CanDisable = isGroupUndecided || (flow.CanChange && flow.IsEnabled)
	var selectedVersion string
	if form.FlowName == flow.Definition.Name {
		selectedVersion = form.FlowVersion
	} else if flow.OwnChoice != nil {
		selectedVersion = flow.OwnChoice.Version
	}
	row.VersionOptions = []selectOption{
		{Label: "Default (" + flow.DefaultVersion + ")", IsSelected: selectedVersion == ""},
	}
	for _, version := range flow.ReleasedVersions {
		option := selectOption{Value: version, Label: "Pin " + version, IsSelected: version == selectedVersion}
		row.VersionOptions = append(row.VersionOptions, option)
	}
	if selectedVersion != "" && !slices.Contains(flow.ReleasedVersions, selectedVersion) {
		option := selectOption{Value: selectedVersion, Label: selectedVersion + " (not released)", IsSelected: true}
		row.VersionOptions = append(row.VersionOptions, option)
	}
	return row
}

// IsVersionReleased reports whether a session can start with the flow's effective version.
func (r flowRow) IsVersionReleased() bool {
	return slices.Contains(r.ReleasedVersions, r.Consumer.Version)
}
