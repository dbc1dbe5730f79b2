package orbit

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/broker/internal/gateway/orbit/orbittest"
)

func newPath(level int32, groupIDs ...int64) TraversalPath {
	return TraversalPath{GroupIDs: groupIDs, Level: level}
}

func TestBuildPathClaims_RemovesRedundantPaths(t *testing.T) {
	paths := []TraversalPath{
		newPath(30, 2, 3, 4), newPath(40, 2, 3), newPath(20, 2, 5), newPath(30, 2, 6), newPath(20, 2),
		newPath(20, 22), newPath(30, 22), newPath(50),
	}
	claims, isWidened := buildPathClaims(1, paths)
	assert.Equal(t, "[{1/2/ [20]} {1/2/3/ [40]} {1/2/6/ [30]} {1/22/ [30]}]", fmt.Sprint(claims))
	assert.False(t, isWidened)
	assert.Equal(t, newPath(30, 2, 3, 4), paths[0], "the input must not be modified")
}

func TestBuildPathClaims_WidensPathsAboveCountLimit(t *testing.T) {
	var subgroups, topLevelGroups []TraversalPath
	for groupID := range int64(501) {
		subgroups = append(subgroups, newPath(20, 2, groupID))
		topLevelGroups = append(topLevelGroups, newPath(20, groupID))
	}
	claims, isWidened := buildPathClaims(1, subgroups[:500])
	assert.Len(t, claims, 500)
	assert.False(t, isWidened)

	claims, isWidened = buildPathClaims(1, append(subgroups, newPath(30, 9)))
	assert.Equal(t, "[{1/2/ [20]} {1/9/ [30]}]", fmt.Sprint(claims))
	assert.True(t, isWidened)

	claims, _ = buildPathClaims(1, topLevelGroups)
	assert.Equal(t, "[{1/ [20]}]", fmt.Sprint(claims))
}

func TestExecuteCommand_FitsLongPathsInMetadataLimit(t *testing.T) {
	const pathCount, pathDepth = 500, 20
	subject := Subject{UserID: 7}
	for pathIndex := range int64(pathCount) {
		path := newPath(20)
		for depth := range int64(pathDepth) {
			path.GroupIDs = append(path.GroupIDs, 100_000_000+pathIndex*pathDepth+depth)
		}
		subject.Paths = append(subject.Paths, path)
	}
	var rowPath strings.Builder
	rowPath.WriteString("1/")
	for _, groupID := range subject.Paths[pathCount-1].GroupIDs {
		fmt.Fprint(&rowPath, groupID, "/")
	}
	f := newFixture(t)
	f.fake.SetRows(orbittest.Row{Text: "deeply nested", Path: rowPath.String()})
	command := f.startDiscovery().FindCommand(QueryCommand)

	result, err := f.client.ExecuteCommand(t.Context(), subject, command, json.RawMessage(traversalQuery), nil)
	require.NoError(t, err)
	assert.Equal(t, "deeply nested", result.Text)
	assert.Len(t, f.fake.ListCalls()[0].Claims.Paths, pathCount)
}
