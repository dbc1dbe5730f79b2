package integration

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/integration/brokertest"
	"example.com/broker/internal/platform/gitlab/gitlabtest"
)

// requireApplied runs `broker apply` with setup and flags, and returns its output.
func requireApplied(broker *brokertest.Broker, setup string, flags ...string) string {
	broker.T.Helper()
	return runApplyCommand(broker, brokertest.AdminToken, setup, flags...).RequireSuccess()
}

// requireApplyRefused requires that `broker apply` refuses setup and writes nothing, and returns its error output.
func requireApplyRefused(broker *brokertest.Broker, setup string) (stderr string) {
	broker.T.Helper()
	broker.RequireNoWrites(func() {
		stderr = runApplyCommand(broker, brokertest.AdminToken, setup).RequireExitCode(brokertest.ExitRefused)
	})
	return stderr
}

// requireExportChangesNothing applies the output of `broker export` with --prune, and returns that output.
func requireExportChangesNothing(broker *brokertest.Broker) string {
	broker.T.Helper()
	exported := broker.RunCLI(brokertest.AdminToken, "export").RequireSuccess()
	assert.Contains(broker.T, requireApplied(broker, exported, "--prune"), "0 added, 0 changed, 0 removed")
	return exported
}

func getLastApplyDetail(broker *brokertest.Broker) string {
	broker.T.Helper()
	return broker.QueryColumn[string]("SELECT detail FROM audit_events WHERE action = 'setup.applied' ORDER BY id DESC")[0]
}

func TestApply_RefusesOmissionThatEndsSessions(t *testing.T) {
	t.Parallel()
	for key, test := range map[string]struct{ omitted, stated, expectedDiff string }{
		"members": {
			"groups: [{ id: 10, path: acme }]", "groups: [{ id: 10, path: acme, members: {} }]",
			"- members.developer: developer",
		},
		"flows": {
			"projects: [{ id: 7, path: acme/web/shop }]", "projects: [{ id: 7, path: acme/web/shop, flows: [] }]",
			"- flows.triage: {id: 774,",
		},
	} {
		t.Run(key, func(t *testing.T) {
			t.Parallel()
			broker := brokertest.NewBroker(t)
			requireApplied(broker, test.omitted) // no session is open
			broker.ApplySetup(brokertest.BaseSetup)
			run := broker.StartRun("developer")
			broker.QueueSession("true")

			assert.Regexp(t, `line 1: the \w+ acme\S* omits "`+key+`".* open sessions \(2\)`,
				requireApplyRefused(broker, test.omitted))
			preview := requireApplied(broker, test.omitted, "--dry-run")
			assert.Contains(t, preview, test.expectedDiff)
			assert.Regexp(t, `(?s)ends +1 open session of triage in acme/web/shop: .*ends 2 open sessions.*--force`, preview)
			assert.True(t, broker.Introspect(run.Token).Active)

			assert.Contains(t, requireApplied(broker, test.stated), "The change ends 2 open sessions.")
			assert.False(t, broker.Introspect(run.Token).Active)

			broker.ApplySetup(brokertest.BaseSetup)
			run = broker.StartRun("colleague")
			requireApplied(broker, test.omitted, "--force")
			assert.False(t, broker.Introspect(run.Token).Active)
			assert.Contains(t, getLastApplyDetail(broker), ", forced; changed ")
		})
	}
}

func TestApply_AllowsOmissionIfStatedChangeEndsSameSessions(t *testing.T) {
	t.Parallel()
	broker := brokertest.NewBroker(t)
	broker.StartRun("developer")
	output := requireApplied(broker, "projects: [{ id: 7, path: acme/web/shop, archived: true }]")
	assert.Contains(t, output, "The change ends 1 open session.")
}

func TestApply_RefusesToPassTokensToAnotherPerson(t *testing.T) {
	t.Parallel()
	broker := brokertest.NewBroker(t)
	broker.GetToken("developer")
	const otherPerson = "users: [{ id: 101, username: other, email: other@example.com }]"
	assert.Contains(t, requireApplyRefused(broker, otherPerson), "live tokens of developer (1) would authenticate other")

	output := requireApplied(broker, "users: [{ id: 101, username: renamed, email: developer@example.com }]")
	assert.Regexp(t, `changed +user renamed \(1 live token\)\n +~ username: developer -> renamed\n`, output)
	assert.Contains(t, getLastApplyDetail(broker), "changed user renamed (username: developer -> renamed")

	broker.RunCLI(brokertest.AdminToken, "token", "revoke", "--user", "renamed").RequireSuccess()
	requireApplied(broker, otherPerson)
}

func TestApply_CountsRevokedTokens(t *testing.T) {
	t.Parallel()
	broker := brokertest.NewBroker(t)
	broker.GetToken("developer")
	broker.GetToken("chat-service")
	output := requireApplied(broker, "{}", "--prune")
	assert.Regexp(t, `(?s)removed +service chat-service \(1 live token\).*revokes 2 live tokens`, output)
}

func TestApply_AuditsNoValueThatCanBeSecret(t *testing.T) {
	t.Parallel()
	broker := brokertest.NewBroker(t)
	broker.ApplySetup(brokertest.BuildWorkerFlowSetup("command: [run, secret-1], env: { KEY: secret-2 }"))
	assert.Equal(t,
		"0 added, 1 changed, 0 removed; changed flow developer/v1 "+
			"(versions.1.0.0.command changed, versions.1.0.0.env.KEY added)",
		getLastApplyDetail(broker))
	broker.ApplySetup("flows: [{ id: 1, name: developer/v1, foundational: true, versions: [] }]")
	assert.NotContains(t, getLastApplyDetail(broker), "secret")
}

func TestApply_AppliesFilesAndDirectoriesAsOne(t *testing.T) {
	t.Parallel()
	broker := brokertest.NewBroker(t)
	directory := t.TempDir()
	teamFile := filepath.Join(directory, "team,a.yaml")
	require.NoError(t, os.WriteFile(teamFile, []byte("groups: [{ id: 30, path: team, members: { new: owner } }]"), 0o600))

	output := requireApplied(broker, newUserSetup, "-f", directory)
	assert.Regexp(t, `added +user new\nadded +group team\n`, output)

	duplicate := runApplyCommand(broker, brokertest.AdminToken, "groups: [{ id: 30, path: other }]", "-f", teamFile)
	assert.Contains(t, duplicate.RequireExitCode(brokertest.ExitRefused), teamFile+": line 1: id 30 is already used on")
	requireExportChangesNothing(broker)
}

func TestExport_OfEveryReleaseChangesNothing(t *testing.T) {
	t.Parallel()
	directories, err := filepath.Glob(filepath.Join(dumpsDirectory, "*"))
	require.NoError(t, err)
	require.NotEmpty(t, directories)
	for _, directory := range directories {
		assert.Contains(t, requireExportChangesNothing(startBrokerFromDump(t, directory)), "path: acme/web/shop")
	}
}

func TestApply_ChecksIDsInGitLab(t *testing.T) {
	t.Parallel()
	fixture := brokertest.NewGitLabFixture(t, brokertest.DisableGitLabCacheFlag)
	for setup, expected := range map[string]string{
		"projects: [{ id: 8, path: acme/web/shop }]":  `the project "acme/web/shop" has the id 7 in GitLab, not 8`,
		"projects: [{ id: 77, path: acme/web/shop }]": "has the id 7 in GitLab, not 77",
		"projects: [{ id: 8, path: acme/typo }]":      `the project that this entry identifies is "acme/docs"`,
		"projects: [{ path: acme/typo }]":             `GitLab has no project "acme/typo"`,
		"groups: [{ id: 12, path: acme/web }]":        "has the id 11 in GitLab, not 12",
	} {
		assert.Contains(t, requireApplyRefused(fixture.Broker, setup), expected)
	}

	const withoutIDs = "projects: [{ path: acme/web/shop, duo: false, flows: [{ flow: triage, version: 1.0.0 }] }]"
	requireApplied(fixture.Broker, withoutIDs)
	brokertest.RequireReason(t, startInShop(fixture, "developer"), brokerv1.Reason_DUO_DISABLED)
	assert.Contains(t, requireApplied(fixture.Broker, withoutIDs), "0 added, 0 changed, 0 removed")

	fixture.ApplySetup(brokertest.BuildGitLabGroupSetup("settings: { seats: [developer] }"))
	assert.Contains(t, requireExportChangesNothing(fixture.Broker), "seats: [developer]")
	output := requireApplied(fixture.Broker, brokertest.BuildGitLabGroupSetup("settings: { seats: [maintainer] }"))
	assert.Regexp(t, `- settings.seats: developer\n +\+ settings.seats: maintainer`, output)
}

func TestApply_ReplacesEntryWithWrongGitLabID(t *testing.T) {
	t.Parallel()
	fixture := brokertest.NewGitLabFixture(t, brokertest.DisableGitLabCacheFlag)
	const storedProject = "projects: [{ id: 8, path: acme/docs }]"
	fixture.ApplySetup(storedProject)
	fixture.GitLab.PutGroup(gitlabtest.Group{ID: 110, Path: "acme"})
	fixture.GitLab.PutProject(gitlabtest.Project{ID: 8, Path: "acme/old-docs"})
	fixture.GitLab.PutProject(gitlabtest.Project{ID: 88, Path: "acme/docs"})
	assert.Contains(t, requireApplyRefused(fixture.Broker, storedProject), "has the id 88 in GitLab, not 8")

	output := requireApplied(fixture.Broker, strings.Replace(brokertest.BuildGitLabGroupSetup(""), "id: 10, ", "", 1))
	assert.Regexp(t, `(?s)added +group acme\n.*changed +flow triage.*removed +group acme\n`, output)
	assert.Contains(
		t,
		requireApplied(fixture.Broker, "projects: [{ id: 88, path: acme/docs }]"),
		"1 added, 0 changed, 1 removed",
	)
	require.NoError(t, startInShop(fixture, "developer"))
	requireExportChangesNothing(fixture.Broker)
}

func TestApply_AppliesOnlyStatedRemovalsDuringGitLabOutage(t *testing.T) {
	t.Parallel()
	fixture := brokertest.NewGitLabFixture(t, brokertest.DisableGitLabCacheFlag)
	fixture.StartRun("developer")
	fixture.GitLab.Intercept(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		w.WriteHeader(http.StatusServiceUnavailable)
	})
	for _, setup := range []string{"groups: [{ id: 10, path: acme }]", "projects: [{ id: 8, path: acme/docs }]"} {
		_, err := fixture.NewAdminClient().Admin.Apply(t.Context(), &brokerv1.ApplyRequest{Content: []byte(setup)})
		brokertest.RequireReason(t, err, brokerv1.Reason_DEPENDENCY_UNAVAILABLE)
	}
	output := requireApplied(fixture.Broker, "groups: [{ id: 10, path: acme, flows: [] }]")
	assert.Contains(t, output, "Its effect on 1 open session is unknown")
}
