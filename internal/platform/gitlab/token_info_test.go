package gitlab

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/broker/internal/platform/gitlab/gitlabtest"
)

const (
	activeTokenBody  = `{"user_id": 1, "active": true, "scopes": ["api"]}`
	unauthorizedBody = `{"message": "401 Unauthorized"}`
)

// newTokenStubServer returns a server with the given handlers for personal access tokens and for OAuth tokens.
func newTokenStubServer(t *testing.T, personalHandler, oauthHandler http.HandlerFunc) *stubServer {
	t.Helper()
	return newStubServer(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/oauth/token/info" {
			oauthHandler(w, r)
		} else {
			personalHandler(w, r)
		}
	}))
}

func formatUnknownToken(index int) string { return fmt.Sprintf("glpat-unknown-%d", index) }

func TestGetTokenInfo_DescribesTokensOfFakeGitLab(t *testing.T) {
	fake, client := startFakeGitLab(t)
	fake.PutUser(gitlabtest.User{ID: 1, Username: "alice"})
	fake.PutUser(gitlabtest.User{ID: 2, Username: "bob", State: "blocked"})
	scopes := []string{"api"}
	expiresAt := time.Date(2999, time.January, 1, 0, 0, 0, 0, time.UTC)
	for _, testCase := range []struct {
		name     string
		token    gitlabtest.Token
		expected TokenInfo
	}{
		{
			"personal access token",
			gitlabtest.Token{UserID: 1, Scopes: scopes, ExpiresAt: expiresAt},
			TokenInfo{Status: TokenActive, UserID: 1, Scopes: scopes, ExpiresAt: expiresAt},
		},
		{
			"OAuth token",
			gitlabtest.Token{UserID: 1, Scopes: scopes, OAuthApp: "editor"},
			TokenInfo{Status: TokenActive, UserID: 1, Scopes: scopes, OAuthApp: "editor"},
		},
		{"revoked", gitlabtest.Token{UserID: 1, Revoked: true}, TokenInfo{Status: TokenUnknown}},
		{"expired", gitlabtest.Token{UserID: 1, ExpiresAt: time.Now()}, TokenInfo{Status: TokenUnknown}},
		{
			"blocked user",
			gitlabtest.Token{UserID: 2, Scopes: scopes},
			TokenInfo{Status: TokenUserBlocked, Message: "Your account has been blocked."},
		},
	} {
		t.Run(testCase.name, func(t *testing.T) {
			actual, err := NewCachingClient(client, testToken, MaxCacheAge).
				GetTokenInfo(t.Context(), fake.NewToken(testCase.token))
			require.NoError(t, err)
			assert.Equal(t, testCase.expected, actual)
		})
	}
}

func TestGetTokenInfo_InterpretsResponses(t *testing.T) {
	insufficientScope := respondWith(403, `{"error": "insufficient_scope"}`)
	for _, testCase := range []struct {
		name                          string
		personalHandler, oauthHandler http.HandlerFunc
		expected                      TokenInfo
	}{
		{"inactive", respondWith(200, `{"user_id": 1, "active": false}`), nil, TokenInfo{Status: TokenUnknown}},
		{
			"fine-grained token",
			insufficientScope,
			respondWith(401, `{"error": "invalid_token"}`),
			TokenInfo{Status: TokenScopeInsufficient},
		},
		{
			"OAuth token without an application",
			insufficientScope,
			respondWith(200, `{"resource_owner_id": 1, "scope": ["mcp"]}`),
			TokenInfo{Status: TokenActive, UserID: 1, Scopes: []string{"mcp"}, OAuthApp: "(none)"},
		},
	} {
		t.Run(testCase.name, func(t *testing.T) {
			stub := newTokenStubServer(t, testCase.personalHandler, testCase.oauthHandler)
			actual, err := stub.newCachingClient().GetTokenInfo(t.Context(), "glpat-caller")
			require.NoError(t, err)
			assert.Equal(t, testCase.expected, actual)
			for _, request := range stub.listRequests() {
				assert.Equal(t, "Bearer glpat-caller", request.Header.Get("Authorization"))
			}
		})
	}
}

func TestGetTokenInfo_ReportsOutageForIndefiniteResponses(t *testing.T) {
	notPersonal := respondWith(400, `{"message": "400 Bad request"}`)
	for _, testCase := range []struct {
		name                          string
		personalHandler, oauthHandler http.HandlerFunc
	}{
		{"401 from a reverse proxy", respondWith(401, "Unauthorized"), nil},
		{"IP address ban", respondWith(403, "Forbidden"), nil},
		{"404", respondWith(404, `{"error": "404 Not Found"}`), nil},
		{"500", respondWith(500, unauthorizedBody), nil},
		{"missing active field", respondWith(200, `{"user_id": 1}`), nil},
		{"OAuth 401 from a reverse proxy", notPersonal, respondWith(401, "Unauthorized")},
		{"OAuth response without scopes", notPersonal, respondWith(200, `{"resource_owner_id": 1}`)},
	} {
		t.Run(testCase.name, func(t *testing.T) {
			stub := newTokenStubServer(t, testCase.personalHandler, testCase.oauthHandler)
			_, err := stub.newCachingClient().GetTokenInfo(t.Context(), "glpat-caller")
			requireReason(t, reasonUnavailable, err)
		})
	}
}

func TestGetTokenInfo_SendsNoRequestForMalformedToken(t *testing.T) {
	stub := newStubServer(t, respondWith(http.StatusOK, activeTokenBody))
	client := stub.newCachingClient()
	for _, token := range []string{"", "short", "contains a space", "glpat-a\nb", strings.Repeat("a", 513)} {
		info, err := client.GetTokenInfo(t.Context(), token)
		require.NoError(t, err)
		assert.Equal(t, TokenUnknown, info.Status)
	}
	assert.Empty(t, stub.listRequests())
}

func TestGetTokenInfo_ExpiresCachedToken(t *testing.T) {
	runWithFakeClock(t, func(t *testing.T) {
		stub := newTokenStubServer(t,
			respondWith(400, `{"message": "400 Bad request"}`), respondWith(200, `{"scope": [], "expires_in": 10}`))
		client := stub.newCachingClient()
		for _, expected := range []TokenStatus{TokenActive, TokenActive, TokenUnknown} {
			info, err := client.GetTokenInfo(t.Context(), "oauth-token")
			require.NoError(t, err)
			assert.Equal(t, expected, info.Status)
			time.Sleep(5 * time.Second)
		}
		assert.Len(t, stub.listRequests(), 2)
	})
}

func TestGetTokenInfo_RateLimitsOnlyUnknownTokens(t *testing.T) {
	runWithFakeClock(t, func(t *testing.T) {
		stub := newStubServer(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if strings.Contains(r.Header.Get("Authorization"), "unknown") {
				respondWith(http.StatusUnauthorized, unauthorizedBody)(w, r)
			} else {
				respondWith(http.StatusOK, activeTokenBody)(w, r)
			}
		}))
		client := stub.newCachingClient()
		_, err := client.GetTokenInfo(t.Context(), "glpat-known")
		require.NoError(t, err)
		time.Sleep(MaxCacheAge)

		for i := range unknownTokenBurst {
			_, err := client.GetTokenInfo(t.Context(), formatUnknownToken(i))
			require.NoError(t, err)
		}
		_, err = client.GetTokenInfo(t.Context(), "glpat-new")
		assert.Equal(t, time.Second, requireRefusal(t, reasonUnavailable, err).RetryAfter)
		assert.Len(t, stub.listRequests(), 1+unknownTokenBurst)

		_, err = client.GetTokenInfo(t.Context(), "glpat-known")
		assert.NoError(t, err)
		_, err = client.GetConfiguredTokenInfo(t.Context(), "glpat-configured")
		assert.NoError(t, err)
		time.Sleep(time.Second)
		_, err = client.GetTokenInfo(t.Context(), "glpat-new")
		assert.NoError(t, err)
	})
}

func TestGetTokenInfo_LimitsConcurrentUnknownTokens(t *testing.T) {
	runWithFakeClock(t, func(t *testing.T) {
		release := make(chan struct{})
		stub := newStubServer(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			<-release
			respondWith(http.StatusUnauthorized, unauthorizedBody)(w, r)
		}))
		client := stub.newCachingClient()
		var callers sync.WaitGroup
		for i := range 2 * maxConcurrentUnknownTokens {
			callers.Go(func() {
				_, err := client.GetTokenInfo(t.Context(), formatUnknownToken(i))
				assert.NoError(t, err)
			})
		}
		synctest.Wait()
		assert.Len(t, stub.listRequests(), maxConcurrentUnknownTokens)
		close(release)
		callers.Wait()
	})
}
