package middleware_test

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/broker/internal/access"
	"example.com/broker/internal/api/middleware"
	brokererrors "example.com/broker/internal/errors"
	"example.com/broker/internal/identity"
	"example.com/broker/internal/platform/limit"
	"example.com/broker/internal/platform/telemetry"
)

// newTestRouter returns a router for routes, and its limiter, which admits one request at a time.
func newTestRouter(routes ...middleware.Route) (*middleware.Router, *limit.ConcurrencyLimiter) {
	limiter := limit.NewConcurrencyLimiter(limit.ConcurrencyLimits{
		Connections: 1, Requests: 1, LongRunning: 1, LongRunningPerCaller: 1,
	})
	refusals := telemetry.NewRefusalLog(slog.New(slog.DiscardHandler))
	return middleware.NewRouter(middleware.RouterConfig{Limiter: limiter, Refusals: refusals}, routes), limiter
}

// sendPost sends body to path, with token unless it is empty.
func sendPost(t *testing.T, router http.Handler, path, token string, body io.Reader) *httptest.ResponseRecorder {
	t.Helper()
	request := httptest.NewRequestWithContext(t.Context(), http.MethodPost, path, body)
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response := httptest.NewRecorder()
	router.ServeHTTP(response, request)
	return response
}

// echoBodySize is a handler that responds with the size of the request body, or with the error of reading it.
func echoBodySize(w http.ResponseWriter, r *http.Request, _ *identity.Caller) error {
	byteCount, err := io.Copy(io.Discard, r.Body)
	fmt.Fprint(w, byteCount, err)
	return nil
}

// authenticateAsService returns a service whose only permission is named by token.
func authenticateAsService(_ context.Context, token string, _ access.Source) (*identity.Caller, error) {
	if token == "" {
		return nil, brokererrors.NewMissingToken()
	}
	service := &access.Service{Name: "test", Permissions: []access.Permission{access.Permission(token)}}
	return &identity.Caller{Service: service}, nil
}

func TestRouter_AuthorizesBeforeCallingHandler(t *testing.T) {
	t.Parallel()
	router, limiter := newTestRouter(middleware.Route{
		Pattern: "POST /apply", Action: access.ActionAdminister, Handler: echoBodySize,
		Authenticate: middleware.NewBearerAuthenticator(authenticateAsService, access.SourceRPC),
	})
	for token, expected := range map[string]int{
		"": http.StatusUnauthorized, "audit": http.StatusForbidden, "admin": http.StatusOK,
	} {
		response := sendPost(t, router, "/apply", token, iotest.ErrReader(assert.AnError))
		assert.Equal(t, expected, response.Code, token)
		wasBodyRead := strings.Contains(response.Body.String(), assert.AnError.Error())
		assert.Equal(t, expected == http.StatusOK, wasBodyRead, token)
		assert.NotEmpty(t, response.Header()[telemetry.RequestIDHeader])
	}
	assert.Zero(t, limiter.CountRequests())
}

func TestRouter_AppliesBodyLimitOfRoute(t *testing.T) {
	t.Parallel()
	router, _ := newTestRouter(
		middleware.Route{Pattern: "/default", Handler: echoBodySize},
		middleware.Route{Pattern: "/small", Handler: echoBodySize, Body: middleware.BodyPolicy{MaxBytes: 10}},
		middleware.Route{
			Pattern: "/unlimited", Handler: echoBodySize, Body: middleware.BodyPolicy{MaxBytes: middleware.UnlimitedBody},
		},
	)
	for path, expected := range map[string]string{
		"/default":   "16384 http: request body too large",
		"/small":     "10 http: request body too large",
		"/unlimited": "20000 <nil>",
	} {
		assert.Equal(
			t,
			expected,
			sendPost(t, router, path, "", strings.NewReader(strings.Repeat("x", 20_000))).Body.String(),
		)
	}
}

func TestRouter_AdmitsOnlyExemptRoutesAtRequestLimit(t *testing.T) {
	t.Parallel()
	router, limiter := newTestRouter(
		middleware.Route{Pattern: "/ordinary", Handler: echoBodySize},
		middleware.Route{Pattern: "/health", Handler: echoBodySize, Admission: middleware.AdmissionExempt},
	)
	_, err := limiter.AcquirePermit()
	require.NoError(t, err)

	assert.Equal(t, http.StatusServiceUnavailable, sendPost(t, router, "/ordinary", "", nil).Code)
	assert.Equal(t, http.StatusServiceUnavailable, sendPost(t, router, "/unknown", "", nil).Code)
	assert.Equal(t, http.StatusOK, sendPost(t, router, "/health", "", nil).Code)
}

func TestRouter_DoesNotRedirectRawPrefixRoute(t *testing.T) {
	t.Parallel()
	router, _ := newTestRouter(middleware.Route{Pattern: "/api/", MatchesRawPrefix: true, Handler: echoBodySize})

	assert.Equal(t, http.StatusOK, sendPost(t, router, "/api/v4/../projects", "", nil).Code)
	assert.Equal(t, http.StatusNotFound, sendPost(t, router, "/other", "", nil).Code)
}
