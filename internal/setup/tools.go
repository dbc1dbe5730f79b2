package setup

import (
	"cmp"
	"net/url"
	"regexp"
	"strings"

	"example.com/broker/internal/tool"
)

// resolveToolName returns name, which appears under key, in lower case if only that form is known. An unknown name is a
// problem, because a rule for it would protect nothing.
func (r *resolver) resolveToolName(key string, name scalar) tool.ConfiguredName {
	catalog := r.options.Tools
	exactName := tool.ConfiguredName(name.value)
	if catalog.IsKnownName(exactName) {
		return exactName
	}
	if lowerName := tool.ConfiguredName(strings.ToLower(name.value)); catalog.IsKnownName(lowerName) {
		return lowerName
	}
	suggestion := ""
	// Computing a suggestion is slow, and the problems beyond the limit are not reported.
	if r.validator.countProblems() < maxReportedProblems {
		suggestion = `; did you mean "` + catalog.SuggestName(exactName) + `"?`
	}
	r.validator.addProblem(name.line, "there is no tool %q (referenced in %s)%s", name.value, key, suggestion)
	return exactName
}

// resolveToolRules converts the tool rules of entry. If two keys normalize to the same name, the stricter rule applies.
func (r *resolver) resolveToolRules(entry namespaceEntry) tool.Rules {
	if len(entry.ToolRules) == 0 {
		return nil
	}
	rules := tool.Rules{}
	for key, value := range entry.ToolRules {
		// With a line, a null effect counts as set, so it is a problem and gets no default.
		value.line = cmp.Or(value.line, entry.Path.line)
		name := r.resolveToolName("tool_rules", scalar{value: key, line: value.line})
		effect := r.validator.parseEnum("tool_rules."+key, value, tool.Effects, tool.Allow)
		if effect.IsStricterThan(rules[name]) {
			rules[name] = effect
		}
	}
	return rules
}

// serverKeyFormat matches the keys that the Duo Workflow Service leaves unchanged. It would rewrite any other key,
// which would then not match the claim.
var serverKeyFormat = stringFormat{
	regexp.MustCompile(`^[A-Za-z0-9]([A-Za-z0-9_-]{0,62}[A-Za-z0-9])?$`),
	"at most 64 letters, digits, _ and -, beginning and ending with a letter or digit",
}

// parseMCPServers converts entries, whose keys must be unique in any letter case.
func (v *validator) parseMCPServers(entries []mcpServerEntry) []tool.Server {
	const kind = "MCP server"
	var servers []tool.Server
	linesByKey := map[string]int{}
	for _, entry := range entries {
		if !v.checkRequired(kind, "key", entry.Key, entry.URL) || !v.checkRequired(kind, "url", entry.URL, entry.Key) {
			continue
		}
		key := v.parseString("key", entry.Key, serverKeyFormat)
		if tool.IsReservedServerKey(key) {
			v.addProblem(entry.Key.line, "key %q is reserved: it must not begin with gitlab or orbit", key)
		}
		if firstLine, isDuplicate := linesByKey[strings.ToLower(key)]; isDuplicate {
			v.addProblem(entry.Key.line, "key %q is already used on %s", key, v.sources.describeLine(firstLine))
		}
		linesByKey[strings.ToLower(key)] = entry.Key.line
		if !isValidServerURL(entry.URL.value) {
			// The message omits the value, which may contain a password.
			v.addProblem(entry.URL.line, "url must be an http or https URL without a username or password")
		}
		servers = append(servers, tool.Server{Key: key, URL: entry.URL.value})
	}
	return servers
}

// isValidServerURL reports whether rawURL is an absolute HTTP or HTTPS URL without credentials.
func isValidServerURL(rawURL string) bool {
	parsed, err := url.Parse(rawURL)
	if err != nil {
		return false
	}
	isHTTP := parsed.Scheme == "http" || parsed.Scheme == "https"
	return isHTTP && parsed.Host != "" && parsed.User == nil
}
