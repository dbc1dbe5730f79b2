package access

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"example.com/broker/internal/tool"
)

// newTestChain returns the project acme/web/shop with its groups. Each of values is "path layer" mapped to the value of
// key there.
func newTestChain(key SettingKey, values map[string]string) SettingsChain {
	chain := SettingsChain{
		{Kind: NamespaceProject, Path: "shop"}, {Kind: NamespaceGroup, Path: "web"}, {Kind: NamespaceGroup, Path: "acme"},
	}
	for _, namespace := range chain {
		namespace.Stated.SetScalar(key, values[namespace.Path+" setup"])
		namespace.SelfService.SetScalar(key, values[namespace.Path+" self_service"])
	}
	return chain
}

func TestResolveSetting_ReturnsStrictestValueAndItsEditor(t *testing.T) {
	t.Parallel()
	type values = map[string]string
	rule := NewToolRuleKey("run_command")
	for _, test := range []struct {
		key                           SettingKey
		values                        values
		expectedValue, expectedEditor string
	}{
		{SettingDuo, nil, "", "shop"},
		{SettingDuo, values{"acme setup": "true"}, "true", "shop"},
		{SettingDuo, values{"acme setup": "false", "shop self_service": "false"}, "false", "operator"},
		{SettingDuo, values{"web self_service": "false", "shop setup": "true"}, "false", "web"},
		{SettingDuo, values{"shop setup": "true", "shop self_service": "false"}, "true", "operator"},
		{SettingBetaFeatures, nil, "", "acme"},
		{SettingBetaFeatures, values{"acme setup": "false", "acme self_service": "true"}, "false", "operator"},
		{SettingPlan, nil, "", "operator"},
		{SettingSessionVisibility, values{"acme setup": "developers"}, "developers", "shop"},
		{SettingSessionVisibility, values{"acme setup": "developers", "shop self_service": "owner"}, "owner", "shop"},
		{SettingSessionVisibility, values{"web self_service": "owner", "shop setup": "developers"}, "owner", "web"},
		{rule, values{"shop setup": "allow", "shop self_service": "deny"}, "deny", "shop"},
		{rule, values{"acme self_service": "ask", "web setup": "deny"}, "deny", "operator"},
		{rule, values{"acme self_service": "ask", "shop self_service": "ask"}, "ask", "acme"},
	} {
		chain := newTestChain(test.key, test.values)
		source := chain.ResolveSetting(test.key)
		actualValue, _ := source.GetValues().GetScalar(test.key)
		actualEditor := "operator"
		if source.Editor != nil {
			actualEditor = source.Editor.Path
		}
		assert.Equal(t, test.expectedValue, actualValue, "%s: %v", test.key, test.values)
		assert.Equal(t, test.expectedEditor, actualEditor, "%s: %v", test.key, test.values)
	}
}

func TestApplySettings_AgreesWithResolveSetting(t *testing.T) {
	t.Parallel()
	locations := []string{"shop setup", "shop self_service", "web self_service", "acme setup", "acme self_service"}
	for _, key := range []SettingKey{SettingDuo, SettingSessionVisibility, NewToolRuleKey("run_command")} {
		choices := append(key.ListValues(), "")
		combinationCount := 1
		for range locations {
			combinationCount *= len(choices)
		}
		for combination := range combinationCount {
			values := map[string]string{}
			for _, location := range locations {
				values[location] = choices[combination%len(choices)]
				combination /= len(choices)
			}
			chain := newTestChain(key, values)
			project := &Project{Group: NewTopGroup(GroupSettings{}, chain.GetTopGroup())}
			project.ApplySettings(chain)
			expected := chain.ResolveSetting(key).GetValues()

			isDuoOn := project.Duo && project.Group.Duo && project.DuoDisabledSubgroup == ""
			assert.Equal(t, expected.GetStrictness(SettingDuo) < 1, isDuoOn, values)
			assert.Equal(t, expected.SessionVisibility.GetReaderLevel(), project.SessionVisibility.GetReaderLevel(), values)
			effect := project.ToolRules["run_command"]
			for _, group := range append(project.SubgroupRules, tool.SubgroupRules{Rules: project.Group.ToolRules}) {
				if group.Rules["run_command"].IsStricterThan(effect) {
					effect = group.Rules["run_command"]
				}
			}
			assert.Equal(t, expected.ToolRules["run_command"], effect, values)
		}
	}
}

func TestResolveFlow_UsesNearestEntryAndNearestPin(t *testing.T) {
	t.Parallel()
	const flowID = 3
	chain := newTestChain(SettingDuo, nil)
	chain[2].Consumers = []Consumer{{ID: 1, FlowID: flowID, Version: "v0"}}
	chain[1].AvailableConsumers = []Consumer{{ID: 2, FlowID: flowID, Version: "v1"}}
	resolveFlow := func() FlowSetting {
		setting, _ := chain.ResolveFlow(flowID)
		assert.Equal(t, []FlowSetting{setting}, chain.ListFlows())
		return setting
	}
	assert.False(t, resolveFlow().IsEnabled)

	chain[1].SelfService.SetFlowChoice(flowID, FlowChoice{Enabled: true, Version: "v2"})
	chain[0].SelfService.SetFlowChoice(flowID, FlowChoice{Enabled: true})
	assert.Equal(t, Consumer{ID: 2, FlowID: flowID, Version: "v2"}, resolveFlow().Consumer)

	chain[1].SelfService.SetFlowChoice(flowID, FlowChoice{})
	assert.False(t, resolveFlow().IsEnabled)
	assert.Same(t, chain[1], resolveFlow().Source.Editor)
}
