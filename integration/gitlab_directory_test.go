package integration

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/integration/brokertest"
	"example.com/broker/internal/platform/gitlab/gitlabtest"
)

func TestGitLabDirectory_ResolvesProjectReferences(t *testing.T) {
	t.Parallel()
	fixture := brokertest.NewGitLabFixture(t, brokertest.DisableGitLabCacheFlag)
	developerToken := fixture.GetToken("developer")
	run := fixture.StartRun("developer")
	const renamedPath = "acme/web/store.v2"
	fixture.GitLab.PutProject(gitlabtest.Project{ID: brokertest.ShopID, Path: renamedPath})
	// Both the broker's token and the developer can read globex, which is not in the setup.
	fixture.GitLab.PutMember("globex", gitlabtest.Member{UserID: gitLabReaderID, Level: gitlabtest.Reporter})
	fixture.GitLab.PutMember("globex", gitlabtest.Member{UserID: gitLabDeveloperID, Level: gitlabtest.Owner})

	t.Run("renamed project", func(t *testing.T) {
		issueURL := fixture.GitLab.URL + "/" + renamedPath + "/-/issues/1"
		for _, reference := range []string{"7", "ACME/Web/Store.v2", brokertest.ShopPath, issueURL} {
			started, err := startInProject(fixture, developerToken, reference)
			require.NoError(t, err, reference)
			assert.Equal(t, renamedPath, started.Session.ProjectPath, reference)
		}
		assert.True(t, fixture.ForTest(t).Introspect(run.Token).Active, "a session must refer to its project by ID")
	})

	for name, reference := range map[string]string{
		"group not in the setup": "globex/secret",
		"URL of another host":    "https://elsewhere.example/acme/docs",
		"dot segment":            "acme/../acme/docs",
		"nonexistent project":    "acme/missing",
		"API subresource":        "8/members",
	} {
		t.Run(name, func(t *testing.T) {
			_, err := startInProject(fixture, developerToken, reference)
			brokertest.RequireReason(t, err, brokerv1.Reason_PROJECT_NOT_FOUND)
		})
	}

	t.Run("group in the setup with another ID", func(t *testing.T) {
		fixture.GitLab.PutGroup(gitlabtest.Group{ID: 12345, Path: "globex"})
		fixture.ForTest(t).ApplySetup("groups: [{ id: 12345, path: globex }]")
		fixture.GitLab.PutGroup(gitlabtest.Group{ID: 12346, Path: "globex"})
		_, err := startInProject(fixture, developerToken, "globex/secret")
		brokertest.RequireReason(t, err, brokerv1.Reason_PROJECT_NOT_FOUND)
	})
}

func TestGitLabDirectory_TakesOnlyDuoSettingsFromSetup(t *testing.T) {
	t.Parallel()
	fixture := brokertest.NewGitLabFixture(t, brokertest.DisableGitLabCacheFlag)

	t.Run("duo and seats apply", func(t *testing.T) {
		fixture.ForTest(t).ApplySetup(
			"projects: [{ id: 7, path: acme/web/shop, duo: false }]",
			brokertest.BuildGitLabGroupSetup("settings: { seats: [Maintainer] }"),
		)
		refusal := brokertest.RequireReason(t, startInShop(fixture, "developer"), brokerv1.Reason_DUO_DISABLED)
		assert.Equal(t, "SEAT_REQUIRED", refusal.Metadata["also"])
		refusal = brokertest.RequireReason(t, startInShop(fixture, "maintainer"), brokerv1.Reason_DUO_DISABLED)
		assert.Empty(t, refusal.Also)
	})

	testCases := []struct{ name, setup, expectedGuidance string }{
		{"users", "users: [{ id: 1, username: u, email: u@example.com }]", "users must be omitted, because GitLab"},
		{"archived", "projects: [{ id: 8, path: acme/docs, archived: true }]", "archived must be omitted, because GitLab"},
		{"members", brokertest.BuildGitLabGroupSetup("members: { duo: owner }"), "members must be omitted, because GitLab"},
		{
			"seat of an unknown user",
			brokertest.BuildGitLabGroupSetup("settings: { seats: [nobody] }"),
			`no user or service account "nobody"`,
		},
	}
	for _, testCase := range testCases {
		t.Run("refuses "+testCase.name, func(t *testing.T) {
			request := &brokerv1.ApplyRequest{Content: []byte(testCase.setup)}
			_, err := fixture.NewAdminClient().Admin.Apply(t.Context(), request)
			refusal := brokertest.RequireReason(t, err, brokerv1.Reason_INVALID_ARGUMENT)
			assert.Contains(t, refusal.Guidance, testCase.expectedGuidance)
		})
	}
}

func TestGitLabDirectory_ChangesInvalidateSessionToken(t *testing.T) {
	t.Parallel()
	fixture := brokertest.NewGitLabFixture(t, brokertest.DisableGitLabCacheFlag)
	request := brokertest.NewStartRequest(brokertest.CallerFlow, "goal")
	request.OnBehalfOf = "DEVELOPER" // Usernames are case-insensitive.
	started, err := fixture.NewClientAs("chat-service").Sessions.StartSession(t.Context(), request)
	require.NoError(t, err)
	sessionToken := started.Credentials.Token

	// gitLabState has the GitLab records that the validity of sessionToken depends on.
	type gitLabState struct {
		user, account             gitlabtest.User
		userMember, accountMember gitlabtest.Member
		project                   gitlabtest.Project
	}
	initialState := gitLabState{
		user:          gitlabtest.User{ID: gitLabDeveloperID, Username: "developer"},
		account:       gitlabtest.User{ID: gitLabAccountID, Username: "duo", Bot: true},
		userMember:    gitlabtest.Member{UserID: gitLabDeveloperID, Level: gitlabtest.Developer},
		accountMember: gitlabtest.Member{UserID: gitLabAccountID, Level: gitlabtest.Developer},
		project:       gitlabtest.Project{ID: brokertest.ShopID, Path: brokertest.ShopPath},
	}
	storeState := func(state gitLabState) {
		fixture.GitLab.PutUser(state.user)
		fixture.GitLab.PutUser(state.account)
		fixture.GitLab.PutMember("acme", state.userMember)
		fixture.GitLab.PutMember("acme", state.accountMember)
		fixture.GitLab.PutProject(state.project)
	}

	const (
		notFound           = brokerv1.Reason_PROJECT_NOT_FOUND
		archived           = brokerv1.Reason_PROJECT_ARCHIVED
		blocked            = brokerv1.Reason_USER_BLOCKED
		accountUnavailable = brokerv1.Reason_SERVICE_ACCOUNT_UNAVAILABLE
	)
	testCases := []struct {
		name     string
		mutate   func(*gitLabState)
		expected brokerv1.Reason
	}{
		{"user below Developer", func(s *gitLabState) { s.userMember.Level = 25 }, brokerv1.Reason_ROLE_TOO_LOW},
		{"membership expired", func(s *gitLabState) { s.userMember.ExpiresAt = time.Now().UTC() }, notFound},
		{"membership awaiting approval", func(s *gitLabState) { s.userMember.Awaiting = true }, notFound},
		{"account demoted", func(s *gitLabState) { s.accountMember.Level = gitlabtest.Reporter }, accountUnavailable},
		{"user deactivated", func(s *gitLabState) { s.user.State = "deactivated" }, blocked},
		{"user renamed and banned", func(s *gitLabState) { s.user.Username, s.user.State = "new", "banned" }, blocked},
		{"account blocked", func(s *gitLabState) { s.account.State = "blocked" }, accountUnavailable},
		{"project archived", func(s *gitLabState) { s.project.Archived = true }, archived},
		{"project marked for deletion", func(s *gitLabState) { s.project.MarkedForDeletion = true }, archived},
		// This case is last because storeState does not undo a revocation.
		{
			"account token revoked",
			func(*gitLabState) { fixture.GitLab.RevokeToken(fixture.GetToken("duo")) },
			brokerv1.Reason_DEPENDENCY_UNAVAILABLE,
		},
	}
	for _, testCase := range testCases {
		t.Run(testCase.name, func(t *testing.T) {
			broker := fixture.ForTest(t)
			state := initialState
			storeState(state)
			require.True(t, broker.Introspect(sessionToken).Active, "the token must be active before the change")

			testCase.mutate(&state)
			storeState(state)

			_, err := broker.AuthorizeToken(sessionToken, brokertest.ShopPath, 0)
			brokertest.RequireReason(t, err, testCase.expected)
		})
	}
}
