package integration

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/broker/integration/brokertest"
	"example.com/broker/internal/platform/gitlab/gitlabtest"
)

// shopGitRoute is the path of brokertest.ShopPath at the git proxy.
const shopGitRoute = "/git/" + brokertest.ShopPath + ".git/"

// encodePktLines returns lines in git's pkt-line format, followed by a flush packet.
func encodePktLines(lines ...string) string {
	const lengthPrefixSize = 4
	var encoded strings.Builder
	for _, line := range lines {
		fmt.Fprintf(&encoded, "%04x%s", lengthPrefixSize+len(line), line)
	}
	return encoded.String() + "0000"
}

// runProxyRefusalSubtest runs fn as the subtest name, with a copy of fixture that fails the subtest. It asserts that
// the proxy forwards nothing except git's reference discovery.
func runProxyRefusalSubtest(
	fixture brokertest.GitLabFixture, name string, fn func(t *testing.T, fixture brokertest.GitLabFixture),
) {
	fixture.T.Run(name, func(t *testing.T) {
		subtestFixture := fixture.WithBroker(fixture.ForTest(t))
		subtestFixture.RequireNoAccountRequests(func() { fn(t, subtestFixture) })
	})
}

func TestGitProxy_AllowsPushOnlyToSessionBranches(t *testing.T) {
	t.Parallel()
	fixture := brokertest.NewGitLabFixture(t)
	// GitLab would accept every push below from a Maintainer, so each rejection comes from the proxy.
	fixture.GitLab.PutMember("acme", gitlabtest.Member{UserID: gitLabAccountID, Level: gitlabtest.Maintainer})
	run := fixture.StartRun("developer")
	cloneDirectory := fixture.CloneWithCommit(run)
	allowedRefspec := "HEAD:refs/heads/" + run.GetBranchName()

	brokertest.MustRunGit(t, cloneDirectory, run.Token, "push", "origin", allowedRefspec)
	remoteDirectory := fixture.GitLab.GetRepositoryDirectory(brokertest.ShopID)
	expectedCommit := brokertest.MustRunGit(t, cloneDirectory, "", "rev-parse", "HEAD")
	actualCommit := brokertest.MustRunGit(t, remoteDirectory, "", "rev-parse", run.GetBranchName())
	assert.Equal(t, expectedCommit, actualCommit)
	brokertest.MustRunGit(t, cloneDirectory, run.Token, "-c", "protocol.version=0", "fetch", "--unshallow")
	// git omits a ref that is up to date from a push.
	brokertest.MustRunGit(t, cloneDirectory, "", "commit", "--amend", "-m", "Amended")

	testCases := []struct {
		name           string
		pushArgs       []string
		expectedAction string
	}{
		{"default branch", []string{"HEAD:main"}, `write "main"`},
		{"branch of another session", []string{"HEAD:refs/heads/duo/99/fix"}, `write "duo/99/fix"`},
		{"session ID with the same prefix", []string{"HEAD:refs/heads/duo/10/fix"}, `write "duo/10/fix"`},
		{"tag", []string{"HEAD:refs/tags/v1"}, `push "refs/tags/v1"`},
		{"deletion", []string{":" + run.GetBranchName()}, "delete a branch"},
		{"push option", []string{"--force", "-o", "merge_request.create", allowedRefspec}, "send a push option"},
		{"second ref", []string{"--force", allowedRefspec, "HEAD:refs/heads/second"}, `write "second"`},
	}
	for _, testCase := range testCases {
		runProxyRefusalSubtest(fixture, testCase.name, func(t *testing.T, _ brokertest.GitLabFixture) {
			args := append([]string{"push", "origin"}, testCase.pushArgs...)
			output, err := brokertest.RunGit(t, cloneDirectory, run.Token, args...)
			require.Error(t, err)
			assert.Regexp(t, `remote rejected.*OUTSIDE_SESSION_SCOPE: A session may not `+testCase.expectedAction, output)
		})
	}
	assert.Equal(t, 1, fixture.CountRows(gitLabWriteEvents))
}

func TestGitProxy_RefusesRequestsOutsideSessionScope(t *testing.T) {
	t.Parallel()
	fixture := brokertest.NewGitLabFixture(t)
	run := fixture.StartRun("developer")

	for name, projectPath := range map[string]string{
		"other project":  "acme/docs",
		"wiki":           brokertest.ShopPath + ".wiki",
		"path traversal": "acme/web/shop%2F..%2F..%2Fdocs",
	} {
		runProxyRefusalSubtest(fixture, name, func(t *testing.T, fixture brokertest.GitLabFixture) {
			output, err := brokertest.RunGit(t, t.TempDir(), run.Token, "ls-remote", fixture.GetGitURL(projectPath))
			require.Error(t, err)
			assert.Contains(t, output, "remote: OUTSIDE_SESSION_SCOPE")
		})
	}
	runProxyRefusalSubtest(fixture, "personal access token", func(t *testing.T, fixture brokertest.GitLabFixture) {
		gitURL := fixture.GetGitURL(brokertest.ShopPath)
		output, err := brokertest.RunGit(t, t.TempDir(), fixture.GetToken("developer"), "ls-remote", gitURL)
		require.Error(t, err)
		assert.Contains(t, output, "TOKEN_NOT_ALLOWED")
	})
	runProxyRefusalSubtest(fixture, "dumb HTTP protocol", func(t *testing.T, fixture brokertest.GitLabFixture) {
		response := fixture.SendRequest(http.MethodGet, shopGitRoute+"info/refs", "", "Private-Token", run.Token)
		assert.Equal(t, http.StatusForbidden, response.StatusCode)
		assert.Empty(t, fixture.ListAccountRequests())
	})

	const receivePack = "git-receive-pack"
	command := strings.Repeat("0", 40) + " " + strings.Repeat("1", 40) + " refs/heads/" + run.GetBranchName()
	testCases := []struct {
		name, route, body string
		headers           []string
		expected          string
	}{
		{"signed push", receivePack, encodePktLines("push-cert\x00report-status"), nil, "sign a push"},
		{
			"push options in the second command", receivePack,
			encodePktLines(command, command+"2\x00push-options"), nil, "send a push option",
		},
		{"dot segments in a ref", receivePack, encodePktLines(command + "/../../../main"), nil, "OUTSIDE_SESSION_SCOPE"},
		{"compressed push", receivePack, encodePktLines(command), []string{"Content-Encoding", "gzip"}, "compress a push"},
		{"malformed push", receivePack, "garbage", nil, "INVALID_ARGUMENT"},
		{"LFS", "info/lfs/objects/batch", "{}", nil, "LFS"},
	}
	for _, testCase := range testCases {
		runProxyRefusalSubtest(fixture, testCase.name, func(t *testing.T, fixture brokertest.GitLabFixture) {
			headers := append([]string{"Private-Token", run.Token}, testCase.headers...)
			response := fixture.SendRequest(http.MethodPost, shopGitRoute+testCase.route, testCase.body, headers...)
			assert.Contains(t, response.Body, testCase.expected)
		})
	}
	assert.Zero(t, fixture.CountRows(gitLabWriteEvents))
}
