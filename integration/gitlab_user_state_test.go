package integration

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/integration/brokertest"
	"example.com/broker/internal/platform/gitlab/gitlabtest"
)

func TestGitLabUserState_BannedMemberLosesAccess(t *testing.T) {
	t.Parallel()
	fixture := brokertest.NewGitLabFixture(t, brokertest.DisableGitLabCacheFlag)
	started, err := startInProject(fixture, fixture.GetToken("developer"), brokertest.ShopPath)
	require.NoError(t, err)

	fixture.GitLab.BanUser("acme", gitLabDeveloperID)

	brokertest.RequireReason(t, startInShop(fixture, "developer"), brokerv1.Reason_PROJECT_NOT_FOUND)
	readToken := fixture.GitLab.NewToken(gitlabtest.Token{UserID: gitLabDeveloperID, Scopes: []string{"read_api"}})
	request := &brokerv1.GetSessionRequest{SessionId: started.Session.Id}
	_, err = fixture.NewClient(readToken).Sessions.GetSession(t.Context(), request)
	brokertest.RequireReason(t, err, brokerv1.Reason_SESSION_NOT_FOUND)
	assert.NoError(t, startInShop(fixture, "maintainer"))
}

func TestGitLabUserState_LockRefusesStartsAndKeepsRuns(t *testing.T) {
	t.Parallel()
	fixture := brokertest.NewGitLabFixture(t, brokertest.DisableGitLabCacheFlag)
	run := fixture.StartRun("developer")

	fixture.GitLab.PutUser(gitlabtest.User{ID: gitLabDeveloperID, Username: "developer", Locked: true})

	require.NoError(t, sendHeartbeatTo(fixture.Broker, run.Token))
	brokertest.RequireReason(t, startInShop(fixture, "developer"), brokerv1.Reason_USER_BLOCKED)
	request := brokertest.NewStartRequest(brokertest.CallerFlow, "goal")
	request.OnBehalfOf = "developer"
	refusal := fixture.RequireStartRefused(fixture.NewClientAs("chat-service"), request, brokerv1.Reason_USER_BLOCKED)
	assert.Contains(t, refusal.Guidance, "The lock expires by itself")
}

func TestGitLabUserState_RefusalQuotesGitLab(t *testing.T) {
	t.Parallel()
	fixture := brokertest.NewGitLabFixture(t)
	fixture.GitLab.PutUser(gitlabtest.User{ID: gitLabDeveloperID, Username: "developer", MustAcceptTerms: true})

	refusal := brokertest.RequireReason(t, startInShop(fixture, "developer"), brokerv1.Reason_USER_BLOCKED)

	assert.Contains(t, refusal.Guidance, `"You (@developer) must accept the Terms of Service`)
}
