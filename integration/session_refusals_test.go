package integration

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/integration/brokertest"
	"example.com/broker/internal/access"
)

// listRefusalDetails returns the details of the recorded refusals of sessionID, oldest first.
func listRefusalDetails(broker *brokertest.Broker, sessionID int64) []string {
	return broker.QueryColumn[string](
		"SELECT detail FROM audit_events WHERE session_id = $1 AND action = 'session.refused' ORDER BY id", sessionID)
}

func TestSessionRefusals_AppearInTimelineAndAuditTrail(t *testing.T) {
	t.Parallel()
	fixture := brokertest.NewGitLabFixture(t)
	fixture.ApplySetup(brokertest.BuildGitLabGroupSetup("tool_rules: { get_issue: deny }"))
	run := fixture.StartRun("developer")
	cloneDirectory := fixture.CloneWithCommit(run)

	for _, replica := range []brokertest.GitLabFixture{fixture, fixture, fixture.WithBroker(fixture.StartReplica())} {
		_, err := brokertest.RunGit(
			t,
			cloneDirectory,
			run.Token,
			"push",
			replica.GetGitURL(brokertest.ShopPath),
			"HEAD:main",
		)
		require.Error(t, err)
		replica.SendREST(run.Token, http.MethodGet, "projects/8/issues?search=private", "")
		replica.ConnectMCP(run.Token).Call("get_issue", `{"issue_iid": 1}`)
	}

	details := listRefusalDetails(fixture.Broker, run.SessionID)
	require.Len(t, details, 3, details)
	assert.Regexp(t, `^OUTSIDE_SESSION_SCOPE POST \S*acme/web/shop.git/git-receive-pack: .*write "main"`, details[0])
	assert.Regexp(t, `^OUTSIDE_SESSION_SCOPE GET /api/v4/projects/8/issues: `, details[1])
	assert.Regexp(t, `^TOOL_DENIED get_issue: `, details[2])
	page := fixture.SignIn(fixture.GetToken("developer")).Get(brokertest.BuildSessionPath(run.SessionID))
	assert.Regexp(t, `(?s)Refused.*write "main"`, page.GetText())
	output := fixture.RunCLI(brokertest.AdminToken, "audit", "--action", "session.refused").RequireSuccess()
	assert.Regexp(t, `session.refused +job +\d+ +developer .*acme/web/shop +TOOL_DENIED get_issue`, output)
}

func TestSessionRefusals_AreBoundedAcrossReplicas(t *testing.T) {
	t.Parallel()
	fixture := brokertest.NewGitLabFixture(t)
	replicas := []brokertest.GitLabFixture{fixture, fixture.WithBroker(fixture.StartReplica())}
	run, otherRun := fixture.StartRun("developer"), fixture.StartRun("developer")

	brokertest.RunConcurrently(2*access.MaxRecordedRefusals, func(index int) {
		replicas[index%2].SendREST(run.Token, http.MethodGet, fmt.Sprintf("projects/%d/issues", 1000+index), "")
	})
	fixture.SendREST(otherRun.Token, http.MethodGet, "projects/1000/issues", "")

	assert.Len(t, listRefusalDetails(fixture.Broker, run.SessionID), access.MaxRecordedRefusals)
	assert.Len(t, listRefusalDetails(fixture.Broker, otherRun.SessionID), 1)
	assert.Equal(t, 1, fixture.CountRows("audit_events WHERE action = 'session.refusals_truncated'"))
	page := fixture.SignIn(fixture.GetToken("developer")).Get(brokertest.BuildSessionPath(run.SessionID))
	assert.Contains(t, page.GetText(), "more than 50 distinct refusals")
}

func TestSessionRefusals_HaveBoundedTextWithoutSecrets(t *testing.T) {
	t.Parallel()
	fixture := brokertest.NewGitLabFixture(t)
	run := fixture.StartRun("developer")
	const otherSecret = "glpat-exampleexample"

	path := "projects/8/" + run.Token + "/" + otherSecret + "/%00%0A%FF" + strings.Repeat("/x", 1000)
	fixture.SendREST(run.Token, http.MethodGet, path, "")

	details := listRefusalDetails(fixture.Broker, run.SessionID)
	require.Len(t, details, 1)
	assert.Contains(t, details[0], "/api/v4/projects/8/[MASKED]/[MASKED]/")
	assert.NotContains(t, details[0], "\n")
	assert.Less(t, len(details[0]), 800)
}

func TestSessionRefusals_OmitWaitsOutagesAndOwnersAnswer(t *testing.T) {
	t.Parallel()
	fixture := brokertest.NewGitLabFixture(t)
	fixture.ApplySetup(brokertest.BuildGitLabGroupSetup("tool_rules: { get_issue: ask }"))
	run := fixture.StartRun("developer")
	callTool := func() string {
		return fixture.ConnectMCP(run.Token).Call("get_issue", `{"issue_iid": 1}`).JoinReasons()
	}

	require.Equal(t, "TOOL_APPROVAL_REQUIRED", callTool())
	overrideGitLabRoute(fixture, "/repository/branches", newStaticHandler(http.StatusBadGateway, "text/plain", ""))
	fixture.SendREST(run.Token, http.MethodGet, "projects/7/repository/branches", "")
	assert.Empty(t, listRefusalDetails(fixture.Broker, run.SessionID))

	_, err := fixture.NewClientAs("developer").Sessions.SendSessionInput(t.Context(), &brokerv1.SendSessionInputRequest{
		SessionId: run.SessionID, PendingId: fixture.GetSession(run.SessionID).GetPending().GetId(),
		Approved: new(false), Message: "confidential answer",
	})
	require.NoError(t, err)
	require.Equal(t, "TOOL_DENIED", callTool())
	details := listRefusalDetails(fixture.Broker, run.SessionID)
	require.Len(t, details, 1)
	assert.NotContains(t, details[0], "confidential")
}

func TestSessionRefusals_IncludeModelGateway(t *testing.T) {
	t.Parallel()
	fixture := brokertest.NewModelFixture(t)
	run := fixture.StartRun("developer")

	fixture.SendRequest(http.MethodPost, messagesPath, `{"model":"small"}`, "X-Api-Key", run.Token)

	details := listRefusalDetails(fixture.Broker, run.SessionID)
	require.Len(t, details, 1)
	assert.Regexp(t, "^MODEL_NOT_ALLOWED POST "+messagesPath+": .*small", details[0])
}
