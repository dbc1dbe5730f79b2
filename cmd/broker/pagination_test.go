package main

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/broker/internal/platform/pagination"
)

func TestFetchPages_StopsAtLimitOrEndOfList(t *testing.T) {
	t.Parallel()
	const totalCount = 2*pagination.MaxSize + 10
	// The items are the integers below totalCount. A page token is the first item of its page.
	fetchPage := func(pageSize int32, pageToken string) (items []int, nextPageToken string, err error) {
		assert.LessOrEqual(t, int(pageSize), pagination.MaxSize)
		startIndex, _ := strconv.Atoi(pageToken)
		endIndex := min(startIndex+int(pageSize), totalCount)
		for item := startIndex; item < endIndex; item++ {
			items = append(items, item)
		}
		if endIndex < totalCount {
			nextPageToken = strconv.Itoa(endIndex)
		}
		return items, nextPageToken, nil
	}
	const multiPageLimit = pagination.MaxSize + 1
	for name, test := range map[string]struct {
		flags         paginationFlags
		expectedCount int
		expectedToken string
	}{
		"no limit":            {paginationFlags{}, totalCount, ""},
		"within one page":     {paginationFlags{Limit: 3}, 3, "3"},
		"across pages":        {paginationFlags{Limit: multiPageLimit}, multiPageLimit, strconv.Itoa(multiPageLimit)},
		"limit above total":   {paginationFlags{Limit: totalCount + 1}, totalCount, ""},
		"starting at a token": {paginationFlags{Limit: 3, PageToken: "5"}, 3, "8"},
	} {
		items, nextPageToken, err := test.flags.fetchPages(fetchPage)
		require.NoError(t, err, name)
		assert.Len(t, items, test.expectedCount, name)
		assert.Equal(t, test.expectedToken, nextPageToken, name)
	}
}

func TestFetchPages_ReturnsFetchError(t *testing.T) {
	t.Parallel()
	_, _, err := paginationFlags{}.fetchPages(func(int32, string) ([]int, string, error) {
		return nil, "", assert.AnError
	})
	assert.Same(t, assert.AnError, err)
}

func TestPrintNextPageHint_IncludesOnlySetFilters(t *testing.T) {
	t.Parallel()
	var p printer
	p.printNextPageHint("", "--since=1")
	assert.Empty(t, p.buffer.String())
	p.printNextPageHint("abc", "--since=1", "")
	assert.Equal(t, "There are more: raise --limit, or add --since=1 --page-token=abc\n", p.buffer.String())
}
