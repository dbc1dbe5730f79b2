package session

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/broker/internal/platform/postgres"
)

// insertBatchOutcomes inserts requests as one batch, and returns the outcome of each.
func insertBatchOutcomes(t *testing.T, s *sessionStore, requests ...insertRequest) []insertOutcome {
	t.Helper()
	results := make([]postgres.BatchResult[insertResult], len(requests))
	s.insertBatch(t.Context(), requests, results)
	outcomes := make([]insertOutcome, len(results))
	for i, result := range results {
		require.NoError(t, result.Err)
		outcomes[i] = result.Value.outcome
		assert.Equal(t, outcomes[i] == insertCreated, result.Value.session != nil)
	}
	return outcomes
}

func TestInsertBatch_ReturnsOutcomeOfEachRow(t *testing.T) {
	t.Parallel()
	s := newTestStore(t, 2)
	const fullOwnerID = 9
	insertQueuedSession(t, s, fullOwnerID)
	insertQueuedSession(t, s, fullOwnerID)
	original, duplicate := newInsertRequest(1), newInsertRequest(1)
	original.session.RequestID, duplicate.session.RequestID = "request-1", "request-1"
	require.Equal(t, []insertOutcome{insertCreated}, insertBatchOutcomes(t, s, original))
	staleRevision, unknownToken := newInsertRequest(2), newInsertRequest(2)
	staleRevision.revision = initialRevision - 1
	unknownToken.cachedTokenHash = []byte("the hash of no token")

	outcomes := insertBatchOutcomes(t, s,
		staleRevision, newInsertRequest(fullOwnerID), newInsertRequest(3), duplicate, unknownToken)

	assert.Equal(
		t,
		[]insertOutcome{insertStale, insertLimitReached, insertCreated, insertDuplicate, insertStale},
		outcomes,
	)
	assert.Equal(t, 4, countRows(t, s, "sessions"))
	assert.Equal(t, 4, countRows(t, s, "audit_events WHERE session_id <> 0"))
	assert.Equal(t, int32(1), countActiveSessions(t, s, 1))
	assert.Zero(t, countRows(t, s, "session_counts WHERE owner_id = 2"), "a rejected row writes nothing")
}

func TestInsertBatch_CreatesDuplicatesInOneBatchOnce(t *testing.T) {
	t.Parallel()
	s := newTestStore(t, 10)
	first, second := newInsertRequest(1), newInsertRequest(1)
	first.session.RequestID, second.session.RequestID = "request-1", "request-1"

	assert.ElementsMatch(t, []insertOutcome{insertCreated, insertDuplicate}, insertBatchOutcomes(t, s, first, second))
	assert.Equal(t, int32(1), countActiveSessions(t, s, 1))
}

func TestInsertBatch_IsolatesRowsThatExceedLimitTogether(t *testing.T) {
	t.Parallel()
	s := newTestStore(t, 2)

	outcomes := insertBatchOutcomes(t, s,
		newInsertRequest(1), newInsertRequest(1), newInsertRequest(1), newInsertRequest(2), newInsertRequest(1))

	assert.Equal(t,
		[]insertOutcome{insertCreated, insertCreated, insertLimitReached, insertCreated, insertLimitReached}, outcomes)
	assert.Equal(t, int32(2), countActiveSessions(t, s, 1))
}
