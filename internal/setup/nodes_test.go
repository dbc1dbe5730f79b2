package setup_test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"example.com/broker/internal/setup"
)

func TestParse_RejectsTags(t *testing.T) {
	t.Parallel()
	for content, expectedTag := range map[string]string{
		versionPrefix + "env: {A: !ENV FOO}}]}":            "!ENV",
		versionPrefix + "env: {!ENV FOO: a}}]}":            "!ENV",
		versionPrefix + "env: !merge {A: b}}]}":            "!merge",
		versionPrefix + "command: !reference [a, b]}]}":    "!reference",
		versionPrefix + "command: [sh, -c, ! grep a b]}]}": "!",
		versionPrefix + "command: [!!binary bHM=]}]}":      "!!binary",
		servicePrefix + "flows: [!ENV review]}":            "!ENV",
		"\n\nusers: !include users.yaml":                   "!include",
		"\n\n!setup {users: []}":                           "!setup",
	} {
		expected := fmt.Sprintf(
			"line 3: YAML tags are not supported; quote a string that begins with !, got %q",
			expectedTag,
		)
		assert.Contains(t, getRefusalMessage(t, content), expected, content)
	}
}

func TestParse_AcceptsCoreTagsAndQuotedExclamationMark(t *testing.T) {
	t.Parallel()
	actual := applyFiles(t, versionPrefix+`draft: !!bool true, command: !!seq [!!str 1, "!ENV FOO"]}]}`)
	assert.Equal(t, []string{"1", "!ENV FOO"}, actual.Flows[20].Versions[0].Command)
}

func TestParse_RejectsNullValues(t *testing.T) {
	t.Parallel()
	for _, null := range []string{"", "~", "null", "!!null ''", "*null"} {
		for format, key := range map[string]string{
			userPrefix + "blocked: %s }":                         "blocked",
			accountPrefix + "composite_identity: %s }":           "composite_identity",
			flowPrefix + "enabled: %s }":                         "enabled",
			flowPrefix + "tools: %s }":                           "tools",
			versionPrefix + "timeout: %s }]}":                    "timeout",
			versionPrefix + "env: {LANG: %s }}]}":                "LANG",
			groupPrefix + "settings: %s }":                       "settings",
			groupPrefix + "settings: {seats: %s }}":              "seats",
			groupPrefix + "tool_rules: %s }":                     "tool_rules",
			groupPrefix + "tool_rules: {run_command: %s }}":      "run_command",
			groupPrefix + "members: {ada: %s }}":                 "ada",
			consumerPrefix + "runner: %s }]}":                    "runner",
			projectPrefix + "<<: {archived: %s }}":               "archived",
			projectPrefix + "duo: %s , <<: {duo: false}}":        "duo",
			projectPrefix + "<<: %s , visibility: internal}":     "",
			versionPrefix + "env: {MODEL_KEY=hunter2: %s }}]}\n": "",
		} {
			actual := getRefusalMessage(t, "services: &null\n"+fmt.Sprintf(format, null))
			if key == "" {
				assert.Contains(t, actual, "line 4: a key has no value")
			} else {
				assert.Contains(t, actual, fmt.Sprintf("line 4: key %q has no value", key))
			}
			assert.NotContains(t, actual, "hunter2")
		}
	}
}

func TestResolve_RejectsNullVariableNamedLikeNullableKey(t *testing.T) {
	t.Parallel()
	assert.Contains(t, getRefusalMessage(t, versionPrefix+"env: {command: }}]}"), `key "command" has no value`)
}

func TestParse_RejectsEachBlankScalarWithItsLine(t *testing.T) {
	t.Parallel()
	scalarLinePattern := regexp.MustCompile(`^([ -]*(\w+):) [^\[{|>]`)
	lines := strings.Split(everyKeyFile, "\n")
	for index, line := range lines {
		match := scalarLinePattern.FindStringSubmatch(line)
		if match == nil || match[2] == "description" {
			continue
		}
		_, err := setup.Parse([]byte(strings.Join(slices.Concat(lines[:index], match[1:2], lines[index+1:]), "\n")))
		assert.ErrorContains(t, err, fmt.Sprintf("line %d: key %q has no value", index+1, match[2]))
	}
}

func TestParse_NullCollectionIsEmpty(t *testing.T) {
	t.Parallel()
	assert.Equal(t, applyFiles(t, minimalFile), applyFiles(t, replacePairs(t, minimalFile,
		"name: review,", "name: review, description: ,",
		"path: acme}", "path: acme, members: null, flows: ~, mcp_servers: }",
		"[{version: v1}]", "[{version: v1, env: null, command: null, secret_env: }]"), "users:\nprojects:\n"))
}
