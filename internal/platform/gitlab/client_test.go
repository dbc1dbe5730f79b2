package gitlab

import (
	"context"
	"net"
	"net/http"
	"net/url"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	brokerv1 "example.com/broker/gen/broker/v1"
)

var (
	readRequest  = Request{Kind: "group", Path: "/api/v4/groups/1", Token: testToken}
	writeRequest = Request{Method: http.MethodPost, Kind: "create group", Path: "/api/v4/groups", IsWrite: true}
)

func TestFind_DecodesResource(t *testing.T) {
	stub := newStubServer(t, respondWith(http.StatusOK, `{"id": 7, "full_path": "acme", "name": "ignored"}`))
	group, found, err := stub.client.Find[Group](t.Context(), readRequest)
	require.NoError(t, err)
	assert.True(t, found)
	assert.Equal(t, Group{ID: 7, FullPath: "acme"}, group)
}

func TestFind_ReportsNotFoundFromAPI(t *testing.T) {
	stub := newStubServer(t, respondWith(http.StatusNotFound, `{"message": "404 Group Not Found"}`))
	_, found, err := stub.client.Find[Group](t.Context(), readRequest)
	require.NoError(t, err)
	assert.False(t, found)
}

func TestFind_ClassifiesUnusableResponses(t *testing.T) {
	abortConnection := func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }
	oversizedBody := `{"id": 1, "name": "` + strings.Repeat("a", maxJSONBytes) + `"}`
	// A read is an outage in every case. A write has an unknown outcome unless GitLab has rejected it.
	for _, testCase := range []struct {
		name                string
		handler             http.HandlerFunc
		expectedStatus      int
		expectedWriteReason brokerv1.Reason
	}{
		{"400", respondWith(400, `{"message": {"base": ["Reference not found"]}}`), 400, reasonUnavailable},
		{"401", respondWith(401, `{"message": "401 Unauthorized"}`), 401, reasonUnavailable},
		{"403", respondWith(403, `{"message": "403 Forbidden"}`), 403, reasonUnavailable},
		{"404 from a reverse proxy", respondWith(404, "<h1>Not Found</h1>"), 404, reasonUnavailable},
		{"404 without a message", respondWith(404, "{}"), 404, reasonUnavailable},
		{"429", respondWith(429, "Retry later", "Retry-After", "0"), 429, reasonUnavailable},
		{"redirect", respondWith(307, "", "Location", "/users/sign_in"), 307, reasonUnavailable},
		{"500", respondWith(500, `{"message": "500 Internal Server Error"}`), 500, reasonOutcomeUnknown},
		{"502", respondWith(502, "Bad Gateway"), 502, reasonOutcomeUnknown},
		{"HTML body", respondWith(200, "<h1>Sign in</h1>"), 0, reasonOutcomeUnknown},
		{"empty body", respondWith(200, ""), 0, reasonOutcomeUnknown},
		{"null body", respondWith(200, "null"), 0, reasonOutcomeUnknown},
		{"missing fields", respondWith(200, "{}"), 0, reasonOutcomeUnknown},
		{"truncated body", respondWith(200, `{"id": 1}`, "Content-Length", "100"), 0, reasonOutcomeUnknown},
		{"oversized body", respondWith(200, oversizedBody), 0, reasonOutcomeUnknown},
		{"aborted connection", abortConnection, 0, reasonOutcomeUnknown},
	} {
		t.Run(testCase.name, func(t *testing.T) {
			stub := newStubServer(t, testCase.handler)

			_, found, err := stub.client.Find[Group](t.Context(), readRequest)
			assert.False(t, found)
			assert.True(t, requireRefusal(t, reasonUnavailable, err).IsRetryable())
			assert.Equal(t, testCase.expectedStatus, AsStatusError(err).Status)

			_, err = stub.client.fetchJSON[Group](t.Context(), writeRequest)
			refusal := requireRefusal(t, testCase.expectedWriteReason, err)
			assert.Equal(t, testCase.expectedWriteReason == reasonUnavailable, refusal.IsRetryable())
			assert.Len(t, stub.listRequests(), 2, "the client must neither retry nor follow a redirect")
		})
	}
}

func TestFetchJSON_ReportsOutageForWriteThatWasNotSent(t *testing.T) {
	client := NewClient(&url.URL{Scheme: "http", Host: "gitlab.example.com"})
	client.transport = &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) {
		return nil, &net.OpError{Op: "dial", Net: "tcp", Err: syscall.ECONNREFUSED}
	}}
	_, err := client.fetchJSON[Group](t.Context(), writeRequest)
	requireReason(t, reasonUnavailable, err)
	assert.ErrorIs(t, err, syscall.ECONNREFUSED)
}

func TestFetchJSON_TimesOut(t *testing.T) {
	runWithFakeClock(t, func(t *testing.T) {
		stub := newStubServer(t, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))

		startedAt := time.Now()
		_, err := stub.client.fetchJSON[Group](t.Context(), readRequest)
		requireReason(t, reasonUnavailable, err)
		assert.Equal(t, 5*time.Second, time.Since(startedAt))

		startedAt = time.Now()
		_, err = stub.client.fetchJSON[Group](t.Context(), writeRequest)
		requireReason(t, reasonOutcomeUnknown, err)
		assert.Equal(t, 65*time.Second, time.Since(startedAt))
	})
}

func TestSend_SetsCredentials(t *testing.T) {
	for _, testCase := range []struct {
		name     string
		request  Request
		expected string
	}{
		{"REST", Request{Token: "secret"}, "Bearer secret"},
		{"Git", Request{Token: "secret", IsGit: true}, "Basic b2F1dGgyOnNlY3JldA=="}, // oauth2:secret
		{"anonymous", Request{}, ""},
	} {
		t.Run(testCase.name, func(t *testing.T) {
			stub := newStubServer(t, respondWith(http.StatusOK, ""))
			testCase.request.Header = http.Header{}
			response, err := stub.client.Send(t.Context(), testCase.request)
			require.NoError(t, err)
			defer response.Body.Close()

			actual := stub.listRequests()[0]
			assert.Equal(t, testCase.expected, actual.Header.Get("Authorization"))
			assert.Equal(t, "duo-session-broker", actual.UserAgent())
			assert.Empty(t, testCase.request.Header, "Send must not add the token to the caller's header")
		})
	}
}

func TestEscapePathSegment_EscapesSlashesAndDots(t *testing.T) {
	assert.Equal(t, "acme%2Fapp%2Ejs%3Fa%20b", EscapePathSegment("acme/app.js?a b"))
}
