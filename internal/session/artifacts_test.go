package session

import (
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestMergeArtifacts_ReplacesSameURL(t *testing.T) {
	t.Parallel()
	existing := []Artifact{{Title: "old", URL: "a"}, {URL: "b"}}

	merged, err := mergeArtifacts(existing, []Artifact{{URL: "c"}, {Title: "new", URL: "a"}}, false)

	require.NoError(t, err)
	assert.Equal(t, []Artifact{{Title: "new", URL: "a"}, {URL: "b"}, {URL: "c"}}, merged)
	assert.Equal(t, "old", existing[0].Title)
}

func TestMergeArtifacts_EvictsNoteFirstWhenFull(t *testing.T) {
	t.Parallel()
	full := make([]Artifact, maxArtifacts)
	for i := range full {
		full[i] = Artifact{Kind: "merge_request", URL: strconv.Itoa(i)}
	}
	full[5].Kind = "note"
	added := []Artifact{{URL: "first"}, {URL: "second"}}

	_, err := mergeArtifacts(full, added, false)
	require.ErrorContains(t, err, "at most 100")

	merged, err := mergeArtifacts(full, added, true)
	require.NoError(t, err)
	assert.Equal(t, slices.Concat(full[1:5], full[6:], added), merged)
}
