package gitlabtest_test

import (
	"bytes"
	"compress/gzip"
	"crypto/rand"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/MicahParks/jwkset"
	"github.com/golang-jwt/jwt/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	gitlab "gitlab.com/gitlab-org/api/client-go/v3"

	"example.com/broker/internal/platform/gitlab/gitlabtest"
)

const (
	projectID   = 7
	developerID = 1
	nonMemberID = 2
)

// fixture is a fake GitLab with one project, in which the owner of token inherits the role Developer.
type fixture struct {
	*gitlabtest.GitLab
	t      *testing.T
	token  string
	client *gitlab.Client
}

// newFixture marks t as parallel and starts a fixture for it.
func newFixture(t *testing.T) fixture {
	t.Parallel()
	g, err := gitlabtest.New()
	require.NoError(t, err)
	t.Cleanup(g.Close)
	g.PutUser(gitlabtest.User{ID: developerID, Username: "dev"})
	g.PutUser(gitlabtest.User{ID: nonMemberID, Username: "non-member"})
	g.PutGroup(gitlabtest.Group{ID: 3, Path: "acme"})
	g.PutProject(gitlabtest.Project{ID: projectID, Path: "acme/old"})
	g.PutProject(gitlabtest.Project{ID: projectID, Path: "acme/team/app"})
	g.PutMember("acme", gitlabtest.Member{UserID: developerID, Level: gitlabtest.Developer})
	g.PutMember("acme/team/app", gitlabtest.Member{UserID: developerID, Level: gitlabtest.Guest})
	f := fixture{GitLab: g, t: t}
	f.token = f.newPersonalToken(developerID, "api")
	f.client, err = gitlab.NewClient(f.token, gitlab.WithBaseURL(g.URL), gitlab.WithoutRetries())
	require.NoError(t, err)
	return f
}

func (f fixture) newPersonalToken(userID int64, scope string) string {
	return f.NewToken(gitlabtest.Token{UserID: userID, Scopes: []string{scope}})
}

// sendRequest sends body to route, which has the form "METHOD /path", and returns the status and the body of the
// response. headerPairs alternates header names and values. It does not follow redirects.
func (f fixture) sendRequest(route, body string, headerPairs ...string) (int, string) {
	method, path, _ := strings.Cut(route, " ")
	request, err := http.NewRequestWithContext(f.t.Context(), method, f.URL+path, strings.NewReader(body))
	require.NoError(f.t, err)
	for pair := range slices.Chunk(headerPairs, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	response, err := http.DefaultTransport.RoundTrip(request)
	require.NoError(f.t, err)
	defer response.Body.Close()
	responseBody, err := io.ReadAll(response.Body)
	require.NoError(f.t, err)
	return response.StatusCode, string(responseBody)
}

// runGit runs git with args in directory, and returns its combined output.
func (f fixture) runGit(directory string, args ...string) (string, error) {
	options := []string{"-C", directory, "-c", "user.name=Dev", "-c", "user.email=dev@example.com"}
	command := exec.CommandContext(f.t.Context(), "git", append(options, args...)...)
	command.Env = []string{
		"PATH=" + os.Getenv("PATH"),
		"GIT_CONFIG_GLOBAL=/developerID/null",
		"GIT_CONFIG_NOSYSTEM=1",
		"GIT_TERMINAL_PROMPT=0",
	}
	output, err := command.CombinedOutput()
	return string(output), err
}

func (f fixture) formatRemoteURL(token string) string {
	return strings.Replace(f.URL, "//", "//any:"+token+"@", 1) + "/acme/team/app.git"
}

// mustGetResult returns the result of a call of the GitLab client library, and panics if err is not nil.
func mustGetResult[T any](result T, _ *gitlab.Response, err error) T {
	if err != nil {
		panic(err)
	}
	return result
}

func TestREST_ReturnsExpectedResponses(t *testing.T) {
	f := newFixture(t)
	f.PutUser(gitlabtest.User{ID: 9, State: "blocked"})
	blockedUserToken := f.NewToken(gitlabtest.Token{UserID: 9, OAuthApp: "editor", Scopes: []string{"api"}})
	nonMemberToken := f.newPersonalToken(nonMemberID, "api")
	expiredToken := f.NewToken(gitlabtest.Token{UserID: developerID, ExpiresAt: time.Now(), Revoked: true})
	for _, testCase := range []struct {
		route, token   string
		expectedStatus int
		expectedBody   string
	}{
		{"GET /api/v4/user", "unknown", 401, "401 Unauthorized"},
		{"GET /api/v4/user", expiredToken, 401, "Token is expired."},
		{"GET /api/v4/user", f.newPersonalToken(developerID, "mcp"), 403, "insufficient_scope"},
		{"GET /api/v4/user", blockedUserToken, 403, "has been blocked"},
		{"GET /oauth/token/info", blockedUserToken, 200, `"uid":"editor"`},
		{"GET /oauth/token/info", f.token, 401, "invalid_token"},
		{"GET /api/v4/personal_access_tokens/self", f.newPersonalToken(developerID, "mcp"), 200, `"scopes":["mcp"]`},
		{"GET /api/v4/user?sudo=2", f.token, 403, "Must be admin"},
		{"GET /api/v4/user?private_token=" + nonMemberToken, f.token, 200, `"username":"non-member"`},
		{"GET /api/v4/users?username=DEV", f.token, 200, `[{"id":1,`},
		{"GET /api/v4/groups/acme%2Fteam", f.token, 200, `"parent_id":3`},
		{"GET /api/v4/projects/ACME%2Fteam%2Fapp", f.token, 200, `"id":7`},
		{"GET /api/v4/projects/7", nonMemberToken, 404, "404 Project Not Found"},
		{"GET /api/v4/projects/acme%2Fold/issues?page=2", f.token, 301, "/api/v4/projects/7/issues?page=2"},
		{"POST /api/v4/projects/acme%2Fold/pipeline", f.token, 405, "moved projects"},
		{"GET /api/v4/projects/7/members/all/1", f.token, 200, `"access_level":30`},
		{"GET /api/v4/projects/7/members/all/2", f.token, 404, "404 Not found"},
		{"GET /api/v4/projects/7/repository/branches", f.token, 200, `"protected":true,"can_push":false`},
		{"GET /api/v4/projects/7/repository/commits/main/diff", f.token, 200, "+# README"},
		{"GET /api/v4/projects/7/repository/commits?ref_name=--all", f.token, 200, "[]"},
		{"GET /api/v4/projects/7/repository/tree", f.token, 200, `"path":"README.md"`},
		{"GET /api/v4/projects/7/search?scope=blobs&search=welcome", f.token, 200, `"startline":3`},
		{"GET /api/v4/projects/7/search?scope=commits&search=initial", f.token, 200, "Initial commit"},
		{"GET /api/v4/projects/7/search?scope=other&search=a", f.token, 400, "scope"},
		{
			"POST /api/v4/projects/7/merge_requests?title=a&source_branch=b&target_branch=main",
			f.token, 422, "does not exist",
		},
	} {
		status, body := f.sendRequest(testCase.route, "", "Authorization", "Bearer "+testCase.token)
		assert.Equal(t, testCase.expectedStatus, status, testCase.route)
		assert.Contains(t, body, testCase.expectedBody, testCase.route)
	}
}

func TestAuthentication_IgnoresInvalidBearerTokenIfPrivateTokenIsSet(t *testing.T) {
	f := newFixture(t)
	assert.EqualValues(
		t,
		developerID,
		mustGetResult(f.client.Users.CurrentUser(gitlab.WithToken(gitlab.OAuthToken, "bad"))).ID,
	)
	assert.EqualValues(t, developerID, f.ListRequests()[0].UserID)
}

func TestMiddleware_InjectsFaultsAndRecordsRequests(t *testing.T) {
	f := newFixture(t)
	f.InjectRateLimit(1, 3*time.Second)
	_, response, _ := f.client.Users.CurrentUser()
	assert.Equal(t, "3", response.Header.Get("Retry-After"))
	mustGetResult(f.client.Users.CurrentUser())

	f.Intercept(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) { w.WriteHeader(http.StatusBadGateway) })
	_, _, err := f.client.Users.CurrentUser()
	assert.True(t, gitlab.HasStatusCode(err, http.StatusBadGateway))
	assert.Len(t, f.ListRequests(), 3)
}

func TestIssues_SupportPaginationNotesAndQuickActions(t *testing.T) {
	f := newFixture(t)
	for range 21 {
		f.AddIssue(projectID, "Bug", "")
	}
	issues, response, err := f.client.Issues.ListProjectIssues(projectID, nil)
	require.NoError(t, err)
	assert.Len(t, issues, 20)
	assert.EqualValues(t, 2, response.NextPage)
	assert.Contains(t, response.Header.Get("Link"), "<"+f.URL+"/api/v4/projects/7/issues?page=2")

	_, response, _ = f.client.Notes.CreateIssueNote(projectID, 1, &gitlab.CreateIssueNoteOptions{Body: new("/clo\rse")})
	assert.Equal(t, http.StatusAccepted, response.StatusCode)
	note := mustGetResult(
		f.client.Notes.CreateIssueNote(projectID, 1, &gitlab.CreateIssueNoteOptions{Body: new("Done\n/label ~bug")}),
	)
	assert.Equal(t, "Done", note.Body)
	assert.Equal(t, []string{"/close", "/label ~bug"}, f.ListQuickActions())

	discussionID := mustGetResult(f.client.Discussions.ListIssueDiscussions(projectID, 1, nil))[0].ID
	mustGetResult(
		f.client.Discussions.AddIssueDiscussionNote(
			projectID,
			1,
			discussionID,
			&gitlab.AddIssueDiscussionNoteOptions{Body: new("Thanks")},
		),
	)
	assert.Len(t, mustGetResult(f.client.Discussions.ListIssueDiscussions(projectID, 1, nil))[0].Notes, 2)
}

func TestPipelines_EnforceLimitsAndIssueIDTokens(t *testing.T) {
	f := newFixture(t)
	createOptions := &gitlab.CreatePipelineOptions{
		Ref:    new("main"),
		Inputs: gitlab.PipelineInputsOption{"session_id": gitlab.NewPipelineInputValue("s1")},
	}
	_, _, err := f.client.Pipelines.CreatePipeline(projectID, createOptions)
	require.ErrorContains(t, err, "sufficient permission")
	f.SetProtected(projectID, "main", true, gitlabtest.Developer)
	pipelineID := mustGetResult(f.client.Pipelines.CreatePipeline(projectID, createOptions)).ID
	f.LimitPipelines(1)
	_, _, err = f.client.Pipelines.CreatePipeline(projectID, createOptions)
	require.ErrorContains(t, err, "Too many pipelines")
	assert.Len(
		t,
		mustGetResult(
			f.client.Pipelines.ListProjectPipelines(
				projectID,
				&gitlab.ListProjectPipelinesOptions{Name: new("Duo session s1")},
			),
		),
		1,
	)
	assert.Len(t, mustGetResult(f.client.Jobs.ListPipelineJobs(projectID, pipelineID, nil)), 1)

	_, body := f.sendRequest("GET /oauth/discovery/keys", "")
	var jwks jwkset.JWKSMarshal
	require.NoError(t, json.Unmarshal([]byte(body), &jwks))
	keys, err := jwks.ToStorage()
	require.NoError(t, err)
	claims := jwt.MapClaims{}
	_, err = jwt.ParseWithClaims(f.SignIDToken(pipelineID, "broker", nil), claims, func(token *jwt.Token) (any, error) {
		key, err := keys.KeyRead(t.Context(), token.Header["kid"].(string))
		return key.Key(), err
	}, jwt.WithIssuer(f.URL), jwt.WithAudience("broker"))
	require.NoError(t, err)
	assert.Equal(t, "true", claims["ref_protected"])
	assert.Equal(t, "canceled", mustGetResult(f.client.Pipelines.CancelPipelineBuild(projectID, pipelineID)).Status)
}

func TestGit_EnforcesProtectionAndSupportsMergeRequests(t *testing.T) {
	f := newFixture(t)
	directory := t.TempDir()
	requireGitSucceeds := func(args ...string) {
		output, err := f.runGit(directory, args...)
		require.NoError(t, err, output)
	}
	requireGitFails := func(expectedOutput string, args ...string) {
		output, err := f.runGit(directory, args...)
		require.Error(t, err, output)
		assert.Contains(t, output, expectedOutput)
	}
	requireGitFails("Authentication failed", "clone", f.formatRemoteURL(f.newPersonalToken(nonMemberID, "api")), ".")
	requireGitSucceeds("clone", f.formatRemoteURL(f.token), ".")
	// For a push above 1 MiB, git sends a probe request and then a chunked body.
	randomBytes := make([]byte, 3<<20)
	_, _ = rand.Read(randomBytes)
	require.NoError(t, os.WriteFile(filepath.Join(directory, "large.bin"), randomBytes, 0o600))
	requireGitSucceeds("add", ".")
	requireGitSucceeds("commit", "-m", "Add a large file")
	requireGitFails("pre-receive hook declined", "push", "origin", "main")
	requireGitFails("403", "push", f.formatRemoteURL(f.newPersonalToken(developerID, "read_repository")), "HEAD:duo/a")
	requireGitSucceeds("push", "-o", "ci.skip", "origin", "HEAD:duo/a")
	assert.Equal(
		t,
		randomBytes,
		mustGetResult(
			f.client.RepositoryFiles.GetRawFile(projectID, "large.bin", &gitlab.GetRawFileOptions{Ref: new("duo/a")}),
		),
	)

	createOptions := &gitlab.CreateMergeRequestOptions{
		Title:        new("Add a large file"),
		SourceBranch: new("duo/a"),
		TargetBranch: new("main"),
	}
	mergeRequest := mustGetResult(f.client.MergeRequests.CreateMergeRequest(projectID, createOptions))
	assert.Equal(t, mustGetResult(f.client.Branches.GetBranch(projectID, "duo/a")).Commit.ID, mergeRequest.SHA)
	_, _, err := f.client.MergeRequests.CreateMergeRequest(projectID, createOptions)
	assert.True(t, gitlab.HasStatusCode(err, http.StatusConflict))
	assert.Equal(
		t,
		"large.bin",
		mustGetResult(f.client.MergeRequests.ListMergeRequestDiffs(projectID, mergeRequest.IID, nil))[0].NewPath,
	)
	assert.Len(t, mustGetResult(f.client.MergeRequests.GetMergeRequestCommits(projectID, mergeRequest.IID, nil)), 1)
	mustGetResult(
		f.client.MergeRequests.UpdateMergeRequest(
			projectID,
			mergeRequest.IID,
			&gitlab.UpdateMergeRequestOptions{Title: new("More")},
		),
	)
	assert.Equal(t, "More", f.ListMergeRequests(projectID)[0].Title)

	f.SetProtected(projectID, "main", true, gitlabtest.Developer)
	requireGitSucceeds("push", "origin", "main")
	requireGitFails("force push", "push", "--force", "origin", "HEAD~:main")
}

func TestGit_AcceptsGzipRequestInProtocolV2(t *testing.T) {
	f := newFixture(t)
	f.PutProject(gitlabtest.Project{ID: 8, Path: "acme/open", Visibility: "public"})
	var requestBody bytes.Buffer
	compressor := gzip.NewWriter(&requestBody)
	_, _ = io.WriteString(compressor, "0014command=ls-refs\n0000")
	require.NoError(t, compressor.Close())
	_, body := f.sendRequest("POST /acme/open.git/git-upload-pack", requestBody.String(),
		"Content-Type", "application/x-git-upload-pack-request", "Content-Encoding", "gzip", "Git-Protocol", "version=2")
	assert.Contains(t, body, "refs/heads/main")
}
