package main

import (
	"fmt"
	"strings"

	"example.com/broker/internal/tool"
)

const (
	// toolRulesPerNamespace is the number of rules on a top-level group or a project with tool rules.
	toolRulesPerNamespace = 100
	// deniedTool is denied by the rules of each top-level group.
	deniedTool = "list_duo_sessions"
)

// setupFileBuilder accumulates the YAML of a setup file.
type setupFileBuilder struct {
	spec       directorySpec
	yaml       strings.Builder
	entryCount int
	// membersByPath maps the path of a group or project to its members, each as "username: role".
	membersByPath map[string][]string
	// toolRulesByDepth holds the tool_rules key, with a leading comma, for the namespaces at each depth.
	toolRulesByDepth [projectDepth + 1]string
}

// generateSetupFile returns the setup file of the directory, and the number of entries in it.
func (d directorySpec) generateSetupFile() (setupFile string, entryCount int) {
	builder := &setupFileBuilder{spec: d, membersByPath: map[string][]string{}}
	if d.hasToolRules {
		// Both levels have a rule for the tool that the workload calls, each under a different alias.
		builder.toolRulesByDepth[0] = formatToolRules("get_duo_session: allow", deniedTool+": deny")
		builder.toolRulesByDepth[projectDepth] = formatToolRules("gitlab_get_duo_workflow_status: allow")
	}
	// The first two steps collect the members that the last two write.
	builder.writeUsers()
	builder.writeServices()
	builder.writeFlows()
	builder.writeGroups()
	builder.writeProjects()
	return builder.yaml.String(), builder.entryCount
}

// formatToolRules returns a tool_rules key, with a leading comma, that holds rules and enough rules for native tools to
// reach toolRulesPerNamespace.
func formatToolRules(rules ...string) string {
	nativeTools := tool.NewCatalog(nil, tool.NativeTools).ListNativeTools()
	effects := []tool.Effect{tool.Allow, tool.Ask, tool.Deny}
	for index, name := range nativeTools[:toolRulesPerNamespace-len(rules)] {
		rules = append(rules, fmt.Sprintf("%s: %s", name, effects[index%len(effects)]))
	}
	return ", tool_rules: { " + strings.Join(rules, ", ") + " }"
}

// writeEntry writes a list item whose keys are fmt.Sprintf(format, args...).
func (b *setupFileBuilder) writeEntry(format string, args ...any) {
	b.entryCount++
	fmt.Fprintf(&b.yaml, "  - { %s }\n", fmt.Sprintf(format, args...))
}

// addMember grants role to username in the group or project at path.
func (b *setupFileBuilder) addMember(path, username, role string) {
	b.membersByPath[path] = append(b.membersByPath[path], username+": "+role)
}

// formatNamespace returns the keys that groups and projects share, for the namespace with id at depth on the path of
// the project at projectIndex.
func (b *setupFileBuilder) formatNamespace(id, projectIndex, depth int) string {
	path := getNamespacePath(projectIndex, depth)
	members := strings.Join(b.membersByPath[path], ", ")
	return fmt.Sprintf("id: %d, path: %s, members: { %s }%s", id, path, members, b.toolRulesByDepth[depth])
}

// writeUsers writes the users, and records their memberships.
func (b *setupFileBuilder) writeUsers() {
	b.yaml.WriteString("users:\n")
	for _, user := range b.spec.generateUsers() {
		b.writeEntry("id: %d, username: %s, name: User %[1]d, email: %[2]s@example.com", user.id, user.username)
		b.addMember(user.membershipPath, user.username, "developer")
		b.addMember(user.reporterProject, user.username, "reporter")
	}
}

// writeServices writes the service account and the services, and gives them access to every top-level group.
func (b *setupFileBuilder) writeServices() {
	var topLevelPaths []string
	for projectIndex := 0; projectIndex < b.spec.projectCount; projectIndex += projectsPerGroup[0] {
		path := getNamespacePath(projectIndex, 0)
		topLevelPaths = append(topLevelPaths, path)
		b.addMember(path, serviceAccountName, "developer")
	}
	b.yaml.WriteString("service_accounts:\n")
	b.writeEntry("id: %d, username: %s, name: Duo, email: duo@example.com", serviceAccountID, serviceAccountName)
	b.yaml.WriteString("services:\n")
	groups := strings.Join(topLevelPaths, ", ")
	b.writeEntry("name: %s, can: [work], groups: [%s]", workerService, groups)
	b.writeEntry("name: %s, can: [introspect], groups: [%s]", gatewayService, groups)
}

// writeFlows writes callerFlow and workerFlow.
func (b *setupFileBuilder) writeFlows() {
	b.yaml.WriteString("flows:\n")
	b.writeEntry("id: 1, name: %s, foundational: true, versions: [{ version: 1.0.0 }]", callerFlow)
	b.writeEntry("id: 2, name: %s, foundational: true, versions: [{ version: 1.0.0, command: [echo, done] }]", workerFlow)
}

// writeGroups writes the groups, parents first.
func (b *setupFileBuilder) writeGroups() {
	b.yaml.WriteString("groups:\n")
	for depth, projectCount := range projectsPerGroup {
		for projectIndex := 0; projectIndex < b.spec.projectCount; projectIndex += projectCount {
			b.writeEntry("%s", b.formatNamespace(getGroupID(projectIndex, depth), projectIndex, depth))
		}
	}
}

// writeProjects writes the projects, with both flows enabled in each.
func (b *setupFileBuilder) writeProjects() {
	const consumerFormat = "{ id: %d, flow: %s, version: 1.0.0, service_account: " + serviceAccountName + ", runner: %s }"
	b.yaml.WriteString("projects:\n")
	for projectIndex := range b.spec.projectCount {
		consumerID := getCallerConsumerID(projectIndex)
		b.writeEntry("%s, flows: [%s, %s]",
			b.formatNamespace(getProjectID(projectIndex), projectIndex, projectDepth),
			fmt.Sprintf(consumerFormat, consumerID, callerFlow, "caller"),
			fmt.Sprintf(consumerFormat, consumerID+1, workerFlow, "worker"))
	}
}
