package setup_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"example.com/broker/internal/access"
	"example.com/broker/internal/directory"
	"example.com/broker/internal/tool"
)

func TestResolve_ReadsEveryKey(t *testing.T) {
	t.Parallel()
	actual := applyFiles(t, everyKeyFile)

	assert.Equal(t, map[int64]*access.Account{
		1: {ID: 1, Username: "Ada", Name: "Åda 🦊", Email: "ada@example.com", Blocked: true},
		2: {
			ID:               2,
			Username:         "bot",
			Name:             "The Bot",
			Email:            "bot@example.com",
			Blocked:          true,
			IsServiceAccount: true,
			GitLabTokenEnv:   "BROKER_ACCOUNT_TOKEN_BOT",
		},
	}, actual.Accounts)
	assert.Equal(t, map[string]*access.Service{"chat": {
		Name:        "chat",
		Permissions: []access.Permission{"delegate", "answer", "introspect", "work", "admin", "audit"},
		GroupIDs:    []int64{5}, Flows: access.IDAllowlist{3, 4},
	}}, actual.Services)
	assert.Equal(t, map[string]*access.ModelProvider{"anthropic": {
		Name: "anthropic", API: "anthropic", URL: "https://api.example.com", KeyVariable: "BROKER_MODEL_KEY_ANTHROPIC",
		Models: []access.ModelPrice{
			{
				Name:         "large-*",
				Input:        5_000_000,
				Output:       25_000_000,
				CacheRead:    1,
				CacheWrite:   6_250_000,
				CacheWrite1h: 10_000_000,
			},
		},
	}}, actual.ModelProviders)
	assert.Equal(t, map[int64]*access.Flow{
		3: {ID: 3, Name: "base", Type: "third_party_flow", Foundational: true, Enabled: true, Plan: "free"},
		4: {
			ID: 4, Name: "review", Description: "Reads.\nComments.\n", Type: "agent",
			Beta: true, Plan: "premium", PublisherID: 6, Restricted: true, Tools: []tool.ConfiguredName{"list_duo_sessions"},
			Versions: []access.Version{{
				Name: "1.10", Draft: true, Command: []string{"sh", "-c", "true"},
				Env: map[string]string{"LEVEL": "010"}, SecretEnv: []string{"MODEL_KEY"}, Timeout: 90 * time.Minute,
				AllowedHosts:  []string{"*.example.org", "build.example.com:8443"},
				ModelProvider: "anthropic", Budget: new(access.Microusd(2_500_000)),
			}},
		},
	}, actual.Flows)
	assert.Equal(t, map[int64]*directory.Group{
		5: {
			Namespace: directory.Namespace{
				ID: 5, Slug: "acme", Members: directory.NewMembers(levelsByID{1: 30, 2: 25}),
				Consumers:          []access.Consumer{{ID: 8, FlowID: 3, Version: "v2", Runner: "gitlab_ci"}},
				AvailableConsumers: []access.Consumer{{ID: 10, FlowID: 4, Version: "1.10", Runner: "worker"}},
				ToolRules:          tool.Rules{"run_command": tool.Ask}, SessionVisibility: "developers",
			},
			Settings: &access.GroupSettings{
				Plan:                  "free",
				Seats:                 access.IDAllowlist{1},
				BetaFeatures:          true,
				FoundationalAllowlist: access.IDAllowlist{3},
				OwnFlowsOnly:          true,
				ServedToolsUngoverned: true,
				MonthlyBudget:         new(2000 * access.USD),
				UserMonthlyBudget:     new(access.Microusd(0)),
				MCPServers:            []tool.Server{{Key: "docs", URL: "https://docs.example.com/mcp"}},
			},
		},
		6: {Namespace: directory.Namespace{ID: 6, ParentID: 5, Slug: "web", Members: directory.NewMembers(levelsByID{})}},
	}, actual.Groups)
	assert.Equal(t, map[int64]*directory.Project{7: {
		Namespace: directory.Namespace{
			ID: 7, ParentID: 6, Slug: "shop", Members: directory.NewMembers(levelsByID{1: 50}),
			Consumers:         []access.Consumer{{ID: 9, FlowID: 4, Version: "1.10", AccountID: 2, Runner: "caller"}},
			SessionVisibility: "developers",
		},
		Visibility: "internal", Archived: true,
	}}, actual.Projects)
}

func TestResolve_AppliesDefaults(t *testing.T) {
	t.Parallel()
	actual := applyFiles(t, minimalFile)

	assert.Equal(t, map[int64]*access.Account{
		1: {ID: 1, Username: "ada", Name: "ada", Email: "ada@example.com"},
		2: {ID: 2, Username: "bot", Name: "bot", Email: "bot@example.com", IsServiceAccount: true, CompositeIdentity: true},
	}, actual.Accounts)
	assert.Equal(t, &access.Service{Name: "ops", Permissions: []access.Permission{"admin"}}, actual.Services["ops"])
	assert.Equal(t, &access.Flow{
		ID: 3, Name: "review", Type: "flow", Enabled: true, Plan: "free", PublisherID: 5,
		Versions: []access.Version{{Name: "v1", Env: map[string]string{}, Timeout: time.Hour}},
	}, actual.Flows[3])
	assert.Equal(t, &access.GroupSettings{
		Plan: "ultimate", Duo: true, FoundationalFlows: true, CustomFlows: true, CustomAgents: true, ThirdPartyFlows: true,
	}, actual.Groups[5].Settings)
	assert.Equal(t, &directory.Project{
		ID: 7, ParentID: 6, Slug: "shop", Members: directory.NewMembers(levelsByID{}),
		Consumers:  []access.Consumer{{ID: 9, FlowID: 3, Version: "v1", Runner: "worker"}},
		Visibility: "private", Duo: true,
	}, actual.Projects[7])
}

func TestResolve_EmptyAllowlistAllowsNothing(t *testing.T) {
	t.Parallel()
	actual := applyFiles(t, `
groups: [{id: 5, path: acme, settings: {seats: [], foundational_allowlist: []}}]
services: [{name: ops, can: [admin], flows: []}]`)

	assert.Equal(t, access.IDAllowlist{}, actual.Groups[5].Settings.Seats)
	assert.Equal(t, access.IDAllowlist{}, actual.Groups[5].Settings.FoundationalAllowlist)
	assert.Equal(t, access.IDAllowlist{}, actual.Services["ops"].Flows)
}
