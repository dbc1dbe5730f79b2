package directory

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/broker/internal/access"
	"example.com/broker/internal/platform/postgres/store"
	"example.com/broker/internal/tool"
)

func TestEntries_RoundTripKeepsNullAndEmptyLists(t *testing.T) {
	t.Parallel()
	entries := newTestEntries()
	entries.Groups[acmeID].Settings.Seats = access.IDAllowlist{} // FoundationalAllowlist stays nil
	entries.Flows[triageID].Tools = []tool.ConfiguredName{}      // the tools of review stay nil
	entries.Services["chat"] = &access.Service{Name: "Chat", Flows: access.IDAllowlist{}}
	entries.Services["worker"] = &access.Service{Name: "worker"}
	upserts := CompareEntries(NewEntries(), entries).upserts

	decoded := NewEntries()
	for i, kind := range upserts.Kinds {
		row := store.DirectoryEntry{Kind: kind, Key: upserts.Keys[i], Definition: upserts.Definitions[i]}
		require.NoError(t, decoded.decodeRow(row))
	}
	compactAccounts(decoded.Accounts)

	assert.Equal(t, entries, decoded)
}

func TestDecodeRow_RejectsUnknownKind(t *testing.T) {
	t.Parallel()
	err := NewEntries().decodeRow(store.DirectoryEntry{Kind: "trigger", Key: "1", Definition: []byte("{}")})
	assert.ErrorContains(t, err, `unknown kind "trigger"`)
}
