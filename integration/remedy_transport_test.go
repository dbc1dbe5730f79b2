package integration

import (
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/broker/client"
	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/integration/brokertest"
	"example.com/broker/internal/platform/gitlab/gitlabtest"
)

func TestRemedy_ReachesEveryTransport(t *testing.T) {
	t.Parallel()
	f := startRemedyDeployment(t, true).newFixture(t)
	f.startRun()
	setInProject("duo=false")(f)
	command, page := "broker settings set duo=true --project "+f.project, f.URL+"/settings?project="+f.project

	httpResponse := f.SendRequest(http.MethodGet, fmt.Sprint("/api/v4/projects/", f.id), "", "Private-Token", f.run.Token)
	mcpArguments := fmt.Sprintf(`{"project_id": %q, "flow": %q, "goal": "g"}`, f.project, f.flow)
	for transport, refusal := range map[string]*client.Refusal{
		"RPC": f.startSession(), "MCP": f.callTool("start_duo_session", mcpArguments), "HTTP": f.decodeRefusal(httpResponse.Body),
	} {
		assert.Equal(t, []string{"project_maintainer", command, page, ""},
			[]string{refusal.FixedBy, refusal.FixCommand, refusal.FixURL, refusal.OperatorContact}, transport)
	}

	cli := f.RunCLI(f.token, "session", "start", "--project", f.project, "--flow="+f.flow, "--goal", "g")
	assert.Contains(t, cli.RequireExitCode(brokertest.ExitRefused), "`"+command+"` or at "+page)
	explanation := f.RunCLI(f.token, "explain", "--project", f.project, "--json")
	explanation.WaitForExit()
	assert.Regexp(t, `"fixUrl":\s*"`+regexp.QuoteMeta(page), explanation.Stdout.String())
	flowList := f.ConnectMCP(f.token).Call("list_duo_agents_and_flows", fmt.Sprintf(`{"project_id": %q}`, f.project))
	assert.Contains(t, flowList.StructuredJSON, `"fix_url":"`+page)

	consolePage := f.SignIn(f.token).Get("/explain?project=" + url.QueryEscape(f.project)).Body
	assert.Contains(t, consolePage, "<code>"+command+"</code>")
	assert.Contains(t, consolePage, `href="`+page+`"`)
	assert.Equal(t, http.StatusOK, f.SignIn(f.GetToken("maintainer")).Get(strings.TrimPrefix(page, f.URL)).StatusCode)
}

func TestRemedy_TellsCallerWhoCanFixIt(t *testing.T) {
	t.Parallel()
	for name, usesGitLab := range map[string]bool{"built-in": false, "GitLab": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := startRemedyDeployment(t, usesGitLab).newFixture(t)
			getGuidance := func(username string) string {
				useTokenOf(username)(f)
				return f.startSession().Guidance
			}
			// An Owner of only the project cannot change the group.
			addProjectMember("outsider", gitlabtest.Owner).run(f)
			f.token = f.GetToken("maintainer")
			response, err := f.NewClient(f.token).Sessions.StartSession(t.Context(), f.request)
			require.NoError(t, err)
			f.run.SessionID = response.GetSession().GetId()

			setInProject("duo=false")(f)
			assert.Contains(t, getGuidance("developer"), "Ask a Maintainer of the project to switch it on")
			assert.Contains(t, getGuidance("maintainer"), "You can switch it on")
			f.token = response.GetCredentials().GetToken()
			assert.Contains(t, f.readSession().Guidance, "Ask a Maintainer", "a job does not have its owner's role")

			setInGroup("duo=false")(f)
			assert.Contains(t, getGuidance("outsider"), "Ask an Owner of the group "+f.group+" to switch it on")
			assert.Contains(t, getGuidance("owner"), "You can switch it on")

			stateGroupKeys("settings: { duo: false }")(f)
			assert.Contains(t, getGuidance("owner"), "Ask an operator to switch it on in the setup file")
			assert.Equal(t, operatorContact, f.startSession().OperatorContact)
		})
	}
}

func TestRemedy_DoesNotRevealHiddenProject(t *testing.T) {
	t.Parallel()
	f := startRemedyDeployment(t, true).newFixture(t)
	getGuidance := func(username, project string) string {
		useTokenOf(username)(f)
		f.request.Project = project
		refusal := f.startSession()
		require.Equal(t, brokerv1.Reason_PROJECT_NOT_FOUND, refusal.Reason)
		return strings.ReplaceAll(fmt.Sprint(refusal), project, "PROJECT")
	}
	// The directory's token can read this group, which the setup does not list.
	f.gitLab.PutMember("globex", gitlabtest.Member{UserID: directoryAccountID, Level: gitlabtest.Reporter})

	expected := getGuidance("maintainer", "missing/project")
	assert.Equal(t, expected, getGuidance("maintainer", "globex/secret"), "hidden, and not onboarded")
	assert.Equal(t, expected, getGuidance("outsider", f.project), "hidden, and onboarded")
	assert.Contains(t, getGuidance("outsider", "globex/secret"), "is not onboarded")
}

func TestRemedy_AddsSeatAndKeepsOthers(t *testing.T) {
	t.Parallel()
	f := startRemedyDeployment(t, false).newFixture(t)
	setInGroup("seats=+owner")(f)
	require.Nil(t, f.startSession(), "an addition must not restrict a group in which everyone has a seat")
	setInGroup("seats=maintainer")(f)

	refusal := f.startSession()
	assert.NotContains(t, refusal.Guidance, "maintainer", "only an Owner may see who has a seat")
	runFixCommand(f, refusal)

	useTokenOf("maintainer")(f)
	assert.Nil(t, f.startSession())
}
