package session

import (
	"slices"
	"time"

	"example.com/broker/internal/access"
	brokererrors "example.com/broker/internal/errors"
	"example.com/broker/internal/platform/logtext"
)

const (
	// MinLogBytes is the lowest value of Limits.MaxLogBytes.
	MinLogBytes = 4 << 10
	// maxLogChunkBytes is the size of the largest stored chunk.
	maxLogChunkBytes = 32 << 10
	// maxMergedChunkBytes is the size up to which an append extends the last chunk, so that small appends do not each
	// cost a row. Postgres does not compress a value of this size.
	maxMergedChunkBytes = 1900
	// maxStreamsPerRun limits the writers of one run, and maxStoredStreams those that a log remembers.
	maxStreamsPerRun = 8
	maxStoredStreams = 4 * maxStreamsPerRun
	// logCompletionDelay is how long after the end of its session a log with an open stream becomes complete. It exceeds
	// the grace period by the timeout of a transaction that began within it.
	logCompletionDelay = access.LogGracePeriod + 10*time.Second
)

// logStream is the progress of one writer of a log. It is stored as JSON.
type logStream struct {
	// TokenID identifies the run, and ID the writer within it.
	TokenID string `json:"token_id"`
	ID      string `json:"id"`
	// ReceivedBytes counts the content as the writer sent it, before it was sanitized.
	ReceivedBytes int64 `json:"received_bytes"`
	IsClosed      bool  `json:"is_closed"`
}

// logChunk is a part of a log that begins and ends outside a character and a style.
type logChunk struct {
	startOffset int64
	content     string
}

func (c logChunk) getEndOffset() int64 { return c.startOffset + int64(len(c.content)) }

// logState is the state of the log of one session. Its methods perform no I/O.
type logState struct {
	// These fields are the columns of session_logs.
	endOffset, lastChunkOffset, prunedOffset int64
	streams                                  []logStream

	// latestTokenID identifies the latest run. timeSinceEnd is nil unless the session has ended.
	latestTokenID   string
	timeSinceEnd    *time.Duration
	endedWithoutRun bool

	// newChunks holds the content that is not stored yet. If the first has the offset of a stored chunk, it extends it.
	newChunks []logChunk
}

func (l *logState) hasOpenStream() bool {
	return slices.ContainsFunc(l.streams, func(stream logStream) bool { return !stream.IsClosed })
}

func (l *logState) countStreams(tokenID string) (count int) {
	for _, stream := range l.streams {
		if stream.TokenID == tokenID {
			count++
		}
	}
	return count
}

// isClosed reports whether the session has ended, and its writers have sent everything or have had gracePeriod to do so.
func (l *logState) isClosed(gracePeriod time.Duration) bool {
	if l.timeSinceEnd == nil {
		return false
	}
	hasReceivedAll := l.countStreams(l.latestTokenID) > 0 && !l.hasOpenStream()
	return hasReceivedAll || l.endedWithoutRun || *l.timeSinceEnd >= gracePeriod
}

// applyAppend adds the part of request that its stream has not received yet. maxBytes is the limit of the log.
func (l *logState) applyAppend(request logAppendRequest, maxBytes int64) error {
	stream := logStream{TokenID: request.job.TokenID, ID: request.StreamID}
	index := slices.IndexFunc(l.streams, func(stored logStream) bool {
		return stored.TokenID == stream.TokenID && stored.ID == stream.ID
	})
	if index >= 0 {
		stream = l.streams[index]
	}
	requestEnd := request.Offset + int64(len(request.Content))
	switch {
	case index >= 0 && requestEnd <= stream.ReceivedBytes && (stream.IsClosed || !request.IsLast):
		return nil
	case l.isClosed(access.LogGracePeriod):
		return brokererrors.NewTokenOfEndedRun()
	case stream.IsClosed:
		return brokererrors.NewInvalidField("streamId", "names a stream that an append with last has closed")
	case index < 0 && l.countStreams(stream.TokenID) >= maxStreamsPerRun:
		return brokererrors.NewInvalidField("streamId", "is new, and a run can have at most "+
			formatID(maxStreamsPerRun)+" streams")
	}

	l.appendContent(request.getContentAfter(stream.ReceivedBytes), maxBytes)
	stream.ReceivedBytes, stream.IsClosed = max(stream.ReceivedBytes, requestEnd), request.IsLast
	if index >= 0 {
		l.streams[index] = stream
	} else {
		l.streams = append(l.streams[max(len(l.streams)+1-maxStoredStreams, 0):], stream)
	}
	return nil
}

// getChunkBytes returns the size of the chunks of a log of at most maxBytes, which is the granularity of its cut.
func getChunkBytes(maxBytes int64) int64 { return min(maxLogChunkBytes, maxBytes/16) }

// appendContent adds content, which must be sanitized, to newChunks.
func (l *logState) appendContent(content string, maxBytes int64) {
	chunkBytes := getChunkBytes(maxBytes)
	for _, part := range logtext.SplitChunks(content, int(chunkBytes)) {
		endOffset := l.endOffset + int64(len(part))
		if endOffset-l.lastChunkOffset > min(chunkBytes, maxMergedChunkBytes) {
			l.lastChunkOffset = l.endOffset
		}
		if last := len(l.newChunks) - 1; last >= 0 && l.newChunks[last].startOffset == l.lastChunkOffset {
			l.newChunks[last].content += part
		} else {
			l.newChunks = append(l.newChunks, logChunk{startOffset: l.lastChunkOffset, content: part})
		}
		l.endOffset = endOffset
	}
}

// pruneMiddle returns the range of start offsets whose chunks must be deleted, so that the log keeps at most maxBytes:
// half from its start, and half from its end. The range is empty if nothing must be deleted.
func (l *logState) pruneMiddle(maxBytes int64) (fromOffset, toOffset int64) {
	fromOffset, toOffset = max(maxBytes/2-getChunkBytes(maxBytes), l.prunedOffset), l.endOffset-maxBytes/2
	// The last chunk is never deleted, because the next append may extend it.
	toOffset = min(toOffset, l.lastChunkOffset)
	if l.endOffset <= maxBytes || toOffset <= fromOffset {
		return 0, 0
	}
	l.prunedOffset = toOffset
	return fromOffset, toOffset
}
