package integration

import (
	"fmt"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/integration/brokertest"
)

func TestCancel_NamesSessionAndWhatItLeftBehind(t *testing.T) {
	t.Parallel()
	fixture := brokertest.NewGitLabFixture(t)
	token := fixture.GetToken("developer")
	tools := fixture.ConnectMCP(token)
	run := fixture.StartRun("developer")
	branch, otherBranch := run.GetBranchName(), run.GetBranchName()+",2"
	brokertest.MustRunGit(t, fixture.CloneWithCommit(run), run.Token,
		"push", "origin", "HEAD:refs/heads/"+branch, "HEAD:refs/heads/"+otherBranch)
	_, err := fixture.NewClient(run.Token).Runs.ReportSession(t.Context(), &brokerv1.ReportSessionRequest{
		Status:    brokertest.StatusRunning,
		Artifacts: []*brokerv1.Artifact{{Kind: "merge_request", Title: "Fix", Url: "https://h/mr/1"}},
	})
	require.NoError(t, err)

	result := callSessionTool(tools, "cancel_duo_session", run.SessionID, "")
	assert.Contains(t, result.Text, fmt.Sprintf("session %d was canceled. Canceling removes nothing", run.SessionID))
	assert.Contains(t, result.Text, "\n- "+branch+"\n- "+otherBranch+"\n\nIt created:\n- Fix https://h/mr/1")

	output := fixture.RunCLI(token, "session", "cancel", strconv.FormatInt(run.SessionID, 10)).RequireSuccess()
	assert.Regexp(t, "(?s)left behind:.*branch +"+branch+"\n.*merge request +https://h/mr/1 Fix", output)

	result = callSessionTool(tools, "cancel_duo_session", fixture.StartRun("developer").SessionID, "")
	assert.Contains(t, result.Text, "The broker has no record of a branch")
}
