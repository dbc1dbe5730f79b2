package admin

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/broker/internal/platform/postgres/postgrestest"
	"example.com/broker/internal/platform/postgres/store"
)

var postgresServer postgrestest.Server

func TestMain(m *testing.M) { postgrestest.Run(m, &postgresServer) }

func TestListEvents_ReadsBoundedRowCount(t *testing.T) {
	t.Parallel()
	const pageSize, maxRowsRead, lastID = 20, 1000, postgrestest.HistorySessionCount
	type params = store.ListAuditEventsParams
	db := postgresServer.OpenHistory(t)
	getTime := postgrestest.GetHistoryTime
	_, err := db.Pool.Exec(t.Context(), "UPDATE audit_events SET group_ids = '{3,1}' WHERE action = 'broker.halted'")
	require.NoError(t, err)
	rareGroup := params{GroupID: 1, GroupProjectIds: []int64{98, 99}}
	testCases := map[string]struct {
		params                params
		username, projectPath string
		expectedCount         int
	}{
		"no filter":         {expectedCount: pageSize},
		"rare user":         {params: params{UserID: 1}, expectedCount: 9},
		"common user":       {params: params{UserID: 5}, expectedCount: pageSize},
		"user as actor":     {params: params{UserID: 500}, expectedCount: 1},
		"removed user":      {username: "User-1", expectedCount: 9},
		"unknown user":      {username: "unknown"},
		"rare account":      {username: "rare-bot", expectedCount: 9},
		"common account":    {username: "duo", expectedCount: pageSize},
		"project":           {params: params{ProjectID: 99}, expectedCount: 9},
		"removed project":   {projectPath: "Acme/Rare", expectedCount: 9},
		"unknown project":   {projectPath: "acme/unknown"},
		"session":           {params: params{SessionID: 5}, expectedCount: 3},
		"rare action":       {params: params{Action: store.AuditHalted}, expectedCount: 1},
		"start action":      {params: params{Action: store.AuditSessionStarted}, expectedCount: pageSize},
		"action of user":    {params: params{Action: store.AuditHalted, UserID: 5}},
		"actor":             {params: params{Actor: "user:admin"}, expectedCount: 1},
		"actor name":        {params: params{Actor: "User-1"}, expectedCount: 3},
		"other actor kind":  {params: params{Actor: "service:admin"}},
		"common actor":      {params: params{Actor: "job"}, expectedCount: pageSize},
		"no new event":      {params: params{Since: getTime(lastID + 1)}},
		"few new events":    {params: params{Since: getTime(lastID - 1)}, expectedCount: 6},
		"old range":         {params: params{Since: getTime(100), Until: getTime(102)}, expectedCount: 6},
		"wide old range":    {params: params{Since: getTime(100), Until: getTime(5000)}, expectedCount: pageSize},
		"before all events": {params: params{Until: getTime(0)}},
		"rare group":        {params: rareGroup, expectedCount: 10},
		"empty group":       {params: params{GroupID: 2}},
		"large group": {
			params: params{GroupID: 2, GroupProjectIds: []int64{1, 2, 3, 4, 5, 99}}, expectedCount: pageSize,
		},
		"old range of group": {
			params: params{GroupID: 2, GroupProjectIds: []int64{1, 2}, Until: getTime(40)}, expectedCount: 6,
		},
		"action of group": {
			params:        params{GroupID: 1, GroupProjectIds: []int64{99}, Action: store.AuditSessionStarted},
			expectedCount: 3,
		},
		"user of group": {params: params{GroupID: 1, GroupProjectIds: []int64{99}, UserID: 5}},
	}
	for name, testCase := range testCases {
		t.Run(name, func(t *testing.T) {
			query := auditQuery{
				ListAuditEventsParams: testCase.params,
				recordedUsername:      testCase.username, recordedProjectPath: testCase.projectPath,
			}
			query.BeforeID, query.MaxRows = math.MaxInt64, pageSize
			rowsRead := postgrestest.CountRowsRead(t, db, func() {
				actual, err := query.listEvents(t.Context(), db)
				require.NoError(t, err)
				assert.Len(t, actual, testCase.expectedCount)
			})
			assert.Less(t, rowsRead, maxRowsRead)
			assert.GreaterOrEqual(t, rowsRead, testCase.expectedCount)
		})
	}
}
