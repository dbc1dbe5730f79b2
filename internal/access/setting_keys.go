package access

// SettingKey names a setting of a group or a project. It is also the key in the setup file, and it is stored.
type SettingKey string

// The setting keys.
const (
	SettingDuo                   SettingKey = "duo"
	SettingSessionVisibility     SettingKey = "session_visibility"
	SettingSeats                 SettingKey = "seats"
	SettingBetaFeatures          SettingKey = "beta_features"
	SettingFoundationalFlows     SettingKey = "foundational_flows"
	SettingFoundationalAllowlist SettingKey = "foundational_allowlist"
	SettingCustomFlows           SettingKey = "custom_flows"
	SettingCustomAgents          SettingKey = "custom_agents"
	SettingThirdPartyFlows       SettingKey = "third_party_flows"
	SettingOwnFlowsOnly          SettingKey = "own_flows_only"
	SettingPlan                  SettingKey = "plan"
	SettingMCPToolGovernance     SettingKey = "mcp_tool_governance"
	SettingMonthlyBudget         SettingKey = "monthly_budget_usd"
	SettingUserMonthlyBudget     SettingKey = "user_monthly_budget_usd"
)

// SwitchDefaults has the default of each boolean setting that a group's Owners can change.
var SwitchDefaults = map[SettingKey]bool{
	SettingDuo:               true,
	SettingBetaFeatures:      false,
	SettingFoundationalFlows: true,
	SettingCustomFlows:       true,
	SettingCustomAgents:      true,
	SettingThirdPartyFlows:   true,
	SettingOwnFlowsOnly:      false,
}

// GetSwitchFields returns the field of s for each key of SwitchDefaults.
func (s *GroupSettings) GetSwitchFields() map[SettingKey]*bool {
	return map[SettingKey]*bool{
		SettingDuo:               &s.Duo,
		SettingBetaFeatures:      &s.BetaFeatures,
		SettingFoundationalFlows: &s.FoundationalFlows,
		SettingCustomFlows:       &s.CustomFlows,
		SettingCustomAgents:      &s.CustomAgents,
		SettingThirdPartyFlows:   &s.ThirdPartyFlows,
		SettingOwnFlowsOnly:      &s.OwnFlowsOnly,
	}
}

// SessionVisibility determines who can read a session, in addition to its owner and the project's Maintainers.
type SessionVisibility string

// The session visibilities.
const (
	// SessionVisibilityOwner adds nobody.
	SessionVisibilityOwner SessionVisibility = "owner"
	// SessionVisibilityDevelopers adds the project's Developers.
	SessionVisibilityDevelopers SessionVisibility = "developers"
)

// SessionVisibilities lists the session visibilities, starting with the default, which is the strictest.
var SessionVisibilities = []SessionVisibility{SessionVisibilityOwner, SessionVisibilityDevelopers}

// GetReaderLevel returns the lowest role that can read every session of a project with the visibility v.
func (v SessionVisibility) GetReaderLevel() Level {
	if v == SessionVisibilityDevelopers {
		return Developer
	}
	return Maintainer
}
