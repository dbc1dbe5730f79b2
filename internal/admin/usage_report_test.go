package admin

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/broker/internal/platform/postgres/postgrestest"
	"example.com/broker/internal/platform/postgres/store"
)

func TestReadUsageReport_ReadsNoEndedSession(t *testing.T) {
	t.Parallel()
	const maxRowsRead = 50
	db := postgresServer.OpenHistory(t)
	for _, params := range []store.ListUsageSubtotalsParams{
		{Dimension: "user"}, {Dimension: "model", TopGroupID: 1}, {Dimension: "day", ProjectIds: []int64{1, 2, 99}},
	} {
		rowsRead := postgrestest.CountRowsRead(t, db, func() {
			actual, err := readUsageReport(t.Context(), db, params)
			require.NoError(t, err)
			assert.EqualValues(t, 1, actual.Total.SessionCount, "only the open session has no daily total")
		})
		assert.Less(t, rowsRead, maxRowsRead)
	}
}

func TestMergeSubtotals_UsesLatestNameOfEachID(t *testing.T) {
	t.Parallel()
	today := time.Now()
	actual := mergeSubtotals(UsageByUser, []store.ListUsageSubtotalsRow{
		{ID: 1, Name: "after", LastDay: today, SessionCount: 1, CostMicrousd: 1},
		{ID: 1, Name: "before", LastDay: today.AddDate(0, 0, -1), SessionCount: 2},
		{ID: 2, Name: "before", LastDay: today, SessionCount: 4, CostMicrousd: 2},
	})
	expected := []UsageRow{
		{ID: 2, Name: "before", SessionCount: 4, Cost: 2}, {ID: 1, Name: "after", SessionCount: 3, Cost: 1},
	}
	assert.Equal(t, expected, actual.Rows)
}

func TestMergeSubtotals_KeepsOmittedRowsInTotal(t *testing.T) {
	t.Parallel()
	subtotals := make([]store.ListUsageSubtotalsRow, maxUsageRowCount+2)
	for i := range subtotals {
		subtotals[i] = store.ListUsageSubtotalsRow{ID: int64(i + 1), SessionCount: 1, CostMicrousd: int64(i)}
	}
	actual := mergeSubtotals(UsageByProject, subtotals)
	require.Len(t, actual.Rows, maxUsageRowCount)
	assert.EqualValues(t, 2, actual.Rows[maxUsageRowCount-1].Cost)
	assert.Equal(t, 2, actual.OmittedRowCount)
	assert.EqualValues(t, maxUsageRowCount+2, actual.Total.SessionCount)
}
