package session

import (
	"cmp"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/broker/internal/platform/postgres/postgrestest"
)

func TestListPage_ReadsBoundedRowCount(t *testing.T) {
	t.Parallel()
	const pageSize, maxRowsRead, lastID = 20, 1000, postgrestest.HistorySessionCount
	db := postgresServer.OpenHistory(t)
	sessions := &sessionStore{db: db}
	getTime := postgrestest.GetHistoryTime
	testCases := map[string]struct {
		query         pageQuery
		expectedCount int
	}{
		"no filter":              {pageQuery{}, pageSize},
		"owner":                  {pageQuery{OwnerID: 1}, 3},
		"owner in other project": {pageQuery{OwnerID: 1, ProjectID: 5}, 0},
		"project without owner":  {pageQuery{OwnerID: 5, ProjectID: 99}, 0},
		"project":                {pageQuery{ProjectID: 99}, 3},
		"service":                {pageQuery{StartedBy: "rare-service"}, 3},
		"service and owner":      {pageQuery{StartedBy: "chat", OwnerID: 1}, 0},
		"rare flow":              {pageQuery{FlowName: "Rare-Flow"}, 3},
		"common flow":            {pageQuery{FlowName: "triage"}, pageSize},
		"flow of service":        {pageQuery{FlowName: "rare-flow", StartedBy: "chat"}, 0},
		"flow in project":        {pageQuery{FlowName: "rare-flow", ProjectID: 5}, 0},
		"flow and status":        {pageQuery{FlowName: "triage", Statuses: []string{"stopped"}}, 0},
		"open and final status":  {pageQuery{Statuses: []string{"running", "stopped"}}, 2},
		"paused":                 {pageQuery{Statuses: []string{"paused"}}, 0},
		"common statuses":        {pageQuery{Statuses: []string{"failed", "finished"}}, pageSize},
		"status of service":      {pageQuery{Statuses: []string{"stopped"}, StartedBy: "chat"}, 0},
		"no update":              {pageQuery{UpdatedAfter: getTime(lastID)}, 0},
		"no update of service":   {pageQuery{UpdatedAfter: getTime(lastID), StartedBy: "chat"}, 0},
		"no update of owner":     {pageQuery{UpdatedAfter: getTime(lastID), OwnerID: 5}, 0},
		"no update in project":   {pageQuery{UpdatedAfter: getTime(lastID), ProjectID: 5}, 0},
		"few updates":            {pageQuery{UpdatedAfter: getTime(lastID - 5)}, 5},
		"all updated":            {pageQuery{UpdatedAfter: getTime(0)}, pageSize},
		"last page of updates":   {pageQuery{UpdatedAfter: getTime(lastID - 600), BeforeID: lastID - 595}, 4},
	}
	for name, testCase := range testCases {
		t.Run(name, func(t *testing.T) {
			query := testCase.query
			query.BeforeID, query.MaxRows = cmp.Or(query.BeforeID, math.MaxInt64), pageSize
			rowsRead := postgrestest.CountRowsRead(t, db, func() {
				actual, err := sessions.listPage(t.Context(), query)
				require.NoError(t, err)
				assert.Len(t, actual, testCase.expectedCount)
			})
			assert.Less(t, rowsRead, maxRowsRead)
			assert.GreaterOrEqual(t, rowsRead, testCase.expectedCount)
		})
	}
}
