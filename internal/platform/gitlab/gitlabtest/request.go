package gitlabtest

import (
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"mime"
	"net/http"
	"net/url"
	"strings"
)

// apiHandler handles one REST request. It runs while the mutex of the fake is held.
type apiHandler func(*apiRequest) *response

// apiRequest is a REST request, and the resources that the middleware of its route has resolved.
type apiRequest struct {
	*http.Request
	baseURL string
	// params merges the query and the body, as GitLab does.
	params url.Values

	// token is nil for an anonymous request.
	token   *token
	user    User
	group   *group
	project *project
	// accessLevel is the effective level of user in project.
	accessLevel int
	issuable    *issuable
	pipeline    *pipeline
}

// newHTTPHandler returns a handler that parses the parameters of a request, and calls handler with the mutex held.
func (g *GitLab) newHTTPHandler(handler apiHandler) http.HandlerFunc {
	handleLocked := func(r *apiRequest) *response {
		g.mutex.Lock()
		defer g.mutex.Unlock()
		return handler(r)
	}
	return func(w http.ResponseWriter, r *http.Request) {
		params, err := readParams(r)
		if err != nil {
			newErrorResponse(http.StatusBadRequest, "message body does not match declared format").writeTo(w)
			return
		}
		handleLocked(&apiRequest{Request: r, baseURL: g.URL, params: params}).writeTo(w)
	}
}

// readParams merges the query of r with its JSON, form or multipart body. A JSON value that is not a string is stored
// as JSON text.
func readParams(r *http.Request) (url.Values, error) {
	if mediaType, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); mediaType != "application/json" {
		if err := r.ParseMultipartForm(1 << 20); err != nil && !errors.Is(err, http.ErrNotMultipart) {
			return nil, err
		}
		return r.Form, nil
	}
	var fields map[string]json.RawMessage
	if err := json.NewDecoder(r.Body).Decode(&fields); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	params := r.URL.Query()
	for name, encodedValue := range fields {
		var value string
		if json.Unmarshal(encodedValue, &value) != nil {
			value = string(encodedValue)
		}
		params.Set(name, value)
	}
	return params, nil
}

// requireParams returns a 400 response if r lacks any of the parameters with the given names, and nil otherwise.
func (r *apiRequest) requireParams(names ...string) *response {
	missingNames := filterSlice(names, func(name string) bool { return !r.params.Has(name) })
	if len(missingNames) == 0 {
		return nil
	}
	return newErrorResponse(http.StatusBadRequest, strings.Join(missingNames, " is missing, ")+" is missing")
}

// matchesFilter reports whether the parameter with the given name is empty or equals value.
func (r *apiRequest) matchesFilter(name, value string) bool {
	return cmp.Or(r.params.Get(name), value) == value
}

// matchesSearch reports whether text contains the parameter "search", ignoring case.
func (r *apiRequest) matchesSearch(text string) bool {
	return strings.Contains(strings.ToLower(text), strings.ToLower(r.params.Get("search")))
}

func (r *apiRequest) isRead() bool { return r.Method == http.MethodGet || r.Method == http.MethodHead }

// getPathID returns the numeric path parameter with the given name, or 0.
func (r *apiRequest) getPathID(name string) int64 { return parseIntOrZero(r.PathValue(name)) }
