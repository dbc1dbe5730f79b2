package setup_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	brokerv1 "example.com/broker/gen/broker/v1"
	brokererrors "example.com/broker/internal/errors"
	"example.com/broker/internal/setup"
)

// getRefusalMessage applies content after minimalFile, requires a refusal, and returns its message.
func getRefusalMessage(t *testing.T, content string) string {
	t.Helper()
	_, err := applyFile(applyFiles(t, minimalFile), content, false)
	require.Equal(t, brokerv1.Reason_INVALID_ARGUMENT, brokererrors.GetReason(err), "error: %v", err)
	return err.Error()
}

// Each prefix opens an entry, so that the text after it is on line 3.
const (
	userPrefix     = "users:\n- {id: 20, username: eve, email: eve@example.com,\n  "
	accountPrefix  = "service_accounts:\n- {id: 20, username: eve, email: eve@example.com,\n  "
	servicePrefix  = "services:\n- {name: chat, can: [admin],\n  "
	flowPrefix     = "flows:\n- {id: 20, name: new, foundational: true,\n  "
	versionPrefix  = "flows:\n- {id: 20, name: new, foundational: true, versions: [{version: v1,\n  "
	groupPrefix    = "groups:\n- {id: 20, path: other,\n  "
	projectPrefix  = "projects:\n- {id: 20, path: acme/new,\n  "
	consumerPrefix = "projects:\n- {id: 20, path: acme/new, flows: [{id: 21, flow: review, version: v1,\n  "
)

const roleList = "[guest, planner, reporter, security_manager, developer, maintainer, owner]"

var invalidFiles = []struct{ name, content, expected string }{
	{"empty", "# nothing\n", "the file is empty"},
	{"two documents", "users: []\n---\nflows: []", "line 3: expected one YAML document"},
	{"tab", "users:\n\t- id: 1", "line 2: a tab"},
	{"no-break space", "users:\n- id:\u00a020\n  name: a", "not a no-break space"},
	{"Latin-1", "users:\n- name: Ren\xe9e\n", "not valid UTF-8"},
	{"unclosed list", "users: [\n  a,\n  b\nflows: []", "begins on line 1"},
	{"unknown anchor", "\nusers: *nobody", "line 2: "},
	{"list at the top", "- a", "line 1: expected a mapping"},
	{"scalar for a list", "\nusers: ada", "line 2: expected a list"},
	{"scalar for an allowlist", servicePrefix + "flows: review}", "line 3: expected a list"},
	{"list for a scalar", userPrefix + "name: [a]}", "line 3: expected a scalar value, got a list"},
	{"NUL", userPrefix + `name: "a\0"}`, "line 3: a value must not contain a NUL"},

	{"unknown key at the top", "\npeople: []", `line 2: unknown key "people"`},
	{"unknown key of a user", userPrefix + "composite_identity: true}", `line 3: unknown key "composite_identity"`},
	{"unknown key of a version", versionPrefix + "cmd: []}]}", `line 3: unknown key "cmd"`},
	{"unknown key of settings", groupPrefix + "settings: {seat: []}}", `line 3: unknown key "seat"`},
	{"unknown key without a value", projectPrefix + "archive: }", `line 3: unknown key "archive"`},
	{"unknown key in a merge", projectPrefix + "<<: {plan: free}}", `line 3: unknown key "plan"`},
	{"duplicate key at the top", "users: []\nusers: []", `line 2: key "users" is already used on line 1`},
	{"duplicate key in an entry", userPrefix + "id: 21}", `line 3: key "id" is already used on line 2`},
	{
		"duplicate member",
		groupPrefix + "members: {ada: guest,\n  ada: owner}}",
		`line 4: key "ada" is already used on line 3`,
	},
	{
		"duplicate key through an alias",
		versionPrefix + "env: {&a A: x,\n  *a : y}}]}",
		`line 4: key "A" is already used on line 3`,
	},
	{
		"duplicate member by case",
		groupPrefix + "members: {ada: guest, ADA: owner}}",
		`line 3: members contains "ada" twice`,
	},

	{
		"duplicate id of a user",
		userPrefix + "}\nservice_accounts: [{id: 20, username: b, email: b@c}]",
		"line 4: id 20 is already used on line 2",
	},
	{
		"duplicate id of a flow",
		flowPrefix + "}\n- {id: 20, name: b, foundational: true}",
		"line 4: id 20 is already used on line 2",
	},
	{"duplicate id of a group", groupPrefix + "}\n- {id: 20, path: b}", "line 4: id 20 is already used on line 2"},
	{
		"duplicate id of a project",
		projectPrefix + "}\n- {id: 20, path: acme/b}",
		"line 4: id 20 is already used on line 2",
	},
	{
		"duplicate id of a consumer",
		consumerPrefix + "}]}\n- {id: 22, path: acme/b, flows: [{id: 21, flow: review, version: v1}]}",
		"line 4: id 21 is already used on line 2",
	},
	{
		"id of a retained consumer",
		projectPrefix + "flows: [{id: 9, flow: review, version: v1}]}",
		"line 3: id 9 already enables a flow",
	},
	{
		"duplicate service",
		servicePrefix + "}\n- {name: CHAT, can: [audit]}",
		`line 4: service "CHAT" is already defined on line 2`,
	},
	{
		"duplicate version",
		versionPrefix + "}, {version: v1}]}",
		`line 3: version "v1" is already defined in the flow "new"`,
	},
	{
		"duplicate flow enabled",
		consumerPrefix + "}, {id: 22, flow: review, version: v2}]}",
		`line 3: flow "review" is already enabled`,
	},
	{
		"username of a retained user",
		"users:\n- {id: 20, username: ADA, email: a@b}",
		`line 2: ids 1 and 20 both have the username "ADA"`,
	},
	{
		"name of a retained flow",
		"flows:\n- {id: 20, name: Review, group: acme}",
		`line 2: ids 3 and 20 both have the name "Review"`,
	},
	{"path of a retained group", "groups:\n- {id: 20, path: Acme}", `line 2: groups 5 and 20 both have the path "Acme"`},
	{
		"path of a retained project",
		"projects:\n- {id: 20, path: acme/web/Shop}",
		"line 2: ids 7 and 20 both have the path",
	},
	{
		"project on a group's path",
		"projects:\n- {id: 20, path: acme/web}",
		"line 2: project 20 and group 6 both have the path",
	},
	{
		"group on a project's path",
		"groups:\n- {id: 20, path: acme/web/shop}",
		"line 2: project 7 and group 20 both have the path",
	},

	{"unknown member", groupPrefix + "members: {eve: guest}}", `line 3: there is no user or service account "eve"`},
	{"unknown seat", groupPrefix + "settings: {seats: [eve]}}", `line 3: there is no user or service account "eve"`},
	{"unknown account", consumerPrefix + "service_account: eve}]}", `line 3: there is no user or service account "eve"`},
	{"unknown flow to allow", groupPrefix + "settings: {foundational_allowlist: [x]}}", `line 3: there is no flow "x"`},
	{
		"unknown flow to enable",
		projectPrefix + "flows: [{id: 21, flow: x, version: v1}]}",
		`line 3: there is no flow "x"`,
	},
	{"unknown flow for a service", servicePrefix + "flows: [x]}", `line 3: there is no flow "x"`},
	{"unknown group for a service", servicePrefix + "groups: [x]}", `line 3: there is no group "x"`},
	{"unknown publisher", flowPrefix + "group: x}", `line 3: there is no group "x"`},
	{"unknown parent", "projects:\n- {id: 20, path: x/y}", `line 2: there is no group "x"`},
	{"group under itself", "groups:\n- {id: 5, path: acme/web/acme}", `line 2: there is no group "acme/web"`},

	{"missing id", "users:\n- {username: eve, email: a@b}", `line 2: user requires a value for "id"`},
	{"missing email", "users:\n- {id: 20, username: eve}", `line 2: user requires a value for "email"`},
	{
		"missing publisher",
		"flows:\n- {id: 20, name: new}",
		`line 2: restricted or non-foundational flow requires a value for "group"`,
	},
	{"missing permissions", "services:\n- {name: chat}", `line 2: service requires a value for "can"`},
	{"missing groups", "services:\n- {name: chat, can: [work]}", `line 2: service requires a value for "groups"`},
	{"id zero", "groups:\n- {id: 0, path: x}", `line 2: id must be an integer from 1 to 9007199254740991, got "0"`},
	{
		"id beyond JSON",
		"groups:\n- {id: 9007199254740992, path: x}",
		`line 2: id must be an integer from 1 to 9007199254740991, got "9007199254740992"`,
	},
	{"invalid boolean", userPrefix + "blocked: maybe}", `line 3: blocked must be true or false, got "maybe"`},
	{
		"invalid role",
		groupPrefix + "members: {ada: boss}}",
		"line 3: members.ada must be one of " + roleList + `, got "boss"`,
	},
	{
		"invalid runner",
		consumerPrefix + "runner: me}]}",
		`line 3: runner must be one of [worker, gitlab_ci, caller], got "me"`,
	},
	{"invalid git name", userPrefix + "name: a <b>}", `line 3: name must be one line without < and >, got "a <b>"`},
	{
		"invalid path",
		"groups:\n- {id: 20, path: acme/..}",
		`line 2: path must be names of letters, digits, _ . and -, separated by /, got "acme/.."`,
	},
	{
		"name too long",
		userPrefix + "name: " + strings.Repeat("a", 1025) + "}",
		"line 3: name must be at most 1024 bytes, got 1025",
	},
	{
		"timeout without a unit",
		versionPrefix + "timeout: 60}]}",
		`line 3: timeout must be a duration from 1s to 24h, such as 90m, got "60"`,
	},
	{
		"timeout too long",
		versionPrefix + "timeout: 24h1s}]}",
		`line 3: timeout must be a duration from 1s to 24h, such as 90m, got "24h1s"`,
	},
	{
		"reserved env",
		versionPrefix + "env: {GITLAB_TOKEN: x}}]}",
		`line 3: env must not contain the reserved variable name "GITLAB_TOKEN"`,
	},
	{
		"reserved secret_env",
		versionPrefix + "secret_env: [broker_token]}]}",
		`line 3: secret_env must not contain the reserved variable name "broker_token"`,
	},
	{
		"gitlab_token_env without the prefix",
		accountPrefix + "gitlab_token_env: BROKER_SECRET}",
		"line 3: gitlab_token_env must be",
	},
	{
		"user as service_account",
		consumerPrefix + "service_account: ada}]}",
		`line 3: service_account must be a service account, got the user "ada"`,
	},
	{"service in a subgroup", servicePrefix + "groups: [acme/web]}", "line 3: groups of a service must be top-level"},
	{
		"subgroup with a plan",
		"groups:\n- {id: 6, path: acme/web, plan: free}",
		`line 2: plan, settings and mcp_servers are valid only in a top-level group, not in "acme/web"`,
	},
	{
		"project without a group",
		"projects:\n- {id: 20, path: shop}",
		`line 2: path of a project must have the form group/project, got "shop"`,
	},

	{"null flows of a service", servicePrefix + "flows: null}", "line 3: flows must not be null"},
	{"null role", groupPrefix + "members: {env: }}", "members.env must be one of " + roleList + `, got ""`},
	{"null entry", "users:\n-\n", "line 2: a list item is null"},
	{"null in a command", versionPrefix + "command: [ls, ~]}]}", "line 3: a list item is null"},
	{"null in an allowlist", servicePrefix + "flows: [null]}", "line 3: a list item is null"},
	{"null as a member", groupPrefix + "members: {null: owner}}", "line 3: a key is null"},
	{"null as a key", userPrefix + "~: x}", "line 3: a key is null"},
}

func TestResolve_ReportsProblemWithLineNumber(t *testing.T) {
	t.Parallel()
	for _, file := range invalidFiles {
		t.Run(file.name, func(t *testing.T) {
			t.Parallel()
			assert.Contains(t, getRefusalMessage(t, file.content), file.expected)
		})
	}
}

func TestParse_CountsLinesInUTF16WithCRLF(t *testing.T) {
	t.Parallel()
	content := encodeUTF16(t, replacePairs(t, userPrefix+"blocked: maybe}", "\n", "\r\n"), unicode.LittleEndian)
	assert.Contains(t, getRefusalMessage(t, content), "line 3: blocked")
}

func TestResolve_ReportsFirstFiftyProblemsInLineOrder(t *testing.T) {
	t.Parallel()
	actual := getRefusalMessage(t, "groups:\n"+strings.Repeat("- {path: x}\n", 60))
	assert.Contains(t, actual, "line 9: group requires a value for \"id\"\nline 10: ")
	assert.Contains(t, actual, "line 51: group requires a value for \"id\"\nand 10 more")
}

func TestParse_ReportsEachDuplicateKeyOnce(t *testing.T) {
	t.Parallel()
	actual := getRefusalMessage(t, strings.Repeat("users: []\n", 101))
	assert.Contains(t, actual, "and 50 more", "expected one problem per duplicate, not one per pair of keys")
}

func TestResolve_RejectsFileThatExceedsResourceLimits(t *testing.T) {
	t.Parallel()
	var aliases, merges, groups strings.Builder
	for i := 1; i <= 80; i++ {
		fmt.Fprintf(&aliases, "- &a%d [*a%d, *a%[2]d]\n", i, i-1)
		fmt.Fprintf(&merges, "- &a%d {<<: [*a%d, *a%[2]d]}\n", i, i-1)
		fmt.Fprintf(&groups, "- {id: %d, path: g%s}\n", 100+i, strings.Repeat("/g", i-1))
	}
	for name, file := range map[string]struct{ content, expected string }{
		"aliases": {"users:\n- &a0 [x]\n" + aliases.String(), "aliases in the file expand to more than"},
		"merges":  {"users:\n- &a0 {id: 1}\n" + merges.String(), "aliases in the file expand to more than"},
		"aliased long string": {
			"users: [&a " + strings.Repeat("x", 1<<18) + strings.Repeat(", *a", 2000) + "]",
			"aliases in the file expand to more than",
		},
		"cyclic merge":    {"users:\n- &a {<<: *a}", "line 2: merge-key: cyclic"},
		"nested brackets": {"users: " + strings.Repeat("[", 100_000), "depth"},
		"nested dashes":   {"users:\n" + strings.Repeat("- ", 100_000), "depth"},
		"nested groups":   {"groups:\n" + groups.String(), "line 23: path of a group must have at most 21 segments"},
		"too many bytes":  {strings.Repeat("#", setup.MaxBytes+1), "larger than 64 MiB"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			assert.Contains(t, getRefusalMessage(t, file.content), file.expected)
		})
	}
}

func TestResolve_DoesNotQuoteSecretGivenAsVariableName(t *testing.T) {
	t.Parallel()
	for _, content := range []string{
		accountPrefix + "gitlab_token_env: glpat-hunter2}",
		versionPrefix + "secret_env: [MODEL_KEY=hunter2]}]}",
		versionPrefix + "env: {MODEL_KEY=hunter2: a}}]}",
	} {
		_, err := applyFile(applyFiles(t, everyKeyFile), content, false)
		if assert.ErrorContains(t, err, "must be an environment variable name", content) {
			assert.NotContains(t, err.Error(), "hunter2")
		}
	}
}
