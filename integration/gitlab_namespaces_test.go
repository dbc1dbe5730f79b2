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

// createAccessibleProject adds project to GitLab, and gives the developer and the broker's accounts a role in topGroup.
func createAccessibleProject(fixture brokertest.GitLabFixture, topGroup string, project gitlabtest.Project) {
	fixture.GitLab.PutProject(project)
	for _, userID := range []int64{gitLabDeveloperID, gitLabAccountID, gitLabReaderID} {
		fixture.GitLab.PutMember(topGroup, gitlabtest.Member{UserID: userID, Level: gitlabtest.Developer})
	}
}

func TestGitLabNamespaces_NumericPathIsNotGroupID(t *testing.T) {
	t.Parallel()
	fixture := brokertest.NewGitLabFixture(t)
	developerToken := fixture.GetToken("developer")

	t.Run("a path that equals the ID of acme gets none of its flows", func(t *testing.T) {
		createAccessibleProject(fixture, "10", gitlabtest.Project{ID: 70, Path: "10/app"})
		createAccessibleProject(fixture, "010", gitlabtest.Project{ID: 71, Path: "010/team/app"})
		for _, path := range []string{"10/app", "010/team/app"} {
			_, err := startInProject(fixture, developerToken, path)
			brokertest.RequireReason(t, err, brokerv1.Reason_PROJECT_NOT_FOUND)
		}
	})

	t.Run("a listed group with a numeric path has its own flows", func(t *testing.T) {
		fixture.GitLab.PutGroup(gitlabtest.Group{ID: 20, Path: "360"})
		createAccessibleProject(fixture, "360", gitlabtest.Project{ID: 72, Path: "360/app"})
		createAccessibleProject(fixture, "360", gitlabtest.Project{ID: 73, Path: "360/team/app"})
		fixture.ForTest(t).ApplySetup(`groups: [{ id: 20, path: "360", flows: [
			{ id: 775, flow: triage, version: 1.0.0, service_account: duo, runner: caller }] }]`)
		for _, path := range []string{"360/app", "360/team/app"} {
			started, err := startInProject(fixture, developerToken, path)
			require.NoError(t, err, path)
			assert.Equal(t, path, started.Session.ProjectPath)
		}
		brokertest.StartCommand(t, fixture.Deployment.Env, "doctor").RequireExitCode(0)
	})
}

func TestGitLabNamespaces_GroupMarkedForDeletionArchivesItsProjects(t *testing.T) {
	t.Parallel()
	fixture := brokertest.NewGitLabFixture(t)
	fixture.GitLab.PutGroup(gitlabtest.Group{ID: 11, Path: "acme/web", MarkedForDeletion: true})

	brokertest.RequireReason(t, startInShop(fixture, "developer"), brokerv1.Reason_PROJECT_ARCHIVED)
	_, err := startInProject(fixture, fixture.GetToken("developer"), "acme/docs")
	assert.NoError(t, err, "acme/docs is outside the marked subgroup")
}

func TestGitLabNamespaces_InheritedRoleOutlastsExpiredDirectRole(t *testing.T) {
	t.Parallel()
	fixture := brokertest.NewGitLabFixture(t)
	expired := gitlabtest.Member{UserID: gitLabDeveloperID, Level: gitlabtest.Owner, ExpiresAt: time.Now().UTC()}
	fixture.GitLab.PutMember(brokertest.ShopPath, expired)
	fixture.GitLab.PutMember("acme/web", expired)

	require.NoError(t, startInShop(fixture, "developer"))

	expired.UserID = 102 // the user reporter
	fixture.GitLab.PutMember(brokertest.ShopPath, expired)
	brokertest.RequireReason(t, startInShop(fixture, "reporter"), brokerv1.Reason_ROLE_TOO_LOW)
}
