package modelproxy

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestBodyMemory_LimitsEachSessionAndReplica(t *testing.T) {
	t.Parallel()
	memory := bodyMemory{bytesBySession: map[int64]int64{}}
	release, err := memory.reserve(1, maxSessionBufferedBytes)
	require.NoError(t, err)
	_, err = memory.reserve(1, 1)
	require.Error(t, err, "the session is at its limit")
	for sessionID := int64(2); sessionID <= maxBufferedBytes/maxSessionBufferedBytes; sessionID++ {
		_, err = memory.reserve(sessionID, maxSessionBufferedBytes)
		require.NoError(t, err)
	}
	_, err = memory.reserve(100, 1)
	require.Error(t, err, "the replica is at its limit")

	release()
	release()

	assert.EqualValues(t, maxBufferedBytes-maxSessionBufferedBytes, memory.totalBytes)
	assert.NotContains(t, memory.bytesBySession, int64(1))
}
