package integration

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/golang-jwt/jwt/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/integration/brokertest"
	"example.com/broker/internal/platform/gitlab/gitlabtest"
)

// postSignInForm posts token and the redirect target next to /sign-in. It does not follow the redirect.
func postSignInForm(broker *brokertest.Broker, token, next string) brokertest.Response {
	broker.T.Helper()
	form := url.Values{"token": {token}, "next": {next}}
	return broker.SendRequest(http.MethodPost, "/sign-in", form.Encode(),
		"Content-Type", "application/x-www-form-urlencoded")
}

// getConsoleHomeStatus requests the console's home page with the Cookie header cookie, and returns the status code.
func getConsoleHomeStatus(broker *brokertest.Broker, cookie string) int {
	broker.T.Helper()
	return broker.SendRequest(http.MethodGet, "/", "", "Cookie", cookie).StatusCode
}

func TestConsoleSignIn_AuthenticatesWithToken(t *testing.T) {
	t.Parallel()
	broker := brokertest.NewBroker(t)
	run := broker.StartRun("developer")
	token := broker.GetToken("developer")
	sessionPath := brokertest.BuildSessionPath(run.SessionID)

	t.Run("redirects only to a local path", func(t *testing.T) {
		broker := broker.ForTest(t)
		browser := broker.NewBrowserClient()
		assert.Contains(t, browser.Get(sessionPath).Body, `name="next" value="`+sessionPath)
		assert.Equal(t, sessionPath, browser.PostForm("/sign-in", "token", token, "next", sessionPath).Path)
		for _, next := range []string{
			"//example.com", `/\example.com`, "https://example.com", "/\t/example.com", `/a/../\example.com`, "",
		} {
			assert.Equal(t, "/", postSignInForm(broker, token, next).Header.Get("Location"), "next=%q", next)
		}
	})

	t.Run("rejects tokens without console access", func(t *testing.T) {
		broker := broker.ForTest(t)
		mcpToken := broker.CreateToken(&brokerv1.CreateTokenRequest{User: "developer", Scope: "mcp"})
		for _, testCase := range []struct {
			name, token    string
			expectedStatus int
		}{
			{"session token", run.Token, http.StatusForbidden},
			{"token with the scope mcp", mcpToken, http.StatusForbidden},
			{"worker token", broker.GetToken("worker-service"), http.StatusForbidden},
			{"unknown token", "brk_unknown", http.StatusUnauthorized},
			{"empty token", "", http.StatusUnauthorized},
		} {
			response := postSignInForm(broker, testCase.token, "/")
			assert.Equal(t, testCase.expectedStatus, response.StatusCode, testCase.name)
			assert.Empty(t, response.Header.Get("Set-Cookie"), testCase.name)
		}
	})

	t.Run("encrypts the cookie", func(t *testing.T) {
		broker := broker.ForTest(t)
		setCookie := postSignInForm(broker, token, "/").Header.Get("Set-Cookie")
		assert.Contains(t, setCookie, "HttpOnly; SameSite=Lax")
		assert.NotContains(t, setCookie, token)
		assert.Equal(t, http.StatusSeeOther, getConsoleHomeStatus(broker, "broker_console="+token))
		bearerResponse := broker.SendRequest(http.MethodGet, "/", "", "Authorization", "Bearer "+token)
		assert.Equal(t, http.StatusSeeOther, bearerResponse.StatusCode)

		httpsReplica := broker.StartReplica("--public-url", "https://broker.example.com")
		assert.Regexp(t, `^__Host-.*; Secure`, postSignInForm(httpsReplica, token, "/").Header.Get("Set-Cookie"))
	})

	t.Run("accepts the cookie only for the console", func(t *testing.T) {
		broker := broker.ForTest(t)
		cookie := broker.SignIn(token).GetSessionCookie()
		for _, path := range []string{"/broker.v1.SessionService/ListSessions", "/mcp"} {
			response := broker.SendRequest(http.MethodPost, path, "{}", "Cookie", cookie, "Content-Type", "application/json")
			assert.Equal(t, http.StatusUnauthorized, response.StatusCode, path)
		}
		_, cookieValue, _ := strings.Cut(cookie, "=")
		linkResponse := broker.SendRequest(http.MethodGet, "/sign-in/link?code="+cookieValue, "")
		assert.Equal(t, http.StatusBadRequest, linkResponse.StatusCode, "a cookie value must not be a valid link code")
		replica := broker.StartReplica("--public-url", broker.URL)
		assert.Equal(t, http.StatusOK, getConsoleHomeStatus(replica, cookie))
	})

	t.Run("rejects cross-origin forms", func(t *testing.T) {
		broker := broker.ForTest(t)
		browser := broker.SignIn(token)
		for _, header := range [][]string{
			{"Sec-Fetch-Site", "cross-site"}, {"Sec-Fetch-Site", "same-site"}, {"Origin", "https://example.com"},
		} {
			for _, path := range []string{sessionPath + "/cancel", "/sign-in", "/sign-out"} {
				response := browser.Send(http.MethodPost, path, "token="+token, header...)
				assert.Equal(t, http.StatusForbidden, response.StatusCode, "POST %s with header %v", path, header)
			}
		}
		assert.Equal(t, brokertest.StatusRunning, broker.GetSession(run.SessionID).Status)
	})

	t.Run("sets a content security policy", func(t *testing.T) {
		policy := broker.ForTest(t).SignIn(token).Get("/").Header.Get("Content-Security-Policy")
		assert.Regexp(t, `default-src 'none'.*frame-ancestors 'none'`, policy)
		assert.NotContains(t, policy, "unsafe")
	})

	t.Run("signs out", func(t *testing.T) {
		browser := broker.ForTest(t).SignIn(token)
		browser.PostForm("/sign-out")
		assert.Equal(t, "/sign-in", browser.Get("/").Path)
	})

	// This subtest is last because it blocks the user developer.
	t.Run("checks the user and the token on each request", func(t *testing.T) {
		broker := broker.ForTest(t)
		developer, colleague := broker.SignIn(token), broker.SignIn(broker.GetToken("colleague"))
		broker.ApplySetup(brokertest.BlockedDeveloperSetup)
		assert.Contains(t, developer.Get("/").Body, "USER_BLOCKED")

		_, err := broker.NewAdminClient().Admin.RevokeTokens(t.Context(), &brokerv1.RevokeTokensRequest{User: "colleague"})
		require.NoError(t, err)
		assert.Equal(t, http.StatusUnauthorized, colleague.Get("/").StatusCode)
	})
}

func TestConsoleSignIn_AcceptsLinksFromDevCommand(t *testing.T) {
	t.Parallel()
	process := brokertest.StartCommand(t, nil, "dev", "--listen=127.0.0.1:0", "--data-dir", t.TempDir())
	process.WaitForStdout("Ctrl-C")
	broker := &brokertest.Broker{T: t, Process: process, URL: process.WaitForStdout(`serving (\S+),`)}
	for role, expectedText := range map[string]string{"developer": "These are your own", "admin": "Audit trail"} {
		linkPath := process.WaitForStdout(`as the ` + role + `: +\S+(/sign-in/\S+)`)
		token := process.WaitForStdout(role + ` +(brk_\w+)`)
		assert.NotContains(t, linkPath, token)
		assert.Contains(t, broker.NewBrowserClient().Get(linkPath).Body, expectedText)
	}
	process.Terminate()
	process.RequireSuccess()
}

func TestConsoleSignIn_AuthenticatesWithGitLab(t *testing.T) {
	t.Parallel()
	const (
		noUserID, botID, developerID, blockedUserID = 0, 1, 101, 102

		appID, appSecret = "app", "app-secret"
		signInPath       = "/sign-in/gitlab?next=/explain"
	)
	gitLab, err := gitlabtest.New()
	require.NoError(t, err)
	t.Cleanup(gitLab.Close)
	gitLab.PutUser(gitlabtest.User{ID: botID, Username: "reader", Bot: true})
	gitLab.PutUser(gitlabtest.User{ID: developerID, Username: "developer"})
	gitLab.PutUser(gitlabtest.User{ID: blockedUserID, Username: "blocked", State: "blocked"})
	env := []string{
		"BROKER_GITLAB_TOKEN=" + gitLab.NewToken(gitlabtest.Token{UserID: botID, Scopes: []string{"read_api"}}),
		"BROKER_GITLAB_SIGN_IN_SECRET=" + appSecret,
	}
	flags := []string{"--gitlab-url", gitLab.URL, "--gitlab-sign-in-app", appID, brokertest.DisableGitLabCacheFlag}
	broker := brokertest.NewDeployment(t, env, flags...).StartReplica(t)
	// configureSignIn makes GitLab authenticate userID. editClaims, unless it is nil, modifies the ID token.
	configureSignIn := func(userID int64, editClaims func(jwt.MapClaims)) {
		gitLab.PutSignIn(gitlabtest.SignIn{
			AppID:       appID,
			Secret:      appSecret,
			RedirectURI: broker.URL + "/sign-in/gitlab/callback",
			UserID:      userID,
			Edit:        editClaims,
		})
	}

	t.Run("rejects an invalid ID token", func(t *testing.T) {
		invalidClaims := jwt.MapClaims{"nonce": "another", "aud": "another", "iss": "https://example.com", "exp": 1}
		for name, value := range invalidClaims {
			configureSignIn(developerID, func(claims jwt.MapClaims) { claims[name] = value })
			page := broker.ForTest(t).NewBrowserClient().Get(signInPath)
			assert.Contains(t, page.Body, "returned no valid ID token", "claim %s=%v", name, value)
		}
	})

	t.Run("rejects a denied authorization, a bot and a blocked user", func(t *testing.T) {
		for userID, expectedText := range map[int64]string{
			noUserID: "access_denied", botID: "TOKEN_NOT_ALLOWED", blockedUserID: "USER_BLOCKED",
		} {
			configureSignIn(userID, nil)
			assert.Contains(t, broker.ForTest(t).NewBrowserClient().Get(signInPath).Body, expectedText)
		}
	})

	configureSignIn(developerID, nil)

	t.Run("rejects a modified state parameter", func(t *testing.T) {
		browser := broker.ForTest(t).NewBrowserClient()
		browser.Client.CheckRedirect = func(request *http.Request, _ []*http.Request) error {
			request.URL.RawQuery = strings.Replace(request.URL.RawQuery, "state=", "state=x", 1)
			return nil
		}
		assert.Contains(t, browser.Get(signInPath).Body, "This sign-in with GitLab has expired")
	})

	assert.Zero(t, broker.CountRows("tokens"), "a rejected sign-in must not create a token")

	t.Run("revokes the token at sign-out", func(t *testing.T) {
		broker := broker.ForTest(t)
		browser := broker.NewBrowserClient()
		assert.Equal(t, "/explain", browser.Get(signInPath).Path)
		cookie := browser.GetSessionCookie()
		browser.PostForm("/sign-out")
		assert.Equal(t, http.StatusUnauthorized, getConsoleHomeStatus(broker, cookie))
		assert.Equal(t, http.StatusOK, browser.Get(signInPath).StatusCode, "the user must be able to sign in again")
	})

	t.Run("restricts the cookie to the console and an active user", func(t *testing.T) {
		browser := broker.ForTest(t).NewBrowserClient()
		assert.Equal(t, http.StatusOK, browser.Get(signInPath).StatusCode)
		assert.Equal(t, http.StatusUnauthorized, browser.Get("/api/v4/projects/7").StatusCode,
			"the cookie must not authenticate a proxy request")
		gitLab.PutUser(gitlabtest.User{ID: developerID, Username: "developer", State: "blocked"})
		assert.Contains(t, browser.Get("/").Body, "USER_BLOCKED")
	})
}
