package integration

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/integration/brokertest"
)

func TestHalt_IsLiftedOnlyWithEqualOrHigherAuthority(t *testing.T) {
	t.Parallel()
	runInBothDirectories(t, func(t *testing.T, broker *brokertest.Broker) {
		// Ordered by authority over the project.
		parties := []struct{ token, fixedBy, guidance string }{
			{broker.GetToken("maintainer"), "project_maintainer", "A Maintainer has halted"},
			{broker.GetToken("reporter"), "group_owner", "An Owner of acme/web has halted"},
			{broker.GetToken("colleague"), "group_owner", "An Owner of acme has halted"},
			{brokertest.AdminToken, "operator", "An operator has halted"},
		}
		halt := func(token string) {
			_, err := broker.NewClient(token).Admin.Halt(t.Context(), &brokerv1.HaltRequest{Project: brokertest.ShopPath})
			require.NoError(t, err)
		}
		for haltIndex, creator := range parties {
			for resumeIndex, resumer := range parties {
				halt(parties[0].token) // a higher authority takes this halt over
				halt(creator.token)
				halt(parties[0].token) // and a lower one cannot take it back
				refusal := brokertest.RequireReason(t, tryStartInShop(broker), brokerv1.Reason_HALTED)
				assert.Contains(t, refusal.Guidance, creator.guidance)
				assert.Equal(t, creator.fixedBy, refusal.FixedBy)

				resume := &brokerv1.ResumeRequest{Project: brokertest.ShopPath}
				_, err := broker.NewClient(resumer.token).Admin.Resume(t.Context(), resume)
				assert.Equal(t, resumeIndex >= haltIndex, err == nil, "%d lifts %d: %v", resumeIndex, haltIndex, err)
				assert.Equal(t, err == nil, broker.CountRows("halts") == 0)
				require.NoError(t, brokertest.DiscardResult(broker.NewAdminClient().Admin.Resume(t.Context(), resume)))
			}
		}
	})
}

func TestHalt_RefusesTargetOutsideCallersOwn(t *testing.T) {
	t.Parallel()
	runInBothDirectories(t, func(t *testing.T, broker *brokertest.Broker) {
		for _, testCase := range []struct {
			username string
			request  *brokerv1.HaltRequest
			expected brokerv1.Reason
		}{
			{"developer", &brokerv1.HaltRequest{Project: brokertest.ShopPath}, brokerv1.Reason_ROLE_TOO_LOW},
			{"maintainer", &brokerv1.HaltRequest{Project: "acme/docs"}, brokerv1.Reason_PROJECT_NOT_FOUND},
			{"maintainer", &brokerv1.HaltRequest{Project: "acme/none"}, brokerv1.Reason_PROJECT_NOT_FOUND},
			{"maintainer", &brokerv1.HaltRequest{Group: "acme/web"}, brokerv1.Reason_PROJECT_NOT_FOUND},
			{"reporter", &brokerv1.HaltRequest{Group: "acme"}, brokerv1.Reason_ROLE_TOO_LOW},
			{"colleague", &brokerv1.HaltRequest{Group: "globex"}, brokerv1.Reason_PROJECT_NOT_FOUND},
			{"colleague", &brokerv1.HaltRequest{User: "developer"}, brokerv1.Reason_TOKEN_NOT_ALLOWED},
			{"colleague", &brokerv1.HaltRequest{Flow: "triage"}, brokerv1.Reason_TOKEN_NOT_ALLOWED},
			{"colleague", &brokerv1.HaltRequest{}, brokerv1.Reason_TOKEN_NOT_ALLOWED},
		} {
			admin, request := broker.NewClientAs(testCase.username).Admin, testCase.request
			brokertest.RequireReason(t, brokertest.DiscardResult(admin.Halt(t.Context(), request)), testCase.expected)
			resume := &brokerv1.ResumeRequest{
				Project: request.Project, Group: request.Group, User: request.User, Flow: request.Flow,
			}
			brokertest.RequireReason(t, brokertest.DiscardResult(admin.Resume(t.Context(), resume)), testCase.expected)
		}
		assert.Zero(t, broker.CountRows("halts"))
	})
}

func TestHalt_ShowsMaintainerOnlyHaltsOverTheirProject(t *testing.T) {
	t.Parallel()
	runInBothDirectories(t, func(t *testing.T, broker *brokertest.Broker) {
		haltAsOperator(broker, &brokerv1.HaltRequest{Project: "acme/docs"})
		haltAsOperator(broker, &brokerv1.HaltRequest{User: "outsider"})
		otherHaltID := broker.QueryColumn[string]("SELECT id::text FROM halts WHERE scope = 'project'")[0]
		broker.RunCLI(broker.GetToken("reporter"), "halt", "--group", "acme/web").RequireSuccess()
		token := broker.GetToken("maintainer")

		assert.Equal(t, "Halted: group acme/web, project acme/web/shop (flaky).\n",
			broker.RunCLI(token, "halt", "--project", brokertest.ShopPath, "--reason", "flaky").RequireSuccess())
		page := broker.SignIn(token).PostForm("/admin/resume",
			"halt", otherHaltID, "scope", "project", "name", brokertest.ShopPath)
		assert.Regexp(t, `(?s)Halted: group acme/web.*Halted: project acme/web/shop`, page.Body)
		assert.NotRegexp(t, "docs|outsider", page.Body)
		assert.Equal(t, "Halted: group acme/web.\n",
			broker.RunCLI(token, "resume", "--project", brokertest.ShopPath).RequireSuccess())
		assert.Equal(t, 3, broker.CountRows("halts"))
	})
}

func TestHalt_HidesReasonAboutUserFromMaintainer(t *testing.T) {
	t.Parallel()
	runInBothDirectories(t, func(t *testing.T, broker *brokertest.Broker) {
		const reason = "under investigation"
		run := broker.StartRun("developer")
		haltAsOperator(broker, &brokerv1.HaltRequest{User: "developer", Reason: reason})
		token, sessionPath := broker.GetToken("maintainer"), brokertest.BuildSessionPath(run.SessionID)
		assert.Contains(t, broker.SignIn(broker.GetToken("developer")).Get(sessionPath).Body, reason)

		outputs := []string{broker.SignIn(token).Get(sessionPath).Body}
		broker.PostMCP(run.Token, brokertest.BuildToolCall("get_duo_session", "{}"))
		_ = broker.ReportStatus(run.Token, brokerv1.SessionStatus_SESSION_STATUS_RUNNING, "") // ends the session
		outputs = append(outputs,
			broker.SignIn(token).Get(sessionPath).Body,
			broker.RunCLI(token, "explain", "--project", brokertest.ShopPath, "--user", "developer").RequireSuccess(),
			broker.RunCLI(token, "audit", "--project", brokertest.ShopPath).RequireSuccess())
		for _, output := range outputs {
			assert.Contains(t, output, "user developer")
			assert.NotContains(t, output, reason)
		}
	})
}

func TestExplain_LetsMaintainerNameOnlyMembers(t *testing.T) {
	t.Parallel()
	runInBothDirectories(t, func(t *testing.T, broker *brokertest.Broker) {
		explain := func(username, project, member string) (*brokerv1.ExplainStartResponse, error) {
			request := &brokerv1.ExplainStartRequest{Project: project, OnBehalfOf: member}
			return broker.NewClientAs(username).Sessions.ExplainStart(t.Context(), request)
		}
		response, err := explain("maintainer", brokertest.ShopPath, "developer")
		require.NoError(t, err)
		assert.True(t, response.GetFlows()[0].GetFlow().GetCanStart())
		response, err = explain("colleague", "acme/docs", "reporter")
		require.NoError(t, err)
		assert.Contains(t, response.String(), "ROLE_TOO_LOW")

		_, unrelatedErr := explain("maintainer", brokertest.ShopPath, "outsider")
		_, unknownErr := explain("maintainer", brokertest.ShopPath, "nobody")
		expected := brokertest.RequireReason(t, unknownErr, brokerv1.Reason_INVALID_ARGUMENT).Guidance
		actual := brokertest.RequireReason(t, unrelatedErr, brokerv1.Reason_INVALID_ARGUMENT).Guidance
		assert.Equal(t, expected, strings.ReplaceAll(actual, "outsider", "nobody"))
		_, err = explain("maintainer", "acme/docs", "developer")
		brokertest.RequireReason(t, err, brokerv1.Reason_PROJECT_NOT_FOUND)
		_, err = explain("developer", brokertest.ShopPath, "maintainer")
		brokertest.RequireReason(t, err, brokerv1.Reason_ROLE_TOO_LOW)

		start := brokertest.NewStartRequest(brokertest.CallerFlow, "goal")
		start.OnBehalfOf = "developer"
		_, err = broker.NewClientAs("maintainer").Sessions.StartSession(t.Context(), start)
		brokertest.RequireReason(t, err, brokerv1.Reason_DELEGATION_NOT_ALLOWED)
	})
}

func TestAudit_ShowsManagersOnlyTheirOwnNamespace(t *testing.T) {
	t.Parallel()
	type auditRequest = brokerv1.ListAuditEventsRequest
	runInBothDirectories(t, func(t *testing.T, broker *brokertest.Broker) {
		require.NoError(t, startCallerFlow(broker, "developer", brokertest.ShopPath))
		require.NoError(t, startCallerFlow(broker, "developer", "acme/docs"))
		require.NoError(t, setGroupSetting(broker, "reporter", "acme/web", "duo", "false"))
		haltAsOperator(broker, &brokerv1.HaltRequest{Group: "acme"})
		haltAsOperator(broker, &brokerv1.HaltRequest{User: "developer"})
		listEvents := func(username string, request *auditRequest) (events []string, err error) {
			request.PageSize = 2
			for {
				response, err := broker.NewClientAs(username).Admin.ListAuditEvents(t.Context(), request)
				for _, event := range response.GetEvents() {
					events = append(events, strings.TrimSpace(fmt.Sprint(event.GetAction(), " ", event.GetProjectPath())))
				}
				if request.PageToken = response.GetNextPageToken(); request.PageToken == "" {
					return events, err
				}
			}
		}

		const shopStart, docsStart = "session.started acme/web/shop", "session.started acme/docs"
		for _, testCase := range []struct {
			username string
			request  *auditRequest
			expected []string
		}{
			{"maintainer", &auditRequest{Project: brokertest.ShopPath}, []string{shopStart}},
			{"maintainer", &auditRequest{Project: "7", User: "developer"}, []string{shopStart}},
			{"maintainer", &auditRequest{Project: brokertest.ShopPath, SessionId: 2}, nil},
			{"reporter", &auditRequest{Group: "acme/web"}, []string{"setting.changed", shopStart}},
			{"reporter", &auditRequest{Group: "acme/web", Project: "acme/docs"}, nil},
			{"reporter", &auditRequest{Group: "acme/web", Action: "broker.halted"}, nil},
			{"colleague", &auditRequest{Group: "acme"}, []string{"broker.halted", "setting.changed", docsStart, shopStart}},
			{"colleague", &auditRequest{Group: "acme", User: "developer"}, []string{docsStart, shopStart}},
		} {
			actual, err := listEvents(testCase.username, testCase.request)
			require.NoError(t, err)
			assert.Equal(t, testCase.expected, actual, testCase.request)
		}
		assert.Contains(t, broker.RunCLI(brokertest.AdminToken, "audit", "--group", "acme/web").RequireSuccess(), "duo")

		for _, testCase := range []struct {
			username string
			request  *auditRequest
			expected brokerv1.Reason
		}{
			{"colleague", &auditRequest{}, brokerv1.Reason_TOKEN_NOT_ALLOWED},
			{"developer", &auditRequest{Project: brokertest.ShopPath}, brokerv1.Reason_ROLE_TOO_LOW},
			{"maintainer", &auditRequest{Project: "8"}, brokerv1.Reason_PROJECT_NOT_FOUND},
			{"maintainer", &auditRequest{Project: brokertest.ShopPath, Group: "acme"}, brokerv1.Reason_PROJECT_NOT_FOUND},
			{"reporter", &auditRequest{Group: "acme"}, brokerv1.Reason_ROLE_TOO_LOW},
		} {
			_, err := listEvents(testCase.username, testCase.request)
			brokertest.RequireReason(t, err, testCase.expected)
		}
	})
}
