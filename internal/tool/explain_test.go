package tool_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"example.com/broker/internal/tool"
)

func TestExplain_ReportsWhetherRuleIsEnforced(t *testing.T) {
	t.Parallel()
	registry := tool.NewRegistry([]tool.NativeName{"get_project", "get_commit"}, nil)
	for _, isGoverned := range []bool{true, false} {
		actual := registry.Explain(t.Context(), tool.Policy{
			Group:              tool.Rules{"run_command": tool.Deny},
			Project:            tool.Rules{"get_project": tool.Ask},
			GovernanceDisabled: !isGoverned,
			Selection:          []tool.ConfiguredName{"search", "get_project"},
			GroupPath:          "acme",
			ProjectPath:        "acme/shop",
			FlowName:           "review",
		})
		assert.Subset(t, actual, []tool.Explanation{
			{Name: "search", Served: true, PreApproved: true, Enforced: true},
			{Name: "run_command", Effect: tool.Deny, Rule: "run_command: deny in the group acme"},
			{Name: "get_project", Effect: tool.Ask, Rule: "get_project: ask in the project acme/shop", Enforced: isGoverned},
			{Name: "get_commit", Effect: tool.Deny, Rule: "not among the tools of the flow review", Enforced: true},
		})
	}
}

func TestExplainUnusedRule_NamesCause(t *testing.T) {
	t.Parallel()
	catalog := tool.NewRegistry(nil, nil).GetCatalog()
	set := tool.Set{Catalog: catalog, Policy: tool.Policy{Group: tool.Rules{"get_duo_workflow_status": tool.Ask}}}
	assert.Empty(t, set.ExplainUnusedRule("get_duo_session", tool.Deny))
	assert.Contains(t, set.ExplainUnusedRule("get_duo_session", tool.Allow), "get_duo_workflow_status: ask is stricter")
	assert.Contains(t, set.ExplainUnusedRule("start_duo_session", tool.Deny), "does not serve that tool")

	set.Policy.GovernanceDisabled = true
	assert.Contains(t, set.ExplainUnusedRule("get_duo_session", tool.Deny), "mcp_tool_governance")
	assert.Empty(t, set.ExplainUnusedRule("run_command", tool.Deny))
}
