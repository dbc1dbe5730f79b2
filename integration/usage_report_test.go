package integration

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/timestamppb"

	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/integration/brokertest"
)

const (
	usageByProject = brokerv1.UsageDimension_USAGE_DIMENSION_PROJECT
	usageByFlow    = brokerv1.UsageDimension_USAGE_DIMENSION_FLOW
	usageByModel   = brokerv1.UsageDimension_USAGE_DIMENSION_MODEL
	usageByDay     = brokerv1.UsageDimension_USAGE_DIMENSION_DAY
)

// listUsage returns the report that request selects, as the admin.
func listUsage(broker *brokertest.Broker, request *brokerv1.ListUsageRequest) *brokerv1.ListUsageResponse {
	broker.T.Helper()
	response, err := broker.NewAdminClient().Sessions.ListUsage(broker.Context(), request)
	require.NoError(broker.T, err)
	return response
}

// summarizeUsage returns "NAME SESSIONS REPLIES" for each row of report and for its total, whose name is "total".
func summarizeUsage(report *brokerv1.ListUsageResponse) []string {
	formatRow := func(name string, row *brokerv1.UsageRow) string {
		return fmt.Sprint(name, " ", row.SessionCount, " ", float64(row.Usage.CostMicrousd)/brokertest.DefaultReplyCost)
	}
	var lines []string
	for _, row := range report.Rows {
		lines = append(lines, formatRow(row.Name, row))
	}
	return append(lines, formatRow("total", report.Total))
}

// requestModels sends one request for each of models with the token of run, and waits for the charges.
func requestModels(broker *brokertest.Broker, run brokertest.Run, models ...string) {
	broker.T.Helper()
	for _, model := range models {
		response := sendMessage(broker, run, fmt.Sprintf(`{"model":%q,"max_tokens":1000}`, model))
		require.Equal(broker.T, http.StatusOK, response.StatusCode, response.Body)
	}
	brokertest.WaitUntil(broker.T, "no request is in flight", func() bool {
		return broker.CountRows("model_reservations") == 0
	})
}

// addHours makes the current status of sessionID, and the session itself, older by hours.
func addHours(broker *brokertest.Broker, sessionID int64, hours int) {
	broker.T.Helper()
	broker.ExecSQL(`UPDATE sessions SET created_at = created_at - make_interval(hours => $2),
		status_changed_at = status_changed_at - make_interval(hours => $2) WHERE id = $1`, sessionID, hours)
}

// newUsageFixture returns a broker with two ended sessions that used models, and a queued session.
func newUsageFixture(t *testing.T) (broker *brokertest.Broker, queuedID int64) {
	t.Helper()
	broker = brokertest.NewModelFixture(t).Broker
	for username, models := range map[string][]string{
		"developer": {"large-1", "large-1", "large-2"}, "colleague": {"large-1"},
	} {
		run := broker.StartRun(username)
		requestModels(broker, run, models...)
		addHours(broker, run.SessionID, len(models))
		require.NoError(t, broker.ReportStatus(run.Token, brokertest.StatusFinished, "Done."))
	}
	return broker, broker.QueueSession("true")
}

func TestListUsage_TotalsAreEqualBeforeAndAfterRetention(t *testing.T) {
	t.Parallel()
	broker, queuedID := newUsageFixture(t)
	expectedByDimension := map[brokerv1.UsageDimension][]string{
		0:              {"developer 2 3", "colleague 1 1", "total 3 4"},
		usageByProject: {"acme/web/shop 3 4", "total 3 4"},
		usageByFlow:    {"triage 2 4", "developer/v1 1 0", "total 3 4"},
		usageByModel:   {"large-1 2 3", "large-2 1 1", " 1 0", "total 3 4"},
	}
	for dimension, expected := range expectedByDimension {
		assert.Equal(t, expected, summarizeUsage(listUsage(broker, &brokerv1.ListUsageRequest{By: dimension})))
	}
	printReports := func() (reports []string) {
		for _, dimension := range []string{"user", "project", "flow", "model", "day"} {
			reports = append(reports,
				broker.RunCLI(brokertest.AdminToken, "usage", "--by", dimension, "--json").RequireSuccess())
		}
		return reports
	}
	expected := printReports()

	require.NoError(t, broker.CancelSession(broker.NewClientAs("developer"), queuedID))
	stopBroker(broker)
	broker.ExecSQL("UPDATE sessions SET created_at = now() - interval '3 days', ended_at = now() - interval '3 days'")
	broker.ExecSQL("UPDATE audit_events SET happened_at = now() - interval '3 days'")
	broker = broker.StartReplica("--retention=24h")
	brokertest.WaitUntil(t, "the sessions and their events are deleted", func() bool {
		return broker.CountRows("sessions")+broker.CountRows("model_requests")+broker.CountRows("audit_events") == 0
	})

	assert.Equal(t, expected, printReports())
}

func TestListUsage_RunTimeExcludesQueueAndWaiting(t *testing.T) {
	t.Parallel()
	broker := brokertest.NewBroker(t)
	broker.ApplySetup(brokertest.BuildAcmeSettingsSetup(brokertest.AskBeforeListRule))
	developer := broker.NewClientAs("developer")
	run := broker.StartRun("developer")
	addHoursAndAssertTotal := func(hours int, expectedHours float64) {
		t.Helper()
		addHours(broker, run.SessionID, hours)
		total := listUsage(broker, &brokerv1.ListUsageRequest{}).Total
		assert.InDelta(t, expectedHours, total.RunTime.AsDuration().Hours(), 0.1)
		assert.EqualValues(t, 1, total.SessionCount)
	}
	sendAnswer := func() {
		require.NoError(t, broker.SendAnswer(developer, run.SessionID, broker.GetSession(run.SessionID).Pending.Id, "No."))
	}

	addHoursAndAssertTotal(1, 1)
	broker.RequestListApproval(run, brokertest.ShopPath)
	addHoursAndAssertTotal(2, 1)
	sendAnswer()
	addHoursAndAssertTotal(4, 5)
	require.NoError(t, broker.ReportStatus(run.Token, brokertest.StatusIdle, "Anything else?"))
	addHoursAndAssertTotal(8, 5)
	sendAnswer()
	addHoursAndAssertTotal(16, 5)
	require.NoError(t, brokertest.DiscardResult(broker.ClaimSession("developer", run.SessionID)))
	addHoursAndAssertTotal(32, 37)
	require.NoError(t, broker.CancelSession(developer, run.SessionID))
	addHoursAndAssertTotal(64, 37)
}

func TestListUsage_CountsSessionUnderModelChargedAfterItsEnd(t *testing.T) {
	t.Parallel()
	fixture := brokertest.NewModelFixture(t)
	run := fixture.StartRun("developer")
	pauseReplies(fixture.Provider)
	openMessageStream(fixture.Broker, run)
	addHours(fixture.Broker, run.SessionID, 1)

	require.NoError(t, fixture.CancelSession(fixture.NewClientAs("developer"), run.SessionID))
	requestModels(fixture.Broker, run)

	actual := listUsage(fixture.Broker, &brokerv1.ListUsageRequest{By: usageByModel})
	require.Len(t, actual.Rows, 1)
	assert.Equal(t, "large-1", actual.Rows[0].Name)
	assert.EqualValues(t, 1, actual.Rows[0].SessionCount)
	assert.InDelta(t, 1, actual.Rows[0].RunTime.AsDuration().Hours(), 0.1)
	assert.EqualValues(t, 1, actual.Total.SessionCount)
}

func TestListUsage_CountsSessionWhoseModelsExceedAnIndexEntry(t *testing.T) {
	t.Parallel()
	const modelCount = 60
	broker := brokertest.NewModelFixture(t).Broker
	run := broker.StartRun("developer")
	models := make([]string, modelCount)
	for i := range models {
		models[i] = "large-" + rand.Text() + rand.Text() + rand.Text()
	}
	requestModels(broker, run, models...)

	require.NoError(t, broker.ReportStatus(run.Token, brokertest.StatusFinished, "Done."))

	actual := listUsage(broker, &brokerv1.ListUsageRequest{By: usageByModel})
	assert.Len(t, actual.Rows, modelCount)
	assert.EqualValues(t, 1, actual.Total.SessionCount)
}

func TestListUsage_WidensRangeToDaysInUTC(t *testing.T) {
	t.Parallel()
	broker := brokertest.NewBroker(t)
	startTimes := []string{"2020-01-01 23:59Z", "2020-01-02 00:00Z", "2020-01-02 23:59Z", "2020-01-03 00:00Z"}
	for _, createdAt := range startTimes {
		for _, isEnded := range []bool{false, true} {
			sessionID := broker.QueueSession("true")
			broker.ExecSQL("UPDATE sessions SET created_at = $2::text::timestamptz WHERE id = $1", sessionID, createdAt)
			if isEnded {
				require.NoError(t, broker.CancelSession(broker.NewAdminClient(), sessionID))
			}
		}
	}
	midnight := time.Date(2020, time.January, 2, 0, 0, 0, 0, time.UTC)
	noon := timestamppb.New(midnight.Add(12 * time.Hour))

	actual := listUsage(broker, &brokerv1.ListUsageRequest{
		By: usageByDay, Since: noon, Until: timestamppb.New(midnight.Add(13 * time.Hour)),
	})
	assert.Equal(t, []string{"2020-01-02 4 0", "total 4 0"}, summarizeUsage(actual))
	assert.Equal(t, midnight, actual.Since.AsTime())
	assert.Equal(t, midnight.AddDate(0, 0, 1), actual.Until.AsTime())

	env := []string{"TZ=Pacific/Auckland", "BROKER_URL=" + broker.URL, "BROKER_TOKEN=" + brokertest.AdminToken}
	output := brokertest.StartCommand(t, env, "usage", "--by=day", "--since=2020-01-02", "--until=2020-01-03")
	assert.Regexp(t, `^DAY .*\n2020-01-02 +4 .*\n\(total\) +4 .*\n$`, output.RequireSuccess())

	for expectedField, request := range map[string]*brokerv1.ListUsageRequest{
		"by": {By: 99}, "until": {Since: noon, Until: noon}, "since": {Since: &timestamppb.Timestamp{Nanos: -1}},
		"project": {Project: brokertest.ShopPath, Group: "acme"},
	} {
		_, err := broker.NewAdminClient().Sessions.ListUsage(t.Context(), request)
		brokertest.RequireReason(t, err, brokerv1.Reason_INVALID_ARGUMENT)
		assert.ErrorContains(t, err, expectedField)
	}
}

func TestListUsage_IsLimitedToManagedNamespace(t *testing.T) {
	t.Parallel()
	runInBothDirectories(t, func(t *testing.T, broker *brokertest.Broker) {
		require.NoError(t, startCallerFlow(broker, "developer", brokertest.ShopPath))
		require.NoError(t, startCallerFlow(broker, "developer", brokertest.ShopPath))
		require.NoError(t, broker.CancelSession(broker.NewAdminClient(), 1))
		broker.ExecSQL(`INSERT INTO daily_model_usage VALUES
			(now(), 998, 1, 1, 'large', 10, 'acme/deleted', 'a', 'b', 0, 0, 0, 0, 0, 0, $1),
			(now(), 999, 1, 1, 'large', 20, 'globex/other', 'a', 'b', 0, 0, 0, 0, 0, 0, $1)`, brokertest.DefaultReplyCost)
		type request = brokerv1.ListUsageRequest
		shopOnly := []string{"acme/web/shop 2 0", "total 2 0"}
		for _, testCase := range []struct {
			username      string
			request       *request
			expected      []string
			expectedError brokerv1.Reason
		}{
			{"maintainer", &request{Project: brokertest.ShopPath}, shopOnly, 0},
			{"reporter", &request{Project: brokertest.ShopPath}, shopOnly, 0},
			{"reporter", &request{Group: "acme/web"}, shopOnly, 0},
			{"colleague", &request{Group: "acme/web"}, shopOnly, 0},
			{"colleague", &request{Group: "acme"}, []string{"acme/deleted 0 1", "acme/web/shop 2 0", "total 2 1"}, 0},
			{"colleague", &request{}, nil, brokerv1.Reason_TOKEN_NOT_ALLOWED},
			{"reporter", &request{Group: "acme"}, nil, brokerv1.Reason_ROLE_TOO_LOW},
			{"developer", &request{Project: brokertest.ShopPath}, nil, brokerv1.Reason_ROLE_TOO_LOW},
			{"outsider", &request{Project: brokertest.ShopPath}, nil, brokerv1.Reason_PROJECT_NOT_FOUND},
		} {
			testCase.request.By = usageByProject
			actual, err := broker.NewClientAs(testCase.username).Sessions.ListUsage(t.Context(), testCase.request)
			if testCase.expected == nil {
				brokertest.RequireReason(t, err, testCase.expectedError)
				continue
			}
			require.NoError(t, err)
			assert.Equal(t, testCase.expected, summarizeUsage(actual), "%s: %v", testCase.username, testCase.request)
		}
		assert.Equal(t, shopOnly, summarizeUsage(listUsage(broker, &request{By: usageByProject, Group: "acme/web"})))

		browser := broker.SignIn(broker.GetToken("reporter"))
		assert.Contains(t, browser.Get("/usage").Body, "Enter a project that you maintain")
		page := browser.Get("/usage?by=project&group=acme/web")
		assert.Contains(t, page.Body, brokertest.ShopPath)
		assert.NotContains(t, page.Body, "acme/deleted")
		assert.Equal(t, http.StatusForbidden, browser.Get("/usage?group=acme").StatusCode)
		for _, query := range []string{"by=x", "chart=x", "from=x", "from=2020-01-02&to=2020-01-01"} {
			assert.Equal(t, http.StatusBadRequest, browser.Get("/usage?group=acme/web&"+query).StatusCode, query)
		}
	})
}

func TestListUsage_OfSubgroupWithoutProjectsIsEmpty(t *testing.T) {
	t.Parallel()
	broker := brokertest.NewBroker(t)
	broker.ApplySetup("groups: [{ id: 12, path: acme/empty }]")
	broker.StartRun("developer")

	actual := broker.RunCLI(brokertest.AdminToken, "usage", "--group=acme/empty").RequireSuccess()

	assert.Equal(t, "There is no usage to show.\n", actual)
}

func TestUsageCommand_PrintsModelNamesAsText(t *testing.T) {
	t.Parallel()
	broker := brokertest.NewModelFixture(t).Broker
	run := broker.StartRun("developer")
	requestModels(broker, run, `large;=HYPERLINK("x",1)`)
	broker.QueueSession("true")

	actual := broker.RunCLI(brokertest.AdminToken, "usage", "--by=model", "--csv").RequireSuccess()
	assert.Regexp(t, `^model,id,sessions,run_time_seconds,input_tokens,cache_read_tokens,cache_write_tokens,`+
		`output_tokens,cost_usd\n"large;'=HYPERLINK\(""x"",1\)",,1,\d+,100,1000,200,50,0\.00425\n,,1,0,0,0,0,0,0\.00\n$`,
		actual)
	actual = broker.RunCLI(brokertest.AdminToken, "usage", "--by=model").RequireSuccess()
	assert.Regexp(t, `\n\(no model\) +1 +0:00:00 .*\n\(total\) +2 +0:00:\d\d +100 +1,000 +200 +50 +0\.00425\n$`, actual)
	process := broker.RunCLI(brokertest.AdminToken, "usage", "--csv", "--json")
	assert.Contains(t, process.RequireExitCode(2), "--csv and --json")
}

func TestListUsage_CountsSessionsOfFirstReleaseFromAuditTrail(t *testing.T) {
	t.Parallel()
	// In the dump, session 1 has finished, 2 waits for an answer, 3 was canceled in the queue, and 4 is queued. These
	// events give sessions 1 and 2 runs of 1 + 4 + 32 hours, and session 3 none.
	const replaceEventsSQL = `
		DELETE FROM public.audit_events WHERE session_id IN (1, 2, 3);
		INSERT INTO public.audit_events (session_id, actor, action, detail, happened_at)
		SELECT session_id, 'test', 'session.' || action, detail, timestamptz '2020-01-01Z' + make_interval(hours => hour)
		FROM (VALUES
			('{1,2,3}'::int[], 0, 'started', ''), ('{1,2}', 1, 'asked', 'run_command'), ('{1,2}', 3, 'answered', 'approved'),
			('{1,2}', 7, 'asked', 'input_required'), ('{1,2}', 15, 'answered', 'approved'), ('{1,2}', 31, 'claimed', ''),
			('{2}', 63, 'asked', 'input_required'), ('{1,3}', 63, 'ended', '')
		) AS events (session_ids, hour, action, detail), unnest(session_ids) AS session_id ORDER BY hour`
	deployment := brokertest.NewDeployment(t, nil, dumpFlags...)
	conn, err := pgx.Connect(t.Context(), deployment.DatabaseURL)
	require.NoError(t, err)
	dump := readDumpFile(t, filepath.Join(dumpsDirectory, "1"), "dump.sql")
	_, err = conn.Exec(t.Context(), strings.Join([]string{dump, replaceEventsSQL}, "\n"))
	require.NoError(t, err)
	require.NoError(t, conn.Close(t.Context()))
	broker := deployment.StartReplica(t)

	for range 2 {
		actual := listUsage(broker, &brokerv1.ListUsageRequest{By: usageByProject})
		require.Equal(t, []string{"acme/web/shop 3 0", "acme/docs 1 0", "total 4 0"}, summarizeUsage(actual))
		for _, row := range actual.Rows {
			assert.Equal(t, 37*time.Hour, row.RunTime.AsDuration(), row.Name)
		}
		require.NoError(t, broker.CancelSession(broker.NewAdminClient(), waitingSessionID))
	}
}
