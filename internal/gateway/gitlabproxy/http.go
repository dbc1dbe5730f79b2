package gitlabproxy

import (
	"errors"
	"io"
	"net/http"
	"net/url"

	brokererrors "example.com/broker/internal/errors"
	"example.com/broker/internal/identity"
)

// forbiddenRequestHeaders would change the identity or the method with which GitLab handles a request. The proxy never
// forwards them, but it refuses them so that they are not silently ignored.
var forbiddenRequestHeaders = []string{
	"Sudo", "Job-Token", "Deploy-Token", "X-Http-Method-Override", "X-Http-Method", "X-Method-Override",
}

// forwardedHeaders is the allowlist of response headers. They describe only the content and the pagination.
var forwardedHeaders = []string{
	"Content-Type",
	"X-Page", "X-Per-Page", "X-Next-Page", "X-Prev-Page", "X-Total", "X-Total-Pages", "X-Next-Cursor",
	"X-Gitlab-Blob-Id", "X-Gitlab-Commit-Id", "X-Gitlab-Last-Commit-Id", "X-Gitlab-Content-Sha256", "X-Gitlab-Size",
}

// validateRequest applies the checks that git and REST requests share: the project, the rate limit, the headers and the
// syntax of the query. It returns the client for caller and the parsed query of r.
func (p *Proxy) validateRequest(
	r *http.Request, caller *identity.Caller, projectReference string,
) (*SessionClient, url.Values, error) {
	client, err := p.NewSessionClient(caller, projectReference)
	if err != nil {
		return nil, nil, err
	}
	if err := p.rateLimiter.Consume(caller.GetLimitKey()); err != nil {
		return nil, nil, err
	}
	for _, name := range forbiddenRequestHeaders {
		if r.Header[name] != nil {
			return nil, nil, brokererrors.NewForbiddenRequest("send the header " + name)
		}
	}
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return nil, nil, brokererrors.NewForbiddenRequest("send a malformed or ambiguous query string")
	}
	return client, query, nil
}

// classifyBodyError returns a refusal that states the size limit if an oversized request body caused err. Otherwise it
// returns fallbackErr.
func classifyBodyError(err, fallbackErr error) error {
	if maxBytesErr, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return brokererrors.NewBodyTooLarge(maxBytesErr.Limit)
	}
	return fallbackErr
}

// copyResponse streams the status, the forwardedHeaders and the body of response to w. If the copy fails, it aborts the
// handler, so that the job cannot mistake a truncated body for a complete one.
func copyResponse(w http.ResponseWriter, response *http.Response) {
	for _, name := range forwardedHeaders {
		if values, found := response.Header[name]; found {
			w.Header()[name] = values
		}
	}
	// A browser must not run a file from the project as a page of the broker's origin.
	w.Header().Set("Content-Security-Policy", "sandbox")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(response.StatusCode)

	var destination io.Writer = w
	if response.ContentLength < 0 {
		destination = flushingWriter{responseWriter: w}
	}
	if _, err := io.Copy(destination, response.Body); err != nil {
		panic(http.ErrAbortHandler)
	}
}

// flushingWriter flushes responseWriter after each write, so that a streamed response is not delayed by buffering.
type flushingWriter struct {
	responseWriter http.ResponseWriter
}

// Write implements io.Writer.
func (f flushingWriter) Write(data []byte) (int, error) {
	byteCount, err := f.responseWriter.Write(data)
	if err != nil {
		return byteCount, err
	}
	return byteCount, http.NewResponseController(f.responseWriter).Flush()
}
