package main

import (
	"slices"
	"strings"

	"example.com/broker/internal/platform/pagination"
)

// paginationFlags select the part of a list that a command prints.
type paginationFlags struct {
	Limit     int    `default:"50" help:"Maximum number of items to print; 0 prints all."`
	PageToken string `placeholder:"TOKEN" help:"Page token from a previous command, to continue its list."`
}

// fetchPages calls fetchPage for consecutive pages, starting at --page-token, until it has --limit items or the list
// ends. nextPageToken is "" at the end of the list.
func (f paginationFlags) fetchPages[Item any](
	fetchPage func(pageSize int32, pageToken string) (items []Item, nextPageToken string, err error),
) (items []Item, nextPageToken string, err error) {
	hasLimit := f.Limit > 0
	pageToken := f.PageToken
	for {
		pageSize := pagination.MaxSize
		if hasLimit {
			pageSize = min(pageSize, f.Limit-len(items))
		}
		var page []Item
		page, pageToken, err = fetchPage(int32(pageSize), pageToken)
		if err != nil {
			return nil, "", err
		}
		items = append(items, page...)
		isLimitReached := hasLimit && len(items) >= f.Limit
		if pageToken == "" || isLimitReached {
			return items, pageToken, nil
		}
	}
}

// printNextPageHint prints the arguments that continue a list: the non-empty filterArguments and nextPageToken. It
// prints nothing if nextPageToken is "".
func (p *printer) printNextPageHint(nextPageToken string, filterArguments ...string) {
	if nextPageToken == "" {
		return
	}
	arguments := slices.Concat(filterArguments, []string{"--page-token=" + nextPageToken})
	arguments = slices.DeleteFunc(arguments, func(argument string) bool { return argument == "" })
	p.printLine("There are more: raise --limit, or add %s", strings.Join(arguments, " "))
}
