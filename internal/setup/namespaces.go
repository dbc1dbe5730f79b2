package setup

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"example.com/broker/internal/access"
	"example.com/broker/internal/directory"
)

// populateNamespaces sets the members, consumers, rules and settings of groups and projects from their entries.
func (r *resolver) populateNamespaces(groups []pendingGroup, projects []pendingProject) {
	// The namespaces of the file have no consumers yet, so these belong to retained namespaces.
	retainedConsumers := listConsumers(r.result)
	for _, pending := range groups {
		r.populateGroup(pending.group, pending.entry)
	}
	for _, pending := range projects {
		r.populateProject(pending.project, pending.entry)
	}
	for _, consumer := range retainedConsumers {
		if line, isDuplicate := r.consumerLines[consumer.ID]; isDuplicate {
			r.validator.addProblem(
				line, "id %d already enables a flow in a group or project that this file does not define", consumer.ID,
			)
		}
	}
}

// listConsumers returns the consumers of all groups and projects in entries, in no particular order.
func listConsumers(entries *directory.Entries) []access.Consumer {
	var consumers []access.Consumer
	for _, group := range entries.Groups {
		consumers = append(consumers, group.Consumers...)
		consumers = append(consumers, group.AvailableConsumers...)
	}
	for _, project := range entries.Projects {
		consumers = append(consumers, project.Consumers...)
		consumers = append(consumers, project.AvailableConsumers...)
	}
	return consumers
}

func (r *resolver) populateGroup(group *directory.Group, entry *groupEntry) {
	r.populateNamespace(&group.Namespace, entry.Namespace)
	path := entry.Namespace.Path
	if isTopLevelPath(path.value) {
		group.Settings = r.resolveGroupSettings(entry)
		r.recordStatedGroupSettings(group, cmp.Or(entry.Settings, &settingsEntry{}))
		return
	}
	if entry.Plan.isSet() || entry.Settings != nil || len(entry.MCPServers) > 0 {
		r.validator.addProblem(
			path.line,
			"plan, settings and mcp_servers are valid only in a top-level group, not in %q",
			path.value,
		)
	}
}

// resolveGroupSettings returns the settings of the top-level group entry.
func (r *resolver) resolveGroupSettings(entry *groupEntry) *access.GroupSettings {
	v := &r.validator
	settings := cmp.Or(entry.Settings, &settingsEntry{})
	allowedFlows := r.resolveIDAllowlist("foundational_allowlist", settings.FoundationalAllowlist, r.resolveFlowID)
	return &access.GroupSettings{
		Plan:                  v.parseEnum("plan", entry.Plan, access.Plans, access.PlanUltimate),
		Duo:                   v.parseBool("duo", settings.Duo, true),
		Seats:                 r.resolveIDAllowlist("seats", settings.Seats, r.resolveAccountID),
		BetaFeatures:          v.parseBool("beta_features", settings.BetaFeatures, false),
		FoundationalFlows:     v.parseBool("foundational_flows", settings.FoundationalFlows, true),
		FoundationalAllowlist: allowedFlows,
		CustomFlows:           v.parseBool("custom_flows", settings.CustomFlows, true),
		CustomAgents:          v.parseBool("custom_agents", settings.CustomAgents, true),
		ThirdPartyFlows:       v.parseBool("third_party_flows", settings.ThirdPartyFlows, true),
		OwnFlowsOnly:          v.parseBool("own_flows_only", settings.OwnFlowsOnly, false),
		ServedToolsUngoverned: !v.parseBool("mcp_tool_governance", settings.MCPToolGovernance, true),
		MCPServers:            v.parseMCPServers(entry.MCPServers),
		MonthlyBudget:         v.parseUSD("monthly_budget_usd", settings.MonthlyBudget, access.MaxBudget),
		UserMonthlyBudget:     v.parseUSD("user_monthly_budget_usd", settings.UserMonthlyBudget, access.MaxBudget),
	}
}

// recordStatedGroupSettings records in group, whose Settings must be set, which keys of settings are present.
func (r *resolver) recordStatedGroupSettings(group *directory.Group, settings *settingsEntry) {
	group.SessionVisibility = r.validator.parseSessionVisibility(settings.SessionVisibility)
	fields := group.Settings.GetSwitchFields()
	for key, value := range map[access.SettingKey]scalar{
		access.SettingDuo:               settings.Duo,
		access.SettingBetaFeatures:      settings.BetaFeatures,
		access.SettingFoundationalFlows: settings.FoundationalFlows,
		access.SettingCustomFlows:       settings.CustomFlows,
		access.SettingCustomAgents:      settings.CustomAgents,
		access.SettingThirdPartyFlows:   settings.ThirdPartyFlows,
		access.SettingOwnFlowsOnly:      settings.OwnFlowsOnly,
	} {
		if value.isSet() && *fields[key] == access.SwitchDefaults[key] {
			group.StatedDefaults = append(group.StatedDefaults, key)
		}
	}
	slices.Sort(group.StatedDefaults)
}

// parseSessionVisibility returns the empty string if value is not set.
func (v *validator) parseSessionVisibility(value scalar) access.SessionVisibility {
	return v.parseEnum(string(access.SettingSessionVisibility), value, access.SessionVisibilities, "")
}

func (r *resolver) populateProject(project *directory.Project, entry *projectEntry) {
	r.populateNamespace(&project.Namespace, entry.Namespace)
	r.rejectGitLabManagedKey("visibility", entry.Visibility.line)
	r.rejectGitLabManagedKey("archived", entry.Archived.line)
	v := &r.validator
	project.Visibility = v.parseEnum("visibility", entry.Visibility, access.Visibilities, access.VisibilityPrivate)
	project.Archived = v.parseBool("archived", entry.Archived, false)
	project.Duo = v.parseBool("duo", entry.Duo, true)
	if entry.Duo.isSet() && project.Duo {
		project.StatedDefaults = []access.SettingKey{access.SettingDuo}
	}
	project.SessionVisibility = v.parseSessionVisibility(entry.SessionVisibility)
}

// populateNamespace sets the fields of namespace that groups and projects share.
func (r *resolver) populateNamespace(namespace *directory.Namespace, entry namespaceEntry) {
	namespace.ToolRules = r.resolveToolRules(entry)
	namespace.Members = directory.NewMembers(r.resolveMembers(entry))
	seenFlowIDs := map[int64]bool{}
	namespace.Consumers = r.resolveConsumers(entry, entry.Flows, seenFlowIDs)
	namespace.AvailableConsumers = r.resolveConsumers(entry, entry.AvailableFlows, seenFlowIDs)
}

// ListRoles returns the valid roles of a member, from the lowest to the highest.
func ListRoles() []string {
	var roles []string
	for _, level := range slices.Sorted(maps.Keys(access.RoleNames)) {
		roles = append(roles, normalizeEnumValue(level.String()))
	}
	return roles
}

var levelsByRole = func() map[string]access.Level {
	levels := map[string]access.Level{}
	for level, roleName := range access.RoleNames {
		levels[normalizeEnumValue(roleName)] = level
	}
	return levels
}()

// resolveMembers returns the access level of each member of entry, by account ID.
func (r *resolver) resolveMembers(entry namespaceEntry) map[int64]access.Level {
	levels := make(map[int64]access.Level, len(entry.Members))
	if r.isGitLabDirectory() && len(entry.Members) > 0 {
		r.rejectGitLabManagedKey("members", entry.Path.line)
		return levels
	}
	for username, role := range entry.Members {
		line := cmp.Or(role.line, entry.Path.line)
		level, isKnownRole := levelsByRole[normalizeEnumValue(role.value)]
		if !isKnownRole {
			roles := strings.Join(ListRoles(), ", ")
			r.validator.addProblem(line, "members.%s must be one of [%s], got %q", username, roles, role.value)
		}
		id := r.resolveAccountID("members", scalar{value: username, line: line})
		if _, isDuplicate := levels[id]; isDuplicate && id != 0 {
			r.validator.addProblem(
				line, "members contains %q twice; usernames are case-insensitive", directory.NormalizeName(username),
			)
		}
		levels[id] = level
	}
	return levels
}

// resolveConsumers converts entries of namespace, and adds their flows to seenFlowIDs, which must not have them yet.
func (r *resolver) resolveConsumers(
	namespace namespaceEntry, entries []consumerEntry, seenFlowIDs map[int64]bool,
) []access.Consumer {
	var consumers []access.Consumer
	for _, entry := range entries {
		consumer := r.resolveConsumer(entry)
		if consumer.FlowID != 0 && seenFlowIDs[consumer.FlowID] {
			r.validator.addProblem(
				entry.Flow.line,
				"flow %q is already enabled in %q",
				entry.Flow.value,
				namespace.Path.value,
			)
		}
		seenFlowIDs[consumer.FlowID] = true
		consumers = append(consumers, consumer)
	}
	return consumers
}

func (r *resolver) resolveConsumer(entry consumerEntry) access.Consumer {
	const kind = "enabled flow of a group or project"
	v := &r.validator
	v.checkRequired(kind, "version", entry.Version, entry.ID, entry.Flow)
	consumer := access.Consumer{
		Version: v.parseString("version", entry.Version, singleLineFormat),
		Runner:  v.parseEnum("runner", entry.Runner, access.Runners, access.RunnerWorker),
	}
	if entry.ID.isSet() {
		consumer.ID = v.parseID(kind, r.consumerLines, entry.ID)
	}
	if v.checkRequired(kind, "flow", entry.Flow, entry.ID, entry.Version) {
		consumer.FlowID = r.resolveFlowID("flow", entry.Flow)
	}
	if username := entry.ServiceAccount; username.value != "" {
		consumer.AccountID = r.resolveAccountID("service_account", username)
		if account := r.result.Accounts[consumer.AccountID]; account != nil && !account.IsServiceAccount {
			v.addProblem(username.line, "service_account must be a service account, got the user %q", username.value)
		}
	}
	return consumer
}
