package integration

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/integration/brokertest"
	"example.com/broker/internal/platform/gitlab/gitlabtest"
)

func TestGitLabCache_DeduplicatesLookupsUntilMaxAge(t *testing.T) {
	t.Parallel()
	fixture := brokertest.NewGitLabFixture(t)

	t.Run("concurrent starts share each lookup", func(t *testing.T) {
		fixture.GitLab.ResetRequests()
		brokertest.RunConcurrently(30, func(int) { assert.NoError(t, startInShop(fixture, "developer")) })

		requestCounts := map[string]int{}
		for _, request := range fixture.GitLab.ListRequests() {
			requestCounts[fmt.Sprintf("%s as user %d", request.Path, request.UserID)]++
		}
		require.NotEmpty(t, requestCounts)
		for request, count := range requestCounts {
			assert.Equal(t, 1, count, request)
		}
	})

	t.Run("entries expire", func(t *testing.T) {
		replica := fixture.WithBroker(fixture.ForTest(t).StartReplica("--gitlab-cache-age=1s"))
		require.NoError(t, startInShop(replica, "developer"))

		fixture.GitLab.RemoveMember("acme", gitLabDeveloperID)
		time.Sleep(time.Second)

		brokertest.RequireReason(t, startInShop(replica, "developer"), brokerv1.Reason_PROJECT_NOT_FOUND)
	})

	t.Run("maximum age above 30s is rejected", func(t *testing.T) {
		process := brokertest.StartCommand(t, fixture.Deployment.Env, "serve", "--gitlab-cache-age=31s")
		assert.Contains(t, process.RequireExitCode(brokertest.ExitFailure), "from 0s to 30s")
	})
}

func TestGitLabCache_KeepsUnicodeAndASCIIPathsDistinct(t *testing.T) {
	t.Parallel()
	fixture := brokertest.NewGitLabFixture(t)
	fixture.GitLab.PutProject(gitlabtest.Project{ID: 60, Path: "acme/kit"})
	// The lowercase form of U+212A KELVIN SIGN is the ASCII letter k.
	_, err := startInProject(fixture, fixture.GetToken("outsider"), "acme/\u212ait")
	brokertest.RequireReason(t, err, brokerv1.Reason_PROJECT_NOT_FOUND)

	_, err = startInProject(fixture, fixture.GetToken("developer"), "acme/kit")

	require.NoError(t, err, "the failed lookup must not be cached under the ASCII path")
}
