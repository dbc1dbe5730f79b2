package integration

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/integration/brokertest"
	"example.com/broker/internal/tool"
)

// selfServiceSetup changes BaseSetup: colleague is an Owner of acme, and the flow review is available there.
const selfServiceSetup = `
flows:
  - { id: 3, name: review, group: acme, versions: [{ version: v1 }, { version: v2 }, { version: v3, draft: true }] }
groups:
  - id: 10
    path: acme
    members: { developer: developer, colleague: owner, reporter: reporter, maintainer: maintainer, duo: developer }
    available_flows: [{ id: 775, flow: review, version: v1, service_account: duo, runner: caller }]
`

func newSettingsBroker(t *testing.T) *brokertest.Broker {
	t.Helper()
	broker := brokertest.NewBroker(t)
	broker.ApplySetup(selfServiceSetup)
	return broker
}

// setProjectSetting sets key to value in the project shop as username. An empty value unsets key.
func setProjectSetting(broker *brokertest.Broker, username, key, value string) error {
	return sendSetting(broker, username, &brokerv1.UpdateSettingsRequest{Project: brokertest.ShopPath}, key, value)
}

// setGroupSetting is setProjectSetting for group.
func setGroupSetting(broker *brokertest.Broker, username, group, key, value string) error {
	return sendSetting(broker, username, &brokerv1.UpdateSettingsRequest{Group: group}, key, value)
}

func sendSetting(
	broker *brokertest.Broker, username string, request *brokerv1.UpdateSettingsRequest, key, value string,
) error {
	if value == "" {
		request.Unset = []string{key}
	} else {
		request.Set = map[string]string{key: value}
	}
	return brokertest.DiscardResult(broker.NewClientAs(username).Settings.UpdateSettings(broker.Context(), request))
}

// listShopSettings returns the settings of the project shop by key, as username sees them.
func listShopSettings(broker *brokertest.Broker, username string) map[string]*brokerv1.Setting {
	broker.T.Helper()
	request := &brokerv1.ListSettingsRequest{Project: brokertest.ShopPath}
	response, err := broker.NewClientAs(username).Settings.ListSettings(broker.Context(), request)
	require.NoError(broker.T, err)
	settings := map[string]*brokerv1.Setting{}
	for _, setting := range response.GetSettings() {
		settings[setting.GetKey()] = setting
	}
	return settings
}

// startShopFlow starts flow in the project shop as the user developer.
func startShopFlow(broker *brokertest.Broker, flow string) (*brokerv1.StartSessionResponse, error) {
	return broker.NewClientAs(
		"developer",
	).Sessions.StartSession(
		broker.Context(),
		brokertest.NewStartRequest(flow, "goal"),
	)
}

func tryStartInShop(broker *brokertest.Broker) error {
	return brokertest.DiscardResult(startShopFlow(broker, brokertest.CallerFlow))
}

func listSettingChanges(broker *brokertest.Broker) []string {
	const query = "SELECT actor || ' ' || project_id || ' ' || detail FROM audit_events WHERE action = $1 ORDER BY id"
	return broker.QueryColumn[string](query, "setting.changed")
}

func TestSettings_ChangeAppliesOnEveryReplicaAndIsAudited(t *testing.T) {
	t.Parallel()
	broker := newSettingsBroker(t)
	replica := broker.StartReplica()
	require.NoError(t, tryStartInShop(replica))

	require.NoError(t, setProjectSetting(broker, "maintainer", "duo", "off"))
	brokertest.RequireReason(t, tryStartInShop(replica), brokerv1.Reason_DUO_DISABLED)
	broker.RequireNoWrites(func() { require.NoError(t, setProjectSetting(broker, "maintainer", "duo", "false")) })
	broker.ApplySetup(brokertest.BuildShopSetup("", brokertest.DefaultConsumerKeys))
	brokertest.RequireReason(t, tryStartInShop(replica), brokerv1.Reason_DUO_DISABLED)
	brokertest.RequireReason(t, tryStartInShop(broker.StartReplica()), brokerv1.Reason_DUO_DISABLED)

	require.NoError(t, setProjectSetting(broker, "maintainer", "duo", ""))
	require.NoError(t, tryStartInShop(replica))
	assert.Equal(t, []string{
		"user:maintainer 7 project acme/web/shop: duo: true (unset) -> false",
		"user:maintainer 7 project acme/web/shop: duo: false -> true (unset)",
	}, listSettingChanges(broker))
}

func TestSettings_RefusesInvalidRequestsWithoutWriting(t *testing.T) {
	t.Parallel()
	broker := newSettingsBroker(t)
	broker.ApplySetup(
		brokertest.BuildShopSetup("duo: true, tool_rules: { run_command: ask }", brokertest.DefaultConsumerKeys),
	)
	const shop = brokertest.ShopPath
	for _, test := range []struct {
		username, project, group, key, value string
		expected                             brokerv1.Reason
	}{
		{"developer", shop, "", "session_visibility", "owner", brokerv1.Reason_ROLE_TOO_LOW},
		{"outsider", shop, "", "session_visibility", "owner", brokerv1.Reason_PROJECT_NOT_FOUND},
		{"maintainer", "", "acme", "duo", "false", brokerv1.Reason_ROLE_TOO_LOW},
		{"colleague", "", "globex", "duo", "false", brokerv1.Reason_PROJECT_NOT_FOUND},
		{"colleague", "", "missing", "duo", "false", brokerv1.Reason_PROJECT_NOT_FOUND},
		{"colleague", shop, "acme", "duo", "false", brokerv1.Reason_INVALID_ARGUMENT},
		{"colleague", "", "acme", "plan", "free", brokerv1.Reason_SETTING_LOCKED},
		{"colleague", "", "acme", "mcp_tool_governance", "false", brokerv1.Reason_SETTING_LOCKED},
		{"colleague", "", "acme", "seats", "developer,missing", brokerv1.Reason_INVALID_ARGUMENT},
		{"colleague", "", "acme", "foundational_allowlist", "review", brokerv1.Reason_INVALID_ARGUMENT},
		{"colleague", "", "acme/web", "beta_features", "true", brokerv1.Reason_INVALID_ARGUMENT},
		{"maintainer", shop, "", "duo", "false", brokerv1.Reason_SETTING_LOCKED},
		{"maintainer", shop, "", "duo", "", brokerv1.Reason_SETTING_LOCKED},
		{"maintainer", shop, "", "tool_rules.run_command", "allow", brokerv1.Reason_SETTING_LOCKED},
		{"maintainer", shop, "", "tool_rules.run_comand", "deny", brokerv1.Reason_INVALID_ARGUMENT},
		{"maintainer", shop, "", "tool_rules.search", "never", brokerv1.Reason_INVALID_ARGUMENT},
		{"maintainer", shop, "", "archived", "true", brokerv1.Reason_INVALID_ARGUMENT},
	} {
		broker.GetToken(test.username)
		broker.RequireNoWrites(func() {
			request := &brokerv1.UpdateSettingsRequest{Project: test.project, Group: test.group}
			brokertest.RequireReason(t, sendSetting(broker, test.username, request, test.key, test.value), test.expected)
		})
	}

	broker.RequireNoWrites(func() { // one locked key prevents the whole update, also for an admin
		_, err := broker.NewAdminClient().Settings.UpdateSettings(t.Context(), &brokerv1.UpdateSettingsRequest{
			Project: shop, Set: map[string]string{"session_visibility": "developers", "tool_rules.run_command": "deny"},
		})
		brokertest.RequireReason(t, err, brokerv1.Reason_SETTING_LOCKED)
	})
	_, err := broker.NewClientAs(
		"reporter",
	).Settings.ListSettings(
		t.Context(),
		&brokerv1.ListSettingsRequest{Project: shop},
	)
	brokertest.RequireReason(t, err, brokerv1.Reason_ROLE_TOO_LOW)
}

func TestSettings_StatedValueOverridesEarlierSelfServiceValue(t *testing.T) {
	t.Parallel()
	broker := newSettingsBroker(t)
	require.NoError(t, setProjectSetting(broker, "maintainer", "duo", "false"))

	broker.ApplySetup(brokertest.BuildShopSetup("duo: true", brokertest.DefaultConsumerKeys))

	require.NoError(t, tryStartInShop(broker))
	duo := listShopSettings(broker, "maintainer")["duo"]
	assert.Equal(t, []string{"true", "false", "operator"},
		[]string{duo.GetValue(), duo.GetOwnValue(), duo.GetSource().GetChangeableBy()})
	assert.False(t, duo.GetCanChange())
	require.NoError(t, setProjectSetting(broker, "maintainer", "duo", ""))
	assert.Zero(t, broker.CountRows("self_service_settings"))
}

func TestSettings_SubgroupRuleReachesRunningSessionAndCannotBeLoosened(t *testing.T) {
	t.Parallel()
	broker := newSettingsBroker(t)
	const toolName = "list_duo_sessions"
	const key = "tool_rules." + toolName
	session := broker.ConnectMCP(broker.StartRun("developer").Token)
	require.NoError(t, setGroupSetting(broker, "colleague", "acme/web", key, "ask"))

	err := setProjectSetting(broker, "maintainer", key, "allow")
	assert.Contains(t, brokertest.RequireReason(t, err, brokerv1.Reason_SETTING_LOCKED).Guidance, "group acme/web")
	rule := listShopSettings(broker, "maintainer")[key]
	assert.Equal(t, []string{"ask", "deny"}, rule.GetAllowedValues())
	assert.Equal(t, "group_owner", rule.GetSource().GetChangeableBy())
	assert.True(t, rule.GetCanChange())
	assert.False(t, listShopSettings(broker, "developer")[key].GetCanChange())

	require.NoError(t, setGroupSetting(broker, "colleague", "acme/web", key, "deny"))
	result := session.Call(toolName, "{}")
	assert.Equal(t, "TOOL_DENIED", result.JoinReasons())
	assert.Contains(t, result.Text, "acme/web")

	require.NoError(t, setGroupSetting(broker, "colleague", "acme/web", key, ""))
	assert.Empty(t, session.Call(toolName, "{}").JoinReasons())
	broker.ApplySetup("groups: [{ id: 11, path: acme/web, tool_rules: { " + toolName + ": deny } }]")
	assert.Equal(t, "TOOL_DENIED", session.Call(toolName, "{}").JoinReasons())
}

func TestSettings_OwnerChangesGroupSettings(t *testing.T) {
	t.Parallel()
	broker := newSettingsBroker(t)
	for _, test := range []struct {
		group, key, value, flow string
		expected                brokerv1.Reason
	}{
		{"acme", "duo", "false", brokertest.CallerFlow, brokerv1.Reason_DUO_DISABLED},
		{"acme/web", "duo", "false", brokertest.CallerFlow, brokerv1.Reason_DUO_DISABLED},
		{"acme", "seats", "Maintainer, reporter", brokertest.CallerFlow, brokerv1.Reason_SEAT_REQUIRED},
		{"acme", "seats", "[]", brokertest.CallerFlow, brokerv1.Reason_SEAT_REQUIRED},
		{"acme", "foundational_allowlist", "[]", brokertest.WorkerFlow, brokerv1.Reason_FLOW_NOT_ALLOWLISTED},
		{"acme", "custom_flows", "false", brokertest.CallerFlow, brokerv1.Reason_FLOW_TYPE_DISABLED},
	} {
		require.NoError(t, setGroupSetting(broker, "colleague", test.group, test.key, test.value))
		brokertest.RequireReason(t, brokertest.DiscardResult(startShopFlow(broker, test.flow)), test.expected)
		require.NoError(t, setGroupSetting(broker, "colleague", test.group, test.key, ""))
		require.NoError(t, brokertest.DiscardResult(startShopFlow(broker, test.flow)))
	}
	assert.Contains(
		t,
		listSettingChanges(broker),
		"user:colleague 0 group acme: seats: all (unset) -> [reporter,maintainer]",
	)

	require.NoError(t, setGroupSetting(broker, "colleague", "acme", "seats", "developer,reporter"))
	assert.Equal(t, "2 seats", listShopSettings(broker, "maintainer")["seats"].GetValue())
}

func TestSettings_ConcurrentChangesAreAllKept(t *testing.T) {
	t.Parallel()
	broker := newSettingsBroker(t)
	replicas := []*brokertest.Broker{broker, broker.StartReplica()}
	broker.GetToken("maintainer")
	names := tool.NewCatalog(nil, tool.NativeTools).ListNativeTools()[:12]

	brokertest.RunConcurrently(len(names), func(index int) {
		assert.NoError(
			t,
			setProjectSetting(replicas[index%2], "maintainer", fmt.Sprint("tool_rules.", names[index]), "deny"),
		)
	})

	for _, replica := range replicas {
		settings := listShopSettings(replica, "maintainer")
		for _, name := range names {
			assert.Equal(t, "deny", settings[fmt.Sprint("tool_rules.", name)].GetValue(), name)
		}
	}
}

func TestSettings_LimitsChangesOfOneUser(t *testing.T) {
	t.Parallel()
	broker := newSettingsBroker(t)
	var err error
	for attempt := 0; err == nil && attempt < 1000; attempt++ {
		err = setProjectSetting(broker, "maintainer", "duo", "true")
	}
	brokertest.RequireReason(t, err, brokerv1.Reason_RATE_LIMITED)
	require.NoError(t, setProjectSetting(broker, "colleague", "duo", "false"))
}

func TestSettings_AreDeletedWithPrunedEntries(t *testing.T) {
	t.Parallel()
	broker := newSettingsBroker(t)
	require.NoError(t, setProjectSetting(broker, "maintainer", "duo", "false"))
	require.NoError(t, setGroupSetting(broker, "colleague", "acme/web", "duo", "false"))
	require.NoError(t, setGroupSetting(broker, "colleague", "acme", "seats", "developer"))
	broker.RunCLI(broker.GetToken("colleague"), "flow", "enable", "review", "--group", "acme").RequireSuccess()

	_, err := broker.NewAdminClient().Admin.Apply(t.Context(), &brokerv1.ApplyRequest{
		Content: []byte("groups: [{ id: 10, path: acme }]"), Prune: true,
	})
	require.NoError(t, err)
	broker.ApplySetup(brokertest.BaseSetup, selfServiceSetup)
	broker.Deployment.Tokens.Clear() // the prune has revoked them

	// The seat went with the user, and does not pass to the next user with that ID.
	refusal := brokertest.RequireReason(t, tryStartInShop(broker), brokerv1.Reason_SEAT_REQUIRED)
	assert.NotContains(t, refusal.Guidance, "switched off")
	brokertest.RequireReason(t, brokertest.DiscardResult(startShopFlow(broker, "review")), brokerv1.Reason_FLOW_NOT_FOUND)
	assert.Equal(t, 1, broker.CountRows("self_service_settings"))
}

func TestSettings_SessionVisibilityLetsDevelopersOnlyRead(t *testing.T) {
	t.Parallel()
	broker := newSettingsBroker(t)
	sessionID := broker.StartRun("colleague").SessionID
	getSession := func(username string) error {
		request := &brokerv1.GetSessionRequest{SessionId: sessionID}
		return brokertest.DiscardResult(broker.NewClientAs(username).Sessions.GetSession(t.Context(), request))
	}
	brokertest.RequireReason(t, getSession("developer"), brokerv1.Reason_SESSION_NOT_FOUND)

	require.NoError(t, setProjectSetting(broker, "maintainer", "session_visibility", "developers"))
	require.NoError(t, getSession("developer"))
	brokertest.RequireReason(t, getSession("reporter"), brokerv1.Reason_SESSION_NOT_FOUND)
	developer := broker.NewClientAs("developer")
	listed, err := developer.Sessions.ListSessions(
		t.Context(),
		&brokerv1.ListSessionsRequest{Project: brokertest.ShopPath},
	)
	require.NoError(t, err)
	assert.Len(t, listed.GetSessions(), 1)
	brokertest.RequireReason(t, broker.CancelSession(developer, sessionID), brokerv1.Reason_ROLE_TOO_LOW)
	brokertest.RequireReason(t, broker.SendAnswer(developer, sessionID, 1, "yes"), brokerv1.Reason_TOKEN_NOT_ALLOWED)
	_, err = broker.ClaimSession("developer", sessionID)
	brokertest.RequireReason(t, err, brokerv1.Reason_TOKEN_NOT_ALLOWED)

	require.NoError(t, setGroupSetting(broker, "colleague", "acme", "session_visibility", "owner"))
	brokertest.RequireReason(t, getSession("developer"), brokerv1.Reason_SESSION_NOT_FOUND)
}

func TestFlowCommands_EnablePinAndDisableAvailableFlow(t *testing.T) {
	t.Parallel()
	broker := newSettingsBroker(t)
	runInShop := func(args ...string) *brokertest.Process {
		return broker.RunCLI(broker.GetToken("maintainer"), append(args, "--project", brokertest.ShopPath)...)
	}
	runInGroup := func(args ...string) {
		broker.RunCLI(broker.GetToken("colleague"), append(args, "--group", "acme")...).RequireSuccess()
	}
	requireVersion := func(expected string) {
		t.Helper()
		started, err := startShopFlow(broker, "review")
		require.NoError(t, err)
		assert.Equal(t, expected, started.GetSession().GetFlowVersion())
	}
	requireDisabled := func() {
		t.Helper()
		brokertest.RequireReason(
			t,
			brokertest.DiscardResult(startShopFlow(broker, "review")),
			brokerv1.Reason_FLOW_NOT_FOUND,
		)
	}
	requireDisabled()
	assert.Regexp(t, `review +disabled +v1 +v1, v2 +default +Maintainers of acme/web/shop`,
		runInShop("flow", "list").RequireSuccess())

	runInShop("flow", "enable", "review").RequireSuccess()
	requireVersion("v1")
	runInShop("flow", "enable", "review", "--version", "v2").RequireSuccess()
	requireVersion("v2")
	assert.Contains(t, runInShop("flow", "enable", "review", "--version", "v3").RequireExitCode(3), "one of [v1, v2]")
	assert.Contains(t, runInShop("flow", "enable", "missing").RequireExitCode(3), "can be enabled there: review.")
	assert.Contains(t, runInShop("flow", "disable", "triage").RequireExitCode(3), "SETTING_LOCKED")
	assert.Contains(t, runInShop("flow", "enable", "triage").RequireExitCode(3), "SETTING_LOCKED")

	runInGroup("flow", "disable", "review")
	requireDisabled()
	assert.Contains(t, runInShop("flow", "enable", "review").RequireExitCode(3), "SETTING_LOCKED")
	runInGroup("flow", "enable", "review")
	runInShop("flow", "disable", "review").RequireSuccess()
	requireDisabled()
	runInShop("flow", "reset", "review").RequireSuccess()
	requireVersion("v1")
	assert.Contains(t, listSettingChanges(broker),
		"user:maintainer 7 project acme/web/shop: flow review: enabled at v1 -> enabled, pinned to v2")
}

func TestSettingsCommands_ShowSourceAndEditor(t *testing.T) {
	t.Parallel()
	broker := newSettingsBroker(t)
	runInShop := func(args ...string) *brokertest.Process {
		return broker.RunCLI(broker.GetToken("maintainer"), append(args, "--project", brokertest.ShopPath)...)
	}
	runInShop("settings", "set", "duo=false", "tool_rules.run_command=ask").RequireSuccess()
	runInShop("settings", "unset", "duo").RequireSuccess()

	output := runInShop("settings", "show").RequireSuccess()

	assert.Regexp(t, `duo +true +default +Maintainers of acme/web/shop\n`, output)
	assert.Regexp(t, `beta_features +false +default +Owners of acme\n`, output)
	assert.Regexp(t, `plan +ultimate +setup file, in acme +operator\n`, output)
	assert.Regexp(t, `tool_rules.run_command +ask +set in acme/web/shop +Maintainers of acme/web/shop\n`, output)
	assert.Contains(t, runInShop("settings", "set", "duo").RequireExitCode(1), "KEY=VALUE")
	assert.Contains(
		t,
		broker.RunCLI(brokertest.AdminToken, "settings", "show").RequireExitCode(2),
		"--project and --group",
	)
}
