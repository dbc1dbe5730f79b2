package setup_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/internal/access"
	"example.com/broker/internal/directory"
	brokererrors "example.com/broker/internal/errors"
	"example.com/broker/internal/setup"
)

func TestResolve_ReplacesDefinedEntriesAndRetainsOthers(t *testing.T) {
	t.Parallel()
	stored := applyFiles(t, everyKeyFile)
	actual, err := applyFile(stored, "projects: [{id: 7, path: acme/web/shop, members: {bot: guest}}]", false)
	require.NoError(t, err)

	expected := applyFiles(t, everyKeyFile)
	assert.Equal(t, expected, stored, "Resolve must not modify the stored directory, which is shared")
	expected.Projects[7] = &directory.Project{
		ID:         7,
		ParentID:   6,
		Slug:       "shop",
		Members:    directory.NewMembers(levelsByID{2: access.Guest}),
		Visibility: "private",
		Duo:        true,
	}
	assert.Equal(t, expected, actual)
}

func TestResolve_PruneRemovesUndefinedEntries(t *testing.T) {
	t.Parallel()
	const content = "groups: [{id: 5, path: acme}]"
	actual, err := applyFile(applyFiles(t, everyKeyFile), content, true)
	require.NoError(t, err)
	assert.Equal(t, applyFiles(t, content), actual)

	_, err = applyFile(applyFiles(t, everyKeyFile), "groups: [{id: 5, path: acme, members: {ada: guest}}]", true)
	assert.ErrorContains(t, err, `there is no user or service account "ada"`)
}

func TestResolve_RetainedEntriesMoveWithParent(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct{ content, expectedPath string }{
		"top-level group":     {"groups: [{id: 5, path: corp}]", "corp/web/shop"},
		"subgroup":            {"groups: [{id: 6, path: acme/site}]", "acme/site/shop"},
		"move to a new group": {"groups: [{id: 6, path: corp/web}, {id: 20, path: corp}]", "corp/web/shop"},
		"old path reused":     {"groups: [{id: 20, path: acme}, {id: 5, path: corp}]", "corp/web/shop"},
		"retained parent": {
			"groups: [{id: 5, path: corp}]\nprojects: [{id: 7, path: corp/web/store}]", "corp/web/store",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			actual := applyFiles(t, everyKeyFile, test.content)
			assert.Equal(t, test.expectedPath, actual.GetFullPath(&actual.Projects[7].Namespace))
		})
	}
}

func TestResolve_MembershipFollowsIDAfterRename(t *testing.T) {
	t.Parallel()
	actual := applyFiles(t, everyKeyFile, `
users: [{id: 1, username: lovelace, email: a@b}, {id: 20, username: ada, email: c@d}]
projects: [{id: 21, path: acme/new, members: {ada: guest}}]`)
	assert.Equal(t, directory.NewMembers(levelsByID{1: access.Owner}), actual.Projects[7].Members)
	assert.Equal(t, directory.NewMembers(levelsByID{20: access.Guest}), actual.Projects[21].Members)
}

func TestResolve_GitLabDirectory(t *testing.T) {
	t.Parallel()
	options := setup.Options{Tools: catalog, GitLabUsers: map[string]int64{"ada": 70}}
	file, err := setup.Parse([]byte(`
groups: [{id: 5, path: acme, settings: {seats: [Ada, ada]}}, {id: 6, path: acme/web}]
projects: [{id: 7, path: acme/web/eu/west/shop}, {id: 8, path: acme/ops/tools}]`))
	require.NoError(t, err)
	assert.Equal(t, []string{"ada"}, file.ListSeatUsernames())
	actual, err := file.Resolve(directory.NewEntries(), options)
	require.NoError(t, err)
	assert.Equal(t, access.IDAllowlist{70}, actual.Groups[5].Settings.Seats)
	assert.EqualValues(t, 6, actual.Projects[7].ParentID)
	assert.Equal(t, "eu/west/shop", actual.Projects[7].Slug)
	assert.Equal(t, "ops/tools", actual.Projects[8].Slug)

	file, err = setup.Parse([]byte(everyKeyFile))
	require.NoError(t, err)
	_, err = file.Resolve(directory.NewEntries(), options)
	for _, key := range []string{"users", "members", "visibility", "archived"} {
		assert.ErrorContains(t, err, key+" must be omitted, because GitLab is the directory")
	}
}

func FuzzResolve(f *testing.F) {
	f.Add(everyKeyFile, false)
	f.Add(minimalFile, true)
	f.Add(`{"groups": [{"id": 6, "path": "web"}]}`, false)
	for _, file := range invalidFiles {
		f.Add(file.content, false)
	}
	f.Fuzz(func(t *testing.T, content string, prune bool) {
		stored := applyFiles(t, minimalFile)
		firstResult, err := applyFile(stored, content, prune)
		require.Equal(t, applyFiles(t, minimalFile), stored)
		if err != nil {
			require.Equal(t, brokerv1.Reason_INVALID_ARGUMENT, brokererrors.GetReason(err))
			return
		}
		secondResult, err := applyFile(firstResult, content, prune)
		require.NoError(t, err)
		require.True(t, directory.CompareEntries(firstResult, secondResult).IsEmpty(), "Resolve must be idempotent")
	})
}
