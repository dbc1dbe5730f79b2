package gitlabtest

import (
	"encoding/json"
	"maps"
	"net/http"
)

// response is a buffered HTTP response, so that it can be written after the mutex is released.
type response struct {
	status int
	header http.Header
	body   []byte
}

func (r *response) writeTo(w http.ResponseWriter) {
	maps.Copy(w.Header(), r.header)
	w.WriteHeader(r.status)
	_, _ = w.Write(r.body)
}

// setHeader sets the header with the given name to value, and returns r.
func (r *response) setHeader(name, value string) *response {
	r.header.Set(name, value)
	return r
}

func newTextResponse(status int, body string) *response {
	return &response{status, http.Header{"Content-Type": {"text/plain; charset=utf-8"}}, []byte(body)}
}

func newJSONResponse[T any](status int, body T) *response {
	return &response{status, http.Header{"Content-Type": {"application/json"}}, mustSucceed(json.Marshal(body))}
}

func newOKResponse[T any](body T) *response { return newJSONResponse(http.StatusOK, body) }

// newMessageResponse returns an error in the format of GitLab's application code. message is a string, a list of
// strings, or a list of strings for each field.
func newMessageResponse[T string | []string | map[string][]string](status int, message T) *response {
	return newJSONResponse(status, map[string]T{"message": message})
}

// errorJSON is the error format of the frameworks that GitLab uses for routing, parameter validation and OAuth.
type errorJSON struct {
	Error       string `json:"error"`
	Description string `json:"error_description,omitempty"`
	Scope       string `json:"scope,omitempty"`
}

func newErrorResponse(status int, reason string) *response {
	return newJSONResponse(status, errorJSON{Error: reason})
}

func newUnauthorizedResponse() *response {
	return newMessageResponse(http.StatusUnauthorized, "401 Unauthorized")
}

// newForbiddenResponse returns a 403 response. reason may be empty.
func newForbiddenResponse(reason string) *response {
	if reason == "" {
		return newMessageResponse(http.StatusForbidden, "403 Forbidden")
	}
	return newMessageResponse(http.StatusForbidden, "403 Forbidden - "+reason)
}

func newNotFoundResponse(resourceType string) *response {
	return newMessageResponse(http.StatusNotFound, "404 "+resourceType+" Not Found")
}

// newRecordNotFoundResponse returns the 404 of a failed database lookup. Its message names no resource type, and spells
// "found" in lowercase.
func newRecordNotFoundResponse() *response {
	return newMessageResponse(http.StatusNotFound, "404 Not found")
}

func newInvalidFieldResponse(field, reason string) *response {
	return newMessageResponse(http.StatusBadRequest, map[string][]string{field: {reason}})
}

func newUnprocessableResponse(reason string) *response {
	return newMessageResponse(http.StatusUnprocessableEntity, []string{reason})
}
