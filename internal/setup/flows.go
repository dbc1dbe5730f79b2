package setup

import (
	"cmp"
	"strings"
	"time"

	"example.com/broker/internal/access"
)

const defaultRunTimeout = time.Hour

// addFlows adds entries to the result, and indexes all flows by name.
func (r *resolver) addFlows(entries []flowEntry) {
	idLines := linesByID{}
	for _, entry := range entries {
		flow := r.resolveFlow(entry, idLines)
		if flow.ID != 0 {
			r.result.Flows[flow.ID] = flow
		}
	}
	getName := func(flow *access.Flow) string { return flow.Name }
	r.flowIDsByName = r.validator.indexByName("name", r.result.Flows, idLines, getName)
}

// resolveFlow converts entry to a flow, and adds its ID to idLines.
func (r *resolver) resolveFlow(entry flowEntry, idLines linesByID) *access.Flow {
	v := &r.validator
	v.checkRequired("flow", "name", entry.Name, entry.ID, entry.Description)
	flow := &access.Flow{
		ID:           v.parseID("flow", idLines, entry.ID, entry.Name, entry.Description),
		Name:         v.parseString("name", entry.Name, singleLineFormat),
		Description:  entry.Description.value,
		Type:         v.parseEnum("type", entry.Type, access.FlowTypes, access.FlowTypeFlow),
		Foundational: v.parseBool("foundational", entry.Foundational, false),
		Enabled:      v.parseBool("enabled", entry.Enabled, true),
		Beta:         v.parseBool("beta", entry.Beta, false),
		Plan:         v.parseEnum("plan", entry.Plan, access.Plans, access.PlanFree),
		Restricted:   v.parseBool("restricted", entry.Restricted, false),
		Tools:        v.parseAllowlist("tools", entry.Tools, r.resolveToolName),
		Versions:     r.resolveVersions(entry),
	}
	if entry.Group.value != "" {
		flow.PublisherID = r.resolveGroupID("group", entry.Group)
	} else if flow.Restricted || !flow.Foundational {
		v.checkRequired("restricted or non-foundational flow", "group", entry.Group, entry.Name, entry.ID)
	}
	return flow
}

// resolveVersions converts the versions of flow, whose names must be unique.
func (r *resolver) resolveVersions(flow flowEntry) []access.Version {
	v := &r.validator
	var versions []access.Version
	seenNames := map[string]bool{}
	for _, entry := range flow.Versions {
		name := entry.Version
		hasName := v.checkRequired("flow version", "version", name, entry.Timeout, entry.Draft, flow.Name)
		if hasName && seenNames[name.value] {
			v.addProblem(name.line, "version %q is already defined in the flow %q", name.value, flow.Name.value)
		}
		seenNames[name.value] = true
		version := v.parseVersion(entry)
		version.ModelProvider = r.resolveModelProviderName(entry.ModelProvider)
		versions = append(versions, version)
	}
	return versions
}

func (v *validator) parseVersion(entry versionEntry) access.Version {
	version := access.Version{
		Name:    v.parseString("version", entry.Version, singleLineFormat),
		Draft:   v.parseBool("draft", entry.Draft, false),
		Env:     map[string]string{},
		Timeout: v.parseRunTimeout(entry.Timeout),
	}
	budget := v.parseUSD("budget_usd", entry.Budget, access.MaxBudget)
	if budget != nil && *budget != access.DefaultSessionBudget {
		version.Budget = budget
	}
	for _, argument := range entry.Command {
		version.Command = append(version.Command, argument.value)
	}
	for key, value := range entry.Env {
		name := v.parseVariableName("env", scalar{value: key, line: cmp.Or(value.line, entry.Version.line)})
		if !value.isSet() { // checkNulls skips a variable that has the name of a nullable key
			v.addMissingValueProblem(entry.Version.line, name)
		}
		version.Env[name] = value.value
	}
	for _, name := range entry.SecretEnv {
		version.SecretEnv = append(version.SecretEnv, v.parseVariableName("secret_env", name))
	}
	for _, host := range entry.AllowedHosts {
		// The entry is not quoted, because a URL may contain a password.
		if _, err := access.ParseHostRule(host.value); err != nil {
			v.addProblem(host.line, "invalid entry in allowed_hosts: %s", err)
		}
		version.AllowedHosts = append(version.AllowedHosts, host.value)
	}
	v.checkLaunchSize(entry)
	return version
}

// parseRunTimeout parses value as a duration that may contain spaces, such as "1h 30m".
func (v *validator) parseRunTimeout(value scalar) time.Duration {
	if !value.isSet() {
		return defaultRunTimeout
	}
	timeout, err := time.ParseDuration(strings.ReplaceAll(value.value, " ", ""))
	if err != nil || timeout < time.Second || timeout > access.MaxRunTimeout {
		v.addProblem(value.line, "timeout must be a duration from 1s to 24h, such as 90m, got %q", value.value)
	}
	return timeout
}

// parseVariableName parses name, which appears under key, as the name of an environment variable that a flow may use.
func (v *validator) parseVariableName(key string, name scalar) string {
	if name.value == "" {
		v.addProblem(name.line, "%s must not contain an empty variable name", key)
	} else if access.IsReservedVariable(name.value) {
		v.addProblem(name.line, "%s must not contain the reserved variable name %q", key, name.value)
	}
	v.checkVariableName("each name in "+key, name)
	return name.value
}
