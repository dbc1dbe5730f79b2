package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestBuildRequest_MasksSecretsAndSplitsArtifacts(t *testing.T) {
	t.Parallel()
	command := reportSessionCommand{
		Message:  "key hunter2 \xc3",
		Artifact: []string{"note,https://example.com/hunter2,One, two"},
	}
	request := command.buildRequest([]string{"hunter2"})

	assert.Equal(t, "key [MASKED] \uFFFD", request.GetMessage())
	require.Len(t, request.GetArtifacts(), 1)
	artifact := request.GetArtifacts()[0]
	assert.Equal(t, "note", artifact.GetKind())
	assert.Equal(t, "https://example.com/[MASKED]", artifact.GetUrl())
	assert.Equal(t, "One, two", artifact.GetTitle())
}
