package gitlab

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	brokererrors "example.com/broker/internal/errors"
)

const defaultUserAgent = "duo-session-broker"

// Request describes one HTTP request to GitLab.
type Request struct {
	// Method defaults to GET.
	Method string
	// Path is URL-escaped and relative to the base URL of the instance.
	Path  string
	Query url.Values
	// Kind names the endpoint in spans and errors. It also keys the rate limits that GitLab applies per endpoint.
	Kind string
	// Token is sent as a bearer token, unless it is empty.
	Token string
	// IsGit marks a Git smart HTTP request, which sends Token as the password of basic authentication.
	IsGit  bool
	Header http.Header
	Body   io.Reader
	// IsWrite marks a non-idempotent request, whose outcome is unknown if the response is lost.
	IsWrite bool
}

// WithJSONBody returns a copy of r that sends body as JSON, with Content-Type as its only header. The type of body
// must be one that always encodes, such as a struct of strings and numbers.
func (r Request) WithJSONBody[T any](body T) Request {
	encoded, _ := json.Marshal(body)
	r.Header = http.Header{"Content-Type": {"application/json"}}
	r.Body = bytes.NewReader(encoded)
	return r
}

// ClassifyError converts cause, the reason why r has no usable response, to a refusal. The refusal reports an unknown
// outcome if r is a write and mayHaveExecuted is set, and an outage otherwise.
func (r Request) ClassifyError(mayHaveExecuted bool, cause error) error {
	cause = fmt.Errorf("%s: %w", r.Kind, cause)
	if r.IsWrite && mayHaveExecuted {
		return brokererrors.NewNonIdempotentOutcomeUnknown(brokererrors.DependencyGitLab, cause)
	}
	return NewUnavailableError(cause)
}

// buildHTTPRequest converts r to a request to the instance at baseURL.
func (r Request) buildHTTPRequest(ctx context.Context, baseURL *url.URL) (*http.Request, error) {
	request, err := http.NewRequestWithContext(ctx, r.Method, baseURL.String()+r.Path, r.Body)
	if err != nil {
		return nil, err
	}
	request.URL.RawQuery = r.Query.Encode()
	if r.Header != nil {
		request.Header = r.Header.Clone()
	}
	if request.Header.Get("User-Agent") == "" {
		request.Header.Set("User-Agent", defaultUserAgent)
	}
	if r.IsGit {
		request.SetBasicAuth("oauth2", r.Token)
	} else if r.Token != "" {
		request.Header.Set("Authorization", "Bearer "+r.Token)
	}
	return request, nil
}

// EscapePathSegment escapes segment for use in Request.Path. It also escapes dots, because GitLab parses the text
// after a dot as a format suffix.
func EscapePathSegment(segment string) string {
	return strings.ReplaceAll(url.PathEscape(segment), ".", "%2E")
}

// FormatProjectPath returns the prefix of the REST routes of the project with the given id.
func FormatProjectPath(id int64) string { return "/api/v4/projects/" + strconv.FormatInt(id, 10) }
