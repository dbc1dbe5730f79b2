package console

import (
	"fmt"
	"html/template"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"
	"text/template/parse"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/internal/access"
	"example.com/broker/internal/admin"
	"example.com/broker/internal/directory"
	brokererrors "example.com/broker/internal/errors"
	"example.com/broker/internal/identity"
	"example.com/broker/internal/session"
	"example.com/broker/internal/tool"
)

// markup is untrusted text that no page may contain unescaped.
const markup = `<script>alert(1)</script>`

var (
	testTime = time.Date(2026, time.March, 4, 5, 6, 7, 0, time.UTC)

	userCaller = &identity.Caller{User: &access.Account{ID: 1, Username: "alice"}, Scope: access.ScopeAPI}
)

// TestTemplates_RenderEveryBranch renders every page in every state. A template is type-checked only when it executes,
// so the test also fails if the subtests leave a branch of any template unexecuted.
func TestTemplates_RenderEveryBranch(t *testing.T) {
	c := newConsole(Config{PublicURL: &url.URL{Scheme: "https", Host: "broker.example.com"}})
	executedByBranch := instrumentBranches(c.templates)

	subtests := map[string]func(*testing.T, *console){
		"SessionInEveryStatus": testSessionInEveryStatus,
		"SessionEndReasons":    testSessionEndReasons,
		"SessionPendingInput":  testSessionPendingInput,
		"SessionDetails":       testSessionDetails,
		"SessionUsage":         testSessionUsage,
		"SessionWait":          testSessionWait,
		"SessionList":          testSessionListPage,
		"Explain":              testExplainPage,
		"Activity":             testActivityPage,
		"Halt":                 testHaltPage,
		"HaltStatus":           testHaltStatusPage,
		"AuditOfManager":       testAuditPageOfManager,
		"SessionHalts":         testSessionHalts,
		"Audit":                testAuditPage,
		"Usage":                testUsagePage,
		"Settings":             testSettingsPage,
		"SettingsFlows":        testSettingsFlows,
		"SettingsChooser":      testSettingsChooserPage,
		"SignIn":               testSignInPage,
		"Refusal":              testRefusalPage,
	}
	runCount := 0
	for name, subtest := range subtests {
		t.Run(name, func(t *testing.T) {
			runCount++
			subtest(t, c)
		})
	}
	// The flag -run can select only some of the subtests.
	if runCount == len(subtests) {
		require.NotEmpty(t, executedByBranch)
		for branch, isExecuted := range executedByBranch {
			assert.True(t, isExecuted, "no subtest executes %s", branch)
		}
	}
}

// instrumentBranches inserts a call at the start of every template, and of every branch of if, with and range. The
// result maps the location of each branch to whether it has been executed.
func instrumentBranches(pages map[pageName]*template.Template) map[string]bool {
	executedByBranch := map[string]bool{}
	funcs := template.FuncMap{"recordBranch": func(location string) string {
		executedByBranch[location] = true
		return ""
	}}
	var instrumentList func(tree *parse.Tree, list *parse.ListNode)
	instrumentList = func(tree *parse.Tree, list *parse.ListNode) {
		if list == nil {
			return
		}
		for _, node := range list.Nodes {
			if branch := getBranchNode(node); branch != nil {
				instrumentList(tree, branch.List)
				instrumentList(tree, branch.ElseList)
			}
		}
		location, _ := tree.ErrorContext(list)
		executedByBranch[location] = false
		// A variable declaration has no output, so it is valid in every HTML context.
		probe := template.Must(template.New("").Funcs(funcs).Parse(fmt.Sprintf("{{$_ := recordBranch %q}}", location)))
		list.Nodes = slices.Concat(probe.Tree.Root.Nodes, list.Nodes)
	}
	for _, page := range pages {
		for _, defined := range page.Funcs(funcs).Templates() {
			if !parse.IsEmptyTree(defined.Tree.Root) {
				instrumentList(defined.Tree, defined.Tree.Root)
			}
		}
	}
	return executedByBranch
}

func getBranchNode(node parse.Node) *parse.BranchNode {
	switch node := node.(type) {
	case *parse.IfNode:
		return &node.BranchNode
	case *parse.WithNode:
		return &node.BranchNode
	case *parse.RangeNode:
		return &node.BranchNode
	}
	return nil
}

// renderHTML renders the page name from content for userCaller, and checks what must hold for every page.
func renderHTML[Content any](t *testing.T, c *console, name pageName, content Content) string {
	t.Helper()
	recorder := httptest.NewRecorder()
	request := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/", nil)
	require.NoError(t, c.renderPage(&pageRequest{request: request, response: recorder, caller: userCaller},
		name, content, nil))
	html := recorder.Body.String()
	assert.True(t, strings.HasPrefix(html, "<!doctype html>"))
	// The last three are the output for a rejected attribute value, a nil value and a missing static file.
	for _, forbidden := range []string{markup, "ZgotmplZ", "&lt;nil&gt;", `=""></script>`} {
		assert.NotContains(t, html, forbidden)
	}
	return html
}

func newTestSession(status session.Status) *session.Session {
	return &session.Session{
		ID:             7,
		Status:         status,
		Project:        session.ProjectRef{Path: "acme/shop"},
		Flow:           session.FlowRef{Name: "triage", Version: "1.2.0"},
		Owner:          session.Principal{Username: "alice"},
		ServiceAccount: session.Principal{Username: "duo"},
		Runner:         access.RunnerWorker,
		Goal:           "Goal " + markup,
		CreatedAt:      testTime,
		UpdatedAt:      testTime,
	}
}

func renderSession(t *testing.T, c *console, details session.Details) string {
	t.Helper()
	return renderHTML(t, c, pageSession, newSessionPage(&details))
}

var labelsByStatus = map[session.Status]string{
	session.StatusCreated:                  "Queued",
	session.StatusRunning:                  "Running",
	session.StatusPaused:                   "paused",
	session.StatusFinished:                 "Finished",
	session.StatusFailed:                   "Failed",
	session.StatusStopped:                  "Stopped",
	session.StatusInputRequired:            "Needs an answer",
	session.StatusPlanApprovalRequired:     "Plan to approve",
	session.StatusToolCallApprovalRequired: "Call to approve",
	session.StatusIdle:                     "Idle",
}

func testSessionInEveryStatus(t *testing.T, c *console) {
	for status, label := range labelsByStatus {
		// Each bit of variant enables one optional part of the page.
		for variant := range 1 << 4 {
			hasPending, hasMessage := variant&1 != 0, variant&2 != 0
			hasArtifacts, hasPermissions := variant&4 != 0, variant&8 != 0
			s := newTestSession(status)
			if hasPending {
				s.Pending = &session.PendingInput{ID: 3}
			}
			if hasMessage {
				s.Message = "Message " + markup
			}
			if hasArtifacts {
				s.Artifacts = []session.Artifact{{Kind: "note", Title: markup, URL: "https://example.com/" + markup}}
			}
			html := renderSession(t, c, session.Details{
				Session: s, CanAnswer: hasPermissions, CanApprove: hasPermissions, CanCancel: hasPermissions,
			})

			assert.Contains(t, html, "<title>"+label+" · Session 7 ·")
			for fragment, expected := range map[string]bool{
				`data-changes-url="/sessions/7/changes"`:            !status.IsFinal(),
				`<div id="pending-input" data-pending-id=""></div>`: !hasPending,
				`name="pending" value="3"`:                          hasPending && hasPermissions,
				`action="/sessions/7/cancel"`:                       hasPermissions,
				"<h2>Artifacts</h2>":                                hasArtifacts,
			} {
				assert.Equal(t, expected, strings.Contains(html, fragment), "%s, variant %04b: %s", status, variant, fragment)
			}
			if !hasMessage && !hasArtifacts && !status.IsFinal() {
				assert.Contains(t, html, `<div id="outcome" class="stack" data-live></div>`)
			}
		}
	}
}

func testSessionWait(t *testing.T, c *console) {
	for cause, expectedClass := range map[session.WaitCause]string{
		session.WaitForAbsentWorker: "notice warning", session.WaitForHalt: "muted",
	} {
		s := newTestSession(session.StatusCreated)
		s.Wait = session.Wait{Cause: cause, Detail: "Waiting " + markup}
		assert.Contains(t, renderSession(t, c, session.Details{Session: s}), `class="`+expectedClass+`">Waiting `)
	}
}

func testSessionEndReasons(t *testing.T, c *console) {
	for reason, description := range descriptionsByEndReason {
		s := newTestSession(session.StatusFailed)
		if reason == session.EndReasonCompleted {
			s.Status = session.StatusFinished
		}
		s.EndReason, s.EndedAt, s.Message = reason, new(testTime.Add(time.Hour)), "Last report."
		html := renderSession(t, c, session.Details{Session: s})

		assert.Contains(t, html, `<dt>Ended</dt><dd><time datetime="2026-03-04T06:06:07Z">`)
		assert.Equal(t, s.IsRetryable(), strings.Contains(html, "Starting it again may help."), reason)
		if reason == session.EndReasonCompleted {
			assert.Contains(t, html, "<h2>Answer</h2>")
			assert.NotContains(t, html, description+".")
		} else {
			assert.Contains(t, html, "<h2>Latest message</h2>")
			assert.Contains(t, html, description+".")
		}
	}
}

func testSessionPendingInput(t *testing.T, c *console) {
	const markedCharacter = `a<mark title="An invisible character">U&#43;202E</mark>b`
	for status, expectedFragments := range map[session.Status][]string{
		session.StatusInputRequired:        {"The agent asks", ">Send<"},
		session.StatusIdle:                 {"The agent has replied", ">Send<"},
		session.StatusPlanApprovalRequired: {"The agent proposes a plan", markedCharacter, ">Approve<", ">Reject<"},
		session.StatusToolCallApprovalRequired: {
			"The agent wants to call <code>search</code>", "Latest message", ">Approve<", ">Reject<",
			"<pre class=\"verbatim inset\">{\n  &#34;query&#34;: &#34;" + markedCharacter + "&#34;,\n",
			`<dd class="verbatim">` + markedCharacter + "</dd>", `<dd class="verbatim literal">2</dd>`,
		},
	} {
		s := newTestSession(status)
		s.Message = "Text a\u202eb"
		s.Pending = &session.PendingInput{ID: 3, Tool: "search", Arguments: "{\"query\":\"a\u202eb\",\"page\":2}"}

		html := renderSession(t, c, session.Details{Session: s, CanAnswer: true, CanApprove: true})
		for _, expected := range expectedFragments {
			assert.Contains(t, html, expected)
		}
		assert.Equal(t, 1, strings.Count(html, "Text a"), "%s: the message must appear once", status)
		assert.NotContains(t, renderSession(t, c, session.Details{Session: s, CanAnswer: true}), ">Approve<")
		assert.Contains(t, renderSession(t, c, session.Details{Session: s}), "This waits for alice.")
	}
}

func testSessionDetails(t *testing.T, c *console) {
	s := newTestSession(session.StatusRunning)
	assert.Contains(t, renderSession(t, c, session.Details{Session: s}), "Set when a run begins")

	s.StartedBy, s.Runner, s.JobURL = "scheduler", access.RunnerGitLabCI, "https://gitlab.example.com/pipelines/1"
	s.Artifacts = []session.Artifact{{Kind: "merge_request", URL: "https://gitlab.example.com/mr/1"}}
	page := newSessionPage(&session.Details{Session: s, Truncated: true, Timeline: []session.TimelineEvent{
		{HappenedAt: testTime, Action: session.TimelineStarted, Actor: "user:alice", Detail: "Detail " + markup},
		{Action: session.TimelineAsked, Exchange: &session.Exchange{Question: "Question " + markup}},
		{Action: session.TimelineAsked, Exchange: &session.Exchange{
			Status: session.StatusToolCallApprovalRequired, Tool: "search", Question: "Arguments " + markup,
		}},
	}})
	page.TokenLevel = access.Developer
	html := renderHTML(t, c, pageSession, page)
	for _, expected := range []string{
		"<dd>scheduler</dd>", "<dd>duo</dd>", "<dd>Developer</dd>", "<dd>triage 1.2.0</dd>", "<dd>GitLab CI</dd>",
		`href="https://gitlab.example.com/pipelines/1"`, "<bdi>https://gitlab.example.com/mr/1</bdi>", "merge request",
		"the latest 3 events", ">alice · <time", "Detail &lt;", "Question &lt;", "Arguments &lt;", "Asked to call search",
	} {
		assert.Contains(t, html, expected)
	}
}

func testSessionListPage(t *testing.T, c *console) {
	assert.Contains(t, renderHTML(t, c, pageSessionList, sessionListPage{}), "No sessions yet")
	page := sessionListPage{StatusOptions: statusOptions, IsUser: true}
	assert.Regexp(t, `(?s)no sessions of your own.*These are your own`, renderHTML(t, c, pageSessionList, page))

	page.Filter, page.SelectedStatus = session.ListFilter{Project: "acme/shop", OnlyOwn: true}, "failed"
	assert.Regexp(t, `(?s)value="failed" selected.*name="mine" checked.*No session here matches`,
		renderHTML(t, c, pageSessionList, page))

	page.MaintainedProjects, page.Halts = []string{"acme/docs"}, []directory.Halt{{Scope: directory.HaltEverything}}
	assert.Regexp(t, `(?s)Halted: everything.*href="/\?project=acme%2Fdocs&amp;status=failed"`,
		renderHTML(t, c, pageSessionList, page))

	page.Pagination = paginationLinks{Newest: "?", Older: "?page=next"}
	for status := range labelsByStatus {
		page.Sessions = append(page.Sessions, newTestSession(status))
	}
	html := renderHTML(t, c, pageSessionList, page)
	for _, label := range labelsByStatus {
		assert.Contains(t, html, ">"+label+"</span>")
	}
	assert.Regexp(t, `(?s)#7 · acme/shop · triage · alice.*>Newest<.*href="\?page=next">Older<`, html)

	page.Refusal = brokererrors.NewProjectNotFound(markup)
	assert.Contains(t, renderHTML(t, c, pageSessionList, page), "PROJECT_NOT_FOUND")
}

func testExplainPage(t *testing.T, c *console) {
	page := explainPage{RecentProjects: []string{"acme/shop"}}
	assert.Contains(t, renderHTML(t, c, pageExplain, page), `href="?project=acme%2fshop"`)
	page.RequiresUsername = true
	assert.Contains(t, renderHTML(t, c, pageExplain, page), `name="user"`)
	page.Refusal = brokererrors.NewDelegationNotAllowed()
	assert.Contains(t, renderHTML(t, c, pageExplain, page), `role="alert"`)

	passed := access.Checks{{Requirement: "the flow is enabled"}}
	failed := access.Checks{{Requirement: "the person is active", Refusal: brokererrors.NewUserBlocked("alice")}}
	page = explainPage{Project: "acme/shop", Checks: failed}
	assert.NotContains(t, renderHTML(t, c, pageExplain, page), "No flow is enabled")
	page.Checks = passed
	assert.Contains(t, renderHTML(t, c, pageExplain, page), "No flow is enabled")

	for _, checks := range []access.Checks{passed, failed} {
		flow := session.ExplainedFlow{Tools: []tool.Explanation{
			{Name: "search", Effect: tool.Ask, Enforced: true, Rule: "search: ask in the group acme"},
			{Name: "get_issue", PreApproved: true},
			{Name: "run_command"},
		}}
		flow.Flow, flow.Checks = &access.Flow{Name: "triage", Description: markup}, checks
		flow.Consumer.Version, flow.Notes = "1.2.0", []string{markup}
		page.Flows = append(page.Flows, newFlowSection(flow))
	}
	assert.Regexp(t, `(?s)triage.*1\.2\.0.*Can start.*badge ask.*enforces it.*2 tools without a rule.*>pre-approved<`+
		`.*>not pre-approved<.*Cannot start.*USER_BLOCKED`, renderHTML(t, c, pageExplain, page))
}

func testActivityPage(t *testing.T, c *console) {
	overview := admin.ActivityOverview{
		RefusalsSince: testTime,
		Halts:         []directory.Halt{{Scope: directory.HaltEverything}, {Scope: directory.HaltGroup, Name: "acme"}},
		Hours:         []admin.HourlyActivity{{From: testTime}},
	}
	html := renderHTML(t, c, pageActivity, newActivityPage(overview, false))
	assert.Regexp(t, `(?s)Halted: everything.*Halted: group acme.*"figure">0<.*"figure">0<`, html)
	assert.NotContains(t, html, ">Resume<")
	assert.NotContains(t, html, ">Halt…<")

	overview.Hours = append(overview.Hours,
		admin.HourlyActivity{StartCount: 1, RefusalCounts: map[brokerv1.Reason]int64{brokerv1.Reason_HALTED: 1}},
		admin.HourlyActivity{StartCount: 200, RefusalCounts: map[brokerv1.Reason]int64{
			brokerv1.Reason_HALTED: 1, brokerv1.Reason_ROLE_TOO_LOW: 3,
		}},
	)
	assert.Regexp(t, `(?s)>Resume<.*"figure">201<.*height="0".*height="3".*height="100".*"figure">5<`+
		`.*ROLE_TOO_LOW</code></dt><dd>3<.*HALTED</code></dt><dd>2<.*>Halt…<`,
		renderHTML(t, c, pageActivity, newActivityPage(overview, true)))
}

func testHaltPage(t *testing.T, c *console) {
	page := haltPage{
		Halt:   directory.Halt{Scope: directory.HaltGroup, TargetID: 10, Name: "acme"},
		Counts: &admin.SessionCounts{Running: 1, Queued: 2},
	}
	assert.Regexp(t, `(?s)1 running job will end.*2 queued runs will wait.*0 waiting sessions.*name="target" value="10"`,
		renderHTML(t, c, pageHalt, page))

	page.Counts, page.CountRefusal = nil, brokererrors.NewShuttingDown()
	assert.Regexp(t, `(?s)could not be counted.*Running jobs will end.*>Halt group acme<`,
		renderHTML(t, c, pageHalt, page))
}

func testSessionHalts(t *testing.T, c *console) {
	for status, expected := range map[session.Status]string{
		session.StatusRunning:       "token is refused",
		session.StatusCreated:       "stays queued",
		session.StatusInputRequired: "cannot be answered",
	} {
		page := newSessionPage(&session.Details{Session: newTestSession(status)})
		page.Halts = []directory.Halt{{Scope: directory.HaltFlow, Name: "triage"}}
		assert.Regexp(t, "(?s)Halted: flow triage.*"+expected, renderHTML(t, c, pageSession, page))
	}
}

func testAuditPage(t *testing.T, c *console) {
	page := auditPage{
		Query:   url.Values{"user": {markup}, "session": {"7"}, "action": {"broker.halted"}},
		Actions: []string{"broker.halted", "broker.resumed"},
	}
	assert.Regexp(t, `(?s)<option selected>broker.halted<.*<option>broker.resumed<.*value="7".*No event matches`,
		renderHTML(t, c, pageAudit, page))

	page.Events = []admin.AuditEvent{
		{Action: "session.started", SessionID: 7, UserID: 1, Username: "alice", ProjectPath: "acme/shop"},
		{HappenedAt: testTime, Action: "token.created", Service: "scheduler", Detail: markup},
	}
	assert.Regexp(
		t,
		`(?s)session\.started.*#7</a> <a href="\?user=%231".*>alice</a> in acme/shop</td>.*token\.created.*<td>scheduler</td>`,
		renderHTML(t, c, pageAudit, page),
	)

	page.Refusal = brokererrors.NewProjectNotFound("acme/other")
	assert.Contains(t, renderHTML(t, c, pageAudit, page), "PROJECT_NOT_FOUND")
}

func testSignInPage(t *testing.T, c *console) {
	page := signInPage{ReturnPath: "/sessions/7"}
	assert.Regexp(t, `(?s)name="next" value="/sessions/7".*autofocus`, renderHTML(t, c, pageSignIn, page))
	page.HasGitLabSignIn = true
	assert.Contains(t, renderHTML(t, c, pageSignIn, page), `href="/sign-in/gitlab?next=%2fsessions%2f7"`)
	page.Refusal = brokererrors.NewUserBlocked("alice")
	assert.Regexp(t, `USER_BLOCKED</code> · who can fix it: \w+`, renderHTML(t, c, pageSignIn, page))
	page.Explanation = "Your sign-in has ended."
	html := renderHTML(t, c, pageSignIn, page)
	assert.Contains(t, html, page.Explanation)
	assert.NotContains(t, html, "USER_BLOCKED")
}

func testRefusalPage(t *testing.T, c *console) {
	recorder := httptest.NewRecorder()
	request := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/", nil)
	c.renderRefusal(&pageRequest{request: request, response: recorder}, brokererrors.NewProjectNotFound("acme/other"))
	assert.Equal(t, http.StatusNotFound, recorder.Code)
	assert.Contains(t, recorder.Body.String(), "Back to the console")
	assert.NotContains(t, recorder.Body.String(), "Sign out")

	halted := brokererrors.NewHalted(brokererrors.FlowLocation{}, brokererrors.HaltDetails{Scope: "everything"}).
		WithDeployment(brokererrors.Deployment{PublicURL: "https://broker.example.com"})
	assert.Regexp(t, `(?s)href="https://broker.example.com/admin">Open the page.*<code>broker resume`,
		renderHTML(t, c, pageRefusal, refusalPage{Refusal: halted}))

	page := refusalPage{
		Refusal:     brokererrors.NewOwnerBlocked(),
		UnsentInput: &unsentInput{SessionID: "7", PendingID: "3", Message: "Unsent " + markup},
		ReturnPath:  "/sessions/7",
	}
	assert.Regexp(t, `(?s)Sign out.*Unsent &lt;.*href="/sessions/7">Back to the page`,
		renderHTML(t, c, pageRefusal, page))
}
