package integration

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/integration/brokertest"
)

func countSessionRows(page brokertest.Page) int { return strings.Count(page.Body, `class="goal"`) }

// findHaltID returns the ID in the first Resume form of page.
func findHaltID(t *testing.T, page brokertest.Page) string {
	t.Helper()
	match := regexp.MustCompile(`name="halt" value="(\d+)"`).FindStringSubmatch(page.Body)
	require.NotNil(t, match, "the page has no Resume form")
	return match[1]
}

func TestConsoleSessionList_ShowsOnlyReadableSessions(t *testing.T) {
	t.Parallel()
	const pageSize = 20
	broker := brokertest.NewBroker(t)
	stoppedID := broker.QueueSession(brokertest.InjectionMarkup)
	var queuedID int64
	for range pageSize {
		queuedID = broker.QueueSession("Later.")
	}
	require.NoError(t, broker.CancelSession(broker.NewClientAs("developer"), stoppedID))
	waitingStatuses := []brokerv1.SessionStatus{
		brokertest.StatusInputRequired, brokertest.StatusPlanApprovalRequired, brokertest.StatusIdle,
	}
	for _, status := range waitingStatuses {
		require.NoError(t, broker.ReportStatus(broker.StartRun("maintainer").Token, status, "And now?"))
	}
	signInAs := func(t *testing.T, username string) brokertest.BrowserClient {
		return broker.ForTest(t).SignIn(broker.GetToken(username))
	}
	projectListPath := "/?project=" + brokertest.ShopPath
	cancelPath := brokertest.BuildSessionPath(queuedID) + "/cancel"

	t.Run("paginates and escapes goals", func(t *testing.T) {
		developer := signInAs(t, "developer")
		firstPage := developer.Get("/")
		assert.Equal(t, pageSize, countSessionRows(firstPage))
		nextLink := regexp.MustCompile(`rel="next" href="([^"]+)"`).FindStringSubmatch(firstPage.GetText())
		require.NotNil(t, nextLink, "the first page has no rel=next link")
		secondPage := developer.Get("/" + nextLink[1])
		assert.Equal(t, 1, countSessionRows(secondPage))
		assert.Contains(t, secondPage.GetText(), brokertest.InjectionMarkup)
		assert.NotContains(t, secondPage.Body, brokertest.InjectionMarkup)
	})

	t.Run("filters by status", func(t *testing.T) {
		developer, admin := signInAs(t, "developer"), broker.ForTest(t).SignIn(brokertest.AdminToken)
		assert.Equal(t, 1, countSessionRows(developer.Get("/?status=stopped")))
		assert.Equal(t, pageSize, countSessionRows(developer.Get("/?status=working")))
		assert.Equal(t, len(waitingStatuses), countSessionRows(admin.Get("/?status=waiting")))
	})

	t.Run("hides a project from a non-member", func(t *testing.T) {
		assert.Equal(t, http.StatusNotFound, signInAs(t, "developer").Get("/?project=globex/secret").StatusCode)
	})

	t.Run("hides sessions from another developer", func(t *testing.T) {
		colleague := signInAs(t, "colleague")
		sessionPath := brokertest.BuildSessionPath(stoppedID)
		assert.Zero(t, countSessionRows(colleague.Get(projectListPath)))
		assert.Equal(t, http.StatusNotFound, colleague.Get(sessionPath).StatusCode)
		assert.Equal(t, http.StatusNotFound, colleague.Get(sessionPath+"/changes").StatusCode)
		assert.Equal(t, http.StatusNotFound, colleague.PostForm(cancelPath).StatusCode)
	})

	t.Run("lets a maintainer list and cancel the project's sessions", func(t *testing.T) {
		maintainer := signInAs(t, "maintainer")
		assert.Equal(t, pageSize, countSessionRows(maintainer.Get(projectListPath)))
		assert.Equal(t, len(waitingStatuses), countSessionRows(maintainer.Get(projectListPath+"&mine=on")))
		assert.Contains(t, maintainer.PostForm(cancelPath).Body, "Cancelled")
	})
}

func TestConsoleSessionPage_AnswersOnlyDisplayedRequest(t *testing.T) {
	t.Parallel()
	broker := brokertest.NewBroker(t)
	broker.ApplySetup(brokertest.BuildAcmeSettingsSetup(brokertest.AskBeforeListRule))
	run := broker.StartRun("developer")
	owner := broker.SignIn(broker.GetToken("developer"))
	sessionPath := brokertest.BuildSessionPath(run.SessionID)
	answerPath := sessionPath + "/answer"

	// The page shows invisible characters in the arguments as code points.
	firstPendingID := broker.RequestListApproval(run, "acme\u202e\u200b")
	pageText := owner.Get(sessionPath).GetText()
	assert.Contains(t, pageText, `name="pending" value="`+firstPendingID+`"`)
	assert.Regexp(t, `U\+202E</mark>.*U\+200B</mark>`, pageText)
	assert.NotContains(t, pageText, "\u202e")

	// Neither a maintainer nor the owner's read-only token can approve.
	readOnlyToken := broker.CreateToken(&brokerv1.CreateTokenRequest{User: "developer", Scope: "read_api"})
	for _, token := range []string{broker.GetToken("maintainer"), readOnlyToken} {
		reader := broker.SignIn(token)
		assert.NotContains(t, reader.Get(sessionPath).Body, ">Approve<")
		response := reader.PostForm(answerPath, "pending", firstPendingID, "approved", "true")
		assert.Equal(t, http.StatusForbidden, response.StatusCode)
	}
	rejection := owner.PostForm(answerPath, "pending", firstPendingID, "approved", "false", "message", "Not there.")
	assert.Regexp(t, `(?s)Asked to call list_duo_sessions.*Rejected.*Not there`, rejection.Body)

	// An answer must have the ID of the current request. The response to a stale answer preserves its message.
	secondPendingID := broker.RequestListApproval(run, brokertest.ShopPath)
	staleAnswer := owner.PostForm(answerPath, "pending", firstPendingID, "approved", "true", "message", "My words.")
	assert.Regexp(t, `(?s)SESSION_NOT_WAITING.*My words`, staleAnswer.Body)
	assert.Equal(t, http.StatusBadRequest, owner.PostForm(answerPath, "approved", "false").StatusCode)
	approval := owner.PostForm(answerPath, "pending", secondPendingID, "approved", "true")
	assert.Regexp(t, `(?s)Rejected.*Approved`, approval.Body)

	// The page escapes the result and shows the composite identity.
	broker.FinishWithMarkup(run)
	finishedPage := owner.Get(sessionPath)
	assert.Contains(t, finishedPage.GetText(), brokertest.InjectionMarkup)
	assert.NotContains(t, finishedPage.Body, "<script>")
	assert.Regexp(t, `(?s)>developer<.*>duo<.*>acme/web/shop<.*>Developer<`, finishedPage.Body)

	// The answer to a question queues the session again.
	questionRun := broker.StartRun("developer")
	require.NoError(t, broker.ReportStatus(questionRun.Token, brokertest.StatusInputRequired, "Which branch?"))
	questionID := fmt.Sprint(broker.GetSession(questionRun.SessionID).Pending.Id)
	answeredPage := owner.PostForm(brokertest.BuildSessionPath(questionRun.SessionID)+"/answer",
		"pending", questionID, "approved", "false", "message", "main")
	assert.Regexp(t, `(?s)Queued.*Which branch\?.*Answered.*main`, answeredPage.Body)

	// A repeat of the same form succeeds. A different answer is refused.
	for message, expectedStatus := range map[string]int{"main": http.StatusOK, "other": http.StatusForbidden} {
		response := owner.PostForm(brokertest.BuildSessionPath(questionRun.SessionID)+"/answer",
			"pending", questionID, "approved", "false", "message", message)
		assert.Equal(t, expectedStatus, response.StatusCode, message)
	}
}

func TestConsoleAdminAndExplainPages_EnforcePermissions(t *testing.T) {
	t.Parallel()
	const explainPath = "/explain?project=" + brokertest.ShopPath
	broker := brokertest.NewBroker(t)
	broker.ApplySetup(brokertest.BuildAcmeSettingsSetup(brokertest.AskBeforeListRule))
	firstRun := broker.StartRun("developer")
	broker.StartRun("developer")
	request := brokertest.NewStartRequest(brokertest.CallerFlow, "Try.")
	_, err := broker.NewClientAs("reporter").Sessions.StartSession(t.Context(), request)
	brokertest.RequireReason(t, err, brokerv1.Reason_ROLE_TOO_LOW)
	signInAll := func(t *testing.T) (admin, developer, auditor brokertest.BrowserClient) {
		broker := broker.ForTest(t)
		return broker.SignIn(brokertest.AdminToken),
			broker.SignIn(broker.GetToken("developer")),
			broker.SignIn(broker.GetToken("audit-service"))
	}

	t.Run("activity", func(t *testing.T) {
		admin, developer, auditor := signInAll(t)
		// The second request checks that reading the counts does not change them.
		for range 2 {
			assert.Regexp(t, `(?s)"figure">2<.*"figure">1<.*this replica only.*ROLE_TOO_LOW`, admin.Get("/admin").Body)
		}
		assert.Equal(t, http.StatusForbidden, developer.Get("/admin").StatusCode)
		assert.Equal(t, "/admin", auditor.Get("/").Path)
	})

	t.Run("explain", func(t *testing.T) {
		admin, developer, _ := signInAll(t)
		assert.Regexp(t, `(?s)Can start.*list_duo_sessions: ask in the group acme`, developer.Get(explainPath).Body)
		assert.Contains(t, developer.Get(explainPath+"&user=developer").Body, "Can start")
		assert.Contains(t, admin.Get(explainPath+"&user=reporter").Body, "ROLE_TOO_LOW")
		assert.Equal(t, http.StatusForbidden, developer.Get(explainPath+"&user=reporter").StatusCode)
	})

	t.Run("halt and resume", func(t *testing.T) {
		admin, developer, auditor := signInAll(t)
		assert.Equal(t, http.StatusForbidden, auditor.PostForm("/admin/halt", "scope", "everything").StatusCode)
		assert.Equal(t, http.StatusBadRequest, admin.PostForm("/admin/halt", "scope", "group").StatusCode,
			"scope=group without a name must not halt all sessions")
		for _, target := range []struct{ scope, name, id string }{{"group", "acme", "10"}, {"everything", "", "0"}} {
			for _, unconfirmedID := range []string{"", "20"} {
				response := admin.PostForm("/admin/halt", "scope", target.scope, "name", target.name, "target", unconfirmedID)
				assert.Contains(t, response.Body, "2 running jobs will end permanently")
				assert.NotContains(t, admin.Get("/admin").Body, "Halted:")
			}
			haltFields := []string{"scope", target.scope, "name", target.name, "target", target.id}
			haltedPage := admin.PostForm("/admin/halt", haltFields...)
			assert.Contains(t, haltedPage.Body, "Halted: "+target.scope)
			assert.Regexp(t, `(?s)Cannot start.*HALTED`, developer.Get(explainPath).Body)
			firstID := findHaltID(t, haltedPage)
			assert.NotContains(t, admin.PostForm("/admin/resume", "halt", firstID).Body, "Halted:")

			// The form of the first halt does not lift a second halt of the same target.
			secondID := findHaltID(t, admin.PostForm("/admin/halt", haltFields...))
			assert.Contains(t, admin.PostForm("/admin/resume", "halt", firstID).Body, "Halted:")
			assert.NotContains(t, admin.PostForm("/admin/resume", "halt", secondID).Body, "Halted:")
		}
		assert.Contains(t, auditor.Get("/admin/audit").Body, "<code>broker.resumed")
	})

	t.Run("audit trail", func(t *testing.T) {
		_, developer, auditor := signInAll(t)
		assert.Equal(t, http.StatusForbidden, developer.Get("/admin/audit?project="+brokertest.ShopPath).StatusCode)
		for _, query := range []string{"from=yesterday", "to=2027-13-01", "session=x"} {
			assert.Equal(t, http.StatusBadRequest, auditor.Get("/admin/audit?"+query).StatusCode, query)
		}
		sessionEvents := auditor.Get(fmt.Sprint("/admin/audit?session=", firstRun.SessionID))
		assert.Equal(t, 1, strings.Count(sessionEvents.Body, "<code>session.started"))
	})
}
