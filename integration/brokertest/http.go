package brokertest

import (
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// HTTPClient is shared by all tests, so that they reuse connections.
var HTTPClient = &http.Client{Timeout: 2 * WaitTimeout, Transport: &http.Transport{MaxIdleConnsPerHost: 64}}

// Response is an HTTP response whose body has been read.
type Response struct {
	StatusCode int
	Header     http.Header
	Body       string
}

// ReadResponse reads and closes the body of response.
func ReadResponse(t *testing.T, response *http.Response) Response {
	t.Helper()
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return Response{StatusCode: response.StatusCode, Header: response.Header, Body: string(body)}
}

// GetReason returns the "reason" field of the JSON body.
func (r Response) GetReason(t *testing.T) string {
	t.Helper()
	return DecodeJSON[struct{ Reason string }](t, r.Body).Reason
}

// SendRequest sends an HTTP request to path and does not follow redirects. headers alternates names and values.
func (b *Broker) SendRequest(method, path, body string, headers ...string) Response {
	b.T.Helper()
	response, err := HTTPClient.Transport.RoundTrip(b.newRequest(method, path, body, headers))
	require.NoError(b.T, err)
	return ReadResponse(b.T, response)
}

func (b *Broker) newRequest(method, path, body string, headers []string) *http.Request {
	b.T.Helper()
	request, err := http.NewRequestWithContext(b.Context(), method, b.URL+path, strings.NewReader(body))
	require.NoError(b.T, err)
	setHeaders(request, headers)
	return request
}

func setHeaders(request *http.Request, headers []string) {
	for pair := range slices.Chunk(headers, 2) {
		request.Header.Set(pair[0], pair[1])
	}
}

// HeaderTransport is an http.RoundTripper that sets headers on every request. It alternates names and values.
type HeaderTransport []string

// RoundTrip sets the headers on request and sends it with the transport of [HTTPClient].
func (h HeaderTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	setHeaders(request, h)
	return HTTPClient.Transport.RoundTrip(request)
}
