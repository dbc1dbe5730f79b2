package brokertest

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/broker/internal/platform/gitlab/gitlabtest"
)

const (
	// RunnerProjectID is the ID of platform/runner, the project in which the broker creates pipelines.
	RunnerProjectID = 50
	// DisableGitLabCacheFlag makes the broker read GitLab for every request.
	DisableGitLabCacheFlag = "--gitlab-cache-age=0s"

	serviceAccountID = 900
)

// GitLabSetup is the setup of a [GitLabFixture], without its group. Users and projects come from GitLab.
const GitLabSetup = `
service_accounts:
  - { id: 900, username: duo, name: Duo Developer, email: duo@example.com, gitlab_token_env: BROKER_ACCOUNT_TOKEN_DUO }
services:
  - { name: chat-service, can: [delegate, answer], groups: [acme] }
  - { name: gateway-service, can: [introspect], groups: [acme] }
flows:
  - id: 1
    name: developer/v1
    foundational: true
    versions: [{ version: 1.0.0, command: [sh, -c, 'eval "$DUO_WORKFLOW_GOAL"'] }]
  - { id: 2, name: triage, group: acme, versions: [{ version: 1.0.0 }] }
`

// BuildGitLabGroupSetup returns a setup of the group acme with the additional YAML keys. It enables [WorkerFlow] on
// GitLab CI, and [CallerFlow].
func BuildGitLabGroupSetup(keys string) string {
	return `groups: [{ id: 10, path: acme, flows: [
		{ id: 773, flow: developer/v1, version: 1.0.0, service_account: duo, runner: gitlab_ci },
		{ id: 774, flow: triage, version: 1.0.0, service_account: duo, runner: caller }], ` + keys + " }]"
}

// GitLabFixture is a broker whose directory is a fake GitLab. For a user, [Broker.GetToken] returns a personal access
// token that GitLab issued.
type GitLabFixture struct {
	*Broker
	GitLab *gitlabtest.GitLab
	// OperatorTokens has the GitLab tokens in the broker's environment, by variable name.
	OperatorTokens map[string]string
}

// NewGitLabFixture starts a fake GitLab and a broker with flags, and applies [GitLabSetup] and the group acme.
func NewGitLabFixture(t *testing.T, flags ...string) GitLabFixture {
	t.Helper()
	gitLab, err := gitlabtest.New()
	require.NoError(t, err)
	t.Cleanup(gitLab.Close)
	createGitLabProjects(gitLab)
	tokensByUsername := createGitLabUsers(gitLab)

	operatorTokens := map[string]string{
		"BROKER_GITLAB_TOKEN":        tokensByUsername["reader"],
		"BROKER_ACCOUNT_TOKEN_DUO":   tokensByUsername["duo"],
		"BROKER_GITLAB_RUNNER_TOKEN": tokensByUsername["runner"],
	}
	env := []string{
		"BROKER_GITLAB_URL=" + gitLab.URL,
		"BROKER_GITLAB_RUNNER_PROJECT=platform/runner",
		"BROKER_GITLAB_OAUTH_APPS=editor",
	}
	for variable, token := range operatorTokens {
		env = append(env, variable+"="+token)
	}
	deployment := NewDeployment(t, env, flags...)
	for username, token := range tokensByUsername {
		deployment.Tokens.Store(username, token)
	}
	fixture := GitLabFixture{Broker: deployment.StartReplica(t), GitLab: gitLab, OperatorTokens: operatorTokens}
	fixture.ApplySetup(GitLabSetup + BuildGitLabGroupSetup(""))
	return fixture
}

func createGitLabProjects(gitLab *gitlabtest.GitLab) {
	gitLab.PutGroup(gitlabtest.Group{ID: 10, Path: "acme"})
	gitLab.PutGroup(gitlabtest.Group{ID: 11, Path: "acme/web"})
	gitLab.PutProject(gitlabtest.Project{ID: ShopID, Path: ShopPath})
	gitLab.PutProject(gitlabtest.Project{ID: DocsID, Path: "acme/docs"})
	gitLab.PutProject(gitlabtest.Project{ID: 9, Path: "globex/secret"})
	gitLab.PutProject(gitlabtest.Project{ID: RunnerProjectID, Path: "platform/runner"})
	gitLab.SetProtected(RunnerProjectID, "main", true, gitlabtest.Developer)
}

// createGitLabUsers adds the users and their memberships to gitLab, and returns a token for each username.
func createGitLabUsers(gitLab *gitlabtest.GitLab) map[string]string {
	tokensByUsername := map[string]string{}
	addUser := func(namespace string, level int, scope string, user gitlabtest.User) {
		gitLab.PutUser(user)
		gitLab.PutMember(namespace, gitlabtest.Member{UserID: user.ID, Level: level})
		tokensByUsername[user.Username] = gitLab.NewToken(gitlabtest.Token{UserID: user.ID, Scopes: []string{scope}})
	}
	addUser("acme", gitlabtest.Developer, "api",
		gitlabtest.User{ID: 101, Username: "developer", Name: "Example Developer", Email: "private@example.com"})
	addUser("acme", gitlabtest.Reporter, "api", gitlabtest.User{ID: 102, Username: "reporter", Name: "Example Reporter"})
	addUser("globex", gitlabtest.Developer, "api",
		gitlabtest.User{ID: 103, Username: "outsider", Name: "Example Outsider"})
	addUser(ShopPath, gitlabtest.Maintainer, "api",
		gitlabtest.User{ID: 104, Username: "maintainer", Name: "Example Maintainer", PublicEmail: "public@example.com"})
	addUser("acme", gitlabtest.Developer, "api", gitlabtest.User{ID: serviceAccountID, Username: "duo", Bot: true})
	addUser("acme", gitlabtest.Reporter, "read_api", gitlabtest.User{ID: 901, Username: "reader", Bot: true})
	addUser("platform/runner", gitlabtest.Developer, "api", gitlabtest.User{ID: 902, Username: "runner", Bot: true})
	return tokensByUsername
}

// WithBroker returns a copy of f that uses broker: another replica, or the result of [Broker.ForTest].
func (f GitLabFixture) WithBroker(broker *Broker) GitLabFixture {
	f.Broker = broker
	return f
}

// ListAccountRequests returns the method and path of each request that GitLab has received with the service account's
// token, except the broker's validation of that token.
func (f GitLabFixture) ListAccountRequests() []string {
	var requests []string
	for _, request := range f.GitLab.ListRequests() {
		if request.UserID == serviceAccountID && !strings.HasSuffix(request.Path, "/self") {
			requests = append(requests, request.Method+" "+request.Path)
		}
	}
	return requests
}

// RequireNoAccountRequests calls fn and fails the test if GitLab receives a request as the service account, other than
// git's reference discovery.
func (f GitLabFixture) RequireNoAccountRequests(fn func()) {
	f.T.Helper()
	f.GitLab.ResetRequests()
	fn()
	isReferenceDiscovery := func(request string) bool { return strings.HasSuffix(request, "/info/refs") }
	require.Empty(f.T, slices.DeleteFunc(f.ListAccountRequests(), isReferenceDiscovery))
}

// SendREST sends a JSON request with token through the REST proxy. path is relative to /api/v4/, and headers
// alternates names and values.
func (f GitLabFixture) SendREST(token, method, path, body string, headers ...string) Response {
	f.T.Helper()
	headers = append([]string{"Private-Token", token, "Content-Type", "application/json"}, headers...)
	return f.SendRequest(method, "/api/v4/"+path, body, headers...)
}

// ListPipelines returns the pipelines that GitLab has for the session sessionID, oldest first.
func (f GitLabFixture) ListPipelines(sessionID int64) []gitlabtest.Pipeline {
	var pipelines []gitlabtest.Pipeline
	for _, pipeline := range f.GitLab.ListPipelines(RunnerProjectID) {
		if pipeline.Inputs["session_id"] == strconv.FormatInt(sessionID, 10) {
			pipelines = append(pipelines, pipeline)
		}
	}
	return pipelines
}

// WaitForPipeline waits until the broker has recorded the pipeline of the latest run of the session sessionID, and
// returns that pipeline.
func (f GitLabFixture) WaitForPipeline(sessionID int64) gitlabtest.Pipeline {
	f.T.Helper()
	recordedLaunch := fmt.Sprintf(`launches JOIN sessions ON sessions.id = session_id AND run = answers
		WHERE session_id = %d AND pipeline_id > 0`, sessionID)
	WaitUntil(f.T, "the pipeline is recorded", func() bool { return f.CountRows(recordedLaunch) == 1 })
	pipelines := f.ListPipelines(sessionID)
	return pipelines[len(pipelines)-1]
}

// StartJob starts `broker job` for the session sessionID, with the ID token of its pipeline.
func (f GitLabFixture) StartJob(sessionID int64) *Process {
	f.T.Helper()
	idToken := f.GitLab.SignIDToken(f.WaitForPipeline(sessionID).ID, f.URL, nil)
	env := []string{"BROKER_URL=" + f.URL, "BROKER_TOKEN=" + idToken, "ANTHROPIC_API_KEY=" + ModelKey}
	return StartCommand(f.T, env, "job", "--trust-jobs", "--session", strconv.FormatInt(sessionID, 10))
}
