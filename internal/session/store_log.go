package session

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"

	brokererrors "example.com/broker/internal/errors"
	"example.com/broker/internal/platform/postgres"
	"example.com/broker/internal/platform/postgres/store"
)

// formatLogTopic returns the notification topic that is published when the log of the session sessionID changes.
func formatLogTopic(sessionID int64) string { return "log" + formatID(sessionID) }

// appendLog applies request in the next batch.
func (s *sessionStore) appendLog(ctx context.Context, request logAppendRequest) error {
	_, err := s.logAppends.SubmitWrite(ctx, request)
	return err
}

// appendLogBatch applies requests in order, in one transaction.
func (s *sessionStore) appendLogBatch(
	ctx context.Context, requests []logAppendRequest, results []postgres.BatchResult[struct{}],
) {
	_, err := s.db.Transact(ctx, func(ctx context.Context, queries *store.Queries) (struct{}, error) {
		states, err := lockLogStates(ctx, queries, requests)
		if err != nil {
			return struct{}{}, err
		}
		for i, request := range requests {
			state, found := states[request.job.SessionID]
			if !found {
				results[i].Err = brokererrors.NewSessionNotFound(request.job.SessionID)
			} else {
				results[i].Err = state.applyAppend(request, s.maxLogBytes)
			}
		}
		return struct{}{}, s.saveLogStates(ctx, queries, states)
	})
	for i, request := range requests {
		if err != nil {
			results[i].Err = err
		} else if results[i].Err == nil {
			s.notifier.Publish(formatLogTopic(request.job.SessionID))
		}
	}
}

// lockLogStates locks the logs that requests append to, and returns their states by session ID.
func lockLogStates(
	ctx context.Context, queries *store.Queries, requests []logAppendRequest,
) (map[int64]*logState, error) {
	sessionIDs := make([]int64, len(requests))
	for i, request := range requests {
		sessionIDs[i] = request.job.SessionID
	}
	rows, err := queries.LockSessionLogs(ctx, sessionIDs)
	states := make(map[int64]*logState, len(rows))
	for _, row := range rows {
		state := &logState{
			endOffset: row.EndOffset, lastChunkOffset: row.LastChunkOffset, prunedOffset: row.PrunedOffset,
			latestTokenID: row.TokenID, timeSinceEnd: getTimeSince(row.EndedAt, row.ReadAt),
		}
		if err := json.Unmarshal(row.Streams, &state.streams); err != nil {
			return nil, err
		}
		states[row.SessionID] = state
	}
	return states, err
}

// getTimeSince returns the time from event to now, or nil if event is nil.
func getTimeSince(event *time.Time, now time.Time) *time.Duration {
	if event == nil {
		return nil
	}
	return new(now.Sub(*event))
}

// saveLogStates stores states with their new chunks, and then cuts each log that exceeds the limit.
func (s *sessionStore) saveLogStates(ctx context.Context, queries *store.Queries, states map[int64]*logState) error {
	var update store.UpdateSessionLogsParams
	var deletions []store.DeleteLogChunksParams
	for sessionID, state := range states {
		if fromOffset, toOffset := state.pruneMiddle(s.maxLogBytes); fromOffset < toOffset {
			deletions = append(deletions,
				store.DeleteLogChunksParams{SessionID: sessionID, FromOffset: fromOffset, ToOffset: toOffset})
		}
		streams, err := json.Marshal(state.streams)
		if err != nil {
			return err
		}
		update.SessionIds = append(update.SessionIds, sessionID)
		update.EndOffsets = append(update.EndOffsets, state.endOffset)
		update.LastChunkOffsets = append(update.LastChunkOffsets, state.lastChunkOffset)
		update.PrunedOffsets = append(update.PrunedOffsets, state.prunedOffset)
		update.Streams = append(update.Streams, string(streams))
		for _, chunk := range state.newChunks {
			update.ChunkSessionIds = append(update.ChunkSessionIds, sessionID)
			update.ChunkOffsets = append(update.ChunkOffsets, chunk.startOffset)
			update.ChunkContents = append(update.ChunkContents, []byte(chunk.content))
		}
	}
	if err := queries.UpdateSessionLogs(ctx, update); err != nil {
		return err
	}
	for _, deletion := range deletions {
		if err := queries.DeleteLogChunks(ctx, deletion); err != nil {
			return err
		}
	}
	return nil
}

// getLogState returns what a reader needs of the state of the log of sessionID.
func (s *sessionStore) getLogState(ctx context.Context, sessionID int64) (*logState, error) {
	return s.db.Read(ctx, func(ctx context.Context, queries *store.Queries) (*logState, error) {
		row, err := queries.GetSessionLog(ctx, sessionID)
		if errors.Is(err, pgx.ErrNoRows) {
			return nil, brokererrors.NewSessionNotFound(sessionID)
		}
		if err != nil {
			return nil, err
		}
		state := &logState{
			endOffset: row.EndOffset, latestTokenID: row.TokenID,
			timeSinceEnd: getTimeSince(row.EndedAt, row.ReadAt), endedWithoutRun: row.EndedWithoutRun,
		}
		return state, json.Unmarshal(row.Streams, &state.streams)
	})
}

// listLogChunks returns the chunks that hold the next maxBytes from offset on, or from the end of a cut at offset.
func (s *sessionStore) listLogChunks(ctx context.Context, sessionID, offset, maxBytes int64) ([]logChunk, error) {
	return s.db.Read(ctx, func(ctx context.Context, queries *store.Queries) ([]logChunk, error) {
		rows, err := queries.ListLogChunks(ctx, store.ListLogChunksParams{
			SessionID: sessionID, FromOffset: offset, MaxBytes: maxBytes, MaxChunkBytes: maxLogChunkBytes,
		})
		return convertLogChunks(rows), err
	})
}

// listLogChunksBefore returns some of the chunks that start before offset, the latest first.
func (s *sessionStore) listLogChunksBefore(ctx context.Context, sessionID, offset int64) ([]logChunk, error) {
	return s.db.Read(ctx, func(ctx context.Context, queries *store.Queries) ([]logChunk, error) {
		rows, err := queries.ListLogChunksBefore(ctx, sessionID, offset)
		return convertLogChunks(rows), err
	})
}

func convertLogChunks[Row store.ListLogChunksRow | store.ListLogChunksBeforeRow](rows []Row) []logChunk {
	chunks := make([]logChunk, len(rows))
	for i := range rows {
		row := store.ListLogChunksRow(rows[i])
		chunks[i] = logChunk{startOffset: row.StartOffset, content: string(row.Content)}
	}
	return chunks
}
