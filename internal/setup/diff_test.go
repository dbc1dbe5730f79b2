package setup_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/broker/internal/directory"
	"example.com/broker/internal/setup"
)

// listDiffLines returns one line for each field that differs between the setups oldContent and newContent.
func listDiffLines(t *testing.T, oldContent, newContent string) []string {
	t.Helper()
	differ := setup.Differ{Before: applyFiles(t, oldContent), After: applyFiles(t, newContent)}
	var lines []string
	for _, label := range directory.CompareEntries(differ.Before, differ.After).Changed {
		for _, change := range differ.CompareEntry(label).Fields {
			lines = append(lines, fmt.Sprintf("%s %s: %s -> %s", label.Name, change.Field, change.Old, change.New))
		}
	}
	return lines
}

func TestCompareEntry_ReportsChangedFields(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		pairs    []string
		expected []string
	}{
		"rename":      {[]string{"Ada", "Eve"}, []string{"Eve username: Ada -> Eve"}},
		"moved group": {[]string{"acme/web", "acme/app"}, []string{"acme/app path: acme/web -> acme/app"}},
		"default":     {[]string{"    archived: true\n", ""}, []string{"acme/web/shop archived: true -> false"}},
		"role": {[]string{"Ada: owner", "bot: guest"}, []string{
			"acme/web/shop members.Ada: owner -> ", "acme/web/shop members.bot:  -> guest",
		}},
		"allowlist item":    {[]string{"seats: [Ada]", "seats: []"}, []string{"acme settings.seats: Ada -> "}},
		"omitted allowlist": {[]string{"seats: [Ada]", ""}, []string{"acme settings.seats: [Ada] -> (all)"}},
		"nested key": {[]string{`"010"`, `"a\nb"`, "runner: caller", "runner: worker"}, []string{
			`review versions.1.10.env.LEVEL: 010 -> "a\nb"`, "acme/web/shop flows.review.runner: caller -> worker",
		}},
		"removed consumer": {[]string{"{ id: 8, flow: base, version: v2, runner: gitlab_ci }", ""}, []string{
			"acme flows.base: {id: 8, flow: base, version: v2, runner: gitlab_ci} -> ",
		}},
		"same username with another ID": {[]string{"id: 1, ", "id: 100, "}, []string{
			"acme members.Ada:  -> developer", "acme members.Ada (removed): developer -> ",
			"acme settings.seats:  -> Ada", "acme settings.seats: Ada (removed) -> ",
			"acme/web/shop members.Ada:  -> owner", "acme/web/shop members.Ada (removed): owner -> ",
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			assert.Equal(t, test.expected, listDiffLines(t, everyKeyFile, replacePairs(t, everyKeyFile, test.pairs...)))
		})
	}
}

func TestCompareEntry_ReportsStatedDefault(t *testing.T) {
	t.Parallel()
	locked := replacePairs(t, minimalFile, "path: acme}", "path: acme, settings: {duo: true}}")
	assert.Equal(t, []string{"acme settings.duo:  -> true"}, listDiffLines(t, minimalFile, locked))
}

func TestCompareEntry_LimitsChangesPerKey(t *testing.T) {
	t.Parallel()
	differ := setup.Differ{
		Before: applyFiles(t, buildLargeSetup(100, "developer")),
		After:  applyFiles(t, replacePairs(t, buildLargeSetup(100, "guest"), "path: acme", "path: acme, plan: free")),
	}
	actual := differ.CompareEntry(directory.EntryLabel{Kind: directory.KindGroup, ID: 5})
	require.Len(t, actual.Fields, 21)
	assert.Equal(t, "plan", actual.Fields[20].Field)
	assert.Equal(t, 80, actual.OmittedCount)
}
