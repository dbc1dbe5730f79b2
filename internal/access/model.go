// Package access makes every authorization decision. It performs no I/O: each result is a function of its arguments.
//
// Caller.Authorize decides whether a kind of caller may perform an Action. Decide authorizes the start of a session,
// and AuthorizeRunningSession repeats that decision later. Only these two can create a Grant.
//
// The types with JSON tags are also stored in the table directory_entries. A tag is part of that storage format.
package access

import (
	"slices"

	"example.com/broker/internal/tool"
)

// IDAllowlist is a sorted list of allowed IDs. A nil list allows every ID, and an empty list allows none. The stored
// JSON keeps that difference as null and [], so it must be encoded with encoding/json and not with encoding/json/v2.
type IDAllowlist []int64

// Allows reports whether id is allowed.
func (l IDAllowlist) Allows(id int64) bool {
	_, found := slices.BinarySearch(l, id)
	return l == nil || found
}

// Plan is a GitLab subscription tier.
type Plan string

// The plans.
const (
	PlanFree     Plan = "free"
	PlanPremium  Plan = "premium"
	PlanUltimate Plan = "ultimate"

	// OrbitPlan is the lowest plan that includes Orbit.
	OrbitPlan = PlanPremium
)

// Plans lists the plans from lowest to highest.
var Plans = []Plan{PlanFree, PlanPremium, PlanUltimate}

// Includes reports whether p has all the features of other.
func (p Plan) Includes(other Plan) bool { return slices.Index(Plans, p) >= slices.Index(Plans, other) }

// GroupSettings are the settings of a top-level group.
type GroupSettings struct {
	Plan                  Plan        `json:"plan"`
	Duo                   bool        `json:"duo"`
	Seats                 IDAllowlist `json:"seats"`
	BetaFeatures          bool        `json:"beta_features"`
	FoundationalFlows     bool        `json:"foundational_flows"`
	FoundationalAllowlist IDAllowlist `json:"foundational_allowlist"`
	CustomFlows           bool        `json:"custom_flows"`
	CustomAgents          bool        `json:"custom_agents"`
	ThirdPartyFlows       bool        `json:"third_party_flows"`
	OwnFlowsOnly          bool        `json:"own_flows_only"`
	// ServedToolsUngoverned is the negation of the setup key mcp_tool_governance.
	ServedToolsUngoverned bool          `json:"served_tools_ungoverned,omitempty"`
	MCPServers            []tool.Server `json:"mcp_servers,omitempty"`
	// MonthlyBudget and UserMonthlyBudget are nil for no limit.
	MonthlyBudget     *Microusd `json:"monthly_budget,omitempty"`
	UserMonthlyBudget *Microusd `json:"user_monthly_budget,omitempty"`
}

// TopGroup is the top-level group of a project.
type TopGroup struct {
	ID        int64
	Path      string
	ToolRules tool.Rules
	GroupSettings
}

// Visibility determines whether a non-member can see a project.
type Visibility string

// The visibilities. Every caller is authenticated, so internal and public are equivalent.
const (
	VisibilityPrivate  Visibility = "private"
	VisibilityInternal Visibility = "internal"
	VisibilityPublic   Visibility = "public"
)

// Visibilities lists the visibilities, starting with the default.
var Visibilities = []Visibility{VisibilityPrivate, VisibilityInternal, VisibilityPublic}

// Project is a GitLab project, with its settings in the broker.
type Project struct {
	ID         int64
	Path       string
	Visibility Visibility
	Archived   bool
	Group      *TopGroup

	// Settings has the layers from which ApplySettings derives the fields below. It tells who can change each value.
	Settings SettingsChain
	// Duo and ToolRules are the values of the project alone.
	Duo           bool
	ToolRules     tool.Rules
	SubgroupRules []tool.SubgroupRules
	// DuoDisabledSubgroup is the path of the highest subgroup above the project in which Duo is off, or empty.
	DuoDisabledSubgroup string
	// SessionVisibility is the strictest value that the project or a group above it has.
	SessionVisibility SessionVisibility
}

// GetToolPolicy returns the policy that governs the tools of the sessions of flow in p.
func (p *Project) GetToolPolicy(flow *Flow) tool.Policy {
	return tool.Policy{
		Group:              p.Group.ToolRules,
		Subgroups:          p.SubgroupRules,
		Project:            p.ToolRules,
		GovernanceDisabled: p.Group.ServedToolsUngoverned,
		Selection:          flow.Tools,
		OrbitEnabled:       p.Group.Plan.Includes(OrbitPlan),
		GroupPath:          p.Group.Path,
		ProjectPath:        p.Path,
		FlowName:           flow.Name,
	}
}

// ProjectMembership is the role of a user in a project. User and Project are each nil if they do not exist.
type ProjectMembership struct {
	User    *Account
	Project *Project
	Level   Level
}

// IsProjectVisible reports whether the user may know that the project exists.
func (m ProjectMembership) IsProjectVisible() bool {
	if !m.User.IsActiveUser() || m.Project == nil {
		return false
	}
	return m.Level >= Guest || m.Project.Visibility == VisibilityInternal || m.Project.Visibility == VisibilityPublic
}

// Facts holds the data on which Decide bases its decision.
type Facts struct {
	Membership ProjectMembership
	// Flows are the flows that are enabled in the project. If one matches the request, the others may be omitted.
	Flows []EnabledFlow
	// DisabledFlow is the flow that the request selects, if it is available in the project and not enabled.
	DisabledFlow *Flow
	// HasRunnerProject reports whether the broker can create CI pipelines.
	HasRunnerProject bool
	// ActiveSessionCount is the number of the user's sessions that have not ended. SessionLimit is its maximum.
	ActiveSessionCount, SessionLimit int32
	// Spending is that of the user and the group. It is needed only if the group has a monthly budget.
	Spending Spending
}
