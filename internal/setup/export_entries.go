package setup

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v4"

	"example.com/broker/internal/access"
	"example.com/broker/internal/directory"
	"example.com/broker/internal/tool"
)

// exporter converts stored entries to the entries of a File. It is the inverse of resolver, and leaves out each key that
// has its default value, unless stating that value locks it.
type exporter struct {
	// current supplies the names of the entries that another entry refers to.
	current *directory.Entries
	// previous supplies those that current lacks, in a comparison.
	previous *directory.Entries
	// gitLabUsernames has the usernames of seats by user ID, if GitLab is the directory.
	gitLabUsernames map[int64]string
}

const removedSuffix = " (removed)"

func newScalar[T ~string](value T) scalar { return scalar{value: string(value), line: 1} }

func newIDScalar(id int64) scalar { return newScalar(strconv.FormatInt(id, 10)) }

// newOptionalScalar returns an unset scalar if value equals defaultValue.
func newOptionalScalar[T ~string](value, defaultValue T) scalar {
	if value == defaultValue {
		return scalar{}
	}
	return newScalar(value)
}

// newBoolScalar returns an unset scalar if value equals defaultValue.
func newBoolScalar(value, defaultValue bool) scalar {
	return newOptionalScalar(strconv.FormatBool(value), strconv.FormatBool(defaultValue))
}

// newSwitchScalar returns the value of key in stated, or an unset scalar.
func newSwitchScalar(stated map[access.SettingKey]bool, key access.SettingKey) scalar {
	if value, isStated := stated[key]; isStated {
		return newScalar(strconv.FormatBool(value))
	}
	return scalar{}
}

// convertItems returns the result of convert for each of items.
func convertItems[Item, Result any](items []Item, convert func(Item) Result) []Result {
	var results []Result
	for _, item := range items {
		results = append(results, convert(item))
	}
	return results
}

// newAllowlist converts items with getName, and skips the unset results. A nil items is an omitted key.
func newAllowlist[Item any](items []Item, getName func(Item) scalar) allowlist {
	if items == nil {
		return allowlist{}
	}
	list := allowlist{Kind: yaml.SequenceNode}
	for _, item := range items {
		if name := getName(item); name.isSet() {
			list.Content = append(list.Content, newStringNode(name.value))
		}
	}
	return list
}

// formatDuration returns duration without trailing zero units, such as "1h30m".
func formatDuration(duration time.Duration) string {
	formatted := duration.String()
	if duration%time.Minute == 0 {
		formatted = strings.TrimSuffix(formatted, "0s")
	}
	if duration%time.Hour == 0 {
		formatted = strings.TrimSuffix(formatted, "0m")
	}
	return formatted
}

// getUsername returns the name of the account with the given id. The result is unset if id is 0. In an export, it is also
// unset for a user that GitLab has deleted.
func (e exporter) getUsername(id int64) scalar {
	switch {
	case e.gitLabUsernames[id] != "":
		return newScalar(e.gitLabUsernames[id])
	case e.current.Accounts[id] != nil:
		return newScalar(e.current.Accounts[id].Username)
	case id == 0 || e.previous == nil:
		return scalar{}
	case e.previous.Accounts[id] != nil:
		return newScalar(e.previous.Accounts[id].Username + removedSuffix)
	}
	return newScalar("user " + strconv.FormatInt(id, 10))
}

func (e exporter) getFlowName(id int64) scalar {
	if flow := e.current.Flows[id]; flow != nil {
		return newScalar(flow.Name)
	}
	return newScalar(e.previous.Flows[id].Name + removedSuffix)
}

// getGroupPath returns the path of the group with the given id. The result is unset if id is 0.
func (e exporter) getGroupPath(id int64) scalar {
	if id == 0 {
		return scalar{}
	}
	if group := e.current.Groups[id]; group != nil {
		return newScalar(e.current.GetFullPath(&group.Namespace))
	}
	return newScalar(e.previous.GetFullPath(&e.previous.Groups[id].Namespace) + removedSuffix)
}

func exportUser(account *access.Account) userEntry {
	return userEntry{
		ID:       newIDScalar(account.ID),
		Username: newScalar(account.Username),
		Name:     newOptionalScalar(account.Name, account.Username),
		Email:    newScalar(account.Email),
		Blocked:  newBoolScalar(account.Blocked, false),
	}
}

// exportServiceAccount also accepts a user, for which it sets only the keys of a user.
func exportServiceAccount(account *access.Account) serviceAccountEntry {
	return serviceAccountEntry{
		User:              exportUser(account),
		CompositeIdentity: newBoolScalar(account.CompositeIdentity || !account.IsServiceAccount, true),
		GitLabTokenEnv:    newOptionalScalar(account.GitLabTokenEnv, ""),
	}
}

func (e exporter) exportService(service *access.Service) serviceEntry {
	return serviceEntry{
		Name:        newScalar(service.Name),
		Permissions: convertItems(service.Permissions, newScalar),
		Groups:      convertItems(service.GroupIDs, e.getGroupPath),
		Flows:       newAllowlist(service.Flows, e.getFlowName),
	}
}

func (e exporter) exportFlow(flow *access.Flow) flowEntry {
	return flowEntry{
		ID:           newIDScalar(flow.ID),
		Name:         newScalar(flow.Name),
		Description:  newOptionalScalar(flow.Description, ""),
		Type:         newOptionalScalar(flow.Type, access.FlowTypeFlow),
		Foundational: newBoolScalar(flow.Foundational, false),
		Enabled:      newBoolScalar(flow.Enabled, true),
		Beta:         newBoolScalar(flow.Beta, false),
		Plan:         newOptionalScalar(flow.Plan, access.PlanFree),
		Group:        e.getGroupPath(flow.PublisherID),
		Restricted:   newBoolScalar(flow.Restricted, false),
		Tools:        newAllowlist(flow.Tools, newScalar),
		Versions:     convertItems(flow.Versions, exportVersion),
	}
}

func exportVersion(version access.Version) versionEntry {
	return versionEntry{
		Version:       newScalar(version.Name),
		Draft:         newBoolScalar(version.Draft, false),
		Command:       convertItems(version.Command, newScalar),
		Env:           exportMap(version.Env),
		SecretEnv:     convertItems(version.SecretEnv, newScalar),
		AllowedHosts:  convertItems(version.AllowedHosts, newScalar),
		ModelProvider: newOptionalScalar(version.ModelProvider, ""),
		Budget:        newUSDScalar(version.Budget),
		Timeout:       newOptionalScalar(formatDuration(version.Timeout), formatDuration(defaultRunTimeout)),
	}
}

func exportMap[Key, Value ~string](values map[Key]Value) map[string]scalar {
	scalars := make(map[string]scalar, len(values))
	for key, value := range values {
		scalars[string(key)] = newScalar(value)
	}
	return scalars
}

// exportNamespace converts namespace, which belongs to entries.
func (e exporter) exportNamespace(entries *directory.Entries, namespace *directory.Namespace) namespaceEntry {
	members := map[string]scalar{}
	for id, level := range namespace.Members.GetLevels() {
		members[e.getUsername(id).value] = newScalar(normalizeEnumValue(level.String()))
	}
	return namespaceEntry{
		ID:             newIDScalar(namespace.ID),
		Path:           newScalar(entries.GetFullPath(namespace)),
		Members:        members,
		Flows:          convertItems(namespace.Consumers, e.exportConsumer),
		ToolRules:      exportMap(namespace.ToolRules),
		AvailableFlows: convertItems(namespace.AvailableConsumers, e.exportConsumer),
	}
}

func (e exporter) exportConsumer(consumer access.Consumer) consumerEntry {
	return consumerEntry{
		ID:             newIDScalar(consumer.ID),
		Flow:           e.getFlowName(consumer.FlowID),
		Version:        newScalar(consumer.Version),
		ServiceAccount: e.getUsername(consumer.AccountID),
		Runner:         newOptionalScalar(consumer.Runner, access.RunnerWorker),
	}
}

// exportGroup converts group, which belongs to entries.
func (e exporter) exportGroup(entries *directory.Entries, group *directory.Group) groupEntry {
	entry := groupEntry{Namespace: e.exportNamespace(entries, &group.Namespace)}
	settings, stated := group.Settings, group.GetStatedSwitches()
	if settings == nil {
		return entry
	}
	entry.Plan = newOptionalScalar(settings.Plan, access.PlanUltimate)
	entry.Settings = &settingsEntry{
		Duo:                   newSwitchScalar(stated, access.SettingDuo),
		Seats:                 newAllowlist(settings.Seats, e.getUsername),
		BetaFeatures:          newSwitchScalar(stated, access.SettingBetaFeatures),
		FoundationalFlows:     newSwitchScalar(stated, access.SettingFoundationalFlows),
		FoundationalAllowlist: newAllowlist(settings.FoundationalAllowlist, e.getFlowName),
		CustomFlows:           newSwitchScalar(stated, access.SettingCustomFlows),
		CustomAgents:          newSwitchScalar(stated, access.SettingCustomAgents),
		ThirdPartyFlows:       newSwitchScalar(stated, access.SettingThirdPartyFlows),
		OwnFlowsOnly:          newSwitchScalar(stated, access.SettingOwnFlowsOnly),
		MonthlyBudget:         newUSDScalar(settings.MonthlyBudget),
		UserMonthlyBudget:     newUSDScalar(settings.UserMonthlyBudget),
		MCPToolGovernance:     newBoolScalar(!settings.ServedToolsUngoverned, true),
		SessionVisibility:     newOptionalScalar(group.SessionVisibility, ""),
	}
	entry.MCPServers = convertItems(settings.MCPServers, func(server tool.Server) mcpServerEntry {
		return mcpServerEntry{Key: newScalar(server.Key), URL: newScalar(server.URL)}
	})
	return entry
}

// exportProject converts project, which belongs to entries.
func (e exporter) exportProject(entries *directory.Entries, project *directory.Project) projectEntry {
	return projectEntry{
		Namespace:         e.exportNamespace(entries, &project.Namespace),
		Visibility:        newOptionalScalar(project.Visibility, access.VisibilityPrivate),
		Archived:          newBoolScalar(project.Archived, false),
		Duo:               newSwitchScalar(project.GetStatedSwitches(), access.SettingDuo),
		SessionVisibility: newOptionalScalar(project.SessionVisibility, ""),
	}
}

// listByKey returns the values of entries, ordered by key.
func listByKey[Key int64 | string, Entry any](entries map[Key]*Entry) []*Entry {
	return convertItems(slices.Sorted(maps.Keys(entries)), func(key Key) *Entry { return entries[key] })
}
