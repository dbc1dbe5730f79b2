package setup_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"example.com/broker/internal/directory"
	"example.com/broker/internal/tool"
)

func TestResolve_ReadsToolKeys(t *testing.T) {
	t.Parallel()
	actual := applyFiles(t, `
flows:
  - { id: 1, name: none, foundational: true, tools: [] }
  - { id: 2, name: some, foundational: true, tools: [Search, run_git_command] }
groups:
  - id: 5
    path: acme
    settings: { mcp_tool_governance: false }
    mcp_servers: [{ key: docs, url: "https://mcp.example.com/mcp" }]
    tool_rules: { run_command: Ask, RUN_COMMAND: allow }
projects: [{ id: 7, path: acme/shop, tool_rules: { gitlab_save_note: deny } }]`)
	assert.Equal(t, []tool.ConfiguredName{}, actual.Flows[1].Tools)
	assert.Equal(t, []tool.ConfiguredName{"search", "run_git_command"}, actual.Flows[2].Tools)
	assert.True(t, actual.Groups[5].Settings.ServedToolsUngoverned)
	assert.Equal(
		t,
		[]tool.Server{{Key: "docs", URL: "https://mcp.example.com/mcp"}},
		actual.Groups[5].Settings.MCPServers,
	)
	assert.Equal(t, tool.Rules{"run_command": tool.Ask}, actual.Groups[5].ToolRules)
	assert.Equal(t, tool.Rules{"gitlab_save_note": tool.Deny}, actual.Projects[7].ToolRules)
}

func TestResolve_RejectsInvalidToolKeys(t *testing.T) {
	t.Parallel()
	formatServer := func(key string) string { return "mcp_servers: [{ key: " + key + ", url: https://h/ }]" }
	for _, test := range []struct{ groupKeys, expected string }{
		{
			"tool_rules: { serach: deny }",
			`line 2: there is no tool "serach" (referenced in tool_rules); did you mean "search"?`,
		},
		{"tool_rules: { run_comand: deny }", `did you mean "run_command"?`},
		{"tool_rules: { search: forbid }", `tool_rules.search must be one of [allow, ask, deny], got "forbid"`},
		{"tool_rules: { search: }", `key "search" has no value`},
		{formatServer("gitlab"), "is reserved"},
		{formatServer("GitLab_get"), "is reserved"},
		{formatServer("ORBIT-2"), "is reserved"},
		{formatServer("my docs"), "letters, digits"},
		{"mcp_servers: [{ key: a, url: https://u:p@h/ }]", "without a username or password"},
		{"}, { id: 6, path: acme/web, mcp_servers: [{ key: a, url: https://h/ }]", "only in a top-level group"},
	} {
		_, err := applyFile(directory.NewEntries(), "groups: [\n{ id: 5, path: acme, "+test.groupKeys+" }]", false)
		assert.ErrorContains(t, err, test.expected, test.groupKeys)
	}
}
