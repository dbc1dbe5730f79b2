package integration

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/broker/integration/brokertest"
	"example.com/broker/internal/gateway/modelproxy"
	"example.com/broker/internal/gateway/modelproxy/modeltest"
)

const (
	messagesPath      = "/models/anthropic/v1/messages"
	plainMessageBody  = `{"model":"large-1","max_tokens":1000}`
	streamMessageBody = `{"model":"large-1","max_tokens":1000,"stream":true}`
)

// providerError is an error in the format of a model provider.
type providerError struct {
	Type  string
	Error struct{ Type, Code, Message string }
}

// sendMessage posts body to the Messages API of the provider anthropic, with the token of run.
func sendMessage(broker *brokertest.Broker, run brokertest.Run, body string) brokertest.Response {
	broker.T.Helper()
	return broker.SendRequest(http.MethodPost, messagesPath, body, "X-Api-Key", run.Token)
}

// requireProviderError asserts that response is an error with expectedStatus and expectedCode, and returns its message.
func requireProviderError(t *testing.T, response brokertest.Response, expectedStatus int, expectedCode string) string {
	t.Helper()
	require.Equal(t, expectedStatus, response.StatusCode, response.Body)
	body := brokertest.DecodeJSON[providerError](t, response.Body)
	require.Equal(t, expectedCode, body.Error.Code, response.Body)
	return body.Error.Message
}

// openMessageStream starts a stream for run, and returns it after it has delivered the last chunk of the default text.
func openMessageStream(broker *brokertest.Broker, run brokertest.Run) io.ReadCloser {
	t := broker.T
	t.Helper()
	request, err := http.NewRequestWithContext(
		t.Context(), http.MethodPost, broker.URL+messagesPath, strings.NewReader(streamMessageBody))
	require.NoError(t, err)
	request.Header.Set("Authorization", "Bearer "+run.Token)
	response, err := brokertest.HTTPClient.Do(request)
	require.NoError(t, err)
	t.Cleanup(func() { _ = response.Body.Close() })
	require.Equal(t, http.StatusOK, response.StatusCode)
	reader := bufio.NewReader(response.Body)
	for line := ""; !strings.Contains(line, ", world."); {
		line, err = reader.ReadString('\n')
		require.NoError(t, err)
	}
	return struct {
		io.Reader
		io.Closer
	}{reader, response.Body}
}

// pauseReplies makes provider withhold the end of each default reply until resume is called.
func pauseReplies(provider *modeltest.Provider) (resume func()) {
	resumed := make(chan struct{})
	reply := modeltest.DefaultReply
	reply.Resume = resumed
	provider.SetReply(reply)
	return func() { close(resumed) }
}

func TestModelGateway_ForwardsRequestUnchanged(t *testing.T) {
	t.Parallel()
	fixture := brokertest.NewModelFixture(t)
	run := fixture.StartRun("developer")
	reply := modeltest.DefaultReply
	reply.Compress, reply.Header = true, http.Header{"Request-Id": {"req_1"}, "Set-Cookie": {"a=b"}}
	fixture.Provider.SetReply(reply)
	const body = "{ \"future\": [1.0, \"\\u00e9<\"],\n\"model\":\"large-1\",\"stream\":true }\n"

	response := fixture.SendRequest(http.MethodPost, messagesPath+"?beta=true&x=%2F;y", body,
		"Authorization", "Bearer "+run.Token, "Anthropic-Beta", "one,two", "X-Future", "value",
		"Accept-Encoding", "br, zstd", "Openai-Project", "another")

	require.Equal(t, http.StatusOK, response.StatusCode, response.Body)
	assert.Contains(t, response.Body, "event: message_stop")
	assert.Equal(t, "req_1", response.Header.Get("Request-Id"))
	assert.Empty(t, response.Header.Get("Set-Cookie"))
	received := fixture.Provider.ListRequests()[0]
	assert.Equal(t, body, string(received.Body)) //nolint:testifylint // The bytes must be equal, and not only the JSON.
	assert.Equal(t, "beta=true&x=%2F;y", received.Query)
	assert.Equal(t, "one,two", received.Header.Get("Anthropic-Beta"))
	assert.Equal(t, "value", received.Header.Get("X-Future"))
	assert.Empty(t, received.Header.Get("Openai-Project"))
	assert.NotContains(t, fmt.Sprint(received.Header), run.Token)
	fixture.AssertChargedReplies(run.SessionID, 1)
	assert.NotContains(t, strings.Join(fixture.DumpDatabase(), "\n"), "world")
}

func TestModelGateway_StreamOutlastsClientTimeout(t *testing.T) {
	t.Parallel()
	fixture := brokertest.NewModelFixture(t, "--client-timeout=1s", "--heartbeat-timeout=2s")
	run := fixture.StartRun("developer")
	resume := pauseReplies(fixture.Provider)
	stream := openMessageStream(fixture.Broker, run)
	firstExpiry := fixture.QueryColumn[string]("SELECT (expires_at + interval '2s')::text FROM model_reservations")[0]
	brokertest.WaitUntil(t, "the reservation has outlasted two leases", func() bool {
		return fixture.QueryColumn[bool]("SELECT now() > $1::text::timestamptz", firstExpiry)[0]
	})

	resume()

	rest, err := io.ReadAll(stream)
	require.NoError(t, err)
	assert.Contains(t, string(rest), "message_stop")
	fixture.AssertChargedReplies(run.SessionID, 1)
}

func TestModelGateway_AcceptsBodyUpToLimit(t *testing.T) {
	t.Parallel()
	fixture := brokertest.NewModelFixture(t)
	run := fixture.StartRun("developer")
	const prefix, suffix = `{"model":"large-1","system":"`, `"}`
	largestBody := prefix + strings.Repeat("a", modelproxy.MaxRequestBytes-len(prefix+suffix)) + suffix
	sendChunked := func(body string) int {
		request, err := http.NewRequestWithContext(
			t.Context(), http.MethodPost, fixture.URL+messagesPath, io.MultiReader(strings.NewReader(body)))
		require.NoError(t, err)
		response, err := brokertest.HeaderTransport{"X-Api-Key", run.Token}.RoundTrip(request)
		require.NoError(t, err)
		defer response.Body.Close()
		return response.StatusCode
	}

	assert.Equal(t, http.StatusOK, sendMessage(fixture.Broker, run, largestBody).StatusCode)
	assert.Equal(t, http.StatusOK, sendChunked(largestBody))
	assert.Equal(t, http.StatusRequestEntityTooLarge, sendChunked(largestBody+" "))
	response := fixture.SendRequest(http.MethodPost, messagesPath, largestBody+" ", "X-Api-Key", run.Token)
	assert.Contains(
		t,
		requireProviderError(t, response, http.StatusRequestEntityTooLarge, "INVALID_ARGUMENT"),
		"33554432",
	)
}

func TestModelGateway_RefusesBeforeReachingProvider(t *testing.T) {
	t.Parallel()
	fixture := brokertest.NewModelFixture(t)
	run := fixture.StartRun("developer")
	const webSearchBody = `{"model":"large-1","tools":[{"type":"web_search_20250305"}]}`
	testCases := []struct {
		method, path, body string
		expectedStatus     int
		expectedCode       string
	}{
		{http.MethodPost, "/models/openai/v1/responses", plainMessageBody, 403, "MODEL_NOT_ALLOWED"},
		{http.MethodPost, messagesPath, `{"model":"small"}`, 403, "MODEL_NOT_ALLOWED"},
		{http.MethodPost, messagesPath, webSearchBody, 403, "HOST_NOT_ALLOWED"},
		{http.MethodPost, messagesPath, `{"model":"small","model":"large-1"}`, 400, "INVALID_ARGUMENT"},
		{http.MethodGet, messagesPath, "", 403, "OUTSIDE_SESSION_SCOPE"},
		{http.MethodPost, messagesPath + "/batches", plainMessageBody, 403, "OUTSIDE_SESSION_SCOPE"},
		{http.MethodPost, messagesPath + "/../files", plainMessageBody, 403, "OUTSIDE_SESSION_SCOPE"},
		{http.MethodPost, "/models/anthropic/v1/chat/completions", plainMessageBody, 403, "OUTSIDE_SESSION_SCOPE"},
	}
	for _, testCase := range testCases {
		response := fixture.SendRequest(testCase.method, testCase.path, testCase.body, "X-Api-Key", run.Token)
		requireProviderError(t, response, testCase.expectedStatus, testCase.expectedCode)
		assert.Equal(t, "false", response.Header.Get("X-Should-Retry"))
	}
	assert.Empty(t, fixture.Provider.ListRequests())

	fixture.ApplySetup(brokertest.BuildModelFlowSetup(`model_provider: anthropic, allowed_hosts: ["*"]`))
	assert.Equal(t, http.StatusOK, sendMessage(fixture.Broker, run, webSearchBody).StatusCode)
}

func TestModelGateway_PassesProviderErrorsWithoutKeyOrCharge(t *testing.T) {
	t.Parallel()
	fixture := brokertest.NewModelFixture(t)
	run := fixture.StartRun("developer")

	fixture.Provider.SetReply(modeltest.Reply{
		Status: http.StatusTooManyRequests, ErrorMessage: "Slow down, " + modeltest.Key,
		Header: http.Header{"Retry-After": {"7"}, "X-Echo": {modeltest.Key}},
	})
	response := sendMessage(fixture.Broker, run, plainMessageBody)
	assert.Equal(t, "Slow down, [MASKED]", requireProviderError(t, response, http.StatusTooManyRequests, ""))
	assert.Equal(t, "7", response.Header.Get("Retry-After"))
	assert.Equal(t, "[MASKED]", response.Header.Get("X-Echo"))

	for status, expected := range map[int]string{
		http.StatusUnauthorized:      "rejects the key in BROKER_MODEL_KEY_FAKE",
		http.StatusTemporaryRedirect: "responds with a redirect",
	} {
		fixture.Provider.SetReply(modeltest.Reply{Status: status, ErrorMessage: "Bad key " + modeltest.Key[:12]})
		response = sendMessage(fixture.Broker, run, plainMessageBody)
		assert.Contains(t, requireProviderError(t, response, 503, "DEPENDENCY_UNAVAILABLE"), expected)
		assert.Equal(t, "false", response.Header.Get("X-Should-Retry"))
		assert.NotContains(t, response.Body, modeltest.Key[:12])
	}

	closedServer := httptest.NewServer(nil)
	closedServer.Close()
	fixture.ApplySetup(brokertest.BuildModelProviderSetup(closedServer.URL))
	requireProviderError(t, sendMessage(fixture.Broker, run, plainMessageBody), 503, "DEPENDENCY_UNAVAILABLE")

	fixture.AssertChargedReplies(run.SessionID, 0)
	assert.NotContains(t, fixture.Process.Stderr.String(), modeltest.Key)
}

func TestModelGateway_LostAccessEndsStreamAndRefusesNextRequest(t *testing.T) {
	t.Parallel()
	for expectedCode, removeAccess := range map[string]func(*brokertest.Broker, brokertest.Run){
		"UNAUTHENTICATED": func(broker *brokertest.Broker, run brokertest.Run) {
			require.NoError(broker.T, broker.CancelSession(broker.NewClientAs("developer"), run.SessionID))
		},
		"HALTED": func(broker *brokertest.Broker, _ brokertest.Run) {
			broker.RunCLI(brokertest.AdminToken, "halt", "--flow", brokertest.CallerFlow).RequireSuccess()
		},
		"ROLE_TOO_LOW": func(broker *brokertest.Broker, _ brokertest.Run) {
			broker.ApplySetup(brokertest.BuildDeveloperRoleSetup("reporter"))
		},
	} {
		t.Run(expectedCode, func(t *testing.T) {
			t.Parallel()
			fixture := brokertest.NewModelFixture(t)
			run := fixture.StartRun("developer")
			pauseReplies(fixture.Provider)
			stream := openMessageStream(fixture.Broker, run)

			removeAccess(fixture.StartReplica(), run)

			assert.Contains(t, sendMessage(fixture.Broker, run, plainMessageBody).Body, expectedCode)
			rest, err := io.ReadAll(stream)
			require.NoError(t, err)
			assert.Regexp(t, `event: error\ndata: .*`+expectedCode, string(rest))
			assert.Len(t, fixture.Provider.ListRequests(), 1)
			assert.Equal(t, 1, fixture.CountRows("model_requests WHERE is_estimate AND cache_read_tokens = 1000"))
		})
	}
}

func TestModelGateway_ChargesInterruptedResponses(t *testing.T) {
	t.Parallel()
	fixture := brokertest.NewModelFixture(t, "--heartbeat-timeout=2s")
	waitForCharge := func(run brokertest.Run) (isEstimate bool, outputTokens int64) {
		condition := fmt.Sprintf("model_requests WHERE session_id = %d", run.SessionID)
		brokertest.WaitUntil(t, "the request is charged", func() bool { return fixture.CountRows(condition) == 1 })
		return fixture.CountRows(condition+" AND is_estimate") == 1, fixture.GetSession(run.SessionID).Usage.OutputTokens
	}

	// A job that disconnects just before the usage is charged exactly.
	run, resume := fixture.StartRun("developer"), pauseReplies(fixture.Provider)
	require.NoError(t, openMessageStream(fixture.Broker, run).Close())
	resume()
	isEstimate, outputTokens := waitForCharge(run)
	assert.False(t, isEstimate)
	assert.Equal(t, modeltest.DefaultReply.Usage.Output, outputTokens)

	// If the provider goes on, the broker cancels the request and estimates.
	run, _ = fixture.StartRun("developer"), pauseReplies(fixture.Provider)
	require.NoError(t, openMessageStream(fixture.Broker, run).Close())
	isEstimate, outputTokens = waitForCharge(run)
	assert.True(t, isEstimate)
	assert.GreaterOrEqual(t, outputTokens, int64(300))

	// A stream that the provider cuts also fails for the job.
	run = fixture.StartRun("developer")
	fixture.Provider.SetReply(modeltest.Reply{Chunks: []string{strings.Repeat("a", 900), ", world."}, Abort: true})
	_, err := io.ReadAll(openMessageStream(fixture.Broker, run))
	require.ErrorIs(t, err, io.ErrUnexpectedEOF)
	isEstimate, outputTokens = waitForCharge(run)
	assert.True(t, isEstimate)
	assert.Greater(t, outputTokens, int64(300))

	// The reservation of a replica that dies is charged in full.
	run, _ = fixture.StartRun("developer"), pauseReplies(fixture.Provider)
	replica := fixture.StartReplica()
	openMessageStream(replica, run)
	replica.Process.Kill()
	isEstimate, outputTokens = waitForCharge(run)
	assert.True(t, isEstimate)
	assert.EqualValues(t, 1000, outputTokens)
	assert.Zero(t, fixture.CountRows("model_reservations"))
}

func TestWorkerJob_ReachesModelWithoutProviderKey(t *testing.T) {
	t.Parallel()
	fixture := brokertest.NewModelFixture(t)
	fixture.StartWorker()
	for provider, script := range map[string]string{
		"anthropic": `curl -s -H "Authorization: Bearer $ANTHROPIC_AUTH_TOKEN" "$ANTHROPIC_BASE_URL/v1/messages"`,
		"openai":    `curl -s -H "Authorization: Bearer $OPENAI_API_KEY" "$OPENAI_BASE_URL/responses"`,
	} {
		fixture.ApplySetup(brokertest.BuildWorkerFlowSetup(evalGoalCommand + ", model_provider: " + provider))
		sessionID := fixture.QueueSession("env; " + script + " -d '" + plainMessageBody + "'")

		output := fixture.WaitForStatus(sessionID, brokertest.StatusFinished).Message

		assert.Contains(t, output, brokertest.DefaultReplyText)
		assert.NotContains(t, output, modeltest.Key)
		fixture.AssertChargedReplies(sessionID, 1)
	}
}
