package pagination_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/broker/internal/platform/pagination"
)

func FuzzPageToken(f *testing.F) {
	encodeTokenAfter := func(cursor pagination.Cursor, id int64) string {
		_, token := cursor.TrimPage(make([]int64, cursor.GetRowLimit()), func(int64) int64 { return id })
		return token
	}
	first, err := pagination.ParseCursor(pagination.Request{}, "filters")
	require.NoError(f, err)
	for _, token := range []string{"", "!", "AAAA", encodeTokenAfter(first, 7), encodeTokenAfter(first, -1)} {
		f.Add(token, int32(1000))
	}
	f.Fuzz(func(t *testing.T, token string, size int32) {
		cursor, err := pagination.ParseCursor(pagination.Request{Size: size, Token: token}, "filters")
		if err != nil {
			return
		}
		require.True(t, cursor.Size >= 1 && cursor.Size <= pagination.MaxSize)
		reparsed, err := pagination.ParseCursor(
			pagination.Request{Size: size, Token: encodeTokenAfter(cursor, cursor.LastID)},
			"filters",
		)
		require.NoError(t, err)
		require.Equal(t, cursor, reparsed)
		_, err = pagination.ParseCursor(pagination.Request{Token: token}, "other filters")
		require.Equal(t, token != "", err != nil)
	})
}
