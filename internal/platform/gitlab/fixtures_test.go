package gitlab

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"runtime"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	brokerv1 "example.com/broker/gen/broker/v1"
	brokererrors "example.com/broker/internal/errors"
	"example.com/broker/internal/platform/gitlab/gitlabtest"
)

const (
	testToken = "glpat-test-token"

	reasonUnavailable    = brokerv1.Reason_DEPENDENCY_UNAVAILABLE
	reasonOutcomeUnknown = brokerv1.Reason_OUTCOME_UNKNOWN
)

// runWithFakeClock runs test in a synctest bubble, whose clock starts at 2000-01-01T00:00:00Z.
//
// A bubble fails if a goroutine outlives it. The cleanup goroutine of a cache with a TTL exits on its first tick after
// the cache is garbage-collected, so runWithFakeClock forces a collection and a tick after test returns.
func runWithFakeClock(t *testing.T, test func(t *testing.T)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		defer func() {
			synctest.Wait()
			runtime.GC()
			synctest.Sleep(time.Minute)
		}()
		test(t)
	})
}

// stubServer is an in-memory HTTP server that records its requests. Unlike gitlabtest, it can run in a synctest bubble.
type stubServer struct {
	// client is connected to the server.
	client   *Client
	mutex    sync.Mutex
	requests []*http.Request
}

func newStubServer(t *testing.T, handler http.Handler) *stubServer {
	t.Helper()
	stub := &stubServer{client: NewClient(&url.URL{Scheme: "http", Host: "gitlab.example.com"})}
	server := httptest.NewTestServer(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		stub.mutex.Lock()
		stub.requests = append(stub.requests, r)
		stub.mutex.Unlock()
		handler.ServeHTTP(w, r)
	}))
	stub.client.transport = server.Client().Transport
	return stub
}

func (s *stubServer) newCachingClient() *CachingClient {
	return NewCachingClient(s.client, testToken, MaxCacheAge)
}

func (s *stubServer) listRequests() []*http.Request {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return slices.Clone(s.requests)
}

// respondWith returns a handler that sends status and body. headerPairs alternates header names and values.
func respondWith(status int, body string, headerPairs ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for pair := range slices.Chunk(headerPairs, 2) {
			w.Header().Set(pair[0], pair[1])
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

// startFakeGitLab returns an empty fake GitLab and a client that is connected to it.
func startFakeGitLab(t *testing.T) (*gitlabtest.GitLab, *Client) {
	t.Helper()
	fake, err := gitlabtest.New()
	require.NoError(t, err)
	t.Cleanup(fake.Close)
	baseURL, err := url.Parse(fake.URL)
	require.NoError(t, err)
	return fake, NewClient(baseURL)
}

// requireReason asserts that err is a refusal with the expected reason.
func requireReason(t *testing.T, expected brokerv1.Reason, err error) {
	t.Helper()
	_ = requireRefusal(t, expected, err)
}

// requireRefusal asserts that err is a refusal with the expected reason, and returns that refusal.
func requireRefusal(t *testing.T, expected brokerv1.Reason, err error) *brokererrors.Refusal {
	t.Helper()
	refusal, ok := errors.AsType[*brokererrors.Refusal](err)
	require.True(t, ok, "expected a refusal, got %v", err)
	require.Equal(t, expected, refusal.Reason)
	return refusal
}
