package setup_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v4"

	"example.com/broker/examples"
	"example.com/broker/internal/directory"
	"example.com/broker/internal/setup"
)

// requireRoundTrip exports entries, requires that the output recreates them in an empty directory, and returns it.
func requireRoundTrip(t *testing.T, entries *directory.Entries) string {
	t.Helper()
	exported, err := setup.Export(entries, nil)
	require.NoError(t, err)
	actual, err := applyFile(directory.NewEntries(), exported, false)
	require.NoError(t, err, exported)
	require.Equal(t, entries, actual, exported)
	return exported
}

// collectDeclaredKeys records in isPresent whether node has each key of entryType and of the types beneath it.
func collectDeclaredKeys(entryType reflect.Type, node *yaml.Node, isPresent map[string]bool) {
	if entryType.Kind() == reflect.Pointer {
		entryType = entryType.Elem()
	}
	if entryType.Kind() == reflect.Slice {
		for _, item := range node.Content {
			collectDeclaredKeys(entryType.Elem(), item, isPresent)
		}
		return
	}
	for field := range entryType.Fields() {
		name := field.Tag.Get("yaml")
		if name == ",inline" {
			collectDeclaredKeys(field.Type, node, isPresent)
		} else if name != "" {
			key := entryType.Name() + "." + name
			value := findMappingValue(node, name)
			isPresent[key] = isPresent[key] || value != nil
			if value != nil && field.Tag.Get("section") != "" {
				collectDeclaredKeys(field.Type, value, isPresent)
			}
		}
	}
}

func findMappingValue(mapping *yaml.Node, key string) *yaml.Node {
	for pair := range slices.Chunk(mapping.Content, 2) {
		if pair[0].Value == key {
			return pair[1]
		}
	}
	return nil
}

func TestExport_HasEveryKey(t *testing.T) {
	t.Parallel()
	var document yaml.Node
	require.NoError(t, yaml.Load([]byte(requireRoundTrip(t, applyFiles(t, everyKeyFile))), &document))
	isPresent := map[string]bool{}
	collectDeclaredKeys(reflect.TypeFor[setup.File](), document.Content[0], isPresent)

	require.Greater(t, len(isPresent), 60)
	maps.DeleteFunc(isPresent, func(_ string, isPresent bool) bool { return isPresent })
	assert.Empty(t, isPresent, "add these keys to testdata/every_key.yaml and to export_entries.go")
}

func TestExport_OmitsDefaultsThatAreNotLocked(t *testing.T) {
	t.Parallel()
	entries := applyFiles(
		t,
		minimalFile,
		"groups: [{id: 5, path: acme, plan: ultimate, settings: {duo: true, seats: []}}]",
	)
	assert.Equal(t, `users:
  - {id: 1, username: ada, email: ada@example.com}

service_accounts:
  - {id: 2, username: bot, email: bot@example.com}

services:
  - name: ops
    can: [admin]

flows:
  - id: 3
    name: review
    group: acme
    versions:
      - {version: v1}

groups:
  - id: 5
    path: acme
    settings:
      duo: true
      seats: []
  - {id: 6, path: acme/web}

projects:
  - id: 7
    path: acme/web/shop
    flows:
      - {id: 9, flow: review, version: v1}
`, requireRoundTrip(t, entries))
}

func TestExport_RoundTripsExampleEmptyAndLargeSetups(t *testing.T) {
	t.Parallel()
	requireRoundTrip(t, applyFiles(t, string(examples.Setup)))
	requireRoundTrip(t, directory.NewEntries())
	requireRoundTrip(t, applyFiles(t, buildLargeSetup(1200, "developer")))
}

// buildLargeSetup returns a setup of userCount users, who have role in the group acme.
func buildLargeSetup(userCount int, role string) string {
	var users, members strings.Builder
	for id := 1; id <= userCount; id++ {
		fmt.Fprintf(&users, "{id: %d, username: u%[1]d, email: u%[1]d@example.com},", id)
		fmt.Fprintf(&members, "u%d: %s,", id, role)
	}
	return "users: [" + users.String() + "]\ngroups: [{id: 5, path: acme, members: {" + members.String() + "}}]"
}

func TestExport_RoundTripsRandomSetups(t *testing.T) {
	t.Parallel()
	fragments := []string{
		"a",
		"b c",
		" ",
		"\n",
		"\n",
		"\t",
		"\r",
		"#",
		": ",
		"- ",
		"---",
		"'",
		`"`,
		`\`,
		"~",
		"null",
		"no",
		"010",
		"1.10",
		"<<",
		"!",
		"&",
		"*",
		"|",
		">",
		"%",
		"@",
		",",
		"[",
		"}",
		"?",
		"=",
		"é",
		"🦊",
		"\u00a0",
		"\u2028",
		"\ufeff",
		"\x1b",
	}
	names := []string{"null", "true", "No", "1e3", "010", "0x1F", "2024-01-01", "_", "Ada"}
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		generateText := func() string {
			var text strings.Builder
			for range random.IntN(6) {
				text.WriteString(fragments[random.IntN(len(fragments))])
			}
			encoded, err := json.Marshal(text.String())
			require.NoError(t, err)
			return strings.ReplaceAll(string(encoded), "\ufeff", `\ufeff`)
		}
		choose := func(options ...string) string { return options[random.IntN(len(options))] }
		name := `"` + choose(names...) + `"`
		content := replacePairs(t, everyKeyFile,
			"Ada", name,
			"|\n      Reads.\n      Comments.", generateText(),
			`[sh, -c, "true"]`, "["+generateText()+", "+generateText()+"]",
			`LEVEL: "010"`, "LEVEL: "+generateText(),
			"90m", choose("1s", "10s", "10m", "1h", "1h10m", "1h0m10s", "1.5s", "20h"),
			"seats: [Ada]", choose("", "seats: []", "seats: ["+name+"]"),
			"      duo: false", choose("", "      duo: true", "      duo: false"),
			"own_flows_only: true", choose("", "own_flows_only: false"),
			"tools: [list_duo_sessions]", choose("", "tools: []"),
			"id: 9, ", choose("", "id: 9, "),
		)
		requireRoundTrip(t, applyFiles(t, content))
	}
}

func TestExport_OmitsWhatGitLabSupplies(t *testing.T) {
	t.Parallel()
	exported, err := setup.Export(applyFiles(t, everyKeyFile), map[int64]string{1: "renamed"})
	require.NoError(t, err)
	assert.NotRegexp(t, `\b(users|members|visibility|archived):`, exported)
	assert.Contains(t, exported, "seats: [renamed]")
}
