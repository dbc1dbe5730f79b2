package gitlab

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"

	brokererrors "example.com/broker/internal/errors"
	"example.com/broker/internal/platform/text"
)

// The lengths, in characters, to which StatusError.Code and StatusError.Message are truncated.
const (
	maxErrorCodeLength    = 100
	maxErrorMessageLength = 500
)

// NewUnavailableError returns the refusal for an outage of GitLab, with the given cause.
func NewUnavailableError(cause error) *brokererrors.Refusal {
	return brokererrors.NewUnavailable(brokererrors.DependencyGitLab, cause)
}

// StatusError is a response whose HTTP status is not 2xx.
type StatusError struct {
	Status int
	// FromAPI reports whether the body is a JSON error of GitLab's API. Any other body may come from a reverse proxy.
	FromAPI bool
	// Code is the "error" field of the body, such as the OAuth error code "insufficient_scope".
	Code string
	// Message is the "error_description" or "message" field of the body.
	Message string
	// Location is the target of a redirect.
	Location string
}

func (e *StatusError) Error() string {
	return strings.TrimSpace(fmt.Sprintf("GitLab returned HTTP %d %s", e.Status, strings.TrimSpace(e.Code+" "+e.Message)))
}

// ReadStatusError reads the body of an unsuccessful response. It makes Code and Message single lines of valid text,
// because they are stored and displayed.
func ReadStatusError(response *http.Response) *StatusError {
	statusErr := &StatusError{Status: response.StatusCode, Location: response.Header.Get("Location")}
	var body struct {
		Error       string `json:"error"`
		Description string `json:"error_description"`
		// Message is a string, or an object or array of validation errors.
		Message json.RawMessage `json:"message"`
	}
	if err := json.NewDecoder(io.LimitReader(response.Body, maxJSONBytes)).Decode(&body); err != nil {
		return statusErr
	}
	statusErr.Code = text.SanitizeLine(body.Error, maxErrorCodeLength)
	statusErr.Message = text.SanitizeLine(body.Description+formatMessage(body.Message), maxErrorMessageLength)
	statusErr.FromAPI = statusErr.Code != "" || statusErr.Message != ""
	return statusErr
}

// formatMessage returns the text of message: a JSON string, an array of strings, or an object that has an array for
// each invalid field. GitLab uses the field "base" for the errors of a whole record. Any other value remains JSON.
func formatMessage(message json.RawMessage) string {
	var singleMessage string
	if json.Unmarshal(message, &singleMessage) == nil {
		return singleMessage
	}
	var messages []string
	if json.Unmarshal(message, &messages) == nil {
		return strings.Join(messages, "; ")
	}
	var messagesByField map[string][]string
	if json.Unmarshal(message, &messagesByField) != nil {
		return string(message)
	}
	var parts []string
	for _, field := range slices.Sorted(maps.Keys(messagesByField)) {
		for _, fieldMessage := range messagesByField[field] {
			parts = append(parts, strings.TrimPrefix(field+" "+fieldMessage, "base "))
		}
	}
	return strings.Join(parts, "; ")
}

// AsStatusError returns the StatusError that err wraps. If there is none, it returns one whose Status is 0.
func AsStatusError(err error) *StatusError {
	if statusErr, ok := errors.AsType[*StatusError](err); ok {
		return statusErr
	}
	return &StatusError{}
}

// isNotFound reports whether err is a 404 from GitLab's API, which means that a resource is missing or not visible.
func isNotFound(err error) bool {
	statusErr := AsStatusError(err)
	return statusErr.Status == http.StatusNotFound && statusErr.FromAPI
}
