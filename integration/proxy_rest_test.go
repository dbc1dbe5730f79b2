package integration

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	gitlab "gitlab.com/gitlab-org/api/client-go/v3"

	"example.com/broker/integration/brokertest"
	"example.com/broker/internal/platform/gitlab/gitlabtest"
)

func TestRESTProxy_ServesOfficialGitLabClient(t *testing.T) {
	t.Parallel()
	fixture := brokertest.NewGitLabFixture(t)
	run := fixture.StartRun("developer")
	branch := run.GetBranchName()
	brokertest.MustRunGit(t, fixture.CloneWithCommit(run), run.Token, "push", "origin", "HEAD:refs/heads/"+branch)
	for index := range 3 {
		fixture.GitLab.AddIssue(brokertest.ShopID, fmt.Sprint("Issue ", index), "")
	}
	api, err := gitlab.NewClient(run.Token, gitlab.WithBaseURL(fixture.URL), gitlab.WithoutRetries())
	require.NoError(t, err)

	t.Run("pagination", func(t *testing.T) {
		options := &gitlab.ListProjectIssuesOptions{PerPage: 2}
		issues, response, err := api.Issues.ListProjectIssues(brokertest.ShopPath, options)
		require.NoError(t, err)
		assert.Len(t, issues, 2)
		assert.EqualValues(t, 2, response.NextPage)
		assert.Equal(t, fixture.URL+"/api/v4/projects/acme%2Fweb%2Fshop/issues?page=2&per_page=2", response.NextLink)
		assert.Empty(t, response.Header.Get("Set-Cookie"))
	})

	t.Run("repository reads", func(t *testing.T) {
		options := &gitlab.GetRawFileOptions{Ref: &branch}
		content, _, err := api.RepositoryFiles.GetRawFile(brokertest.ShopID, "large.bin", options)
		require.NoError(t, err)
		assert.Len(t, content, 2<<20)
		_, _, err = api.Branches.GetBranch(brokertest.ShopID, branch)
		require.NoError(t, err)
	})

	t.Run("nonexistent issue", func(t *testing.T) {
		_, _, err := api.Issues.GetIssue(brokertest.ShopID, 99)
		require.ErrorIs(t, err, gitlab.ErrNotFound)
	})

	t.Run("writes are attributed and recorded", func(t *testing.T) {
		broker := fixture.ForTest(t)
		// The unclosed HTML comment would hide an attribution that followed the description.
		created, _, err := api.MergeRequests.CreateMergeRequest(brokertest.ShopID, &gitlab.CreateMergeRequestOptions{
			SourceBranch: &branch, TargetBranch: new("main"), Title: new("Fix"), Description: new("<!-- Uses " + run.Token),
		})
		require.NoError(t, err)
		assert.Regexp(t, `^Requested by @developer.*\n\n<!-- Uses \[MASKED\]$`, created.Description)

		updateOptions := &gitlab.UpdateMergeRequestOptions{Title: new("Fix it"), Description: new("No attribution.")}
		updated, _, err := api.MergeRequests.UpdateMergeRequest(brokertest.ShopID, created.IID, updateOptions)
		require.NoError(t, err)
		assert.Regexp(t, `^Requested by @developer`, updated.Description)

		const noteBody = "See `/usr/bin` and a/b." // These slashes do not start a quick action.
		note, _, err := api.Notes.CreateIssueNote(brokertest.ShopID, 1, &gitlab.CreateIssueNoteOptions{Body: new(noteBody)})
		require.NoError(t, err)
		assert.EqualValues(t, gitLabAccountID, note.Author.ID)

		type artifactSummary struct{ kind, title, url string }
		projectURL := fixture.GitLab.URL + "/" + brokertest.ShopPath
		expected := []artifactSummary{
			{"merge_request", "Fix it", projectURL + "/-/merge_requests/1"},
			{"note", noteBody, fmt.Sprintf("%s/-/issues/1#note_%d", projectURL, note.ID)},
		}
		var actual []artifactSummary
		for _, artifact := range broker.GetSession(run.SessionID).Artifacts {
			actual = append(actual, artifactSummary{artifact.Kind, artifact.Title, artifact.Url})
		}
		assert.Equal(t, expected, actual)
		assert.Equal(t, 4, broker.CountRows(gitLabWriteEvents), "expected one push and three REST writes")
	})

	for name, mergeRequest := range map[string]gitlabtest.MergeRequest{
		"another author":  {AuthorID: gitLabDeveloperID, SourceBranch: branch + "2"},
		"another session": {AuthorID: gitLabAccountID, SourceBranch: "duo/99/fix"},
		"a fork":          {AuthorID: gitLabAccountID, SourceBranch: branch, SourceProjectID: brokertest.DocsID},
	} {
		t.Run("refuses to update a merge request from "+name, func(t *testing.T) {
			fixture := fixture.WithBroker(fixture.ForTest(t))
			path := fmt.Sprint("projects/7/merge_requests/", fixture.GitLab.AddMergeRequest(brokertest.ShopID, mergeRequest))
			response := fixture.SendREST(run.Token, http.MethodPut, path, `{"title": "Changed"}`)
			assert.Contains(t, response.Body, "that it did not open")
		})
	}

	for _, request := range fixture.GitLab.ListRequests() {
		assert.NotContains(t, fmt.Sprint(request), run.Token, "GitLab must not receive the session token")
	}
}

// forbiddenRESTRequest is a request that the REST proxy must refuse with OUTSIDE_SESSION_SCOPE.
type forbiddenRESTRequest struct {
	// methodAndPath is the HTTP method, a space, and the path relative to /api/v4/.
	methodAndPath string
	body          string
	// headers alternates names and values.
	headers []string
}

// listForbiddenRESTRequests returns the forbidden requests, by category, of a session that may push to sessionBranch.
func listForbiddenRESTRequests(sessionBranch string) map[string][]forbiddenRESTRequest {
	const (
		createNote         = "POST projects/7/issues/1/notes"
		createMergeRequest = "POST projects/7/merge_requests"
		updateMergeRequest = "PUT projects/7/merge_requests/1"
		validNote          = `{"body": "Hello."}`
	)
	buildMergeRequest := func(sourceBranch, extraFields string) string {
		return fmt.Sprintf(`{"target_branch": "main", "title": "t", "source_branch": %q%s}`, sourceBranch, extraFields)
	}
	return map[string][]forbiddenRESTRequest{
		"resource outside the project": {
			{methodAndPath: "GET projects/8"},
			{methodAndPath: "GET projects/acme%2Fdocs/issues"},
			{methodAndPath: "GET projects"},
			{methodAndPath: "GET projects/"},
			{methodAndPath: "GET user"},
			{methodAndPath: "GET personal_access_tokens/self"},
			{methodAndPath: "POST ../graphql", body: "{}"},
			{methodAndPath: "GET groups/10/search?scope=issues&search=a"},
		},
		"unlisted route": {
			{methodAndPath: "GET projects/7/variables"},
			{methodAndPath: "GET projects/7/members/all"},
			{methodAndPath: "GET projects/7/repository/archive"},
			{methodAndPath: "DELETE projects/7"},
			{methodAndPath: "PUT projects/7/merge_requests/1/merge", body: "{}"},
			{methodAndPath: "POST projects/7/merge_requests/1/approve", body: "{}"},
			{methodAndPath: "POST projects/7/repository/commits", body: "{}"},
			{methodAndPath: "POST projects/7/pipeline", body: "{}"},
		},
		"ambiguous path": {
			{methodAndPath: "GET projects/7/../8"},
			{methodAndPath: "GET projects/7/%2e%2e/8"},
			{methodAndPath: "GET projects/7//issues"},
			{methodAndPath: "GET projects/7%2F..%2F8"},
			{methodAndPath: "GET projects/7/issues%2F1"},
			{methodAndPath: "GET projects/7/issues/1.json"},
			{methodAndPath: "GET projects/7/repository/files/..%2F..%2F..%2F8"},
			{methodAndPath: "GET projects/7/repository/files/%252e%252e"},
			{methodAndPath: "GET projects/7/repository/files/a%5Cb"},
			{methodAndPath: "GET projects/7/repository/files/a%00"},
			{methodAndPath: "GET projects/7/repository/branches/%2E%2E"},
		},
		"query parameter": {
			{methodAndPath: "GET projects/7?sudo=1"},
			{methodAndPath: "GET projects/7?private_token=x"},
			{methodAndPath: "GET projects/7?access_token=x"},
			{methodAndPath: "GET projects/7?job_token=x"},
			{methodAndPath: "GET projects/7/issues?page=1;sudo=1"},
			{methodAndPath: "GET projects/7/search?scope=issues&scope=blobs"},
			{methodAndPath: "GET projects/7/search?scope=issues&group_id=10"},
			{methodAndPath: createNote + "?body=%2Fclose", body: validNote},
		},
		"header": {
			{methodAndPath: "GET projects/7", headers: []string{"Sudo", "1"}},
			{methodAndPath: "GET projects/7", headers: []string{"Job-Token", "x"}},
			{methodAndPath: createNote, body: validNote, headers: []string{"X-HTTP-Method-Override", "DELETE"}},
			{
				methodAndPath: createNote,
				body:          "body=Hello",
				headers:       []string{"Content-Type", "application/x-www-form-urlencoded"},
			},
		},
		"body field": {
			{methodAndPath: createNote, body: `{"body": "Hello.", "sudo": 1}`},
			{methodAndPath: createNote, body: `{"body": "Hello.", "_method": "DELETE"}`},
			{methodAndPath: createNote, body: `{"BODY": "Hello."}`},
			{methodAndPath: createMergeRequest, body: buildMergeRequest("main", "")},
			{methodAndPath: createMergeRequest, body: buildMergeRequest(sessionBranch, `, "target_project_id": 8`)},
			{methodAndPath: createMergeRequest, body: buildMergeRequest(sessionBranch, `, "assignee_id": 1`)},
			{methodAndPath: updateMergeRequest, body: `{"state_event": "close"}`},
		},
		"quick action": {
			{methodAndPath: createNote, body: `{"body": "/close"}`},
			{methodAndPath: createNote, body: `{"body": "Hello.\n  /Merge"}`},
			{methodAndPath: createNote, body: `{"body": "/\rclose"}`},
			{methodAndPath: createNote, body: `{"body": "\u002fclose"}`},
			{methodAndPath: createNote, body: `{"body": "Hello.", "body": "/close"}`},
			{methodAndPath: createMergeRequest, body: buildMergeRequest(sessionBranch, `, "description": "/merge"`)},
			{methodAndPath: updateMergeRequest, body: `{"description": "/approve"}`},
		},
	}
}

func TestRESTProxy_DeniesByDefault(t *testing.T) {
	t.Parallel()
	fixture := brokertest.NewGitLabFixture(t)
	run := fixture.StartRun("developer")

	for category, requests := range listForbiddenRESTRequests(run.GetBranchName()) {
		runProxyRefusalSubtest(fixture, category, func(t *testing.T, fixture brokertest.GitLabFixture) {
			for _, request := range requests {
				method, path, _ := strings.Cut(request.methodAndPath, " ")
				response := fixture.SendREST(run.Token, method, path, request.body, request.headers...)
				assert.Equal(t, http.StatusForbidden, response.StatusCode, request)
				assert.Equal(t, "OUTSIDE_SESSION_SCOPE", response.GetReason(t), request)
			}
		})
	}
	runProxyRefusalSubtest(fixture, "personal access token", func(t *testing.T, fixture brokertest.GitLabFixture) {
		response := fixture.SendREST(fixture.GetToken("developer"), http.MethodGet, "projects/7", "")
		assert.Equal(t, "TOKEN_NOT_ALLOWED", response.GetReason(t))
	})
	runProxyRefusalSubtest(fixture, "no token", func(t *testing.T, fixture brokertest.GitLabFixture) {
		response := fixture.SendREST("", http.MethodGet, "projects/7", "")
		assert.Equal(t, "UNAUTHENTICATED", response.GetReason(t))
	})
	assert.Zero(t, fixture.CountRows(gitLabWriteEvents))
}

func TestRESTProxy_SanitizesForwardedMessages(t *testing.T) {
	t.Parallel()
	fixture := brokertest.NewGitLabFixture(t)
	run := fixture.StartRun("developer")
	// Introspection fills the GitLab cache, so that only forwarded requests reach the interceptor.
	fixture.Introspect(run.Token)
	setGitLabResponse := func(t *testing.T, statusCode int, body string) {
		fixture.GitLab.Intercept(func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
			assert.Empty(t, r.Header.Get("Cookie"))
			w.Header().Set("Location", "https://storage.example/signed")
			w.WriteHeader(statusCode)
			fmt.Fprint(w, body)
		})
	}

	t.Run("cookie and runners_token are removed", func(t *testing.T) {
		fixture := fixture.WithBroker(fixture.ForTest(t))
		setGitLabResponse(t, http.StatusOK, `{"id": 7, "runners_token": "only for Maintainers"}`)
		response := fixture.SendREST(run.Token, http.MethodGet, "projects/7", "", "Cookie", "_gitlab_session=x")
		assert.JSONEq(t, `{"id": 7}`, response.Body)
	})

	testCases := []struct {
		statusCode                              int
		expectedReadReason, expectedWriteReason string
		expectedWriteRetryable                  bool
	}{
		{http.StatusFound, "DEPENDENCY_UNAVAILABLE", "DEPENDENCY_UNAVAILABLE", true},
		{http.StatusUnauthorized, "SERVICE_ACCOUNT_UNAVAILABLE", "SERVICE_ACCOUNT_UNAVAILABLE", false},
		// GitLab may have created the note, so a retry could duplicate it.
		{http.StatusBadGateway, "DEPENDENCY_UNAVAILABLE", "OUTCOME_UNKNOWN", false},
	}
	for _, testCase := range testCases {
		t.Run(fmt.Sprintf("status %d becomes a refusal", testCase.statusCode), func(t *testing.T) {
			fixture := fixture.WithBroker(fixture.ForTest(t))
			setGitLabResponse(t, testCase.statusCode, "")

			readResponse := fixture.SendREST(run.Token, http.MethodGet, "projects/7/issues", "")
			assert.Empty(t, readResponse.Header.Get("Location"))
			assert.Equal(t, testCase.expectedReadReason, readResponse.GetReason(t))

			writeResponse := fixture.SendREST(run.Token, http.MethodPost, "projects/7/issues/1/notes", `{"body": "b"}`)
			assert.Equal(t, testCase.expectedWriteReason, writeResponse.GetReason(t))
			assert.Contains(t, writeResponse.Body, fmt.Sprintf(`"retryable":%t`, testCase.expectedWriteRetryable))
		})
	}
}

func TestRESTProxy_LimitsRatePerSession(t *testing.T) {
	t.Parallel()
	fixture := brokertest.NewGitLabFixture(t, "--mcp-calls-per-minute=2")
	limitedRun := fixture.StartRun("developer")
	otherRun := fixture.StartRun("developer")
	listIssues := func(run brokertest.Run) brokertest.Response {
		return fixture.SendREST(run.Token, http.MethodGet, "projects/7/issues", "")
	}
	for range 2 {
		require.Equal(t, http.StatusOK, listIssues(limitedRun).StatusCode)
	}

	fixture.RequireNoAccountRequests(func() {
		assert.Equal(t, "RATE_LIMITED", listIssues(limitedRun).GetReason(t))
	})
	assert.Equal(t, http.StatusOK, listIssues(otherRun).StatusCode)
}
