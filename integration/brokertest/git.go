package brokertest

import (
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// RunGit runs git with args in directory and returns its combined output. git sends token as its password.
func RunGit(t *testing.T, directory, token string, args ...string) (string, error) {
	t.Helper()
	configArgs := []string{
		"-c", `credential.helper=!f() { echo username=job; echo "password=$TOKEN"; }; f`,
		"-c", "user.name=Job",
		"-c", "user.email=job@example.com",
	}
	cmd := exec.CommandContext(t.Context(), "git", append(configArgs, args...)...)
	cmd.Dir = directory
	cmd.Env = append(cmd.Environ(),
		"TOKEN="+token, "GIT_CONFIG_GLOBAL=/dev/null", "GIT_CONFIG_NOSYSTEM=1", "GIT_TERMINAL_PROMPT=0")
	output, err := cmd.CombinedOutput()
	return strings.TrimSpace(string(output)), err
}

// MustRunGit is like [RunGit], but fails t if git fails.
func MustRunGit(t *testing.T, directory, token string, args ...string) string {
	t.Helper()
	output, err := RunGit(t, directory, token, args...)
	require.NoError(t, err, output)
	return output
}

// GetGitURL returns the URL of the repository projectPath at the broker's git proxy.
func (f GitLabFixture) GetGitURL(projectPath string) string {
	return f.URL + "/git/" + projectPath + ".git"
}

// CloneWithCommit clones [ShopPath] with the token of run, adds one commit and returns the directory of the clone.
// The commit exceeds git's http.postBuffer, so git sends a probe request before it pushes it.
func (f GitLabFixture) CloneWithCommit(run Run) string {
	f.T.Helper()
	directory := f.T.TempDir()
	MustRunGit(f.T, directory, run.Token, "clone", "--depth=1", f.GetGitURL(ShopPath), ".")
	content := make([]byte, 2<<20)
	_, _ = rand.Read(content)
	require.NoError(f.T, os.WriteFile(filepath.Join(directory, "large.bin"), content, 0o600))
	MustRunGit(f.T, directory, "", "add", ".")
	MustRunGit(f.T, directory, "", "commit", "-m", "Add a file")
	return directory
}

// GetBranchName returns the name of a branch to which the session of r may push.
func (r Run) GetBranchName() string { return fmt.Sprintf("duo/%d/fix", r.SessionID) }
