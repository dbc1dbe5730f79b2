package console

import (
	"context"
	"net/http"
	"strconv"
	"strings"

	brokererrors "example.com/broker/internal/errors"
	"example.com/broker/internal/identity"
)

// pageTokenParameter is the query parameter that selects a page of a list.
const pageTokenParameter = "page"

// pageRequest is one HTTP request to the console, and its response.
type pageRequest struct {
	request  *http.Request
	response http.ResponseWriter
	// caller is nil unless the sign-in cookie was authenticated.
	caller *identity.Caller
}

func (r *pageRequest) getContext() context.Context { return r.request.Context() }

// getQueryValue returns the query parameter name, without surrounding whitespace.
func (r *pageRequest) getQueryValue(name string) string {
	return strings.TrimSpace(r.request.URL.Query().Get(name))
}

// parseForm parses the posted form. Call it before getFormValue, which cannot distinguish an invalid form from an empty
// one.
func (r *pageRequest) parseForm() error {
	if r.request.ParseForm() != nil {
		return brokererrors.NewInvalidField("body", "is not a form, or is too large")
	}
	return nil
}

// getFormValue returns the posted field name. It reverts the browser's conversion of line breaks to CRLF.
func (r *pageRequest) getFormValue(name string) string {
	return strings.ReplaceAll(r.request.PostFormValue(name), "\r\n", "\n")
}

// redirectTo responds with a redirect to location, which the browser follows with GET.
func (r *pageRequest) redirectTo(location string) {
	http.Redirect(r.response, r.request, location, http.StatusSeeOther)
}

// getReturnPath returns the page to which the user returns after a refusal of r: the requested page, or the page that
// has the posted form.
func (r *pageRequest) getReturnPath() string {
	if r.request.Method != http.MethodPost {
		return r.request.URL.RequestURI()
	}
	if sessionID, err := parseSessionID(r); err == nil {
		return formatSessionPath(sessionID)
	}
	if strings.HasPrefix(r.request.URL.Path, settingsPath) {
		return formatSettingsPath(readSettingsTarget(r))
	}
	if strings.HasPrefix(r.request.URL.Path, "/admin/") {
		return r.getHaltListPath(r.request.PostForm.Get("scope"), r.request.PostForm.Get("name"))
	}
	return "/"
}

// paginationLinks holds the relative URLs of the first and the next page of a list. A field is empty if its link does
// not apply.
type paginationLinks struct{ Newest, Older string }

// buildPaginationLinks returns links that keep the filters of r. nextPageToken is empty on the last page.
func (r *pageRequest) buildPaginationLinks(nextPageToken string) paginationLinks {
	var links paginationLinks
	query := r.request.URL.Query()
	if query.Has(pageTokenParameter) {
		query.Del(pageTokenParameter)
		links.Newest = "?" + query.Encode()
	}
	if nextPageToken != "" {
		query.Set(pageTokenParameter, nextPageToken)
		links.Older = "?" + query.Encode()
	}
	return links
}

// parseID parses value as a positive integer. The error is a violation of field.
func parseID(field, value string) (int64, error) {
	id, err := strconv.ParseInt(value, 10, 64)
	if err != nil || id <= 0 {
		return 0, brokererrors.NewInvalidField(field, "must be a positive number")
	}
	return id, nil
}
