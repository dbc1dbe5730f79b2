package session

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/broker/internal/platform/postgres"
)

func TestChangeBatch_FailsOnlyRejectedRow(t *testing.T) {
	t.Parallel()
	s := newTestStore(t, 10)
	changes := make([]statusChange, 3)
	for i := range changes {
		changes[i] = statusChange{transition: cancelTransition, sessionID: insertQueuedSession(t, s, 1).ID}
	}
	changes[1].auditDetail = "\x00"

	results := s.changeStatuses(t.Context(), changes)

	require.NoError(t, results[0].Err)
	require.Error(t, results[1].Err)
	require.NoError(t, results[2].Err)
	assert.EqualValues(t, 1, countActiveSessions(t, s, 1))
}

func TestInsertBatch_FailsOnlyRejectedRow(t *testing.T) {
	t.Parallel()
	s := newTestStore(t, 10)
	requests := []insertRequest{newInsertRequest(1), newInsertRequest(2), newInsertRequest(3)}
	requests[1].session.Owner.Username = "\x00"
	results := make([]postgres.BatchResult[insertResult], len(requests))

	s.insertBatch(t.Context(), requests, results)

	assert.Equal(t, insertCreated, results[0].Value.outcome)
	require.Error(t, results[1].Err)
	assert.Equal(t, insertCreated, results[2].Value.outcome)
}

func TestChangeStatus_ReplacesInvalidCharactersInMessage(t *testing.T) {
	t.Parallel()
	s := newTestStore(t, 10)
	change := statusChange{transition: launchFailedTransition, sessionID: insertQueuedSession(t, s, 1).ID}
	change.message = new("a\x00b\xffc")

	actual, err := s.changeStatus(t.Context(), change)

	require.NoError(t, err)
	assert.Equal(t, "a\uFFFDb\uFFFDc", actual.Message)
}
