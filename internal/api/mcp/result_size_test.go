package mcp

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestNewJSONResult_LimitsSizeAfterEncoding(t *testing.T) {
	const maxResponseBytes = 4_190_208
	// Each "<" has 6 bytes in the structured content and 7 in the text.
	buildBody := func(escapedCount int) json.RawMessage {
		return json.RawMessage(`"` + strings.Repeat("<", escapedCount) + `"`)
	}
	result, err := newJSONResult(buildBody(321_000))
	require.NoError(t, err)
	encoded, err := json.Marshal(result)
	require.NoError(t, err)
	assert.Less(t, len(encoded), maxResponseBytes)

	_, err = newJSONResult(buildBody(maxResponseBytes/13 + 1))
	assert.ErrorContains(t, err, "ask for a smaller page")
}
