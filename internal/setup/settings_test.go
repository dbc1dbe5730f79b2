package setup_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"example.com/broker/internal/access"
	"example.com/broker/internal/directory"
	"example.com/broker/internal/tool"
)

type switches = map[access.SettingKey]bool

func TestResolve_RecordsStatedSettings(t *testing.T) {
	t.Parallel()
	actual := applyFiles(t, `
groups:
  - {id: 1, path: acme, settings: {duo: true, beta_features: true, own_flows_only: false, session_visibility: owner}}
  - {id: 2, path: other, settings: {}}
projects:
  - {id: 3, path: acme/on, duo: true, session_visibility: developers}
  - {id: 4, path: acme/off, duo: false}
  - {id: 5, path: acme/unstated}`)

	expected := switches{"duo": true, "beta_features": true, "own_flows_only": false}
	assert.Equal(t, expected, actual.Groups[1].GetStatedSwitches())
	assert.Equal(t, access.SessionVisibilityOwner, actual.Groups[1].SessionVisibility)
	assert.Empty(t, actual.Groups[2].GetStatedSwitches())
	assert.Empty(t, actual.Groups[2].SessionVisibility)
	assert.Equal(t, switches{"duo": true}, actual.Projects[3].GetStatedSwitches())
	assert.Equal(t, access.SessionVisibilityDevelopers, actual.Projects[3].SessionVisibility)
	assert.Equal(t, switches{"duo": false}, actual.Projects[4].GetStatedSwitches())
	assert.Empty(t, actual.Projects[5].GetStatedSwitches())
}

func TestResolve_ReadsAvailableFlowsAndSubgroupRules(t *testing.T) {
	t.Parallel()
	actual := applyFiles(t, minimalFile, `
groups:
  - id: 6
    path: acme/web
    tool_rules: {run_command: ask}
    available_flows: [{id: 10, flow: review, version: v1, service_account: bot}]`)

	expected := []access.Consumer{{ID: 10, FlowID: 3, Version: "v1", AccountID: 2, Runner: "worker"}}
	assert.Equal(t, expected, actual.Groups[6].AvailableConsumers)
	assert.Empty(t, actual.Groups[6].Consumers)
	assert.Equal(t, tool.Rules{"run_command": tool.Ask}, actual.Groups[6].ToolRules)
}

func TestResolve_RejectsFlowThatIsEnabledAndAvailable(t *testing.T) {
	t.Parallel()
	_, err := applyFile(directory.NewEntries(), replacePairs(t, minimalFile,
		"shop, flows:", "shop, available_flows: [{id: 10, flow: review, version: v1}], flows:"), false)

	assert.ErrorContains(t, err, `flow "review" is already enabled in "acme/web/shop"`)
}

func TestResolve_RejectsConsumerIDOfRetainedAvailableFlow(t *testing.T) {
	t.Parallel()
	stored := applyFiles(t, replacePairs(t, minimalFile, "shop, flows:", "shop, available_flows:"))
	_, err := applyFile(stored, "groups: [{id: 5, path: acme, flows: [{id: 9, flow: review, version: v1}]}]", false)

	assert.ErrorContains(t, err, "id 9 already enables a flow")
}
