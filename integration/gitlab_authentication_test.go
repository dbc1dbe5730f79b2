package integration

import (
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/integration/brokertest"
	"example.com/broker/internal/platform/gitlab/gitlabtest"
)

func TestGitLabAuthentication_RefusesIneligibleTokens(t *testing.T) {
	t.Parallel()
	fixture := brokertest.NewGitLabFixture(t)
	const blockedUserID, lockedUserID = 110, 111
	fixture.GitLab.PutUser(gitlabtest.User{ID: blockedUserID, Username: "blocked", State: "blocked"})
	fixture.GitLab.PutUser(gitlabtest.User{ID: lockedUserID, Username: "locked", Locked: true})
	createPersonalToken := func(userID int64, scope string) string {
		return fixture.GitLab.NewToken(gitlabtest.Token{UserID: userID, Scopes: []string{scope}})
	}
	createOAuthToken := func(application string, scopes ...string) string {
		return fixture.GitLab.NewToken(gitlabtest.Token{UserID: gitLabDeveloperID, OAuthApp: application, Scopes: scopes})
	}
	expiredToken := fixture.GitLab.NewToken(gitlabtest.Token{
		UserID: gitLabDeveloperID, Scopes: []string{"api"}, ExpiresAt: time.Now().AddDate(0, 0, -2),
	})
	revokedToken := fixture.GitLab.NewToken(gitlabtest.Token{
		UserID: gitLabDeveloperID, Scopes: []string{"api"}, Revoked: true,
	})

	testCases := []struct {
		name     string
		token    string
		expected brokerv1.Reason
	}{
		{"unknown token", "glpat-never-issued-by-gitlab", brokerv1.Reason_UNAUTHENTICATED},
		{"expired token", expiredToken, brokerv1.Reason_UNAUTHENTICATED},
		{"revoked token", revokedToken, brokerv1.Reason_UNAUTHENTICATED},
		{"blocked user", createPersonalToken(blockedUserID, "api"), brokerv1.Reason_USER_BLOCKED},
		{"locked user", createPersonalToken(lockedUserID, "api"), brokerv1.Reason_USER_BLOCKED},
		{"read_api scope", createPersonalToken(gitLabDeveloperID, "read_api"), brokerv1.Reason_TOKEN_NOT_ALLOWED},
		{"read_user scope", createPersonalToken(gitLabDeveloperID, "read_user"), brokerv1.Reason_TOKEN_NOT_ALLOWED},
		{"mcp scope for an RPC", createPersonalToken(gitLabDeveloperID, "mcp"), brokerv1.Reason_TOKEN_NOT_ALLOWED},
		{"bot user", fixture.GetToken("reader"), brokerv1.Reason_TOKEN_NOT_ALLOWED},
		{"service account", fixture.GetToken("duo"), brokerv1.Reason_TOKEN_NOT_ALLOWED},
		{"unlisted OAuth application", createOAuthToken("unlisted", "api"), brokerv1.Reason_TOKEN_NOT_ALLOWED},
		{"GitLab composite identity", createOAuthToken("editor", "api", "user:104"), brokerv1.Reason_TOKEN_NOT_ALLOWED},
		{"reporter", fixture.GetToken("reporter"), brokerv1.Reason_ROLE_TOO_LOW},
		{"non-member", fixture.GetToken("outsider"), brokerv1.Reason_PROJECT_NOT_FOUND},
	}
	for _, testCase := range testCases {
		t.Run(testCase.name, func(t *testing.T) {
			fixture.ForTest(t).RequireNoWrites(func() {
				_, err := startInProject(fixture, testCase.token, brokertest.ShopPath)
				brokertest.RequireReason(t, err, testCase.expected)
			})
		})
	}
}

func TestGitLabAuthentication_UsesCallerTokenOnlyForOwnAccess(t *testing.T) {
	t.Parallel()
	fixture := brokertest.NewGitLabFixture(t)
	createOAuthToken := func(scope string) string {
		token := gitlabtest.Token{UserID: gitLabDeveloperID, OAuthApp: "editor", Scopes: []string{scope}}
		return fixture.GitLab.NewToken(token)
	}
	fixture.GitLab.ResetRequests()

	started, err := startInProject(fixture, createOAuthToken("api"), brokertest.ShopPath)
	require.NoError(t, err)
	assert.Equal(t, "101-developer@users.noreply.127.0.0.1", started.Credentials.GitCommitter.Email)

	started, err = startInProject(fixture, fixture.GetToken("maintainer"), brokertest.ShopPath)
	require.NoError(t, err)
	assert.Equal(t, "public@example.com", started.Credentials.GitCommitter.Email)

	mcpClient := fixture.ConnectMCP(createOAuthToken("mcp"))
	result := mcpClient.Call("start_duo_session", `{"project_id": "7", "goal": "goal", "dry_run": true}`)
	assert.False(t, result.IsError, result.Text)

	for _, request := range fixture.GitLab.ListRequests() {
		assert.Empty(t, request.Header.Get("Private-Token"),
			"a second credential could authenticate a request with an invalid caller token as the broker")
		hasCallerToken := request.UserID < gitLabAccountID
		if hasCallerToken {
			assert.Regexp(t, `/personal_access_tokens/self$|/oauth/token/info$|/projects/7$`, request.Path,
				"the broker must send a caller token only to the endpoints that describe it and its project")
		}
	}
}

func TestGitLabAuthentication_RefusesAccountTokenOfOtherUser(t *testing.T) {
	t.Parallel()
	fixture := brokertest.NewGitLabFixture(t)
	fixture.Deployment.Env = append(fixture.Deployment.Env, "BROKER_ACCOUNT_TOKEN_DUO="+fixture.GetToken("maintainer"))
	replica := fixture.StartReplica()
	developer := replica.NewClientAs("developer")
	request := brokertest.NewStartRequest(brokertest.CallerFlow, "goal")

	refusal := replica.RequireStartRefused(developer, request, brokerv1.Reason_SERVICE_ACCOUNT_UNAVAILABLE)

	assert.Contains(t, refusal.Guidance, "is not its own")
}

func TestGitLabAuthentication_LimitsLookupsOfUnknownTokens(t *testing.T) {
	t.Parallel()
	const unknownTokenCount, lookupCountLimit = 600, 400
	fixture := brokertest.NewGitLabFixture(t, brokertest.DisableGitLabCacheFlag)
	fixture.StartRun("developer")
	fixture.GitLab.ResetRequests()
	fixture.GitLab.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		time.Sleep(300 * time.Millisecond) // All calls reach the broker before the first lookup completes.
		next.ServeHTTP(w, r)
	})

	brokertest.RunConcurrently(unknownTokenCount, func(index int) {
		_, err := startInProject(fixture, fmt.Sprint("glpat-unknown-token-", index), brokertest.ShopPath)
		assert.Error(t, err)
	})

	assert.Less(t, len(fixture.GitLab.ListRequests()), lookupCountLimit)
	assert.NoError(t, startInShop(fixture, "developer"), "the limit must not apply to a token that was valid before")
}

func TestGitLabAuthentication_RefusesAPITokenAfterUserIDCollision(t *testing.T) {
	t.Parallel()
	fixture := brokertest.NewGitLabFixture(t)
	// A deployment without GitLab issues a token to a user who has the ID of GitLab's user maintainer.
	deployment := brokertest.NewDeployment(t, nil)
	replicaWithoutGitLab := deployment.StartReplica(t)
	replicaWithoutGitLab.ApplySetup("users: [{ id: 104, username: former, email: former@example.com }]")
	token := replicaWithoutGitLab.GetToken("former")
	// The last value of a variable takes precedence, so the deployment keeps its database.
	deployment.Env = slices.Concat(fixture.Deployment.Env, deployment.Env)
	replicaWithGitLab := deployment.StartReplica(t)

	_, err := replicaWithGitLab.NewClient(token).Sessions.ListSessions(t.Context(), &brokerv1.ListSessionsRequest{})

	brokertest.RequireReason(t, err, brokerv1.Reason_UNAUTHENTICATED)
}
