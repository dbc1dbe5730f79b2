package directory

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"example.com/broker/internal/access"
)

func TestCompareEntries_ClassifiesEachEntry(t *testing.T) {
	t.Parallel()
	before := newTestEntries()
	after := before.Clone()
	after.Services["chat"] = &access.Service{Name: "chat"}
	after.Accounts[reporterID] = &access.Account{ID: reporterID, Username: "renamed"}
	after.Flows[triageID] = newTestEntries().Flows[triageID]
	delete(after.Projects, toolID)

	changes := CompareEntries(before, after)

	assert.Equal(t, []EntryLabel{{Kind: "service", Name: "chat"}}, changes.Added)
	assert.Equal(t, []EntryLabel{{Kind: "user", Name: "renamed", ID: reporterID}}, changes.Changed)
	assert.Equal(t, []EntryLabel{{Kind: "project", Name: "acme/unlisted/deep/tool", ID: toolID}}, changes.Removed)
	assert.Equal(t, 1, changes.UnchangedCount)
	assert.Contains(t, changes.Kept, EntryLabel{Kind: "service account", Name: "duo", ID: serviceAccountID})
	assert.False(t, changes.IsEmpty())
}

func TestCompareEntries_IsEmptyForEqualDirectories(t *testing.T) {
	t.Parallel()
	assert.True(t, CompareEntries(newTestEntries(), newTestEntries()).IsEmpty())
}
