package integration

import (
	"fmt"
	"net/http"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/integration/brokertest"
)

func TestGitLabCI_ExampleFlowOpensMergeRequest(t *testing.T) {
	t.Parallel()
	fixture := brokertest.NewGitLabFixture(t)
	exampleSetup, err := os.ReadFile("../examples/gitlab/setup.yaml")
	require.NoError(t, err)
	// Only the agent of the example is replaced, by a command that writes its prompt to a file.
	setup := strings.Replace(string(exampleSetup), "claude --print --permission-mode acceptEdits", "tee TASK.md", 1)
	fixture.RunCLI(brokertest.AdminToken, "apply", "--prune", "-f", brokertest.WriteTempFile(t, setup)).RequireSuccess()

	mcpClient := fixture.ConnectMCP(fixture.GetToken("developer"))
	projectURL := fixture.GitLab.URL + "/" + brokertest.ShopPath
	startArguments := fmt.Sprintf(`{"url": %q, "goal": "Fix the checkout."}`, projectURL)
	sessionID := mcpClient.Call("start_duo_session", startArguments).WorkflowID
	expectedInputs := map[string]string{"session_id": strconv.FormatInt(sessionID, 10)}
	assert.Equal(t, expectedInputs, fixture.WaitForPipeline(sessionID).Inputs)
	fixture.StartJob(sessionID).RequireSuccess()

	branch := fmt.Sprintf("duo/%d/work", sessionID)
	repository := fixture.GitLab.GetRepositoryDirectory(brokertest.ShopID)
	author := brokertest.MustRunGit(t, repository, "", "log", "-1", "--format=%an <%ae>", branch)
	committer := brokertest.MustRunGit(t, repository, "", "log", "-1", "--format=%cn <%ce>", branch)
	assert.Equal(t, "Duo Developer <duo@example.com>", author)
	assert.Equal(t, "Example Developer <101-developer@users.noreply.127.0.0.1>", committer)

	mergeRequests := fixture.GitLab.ListMergeRequests(brokertest.ShopID)
	require.Len(t, mergeRequests, 1)
	assert.Equal(t, branch, mergeRequests[0].SourceBranch)
	const descriptionFormat = "Requested by @developer, in [Duo session %d](%s/sessions/%[1]d)."
	assert.Equal(t, fmt.Sprintf(descriptionFormat, sessionID, fixture.URL), mergeRequests[0].Description)

	result := mcpClient.Call("get_duo_session", brokertest.BuildWorkflowArguments(sessionID, ""))
	assert.Equal(t, "finished", result.Status)
	assert.Equal(t, "Fix the checkout.", result.Answer)
	const artifactsFormat = `"created_merge_requests":[{"title":"Draft: Duo session %d","url":"%s/-/merge_requests/1"}]`
	assert.Contains(t, result.StructuredJSON, fmt.Sprintf(artifactsFormat, sessionID, projectURL))

	auditDetails := fixture.QueryColumn[string]("SELECT detail FROM " + gitLabWriteEvents + " ORDER BY id")
	require.Len(t, auditDetails, 2)
	assert.Regexp(t, `^push duo/\d+/work 0{40}\.\.\w{40}$`, auditDetails[0])
	assert.Regexp(t, `^POST merge_requests from duo/\d+/work$`, auditDetails[1])

	assert.Equal(t, "pending", fixture.WaitForPipeline(sessionID).Status,
		"the broker must not cancel the pipeline of a job that reported the final status")
}

func TestGitLabCI_TokensAreValidForOneRun(t *testing.T) {
	t.Parallel()
	fixture := brokertest.NewGitLabFixture(t)
	// The first run requests input. The second prints its session token without the dots, so that it is not masked.
	sessionID := fixture.QueueSession(`
		grep -q answer "$BROKER_INPUT_FILE" || broker session report --status input_required -m 'Continue?'
		echo "$BROKER_TOKEN" | tr . ' '`)
	firstPipeline := fixture.WaitForPipeline(sessionID)
	fixture.StartJob(sessionID).RequireSuccess()
	pendingID := fixture.WaitForStatus(sessionID, brokertest.StatusInputRequired).Pending.Id
	require.NoError(t, fixture.SendAnswer(fixture.NewClientAs("developer"), sessionID, pendingID, "Yes."))

	secondPipeline := fixture.WaitForPipeline(sessionID)
	assert.NotEqual(t, firstPipeline.ID, secondPipeline.ID, "each run must have its own pipeline")
	firstIDToken := fixture.GitLab.SignIDToken(firstPipeline.ID, fixture.URL, nil)
	brokertest.RequireReason(t, claimWithIDToken(fixture, firstIDToken, sessionID), brokerv1.Reason_TOKEN_NOT_ALLOWED)

	fixture.StartJob(sessionID).RequireSuccess()
	session := fixture.WaitForStatus(sessionID, brokertest.StatusFinished)
	sessionToken := strings.ReplaceAll(session.Message, " ", ".")
	response := fixture.SendREST(sessionToken, http.MethodGet, "projects/7", "")
	assert.Contains(t, response.Body, "belongs to a run that has ended")
	_, err := brokertest.RunGit(t, t.TempDir(), sessionToken, "ls-remote", fixture.GetGitURL(brokertest.ShopPath))
	assert.Error(t, err)
}
