package gitlabtest

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

const (
	defaultPageSize = 20
	maxPageSize     = 100
)

// applySortOrder reverses oldestFirst in place and returns it, unless the parameter "sort" is "asc".
func (r *apiRequest) applySortOrder[T any](oldestFirst []T) []T {
	if r.params.Get("sort") != "asc" {
		slices.Reverse(oldestFirst)
	}
	return oldestFirst
}

// newPageResponse returns the page of elements that the parameters "page" and "per_page" select, with GitLab's
// pagination headers.
func (r *apiRequest) newPageResponse[T any](elements []T) *response {
	pageSize, _ := strconv.Atoi(r.params.Get("per_page"))
	pageSize = min(cmp.Or(max(pageSize, 0), defaultPageSize), maxPageSize)
	pageNumber, _ := strconv.Atoi(r.params.Get("page"))
	pageNumber = max(pageNumber, 1)
	pageCount := max((len(elements)+pageSize-1)/pageSize, 1)
	startIndex := min(min(pageNumber-1, pageCount)*pageSize, len(elements))
	endIndex := min(startIndex+pageSize, len(elements))

	var previousPage, nextPage string
	var links []string
	if pageNumber > 1 && pageNumber <= pageCount {
		previousPage = strconv.Itoa(pageNumber - 1)
		links = append(links, r.formatPageLink("prev", pageNumber-1, pageSize))
	}
	if pageNumber < pageCount {
		nextPage = strconv.Itoa(pageNumber + 1)
		links = append(links, r.formatPageLink("next", pageNumber+1, pageSize))
	}
	links = append(links, r.formatPageLink("first", 1, pageSize), r.formatPageLink("last", pageCount, pageSize))

	page := append([]T{}, elements[startIndex:endIndex]...) // Not nil, so that an empty page is encoded as [].
	return newOKResponse(page).
		setHeader("X-Page", strconv.Itoa(pageNumber)).
		setHeader("X-Per-Page", strconv.Itoa(pageSize)).
		setHeader("X-Total", strconv.Itoa(len(elements))).
		setHeader("X-Total-Pages", strconv.Itoa(pageCount)).
		setHeader("X-Prev-Page", previousPage).
		setHeader("X-Next-Page", nextPage).
		setHeader("Link", strings.Join(links, ", "))
}

// formatPageLink returns the element of the Link header that points to pageNumber with the given relation.
func (r *apiRequest) formatPageLink(relation string, pageNumber, pageSize int) string {
	query := r.URL.Query()
	query.Set("page", strconv.Itoa(pageNumber))
	query.Set("per_page", strconv.Itoa(pageSize))
	return fmt.Sprintf("<%s%s?%s>; rel=%q", r.baseURL, r.URL.EscapedPath(), query.Encode(), relation)
}
