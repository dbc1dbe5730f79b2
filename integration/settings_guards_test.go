package integration

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/integration/brokertest"
	"example.com/broker/internal/directory"
	"example.com/broker/internal/platform/gitlab/gitlabtest"
)

// availableCallerFlow is a setup key that offers brokertest.CallerFlow.
const availableCallerFlow = `available_flows: [{ id: 775, flow: triage, version: 1.0.0, service_account: duo,
	runner: caller }]`

func TestFlowSettings_RequireRoleForEachOperation(t *testing.T) {
	t.Parallel()
	broker := newSettingsBroker(t)
	const shopFlag = "--project=" + brokertest.ShopPath
	for _, test := range []struct{ username, targetFlag, operations, expectedReason string }{
		{"developer", shopFlag, "enable disable reset", "ROLE_TOO_LOW"},
		{"maintainer", "--group=acme/web", "enable disable reset", "ROLE_TOO_LOW"},
		{"reporter", shopFlag, "list", "ROLE_TOO_LOW"},
		{"reporter", "--group=acme", "list", "ROLE_TOO_LOW"},
		{"outsider", shopFlag, "list enable", "PROJECT_NOT_FOUND"},
		{"outsider", "--group=acme", "list enable", "PROJECT_NOT_FOUND"},
		{"maintainer", shopFlag, "reset", "SETTING_LOCKED"},
	} {
		token := broker.GetToken(test.username)
		broker.RequireNoWrites(func() {
			for operation := range strings.FieldsSeq(test.operations) {
				args := []string{"flow", operation, test.targetFlag}
				if test.expectedReason == "SETTING_LOCKED" {
					args = append(args, brokertest.CallerFlow)
				} else if operation != "list" {
					args = append(args, "review")
				}
				assert.Contains(t, broker.RunCLI(token, args...).RequireExitCode(brokertest.ExitRefused), test.expectedReason)
			}
		})
	}
}

func TestSettings_ShowSeatsOnlyToOwnersOfTopLevelGroup(t *testing.T) {
	t.Parallel()
	broker := newSettingsBroker(t)
	broker.ApplySetup("groups: [{ id: 11, path: acme/web, members: { developer: owner } }]")
	require.NoError(t, setGroupSetting(broker, "colleague", "acme", "seats", "outsider"))
	showSettings := func(username, group string) string {
		return broker.RunCLI(broker.GetToken(username), "settings", "show", "--json", "--group", group).RequireSuccess()
	}

	assert.Contains(t, showSettings("colleague", "acme"), "[outsider]")
	assert.NotContains(t, showSettings("maintainer", "acme"), "outsider")
	assert.NotContains(t, showSettings("developer", "acme/web"), "outsider")
}

func TestSettings_RefuseInvalidListsAndOversizedRequests(t *testing.T) {
	t.Parallel()
	broker := newSettingsBroker(t)
	owner := broker.NewClientAs("colleague")
	type values = map[string]string
	broker.RequireNoWrites(func() {
		for expectedText, request := range map[string]*brokerv1.UpdateSettingsRequest{
			"which has no seat": {Set: values{"seats": "#999"}},
			"which is no user":  {Set: values{"seats": "duo"}},
			"must be a list":    {Set: values{"seats": ""}},
			"at most 1000":      {Set: values{"seats": strings.Repeat("developer,", 1000) + "developer"}},
			"more than once":    {Set: values{"duo": "false"}, Unset: []string{"DUO"}},
			"200 keys, got 0":   {},
			"200 keys, got 201": {Unset: make([]string, 201)},
		} {
			request.Group = "acme"
			_, err := owner.Settings.UpdateSettings(t.Context(), request)
			assert.Contains(t, brokertest.RequireReason(t, err, brokerv1.Reason_INVALID_ARGUMENT).Guidance, expectedText)
		}
	})
}

func TestSettings_RefuseChangeToProjectThatIsPrunedMeanwhile(t *testing.T) {
	t.Parallel()
	broker := newSettingsBroker(t)
	broker.GetToken("maintainer")
	prune := brokertest.HoldLock(t, broker.Deployment.DatabaseURL, fmt.Sprintf(`BEGIN;
		SELECT pg_advisory_xact_lock(hashtext('%s'));
		DELETE FROM directory_entries WHERE kind = 'project' AND key = '%d'`, directory.LockName, brokertest.ShopID))
	result := make(chan error, 1)
	go func() { result <- setProjectSetting(broker, "maintainer", "duo", "false") }()
	brokertest.WaitUntil(t, "the change waits for the lock or returns", func() bool {
		const waiting = "pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"
		return len(result) > 0 || broker.CountRows(waiting) > 0
	})

	_, err := prune.Exec(t.Context(), "COMMIT")

	require.NoError(t, err)
	brokertest.RequireReason(t, <-result, brokerv1.Reason_PROJECT_NOT_FOUND)
	assert.Zero(t, broker.CountRows("self_service_settings"))
}

func TestSettingsPage_EnablesAvailableFlowWithGitLabRoles(t *testing.T) {
	t.Parallel()
	fixture := brokertest.NewGitLabFixture(t, brokertest.DisableGitLabCacheFlag)
	broker := fixture.Broker
	broker.ApplySetup("groups: [{ id: 10, path: acme, flows: [], " + availableCallerFlow + " }]")
	require.Error(t, tryStartInShop(broker))
	browser := broker.SignIn(broker.GetToken("maintainer"))
	form := loadForm(t, browser, shopSettingsPath, "flow")

	assert.Contains(t, form.submitFields("operation", "enable").Body, "Saved.")
	require.NoError(t, tryStartInShop(broker))
	assert.Contains(t, browser.Get("/settings?project=acme/docs").Body, "PROJECT_NOT_FOUND")

	form = loadForm(t, browser, shopSettingsPath, "flow")
	fixture.GitLab.PutMember(brokertest.ShopPath, gitlabtest.Member{UserID: 104, Level: gitlabtest.Developer})
	assert.Contains(t, form.submitFields("operation", "disable").Body, "ROLE_TOO_LOW")
	require.NoError(t, tryStartInShop(broker))
}

func TestDoctor_ChecksServiceAccountOfAvailableFlows(t *testing.T) {
	t.Parallel()
	fixture := brokertest.NewGitLabFixture(t)
	fixture.ApplySetup("groups: [{ id: 10, path: acme, flows: [], " + availableCallerFlow + " }]\n" +
		"projects: [{ id: 7, path: acme/web/shop, " + strings.Replace(availableCallerFlow, "775", "776", 1) + " }]")
	fixture.GitLab.PutMember("acme", gitlabtest.Member{UserID: 900, Level: gitlabtest.Reporter})

	doctor := brokertest.StartCommand(t, fixture.Deployment.Env, "doctor")

	doctor.RequireExitCode(brokertest.ExitFailure)
	assert.Regexp(t, `warning +group acme +the role of duo is Reporter`, doctor.Stdout.String())
	assert.Regexp(t, `failed +project acme/web/shop +the role of duo is Reporter`, doctor.Stdout.String())
}

func TestApply_WarnsAboutAvailableFlowThatCannotRun(t *testing.T) {
	t.Parallel()
	fixture := brokertest.NewGitLabFixture(t)
	withoutCommand := strings.Replace(availableCallerFlow, "caller", "worker", 1)
	path := brokertest.WriteTempFile(t, "groups: [{ id: 10, path: acme, flows: [], "+withoutCommand+" }]")

	apply := fixture.RunCLI(brokertest.AdminToken, "apply", "-f", path)

	assert.Contains(t, apply.RequireSuccess()+apply.Stderr.String(), "Version 1.0.0 has no command")
}
