package session

import (
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/broker/internal/access"
)

func newAppendRequest(tokenID string, entry LogAppend) logAppendRequest {
	return logAppendRequest{LogAppend: entry, job: &access.Job{TokenID: tokenID}, sanitizedContent: entry.Content}
}

func TestLogState_KeepsStartAndEndWithinLimit(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 2))
	for range 50 {
		maxBytes := MinLogBytes + random.Int64N(100_000)
		var state logState
		var expected strings.Builder
		stored := map[int64]string{}
		for expected.Len() < 3*int(maxBytes) {
			content := strings.Repeat(strconv.Itoa(expected.Len())+"\n", 1+random.IntN(1<<random.IntN(11)))
			request := newAppendRequest("run", LogAppend{Offset: int64(expected.Len()), Content: content})
			expected.WriteString(content)
			for range 1 + random.IntN(2) {
				require.NoError(t, state.applyAppend(request, maxBytes))
			}
			for _, chunk := range state.newChunks {
				stored[chunk.startOffset] += chunk.content
			}
			state.newChunks = nil
			fromOffset, toOffset := state.pruneMiddle(maxBytes)
			maps.DeleteFunc(stored, func(offset int64, _ string) bool { return offset >= fromOffset && offset < toOffset })

			storedBytes := int64(len(strings.Join(slices.Collect(maps.Values(stored)), "")))
			require.LessOrEqual(t, storedBytes, maxBytes)
			require.True(t, state.endOffset > maxBytes || storedBytes == state.endOffset, "a log within the limit was cut")
		}

		var chunks []logChunk
		for _, offset := range slices.Sorted(maps.Keys(stored)) {
			chunks = append(chunks, logChunk{startOffset: offset, content: stored[offset]})
		}
		head, rest, _ := strings.Cut(joinLogChunks(chunks, 0).Content, "\n[broker] ")
		notice, tail, _ := strings.Cut(rest, "\n")
		require.True(t, strings.HasPrefix(expected.String(), head) && strings.HasSuffix(expected.String(), tail))
		require.Greater(t, min(len(head), len(tail)), int(maxBytes)*4/10)
		require.Contains(t, notice, strconv.Itoa(expected.Len()-len(head)-len(tail))+" bytes are omitted")
	}
}

func TestLogState_IsClosedOnlyIfNothingMoreCanArrive(t *testing.T) {
	t.Parallel()
	justEnded, longEnded := new(time.Second), new(access.LogGracePeriod)
	closedFirst, openFirst := logStream{TokenID: "first", IsClosed: true}, logStream{TokenID: "first"}
	closedLatest := logStream{TokenID: "latest", IsClosed: true}
	for name, test := range map[string]struct {
		state    logState
		expected bool
	}{
		"session has not ended":    {logState{streams: []logStream{closedLatest}}, false},
		"all streams are closed":   {logState{timeSinceEnd: justEnded, streams: []logStream{closedLatest}}, true},
		"latest run has sent none": {logState{timeSinceEnd: justEnded, streams: []logStream{closedFirst}}, false},
		"earlier run is open":      {logState{timeSinceEnd: justEnded, streams: []logStream{openFirst, closedLatest}}, false},
		"grace period has passed":  {logState{timeSinceEnd: longEnded, streams: []logStream{openFirst}}, true},
		"no run was claimed":       {logState{timeSinceEnd: justEnded, endedWithoutRun: true}, true},
	} {
		test.state.latestTokenID = "latest"
		assert.Equal(t, test.expected, test.state.isClosed(access.LogGracePeriod), name)
	}
}

func TestLogState_LimitsStreams(t *testing.T) {
	t.Parallel()
	var state logState
	for runIndex := range 10 {
		tokenID := strconv.Itoa(runIndex)
		for streamIndex := range maxStreamsPerRun {
			request := newAppendRequest(tokenID, LogAppend{StreamID: strconv.Itoa(streamIndex)})
			require.NoError(t, state.applyAppend(request, MinLogBytes))
		}
		err := state.applyAppend(newAppendRequest(tokenID, LogAppend{StreamID: "excess"}), MinLogBytes)
		require.ErrorContains(t, err, "at most 8 streams")
	}
	assert.Len(t, state.streams, maxStoredStreams)
}

func TestTailSearch_FindsLinesAcrossChunks(t *testing.T) {
	t.Parallel()
	chunks := []logChunk{{8, "e\n\x1b[1mf€\n"}, {4, "c\nd-"}, {0, "a\nb\n"}}
	const endOffset = 19
	for _, test := range []struct{ lineCount, minOffset, expected int64 }{
		{1, 0, 10}, {2, 0, 6}, {3, 0, 4}, {5, 0, 0}, {9, 0, 0}, {9, 7, 7}, {9, 12, 10}, {9, 16, 15},
	} {
		search := tailSearch{offset: endOffset - 1, minOffset: test.minOffset, remainingLines: test.lineCount}
		for _, chunk := range chunks {
			if search.scanChunk(chunk) {
				break
			}
		}
		assert.Equal(t, test.expected, search.offset, "%+v", test)
	}
}
