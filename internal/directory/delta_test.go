package directory

import (
	"maps"
	"reflect"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/broker/internal/access"
)

// describeView returns the stored form of each entry of view, by the name under which view finds it.
func describeView(view *View) map[string]string {
	descriptions := map[string]string{}
	for _, shard := range &view.accounts.byName.shards {
		for name, account := range shard {
			descriptions["account "+name] = string(encodeEntry(account))
		}
	}
	for flow := range view.flows.byKey.iterateValues() {
		descriptions["flow "+flow.Name] = string(encodeEntry(view.FindFlow(flow.Name)))
	}
	for service := range view.services.byKey.iterateValues() {
		descriptions["service "+service.Name] = string(encodeEntry(view.FindService(service.Name)))
	}
	for _, group := range view.listGroups() {
		path := view.GetFullPath(&group.Namespace)
		descriptions["group "+path] = string(encodeEntry(view.FindGroup(path)))
	}
	for _, project := range view.listProjects() {
		path := view.GetFullPath(&project.Namespace)
		descriptions["project "+path] = string(encodeEntry(view.findDescendant(view.projects, 0, path)))
	}
	return descriptions
}

func newManyMembers(count int64) Members {
	levels := levelsByAccount{}
	for id := range count {
		levels[1000+id] = access.Developer
	}
	return NewMembers(levels)
}

func TestUpdateView_EqualsFullLoadAndKeepsPreviousView(t *testing.T) {
	t.Parallel()
	for name, modify := range map[string]func(*Entries){
		"swap usernames": func(e *Entries) {
			e.Accounts[developerID].Username, e.Accounts[reporterID].Username = "reporter", "Developer"
		},
		"remove user":    func(e *Entries) { delete(e.Accounts, reporterID) },
		"add service":    func(e *Entries) { e.Services["chat"] = &access.Service{Name: "chat"} },
		"rename flow":    func(e *Entries) { e.Flows[triageID].Name = "sort" },
		"rename group":   func(e *Entries) { e.Groups[acmeID].Slug = "globex" },
		"move project":   func(e *Entries) { e.Projects[shopID].ParentID = deepID },
		"remove project": func(e *Entries) { delete(e.Projects, toolID) },
		"change members": func(e *Entries) {
			e.Groups[acmeID].Members = NewMembers(levelsByAccount{developerID: access.Owner, 77: access.Guest})
		},
		"add many members": func(e *Entries) { e.Projects[shopID].Members = newManyMembers(2 * maxPendingMemberChanges) },
		"empty seats":      func(e *Entries) { e.Groups[acmeID].Settings.Seats = access.IDAllowlist{} },
		"remove seats":     func(e *Entries) { e.Groups[acmeID].Settings.Seats = nil },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			before, after := newTestEntries(), newTestEntries()
			before.Groups[acmeID].Settings.Seats = access.IDAllowlist{developerID}
			after.Groups[acmeID].Settings.Seats = access.IDAllowlist{developerID}
			modify(after)
			previous := NewView(before, Options{})
			expectedPrevious, expected := describeView(previous), describeView(NewView(after, Options{}))

			view, isUpdated := updateView(previous, 2, [][]byte{encodeEntry(computeDelta(before, after))})

			require.True(t, isUpdated)
			assert.Equal(t, expected, describeView(view))
			assert.Equal(t, expectedPrevious, describeView(previous))
		})
	}
}

func TestUpdateView_DiscardsResolvedProjects(t *testing.T) {
	t.Parallel()
	before, after := newTestEntries(), newTestEntries()
	after.Groups[acmeID].Settings.Duo = false
	previous := NewView(before, Options{})
	require.True(t, loadShopFacts(t, previous, developerID).Membership.Project.Group.Duo)

	view, _ := updateView(previous, 2, [][]byte{encodeEntry(computeDelta(before, after))})

	assert.False(t, loadShopFacts(t, view, developerID).Membership.Project.Group.Duo)
}

func TestComputeDelta_OmitsUnchangedMembersAndSeats(t *testing.T) {
	t.Parallel()
	before, after := newTestEntries(), newTestEntries()
	for _, entries := range []*Entries{before, after} {
		group := entries.Groups[acmeID]
		group.Members = newManyMembers(10_000)
		group.Settings.Seats = slices.Sorted(maps.Keys(group.Members.GetLevels()))
	}
	after.Groups[acmeID].Settings.BetaFeatures = true

	assert.Less(t, len(encodeEntry(computeDelta(before, after))), 1000)
}

func TestDelta_HasEveryKindOfEntry(t *testing.T) {
	t.Parallel()
	for field := range reflect.TypeFor[Entries]().Fields() {
		_, found := reflect.TypeFor[delta]().FieldByName(field.Name)
		assert.True(t, found, "replicas would miss a change of Entries.%s", field.Name)
	}
}
