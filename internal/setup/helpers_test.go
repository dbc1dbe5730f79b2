package setup_test

import (
	_ "embed"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"example.com/broker/internal/access"
	"example.com/broker/internal/directory"
	"example.com/broker/internal/setup"
	"example.com/broker/internal/tool"
)

//go:embed testdata/every_key.yaml
var everyKeyFile string

// minimalFile has an entry of each kind, with only its required keys.
const minimalFile = `
users: [{id: 1, username: ada, email: ada@example.com}]
service_accounts: [{id: 2, username: bot, email: bot@example.com}]
services: [{name: ops, can: [admin]}]
flows: [{id: 3, name: review, group: acme, versions: [{version: v1}]}]
groups: [{id: 5, path: acme}, {id: 6, path: acme/web}]
projects: [{id: 7, path: acme/web/shop, flows: [{id: 9, flow: review, version: v1}]}]
`

var catalog = tool.NewCatalog(slices.Concat(tool.SessionTools, tool.GitLabTools), tool.NativeTools)

type levelsByID = map[int64]access.Level

// applyFile parses content and resolves it against stored.
func applyFile(stored *directory.Entries, content string, prune bool) (*directory.Entries, error) {
	file, err := setup.Parse([]byte(content))
	if err != nil {
		return nil, err
	}
	return file.Resolve(stored, setup.Options{Prune: prune, Tools: catalog})
}

// applyFiles applies contents in order to an empty directory, and requires each to be valid.
func applyFiles(t *testing.T, contents ...string) *directory.Entries {
	t.Helper()
	entries := directory.NewEntries()
	for _, content := range contents {
		var err error
		entries, err = applyFile(entries, content, false)
		require.NoError(t, err)
	}
	return entries
}

// replacePairs applies the old and new strings in pairs to content, and requires each old string to be present.
func replacePairs(t *testing.T, content string, pairs ...string) string {
	t.Helper()
	for pair := range slices.Chunk(pairs, 2) {
		require.Contains(t, content, pair[0])
	}
	return strings.NewReplacer(pairs...).Replace(content)
}

// encodeUTF16 returns content in UTF-16 with a byte order mark.
func encodeUTF16(t *testing.T, content string, order unicode.Endianness) string {
	t.Helper()
	encoded, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(content)
	require.NoError(t, err)
	return encoded
}
