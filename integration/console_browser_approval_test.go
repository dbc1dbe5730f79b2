//go:build browser

package integration

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/broker/integration/brokertest"
)

func testGitLabWriteApprovals(t *testing.T, tab chromiumTab) {
	fixture := brokertest.NewGitLabFixture(t)
	fixture.ApplySetup(brokertest.BuildGitLabGroupSetup(
		"tool_rules: { save_note: ask, create_commit: ask, create_merge_request: ask }"))
	fixture.GitLab.AddIssue(brokertest.ShopID, "Checkout fails", "")
	run := fixture.StartRun("developer")
	tab.signInToSession(fixture.Broker, run.SessionID)

	// approveWrite checks that sendWrite succeeds only after an approval, and returns the displayed arguments.
	approveWrite := func(name string, sendWrite func() (isAccepted bool)) string {
		fixture.RequireNoAccountRequests(func() { require.False(t, sendWrite(), "%s before its approval", name) })
		tab.waitForText("The agent wants to call")
		tab.checkLayout(name)
		arguments := tab.getText("#pending-input .arguments")
		tab.clickControl("Approve")
		require.True(t, sendWrite(), "%s after its approval", name)
		return arguments
	}

	mcpClient := fixture.ConnectMCP(run.Token)
	noteArguments := approveWrite("note", func() bool {
		const arguments = `{"work_item_iid": 1, "body": "The cause is a \"stale\" cache.\n\n- Clear it\n- Add a test"}`
		return !mcpClient.Call("save_note", arguments).IsError
	})
	assert.Contains(t, noteArguments, "The cause is a \"stale\" cache.\n\n- Clear it\n- Add a test")

	directory := fixture.CloneWithCommit(run)
	pushArguments := approveWrite("push", func() bool {
		_, err := brokertest.RunGit(t, directory, run.Token, "push", "origin", "HEAD:refs/heads/"+run.GetBranchName())
		return err == nil
	})
	assert.Contains(t, pushArguments, run.GetBranchName())
	assert.Contains(t, pushArguments, brokertest.MustRunGit(t, directory, "", "rev-parse", "HEAD"))

	mergeRequestArguments := approveWrite("merge-request", func() bool {
		body := `{"source_branch": "` + run.GetBranchName() + `", "target_branch": "main", "title": "Fix the checkout",
			"description": "Clears the cache.\nAdds a test."}`
		return fixture.SendREST(run.Token, http.MethodPost, "projects/7/merge_requests", body).StatusCode ==
			http.StatusCreated
	})
	assert.Contains(t, mergeRequestArguments, "Clears the cache.\nAdds a test.")
	tab.waitForExpression(`document.getElementById("outcome").innerText.includes("Fix the checkout")`)
}
