package pagination_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/broker/internal/platform/pagination"
)

// getRowID returns the ID of a test row, which consists only of its ID.
func getRowID(row int64) int64 { return row }

func TestParseCursor_DefaultsAndCapsSize(t *testing.T) {
	t.Parallel()
	for requested, expected := range map[int32]int32{0: 20, 1: 1, 100: 100, 101: 100, 1<<31 - 1: 100} {
		cursor, err := pagination.ParseCursor(pagination.Request{Size: requested}, "")
		require.NoError(t, err)
		assert.Equal(t, expected, cursor.Size, "requested size %d", requested)
	}
}

func TestTrimPage_ReturnsEachRowOnce(t *testing.T) {
	t.Parallel()
	for rowCount, expectedPages := range map[int64][][]int64{
		0: {nil},
		2: {{2, 1}},
		4: {{4, 3}, {2, 1}},
		5: {{5, 4}, {3, 2}, {1}},
	} {
		request := pagination.Request{Size: 2}
		for i, expected := range expectedPages {
			cursor, err := pagination.ParseCursor(request, "filters")
			require.NoError(t, err)
			var rows []int64
			for id := min(rowCount, cursor.GetUpperBoundID()-1); id > 0 && len(rows) < int(cursor.GetRowLimit()); id-- {
				rows = append(rows, id)
			}
			rows, request.Token = cursor.TrimPage(rows, getRowID)
			assert.Equal(t, expected, rows)
			assert.Equal(t, i == len(expectedPages)-1, request.Token == "", "only the last page has no token")
		}
	}
}

func TestParseCursor_RejectsInvalidRequest(t *testing.T) {
	t.Parallel()
	cursor, err := pagination.ParseCursor(pagination.Request{Size: 1}, "running")
	require.NoError(t, err)
	_, token := cursor.TrimPage([]int64{2, 1}, getRowID)

	for request, expected := range map[pagination.Request]string{
		{Size: -1}:              "pageSize cannot be negative",
		{Token: "not base64!"}:  "pageToken is not one that this list returned",
		{Token: token[:8]}:      "pageToken is not one that this list returned",
		{Token: token + "AAAA"}: "pageToken is not one that this list returned",
		{Token: token}:          "pageToken belongs to a request with different filters",
	} {
		_, err := pagination.ParseCursor(request, "finished")
		assert.ErrorContains(t, err, expected)
	}
}
