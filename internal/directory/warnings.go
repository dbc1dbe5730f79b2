package directory

import (
	"fmt"
	"maps"
	"slices"

	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/internal/access"
	brokererrors "example.com/broker/internal/errors"
	"example.com/broker/internal/tool"
)

// Warning reports an enabled or available flow that nobody can start or run, or a tool rule that has no effect.
type Warning struct {
	// Path is the full path of the project or the group.
	Path string
	// Exactly one of Flow and Rule is set.
	Flow, Rule string
	Reasons    []brokerv1.Reason
	Guidance   string
	// OtherProjectCount is the number of additional projects in which the same consumer has the same reasons.
	OtherProjectCount int
}

// ListFlowWarnings returns one warning for each consumer and set of reasons, at the first project that it affects. It
// makes no call to GitLab: with GitLab as the directory, it assumes that each service account is a Developer.
func (v *View) ListFlowWarnings() []*Warning {
	var warnings []*Warning
	warningsByCause := map[string]*Warning{}
	for _, project := range v.listSetupProjects() {
		for _, setting := range project.Settings.ListFlows() { // includes the available flows that are not enabled
			flow := v.newEnabledFlow(setting.Consumer)
			warning := v.checkFlowConfiguration(project, flow)
			if warning == nil {
				continue
			}
			cause := fmt.Sprint(flow.Consumer.ID, warning.Reasons)
			if firstWarning, isReported := warningsByCause[cause]; isReported {
				firstWarning.OtherProjectCount++
				continue
			}
			warningsByCause[cause] = warning
			warnings = append(warnings, warning)
		}
	}
	return warnings
}

// checkFlowConfiguration returns a warning if flow cannot start or run in project, and otherwise nil.
func (v *View) checkFlowConfiguration(project *ResolvedProject, flow access.EnabledFlow) *Warning {
	flow.ServiceAccount = v.GetStoredAccount(flow.Consumer.AccountID)
	flow.ServiceAccountLevel = access.Developer
	if !v.UsesGitLab() {
		flow.ServiceAccountLevel = getHighestStoredLevel(project.namespaces, flow.Consumer.AccountID)
	}
	if refusals := access.ListConfigurationErrors(&project.Project, flow, v.options.HasRunnerProject); len(refusals) > 0 {
		guidance := brokererrors.Join(refusals).WithDeployment(v.options.Deployment).Error()
		warning := &Warning{Path: project.Path, Flow: flow.Flow.Name, Guidance: guidance}
		for _, refusal := range refusals {
			warning.Reasons = append(warning.Reasons, refusal.Reason)
		}
		return warning
	}
	version := flow.Flow.FindVersion(flow.Consumer.Version)
	if flow.Consumer.Runner != access.RunnerCaller && len(version.Command) == 0 {
		return &Warning{Path: project.Path, Flow: flow.Flow.Name, Guidance: fmt.Sprintf(
			"Version %s has no command, so its jobs will fail. Give it one, or set the runner to caller.", version.Name)}
	}
	return nil
}

// ListRuleWarnings returns a warning for each tool rule that has no effect. catalog has the tools that the broker serves.
func (v *View) ListRuleWarnings(catalog *tool.Catalog) []*Warning {
	var warnings []*Warning
	checkRules := func(chain access.SettingsChain) {
		group, rules := v.getTopGroup(chain.GetTopGroup().ID), chain[0].Stated.ToolRules
		policy := tool.Policy{GovernanceDisabled: group.ServedToolsUngoverned}
		if len(chain) > 1 {
			policy.Group, policy.Subgroups = group.ToolRules, chain[1:].ListSubgroupRules()
		}
		inheritedSet := tool.Set{Catalog: catalog, Policy: policy}
		for _, name := range slices.Sorted(maps.Keys(rules)) {
			if cause := inheritedSet.ExplainUnusedRule(name, rules[name]); cause != "" {
				guidance := "The rule has no effect, since " + cause + "."
				warnings = append(warnings, &Warning{Path: chain[0].Path, Rule: string(name), Guidance: guidance})
			}
		}
	}
	for _, group := range v.listGroups() {
		checkRules(v.resolveGroup(v.listStoredGroups(group.ID)).Settings)
	}
	for _, project := range v.listSetupProjects() {
		checkRules(project.Settings)
	}
	return warnings
}

// listSetupProjects returns the projects of the setup, ordered by ID. With GitLab as the directory, it adds a
// placeholder project named "*" for each group that enables a flow, which represents the group's unlisted projects.
func (v *View) listSetupProjects() []*ResolvedProject {
	var projects []*ResolvedProject
	for _, project := range v.listProjects() {
		projects = append(projects, v.resolveStoredProject(project))
	}
	for _, group := range v.listGroups() {
		if v.UsesGitLab() && len(group.Consumers)+len(group.AvailableConsumers) > 0 {
			placeholder := &Project{ParentID: group.ID, Slug: "*", Duo: true}
			projects = append(projects, v.resolveStoredProject(placeholder))
		}
	}
	return projects
}
