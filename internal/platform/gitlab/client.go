// Package gitlab is the broker's client for a GitLab instance. It does not need an administrator's token.
//
// Every response that is not a definitive result is reported as an outage. It never grants and never denies access.
package gitlab

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"time"

	"example.com/broker/internal/platform/telemetry"
)

const (
	// lookupTimeout limits a read that a caller of the broker is waiting for.
	lookupTimeout = 5 * time.Second
	// responseHeaderTimeout limits the wait for the headers of any response. GitLab's own request timeout is 60s.
	responseHeaderTimeout = 65 * time.Second
	// idlePingInterval is how long an HTTP/2 connection may receive nothing before a ping checks it.
	idlePingInterval = 10 * time.Second
	// maxJSONBytes is the size of the largest response body that is decoded.
	maxJSONBytes = 4 << 20
)

var errMissingFields = errors.New("the response lacks required fields")

// Client sends requests to one GitLab instance. It stores no token: each Request has its own, so that one token cannot
// be used in place of another.
type Client struct {
	// URL is the base URL of the instance, without a trailing slash.
	URL        *url.URL
	transport  http.RoundTripper
	rateLimits rateLimitTracker
}

// NewClient returns a client for the instance at baseURL. The client neither follows redirects nor retries requests.
func NewClient(baseURL *url.URL) *Client {
	return &Client{
		URL: baseURL,
		transport: &http.Transport{
			Proxy:                 http.ProxyFromEnvironment,
			DialContext:           (&net.Dialer{Timeout: lookupTimeout}).DialContext,
			ForceAttemptHTTP2:     true,
			TLSHandshakeTimeout:   lookupTimeout,
			ResponseHeaderTimeout: responseHeaderTimeout,
			MaxIdleConnsPerHost:   64,
			IdleConnTimeout:       30 * time.Second,
			WriteBufferSize:       32 << 10,
			// All requests share one HTTP/2 connection, so a broken one must be detected and replaced.
			HTTP2: &http.HTTP2Config{SendPingTimeout: idlePingInterval, PingTimeout: lookupTimeout},
		},
		rateLimits: newRateLimitTracker(),
	}
}

// Send sends request and returns the response, whose body the caller must close. It returns an error for the statuses
// 429 and 5xx. After a 429, it sends no request that has the same rate limit until the Retry-After delay has elapsed.
func (c *Client) Send(ctx context.Context, request Request) (*http.Response, error) {
	if err := c.rateLimits.checkRequest(request); err != nil {
		return nil, err
	}
	httpRequest, err := request.buildHTTPRequest(ctx, c.URL)
	if err != nil {
		return nil, err
	}
	defer telemetry.StartClientSpan(ctx, "GitLab: "+request.Kind).End()
	response, err := c.transport.RoundTrip(httpRequest)
	if err != nil {
		return nil, request.ClassifyError(!isDialError(err), err)
	}
	switch {
	case response.StatusCode == http.StatusTooManyRequests:
		_ = response.Body.Close()
		return nil, newRateLimitedError(c.rateLimits.pauseRequests(request, response.Header))
	case response.StatusCode >= http.StatusInternalServerError:
		_ = response.Body.Close()
		return nil, request.ClassifyError(true, &StatusError{Status: response.StatusCode})
	}
	return response, nil
}

// Find sends request and decodes the JSON response as a T. It returns found == false and no error if GitLab's API
// reports that the resource does not exist or is not visible to request.Token.
func (c *Client) Find[T any](ctx context.Context, request Request) (resource T, found bool, err error) {
	resource, err = c.fetchJSON[T](ctx, request)
	if isNotFound(err) {
		return resource, false, nil
	}
	return resource, err == nil, err
}

// fetchJSON sends request and decodes a successful response as a T. It reports every other status as an outage; the
// caller can interpret that status with AsStatusError.
func (c *Client) fetchJSON[T any](ctx context.Context, request Request) (T, error) {
	timeout := lookupTimeout
	if request.IsWrite {
		timeout = responseHeaderTimeout
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()

	var zero T
	response, err := c.Send(ctx, request)
	if err != nil {
		return zero, err
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusMultipleChoices {
		return zero, request.ClassifyError(false, ReadStatusError(response))
	}
	result, err := decodeJSON[T](response.Body)
	if err != nil {
		return zero, request.ClassifyError(true, err)
	}
	return result, nil
}

// requiredFieldsChecker is implemented by response types that have fields which GitLab always sends. It prevents a
// body such as {} from being accepted as a result.
type requiredFieldsChecker interface {
	hasRequiredFields() bool
}

// decodeJSON decodes at most maxJSONBytes of body as a T, and checks the required fields of T.
func decodeJSON[T any](body io.Reader) (result T, err error) {
	content, err := io.ReadAll(io.LimitReader(body, maxJSONBytes))
	if err != nil {
		return result, err
	}
	if err := json.Unmarshal(content, &result); err != nil {
		return result, err
	}
	if checker, ok := any(result).(requiredFieldsChecker); ok && !checker.hasRequiredFields() {
		return result, errMissingFields
	}
	return result, nil
}

// isDialError reports whether err occurred before a connection existed, in which case GitLab received no request.
func isDialError(err error) bool {
	netErr, ok := errors.AsType[*net.OpError](err)
	return ok && netErr.Op == "dial"
}
