package session

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/broker/internal/access"
	"example.com/broker/internal/directory"
	"example.com/broker/internal/platform/postgres/postgrestest"
)

func TestListNextSessions_ReadsBoundedRowCount(t *testing.T) {
	t.Parallel()
	const maxCount, maxRowsRead = 4, 100
	db := postgresServer.OpenHistory(t)
	// Queues 5,000 runs of the flow 1 in the group 1, of which the first 4,000 have one owner.
	_, err := db.Pool.Exec(t.Context(), `UPDATE sessions SET status = 'created', runner = 'worker', ended_at = NULL,
		group_id = 1, flow_id = 1, project_id = 1, owner_id = greatest(id - 4000, 1) WHERE id <= 5000`)
	require.NoError(t, err)
	worker := &access.Service{GroupIDs: []int64{1}}
	for name, test := range map[string]struct {
		worker        *access.Service
		halts         []directory.Halt
		expectedCount int
	}{
		"eligible worker":    {worker, nil, maxCount},
		"other group":        {&access.Service{GroupIDs: []int64{2}}, nil, 0},
		"other flow":         {&access.Service{GroupIDs: []int64{1}, Flows: access.IDAllowlist{2}}, nil, 0},
		"halt of everything": {worker, []directory.Halt{{Scope: directory.HaltEverything}}, 0},
		"halt of the group":  {worker, []directory.Halt{{Scope: directory.HaltGroup, TargetID: 1}}, 0},
		"halt of the flow":   {worker, []directory.Halt{{Scope: directory.HaltFlow, TargetID: 1}}, 0},
		"halt of other flow": {worker, []directory.Halt{{Scope: directory.HaltFlow, TargetID: 2}}, maxCount},
	} {
		t.Run(name, func(t *testing.T) {
			queue := newClaimQueue(t.Context(), &sessionStore{db: db})
			scope := queueScope{worker: test.worker, view: &directory.View{Halts: test.halts}}
			rowsRead := postgrestest.CountRowsRead(t, db, func() {
				actual, err := queue.listNextSessions(t.Context(), scope, maxCount)
				if test.expectedCount == 0 {
					require.ErrorIs(t, err, ErrNoQueuedRun)
				}
				assert.Len(t, actual, test.expectedCount)
			})
			assert.Less(t, rowsRead, maxRowsRead)
		})
	}
}

func TestListNextSessions_SkipsExcludedRuns(t *testing.T) {
	t.Parallel()
	s := newTestStore(t, 10)
	queue := newClaimQueue(t.Context(), s)
	reserved, next := insertQueuedSession(t, s, 1), insertQueuedSession(t, s, 1)
	queue.addReservation(reserved.ID, t.Context().Done())
	failed := insertQueuedSession(t, s, 2)
	queue.extendBackoff(failed)
	queue.beginRetry(failed)
	scope := queueScope{worker: &access.Service{GroupIDs: []int64{next.Project.TopGroupID}}, view: &directory.View{}}

	actual, err := queue.listNextSessions(t.Context(), scope, 3)
	require.NoError(t, err)
	assert.Equal(t, []*Session{next}, actual)

	queue.excludeHaltedFlow(next)
	_, err = queue.listNextSessions(t.Context(), scope, 3)
	require.ErrorIs(t, err, ErrNoQueuedRun)
}
