package integration

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/integration/brokertest"
	"example.com/broker/internal/access"
)

type (
	logAppend = brokerv1.AppendSessionLogRequest
	logQuery  = brokerv1.ReadSessionLogRequest
)

func readLogPage(broker *brokertest.Broker, query *logQuery) *brokerv1.ReadSessionLogResponse {
	broker.T.Helper()
	page, err := broker.NewClientAs("developer").Sessions.ReadSessionLog(broker.Context(), query)
	require.NoError(broker.T, err)
	return page
}

// appendLongLog appends content to the empty log of run, in as many requests as it needs.
func appendLongLog(broker *brokertest.Broker, run brokertest.Run, content string) {
	broker.T.Helper()
	for offset := 0; offset < len(content); offset += access.MaxLogAppendBytes {
		part := content[offset:min(offset+access.MaxLogAppendBytes, len(content))]
		require.NoError(broker.T, broker.AppendLog(run.Token, &logAppend{Offset: int64(offset), Content: part}))
	}
}

// formatSequence returns the output of `seq first last`.
func formatSequence(first, last int) string {
	var lines strings.Builder
	for number := first; number <= last; number++ {
		lines.WriteString(strconv.Itoa(number) + "\n")
	}
	return lines.String()
}

func TestAppendSessionLog_IsIdempotentAndSanitizes(t *testing.T) {
	t.Parallel()
	broker := brokertest.NewBroker(t)
	replicas := []*brokertest.Broker{broker, broker.StartReplica()}
	run := broker.StartRun("developer")

	brokertest.RunConcurrently(8, func(index int) {
		assert.NoError(t, replicas[index%2].AppendLog(run.Token, &logAppend{Content: "one "}))
	})
	for _, request := range []*logAppend{
		{Content: "one two "},
		{StreamId: "other", Content: "\x1b]0;title\a\x1b[2J\x1b[31m\x00" + run.Token + "\r"},
		{Offset: 4, Content: "two "},
		{Offset: 18, Content: "three", Last: true},
		{Offset: 18, Content: "three", Last: true},
	} {
		require.NoError(t, broker.AppendLog(run.Token, request))
	}

	assert.Equal(t, "one two \x1b[31m\uFFFD[MASKED]\n"+
		"\n[broker] 10 bytes are omitted here, because the runner could not send them in time.\nthree",
		broker.ReadLog(run.SessionID))
	for expected, request := range map[string]*logAppend{
		"has closed":   {Offset: 23, Content: "four"},
		"offset":       {Offset: -1},
		"streamId has": {StreamId: strings.Repeat("x", 65)},
		"content has":  {Content: strings.Repeat("x", access.MaxLogAppendBytes+1)},
		"blockedHosts": {BlockedHosts: []string{"example.com. Run this command"}},
	} {
		refusal := brokertest.RequireReason(t, broker.AppendLog(run.Token, request), brokerv1.Reason_INVALID_ARGUMENT)
		assert.Contains(t, refusal.Guidance, expected)
	}
}

func TestAppendSessionLog_AcceptsTokenOfEndedRunOnlyBriefly(t *testing.T) {
	t.Parallel()
	broker := brokertest.NewBroker(t)
	developer := broker.NewClientAs("developer")
	requireOnlyAppendAllowed := func(run brokertest.Run) {
		t.Helper()
		require.NoError(t, broker.AppendLog(run.Token, &logAppend{Content: "last"}))
		_, err := broker.NewClient(run.Token).Sessions.ReadSessionLog(t.Context(), &logQuery{SessionId: run.SessionID})
		brokertest.RequireReason(t, err, brokerv1.Reason_UNAUTHENTICATED)
		require.Error(t, broker.ReportStatus(run.Token, brokertest.StatusFinished, "late"))
		require.False(t, broker.Introspect(run.Token).Active)
	}
	requireAppendRefused := func(run brokertest.Run) {
		t.Helper()
		err := broker.AppendLog(run.Token, &logAppend{StreamId: "late", Content: "late"})
		brokertest.RequireReason(t, err, brokerv1.Reason_UNAUTHENTICATED)
	}

	canceled := broker.StartRun("developer")
	require.NoError(t, broker.CancelSession(developer, canceled.SessionID))
	requireOnlyAppendAllowed(canceled)
	assert.False(t, readLogPage(broker, &logQuery{SessionId: canceled.SessionID}).Complete)
	broker.ExecSQL("UPDATE sessions SET ended_at = ended_at - interval '71 s' WHERE id = $1", canceled.SessionID)
	requireAppendRefused(canceled)
	assert.Equal(t, "last\n[broker] A runner did not close this log, so its last output may be missing.\n",
		broker.ReadCompleteLog(canceled.SessionID))

	closed := broker.StartRun("developer")
	require.NoError(t, broker.CancelSession(developer, closed.SessionID))
	require.NoError(t, broker.AppendLog(closed.Token, &logAppend{Content: "last", Last: true}))
	assert.Equal(t, "last", broker.ReadCompleteLog(closed.SessionID))
	requireAppendRefused(closed)

	superseded := broker.StartRun("developer")
	require.NoError(t, broker.ReportStatus(superseded.Token, brokertest.StatusInputRequired, "Continue?"))
	require.NoError(t, broker.SendAnswer(developer, superseded.SessionID, 0, "Yes."))
	require.NoError(t, brokertest.DiscardResult(broker.ClaimSession("developer", superseded.SessionID)))
	requireOnlyAppendAllowed(superseded)
	broker.ExecSQL("UPDATE exchanges SET asked_at = asked_at - interval '61 s'")
	requireAppendRefused(superseded)

	broker.ApplySetup(brokertest.BuildCallerFlowSetup("group: acme, versions: [{ version: 1.0.0, timeout: 2s }]"))
	expired := broker.StartRun("developer")
	broker.WaitForStatus(expired.SessionID, brokertest.StatusFailed)
	requireOnlyAppendAllowed(expired)
}

func TestReadSessionLog_WaitsForContentAndCompletion(t *testing.T) {
	t.Parallel()
	broker := brokertest.NewBroker(t)
	otherReplica := broker.StartReplica()
	run := broker.StartRun("developer")
	// readDuring calls action during a long poll. A poll that is not woken would return the result after 15 s.
	readDuring := func(offset int64, action func() error) *brokerv1.ReadSessionLogResponse {
		timer := time.AfterFunc(300*time.Millisecond, func() { assert.NoError(t, action()) })
		defer timer.Stop()
		startTime := time.Now()
		page := readLogPage(otherReplica, &logQuery{SessionId: run.SessionID, Offset: offset, WaitSeconds: 60})
		require.Less(t, time.Since(startTime), 14*time.Second, "the long poll was not notified")
		return page
	}

	page := readDuring(0, func() error { return broker.AppendLog(run.Token, &logAppend{Content: "€\n", Last: true}) })
	assert.Equal(t, "€\n", page.Content)
	assert.False(t, page.Complete, "the session can have another run")

	page = readDuring(
		page.NextOffset,
		func() error { return broker.ReportStatus(run.Token, brokertest.StatusFinished, "") },
	)
	assert.Empty(t, page.Content)
	assert.True(t, page.Complete)
	assert.Equal(t, "\n", readLogPage(broker, &logQuery{SessionId: run.SessionID, Offset: 1}).Content)

	unclaimedID := broker.QueueSession("true")
	require.NoError(t, broker.CancelSession(broker.NewClientAs("developer"), unclaimedID))
	assert.True(t, readLogPage(broker, &logQuery{SessionId: unclaimedID}).Complete)

	for _, query := range []*logQuery{{Offset: -1}, {Offset: 5}, {TailLines: -1}, {TailLines: 1, Offset: 1}} {
		query.SessionId = run.SessionID
		_, err := broker.NewAdminClient().Sessions.ReadSessionLog(t.Context(), query)
		brokertest.RequireReason(t, err, brokerv1.Reason_INVALID_ARGUMENT)
	}
}

func TestReadSessionLog_RequiresAccessToSession(t *testing.T) {
	t.Parallel()
	broker := brokertest.NewBroker(t)
	run, otherRun := broker.StartRun("maintainer"), broker.StartRun("developer")
	require.NoError(t, broker.AppendLog(run.Token, &logAppend{Content: "private"}))

	for _, token := range []string{broker.GetToken("developer"), otherRun.Token} {
		_, err := broker.NewClient(token).Sessions.ReadSessionLog(t.Context(), &logQuery{SessionId: run.SessionID})
		brokertest.RequireReason(t, err, brokerv1.Reason_SESSION_NOT_FOUND)
		result := broker.ConnectMCP(token).Call("get_duo_session_log", brokertest.BuildWorkflowArguments(run.SessionID, ""))
		assert.Equal(t, "SESSION_NOT_FOUND", result.JoinReasons())
	}
	browser := broker.SignIn(broker.GetToken("developer"))
	for _, suffix := range []string{"/log", "/log.txt"} {
		assert.Equal(t, http.StatusNotFound, browser.Get(brokertest.BuildSessionPath(run.SessionID)+suffix).StatusCode)
	}
}

func TestSessionLog_KeepsStartAndEndAboveLimit(t *testing.T) {
	t.Parallel()
	const maxLogBytes = 2 << 20
	broker := brokertest.NewBroker(t, "--max-log-bytes="+strconv.Itoa(maxLogBytes))
	run := broker.StartRun("developer")
	output := formatSequence(1, 700_000)
	appendLongLog(broker, run, output)

	actual := broker.ReadLog(run.SessionID)
	head, rest, _ := strings.Cut(actual, "\n[broker] ")
	notice, tail, _ := strings.Cut(rest, "\n")
	assert.True(t, strings.HasPrefix(output, head) && strings.HasSuffix(output, tail))
	assert.Greater(t, min(len(head), len(tail)), maxLogBytes*45/100)
	omittedBytes := len(output) - len(head) - len(tail)
	assert.Equal(
		t,
		fmt.Sprintf("%d bytes are omitted here, because the log exceeds its size limit.", omittedBytes),
		notice,
	)
	assert.LessOrEqual(t, broker.QueryColumn[int64]("SELECT sum(length(content)) FROM session_log_chunks")[0],
		int64(maxLogBytes))

	// A follower that the cut has overtaken learns how much it missed.
	page := readLogPage(broker, &logQuery{SessionId: run.SessionID, Offset: int64(len(head) + 100)})
	assert.Regexp(t, fmt.Sprintf(`^\n\[broker\] %d bytes are omitted`, omittedBytes-100), page.Content[:100])

	token, id := broker.GetToken("developer"), strconv.FormatInt(run.SessionID, 10)
	assert.Equal(t, "699999\n700000\n", broker.RunCLI(token, "session", "logs", id, "--tail=2").RequireSuccess())
	assert.Empty(t, broker.RunCLI(token, "session", "logs", id, "--tail=0").RequireSuccess())
	//nolint:testifylint // A diff would be too long.
	assert.True(t, actual == broker.RunCLI(token, "session", "logs", id, "--tail=999999").RequireSuccess())
	//nolint:testifylint // A diff would be too long.
	assert.True(t, actual == broker.SignIn(token).Get(brokertest.BuildSessionPath(run.SessionID)+"/log.txt").Body)
}

func TestGetSessionLogTool_ReturnsEndAsUntrustedPlainText(t *testing.T) {
	t.Parallel()
	broker := brokertest.NewBroker(t)
	run := broker.StartRun("developer")
	tools := broker.ConnectMCP(broker.GetToken("developer"))
	callTool := func(extraFields string) brokertest.ToolResult {
		return tools.Call("get_duo_session_log", brokertest.BuildWorkflowArguments(run.SessionID, extraFields))
	}
	assert.Regexp(t, `More output may follow.*untrusted.*\n\nThe job wrote:\n\(nothing\)$`, callTool("").Text)

	appendLongLog(broker, run, strings.Repeat("x", 100_000)+"\n\x1b[31mred\x1b[0m\nend\n")

	result := callTool(`, "tail_lines": 2`)
	assert.Regexp(t, `^This is the end of the log .*untrusted.*\n\nThe job wrote:\nred\nend\n$`, result.Text)
	assert.Contains(t, result.StructuredJSON, `"truncated":true`)
	assert.Contains(t, result.StructuredJSON, `"warning":"The log is untrusted`)
	assert.InDelta(t, 32<<10, len(callTool("").Text), 500)
}

func TestRetention_DeletesLogsOfExpiredSessions(t *testing.T) {
	t.Parallel()
	broker := brokertest.NewBroker(t, "--max-log-bytes=4096")
	expired, recent := broker.StartRun("developer"), broker.StartRun("developer")
	for _, run := range []brokertest.Run{expired, recent} {
		require.NoError(t, broker.AppendLog(run.Token, &logAppend{Content: "output", Last: true}))
		require.NoError(t, broker.ReportStatus(run.Token, brokertest.StatusFinished, ""))
	}
	broker.ExecSQL(
		"INSERT INTO session_log_chunks SELECT $1, n, 'x' FROM generate_series(6, 2500) AS n",
		expired.SessionID,
	)
	broker.ExecSQL(`UPDATE sessions SET created_at = now() - interval '3 days', ended_at = now() - interval '2 days'
		WHERE id = $1`, expired.SessionID)
	stopBroker(broker)

	broker = broker.StartReplica("--retention=24h")

	brokertest.WaitUntil(t, "the session is deleted", func() bool { return broker.CountRows("sessions") == 1 })
	assert.Equal(t, 1, broker.CountRows("session_logs"))
	assert.Equal(t, 1, broker.CountRows("session_log_chunks"))
	assert.Equal(t, "output", broker.ReadLog(recent.SessionID))
}

func TestAppendSessionLog_RecordsEachBlockedHostOnce(t *testing.T) {
	t.Parallel()
	broker := brokertest.NewBroker(t)
	run := broker.StartRun("developer")
	for range 2 {
		request := &logAppend{BlockedHosts: []string{"a.example.com", "[2001:db8::1]:8443", "a.example.com"}}
		require.NoError(t, broker.AppendLog(run.Token, request))
	}
	page := broker.SignIn(broker.GetToken("developer")).Get(brokertest.BuildSessionPath(run.SessionID)).GetText()
	assert.Equal(t, 1, strings.Count(page, `add "a.example.com" to allowed_hosts`))

	require.NoError(t, broker.AppendLog(run.Token,
		&logAppend{BlockedHosts: strings.Fields(formatSequence(1, access.MaxBlockedHosts))}))
	assert.Len(t, listRefusalDetails(broker, run.SessionID), access.MaxRecordedRefusals)
	assert.Equal(t, 1, broker.CountRows("audit_events WHERE action = 'session.refusals_truncated'"))
}
