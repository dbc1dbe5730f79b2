package gitlab

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

// isRequestSent calls stub, which must respond with 429, and reports whether request reached it.
func isRequestSent(t *testing.T, stub *stubServer, request Request) bool {
	t.Helper()
	previousCount := len(stub.listRequests())
	_, err := stub.client.fetchJSON[Group](t.Context(), request)
	requireReason(t, reasonUnavailable, err)
	assert.Equal(t, http.StatusTooManyRequests, AsStatusError(err).Status)
	return len(stub.listRequests()) > previousCount
}

func TestRateLimit_PausesUntilRetryAfter(t *testing.T) {
	for _, testCase := range []struct {
		name          string
		retryAfter    string
		expectedPause time.Duration
	}{
		{"seconds", "30", 30 * time.Second},
		{"HTTP date", "Sat, 01 Jan 2000 00:02:00 GMT", 2 * time.Minute},
		{"missing", "", time.Second},
		{"invalid", "soon", time.Second},
		{"above the maximum", "86400", time.Hour},
	} {
		t.Run(testCase.name, func(t *testing.T) {
			runWithFakeClock(t, func(t *testing.T) {
				stub := newStubServer(t, respondWith(429, "Retry later", "Retry-After", testCase.retryAfter))
				assert.True(t, isRequestSent(t, stub, readRequest))
				time.Sleep(testCase.expectedPause - time.Millisecond)
				assert.False(t, isRequestSent(t, stub, readRequest))
				time.Sleep(time.Millisecond)
				assert.True(t, isRequestSent(t, stub, readRequest))
			})
		})
	}
}

func TestRateLimit_ReportsRemainingPause(t *testing.T) {
	runWithFakeClock(t, func(t *testing.T) {
		stub := newStubServer(t, respondWith(429, "Retry later", "Retry-After", "30"))
		assert.True(t, isRequestSent(t, stub, readRequest))
		time.Sleep(10500 * time.Millisecond)
		_, err := stub.client.fetchJSON[Group](t.Context(), readRequest)
		assert.Equal(t, 20*time.Second, requireRefusal(t, reasonUnavailable, err).RetryAfter)
	})
}

func TestRateLimit_PausesOnlyAffectedRequests(t *testing.T) {
	otherKind, otherToken := readRequest, readRequest
	otherKind.Kind = "project"
	otherToken.Token = "glpat-other-token"
	for _, testCase := range []struct {
		name                string
		contentType         string
		expectOtherKindSent bool
	}{
		{"limit of the token", "text/plain", false},
		{"limit of the endpoint", "application/json; charset=utf-8", true},
	} {
		t.Run(testCase.name, func(t *testing.T) {
			stub := newStubServer(t, respondWith(429, "{}", "Retry-After", "3600", "Content-Type", testCase.contentType))
			assert.True(t, isRequestSent(t, stub, readRequest))
			assert.False(t, isRequestSent(t, stub, readRequest))
			assert.Equal(t, testCase.expectOtherKindSent, isRequestSent(t, stub, otherKind))
			assert.True(t, isRequestSent(t, stub, otherToken))
		})
	}
}

func TestRateLimit_PausesOnlyThrottleOfRequest(t *testing.T) {
	requests := map[string]Request{
		"project":   {Kind: "project", Path: "/api/v4/projects/7", Token: testToken},
		"group":     readRequest,
		"file":      {Kind: "file", Path: "/api/v4/projects/7/repository/files/a", Token: testToken},
		"raw file":  {Kind: "raw file", Path: "/api/v4/projects/7/repository/files/a/raw", Token: testToken},
		"git":       {Kind: "git", Path: "/acme/app.git/info/refs", Token: testToken, IsGit: true},
		"keys":      {Kind: "keys", Path: "/oauth/discovery/keys"},
		"discovery": {Kind: "discovery", Path: "/.well-known/openid-configuration"},
	}
	for _, testCase := range []struct {
		limitedRequest, throttle string
		expectedPaused           []string
	}{
		{"file", throttleFilesAPI, []string{"file", "raw file"}},
		{"git", throttleGit, []string{"git"}},
		{"git", "", []string{"git"}},
		{"group", throttleAPI, []string{"group", "project"}},
		{"group", "throttle_authenticated_deprecated_api", []string{"group"}},
		{"keys", "", []string{"keys"}},
	} {
		t.Run(testCase.limitedRequest+" "+testCase.throttle, func(t *testing.T) {
			stub := newStubServer(
				t,
				respondWith(429, "Retry later", "Retry-After", "60", "RateLimit-Name", testCase.throttle),
			)
			assert.True(t, isRequestSent(t, stub, requests[testCase.limitedRequest]))
			var actualPaused []string
			for name, request := range requests {
				if stub.client.rateLimits.checkRequest(request) != nil {
					actualPaused = append(actualPaused, name)
				}
			}
			assert.ElementsMatch(t, testCase.expectedPaused, actualPaused)
		})
	}
}
