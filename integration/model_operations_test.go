package integration

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/broker/integration/brokertest"
	"example.com/broker/internal/gateway/modelproxy/modeltest"
)

func TestDoctor_ChecksModelProviders(t *testing.T) {
	t.Parallel()
	fixture := brokertest.NewModelFixture(t)
	runDoctor := func(env ...string) *brokertest.Process {
		return brokertest.StartCommand(t, slices.Concat(fixture.Deployment.Env, env), "doctor")
	}

	report := runDoctor().RequireSuccess()
	assert.Regexp(t, `ok +model provider anthropic +it accepts the key in BROKER_MODEL_KEY_FAKE`, report)
	assert.Regexp(t, `ok +model provider openai +it accepts the key in BROKER_MODEL_KEY_FAKE`, report)
	requests := fixture.Provider.ListRequests()
	require.Len(t, requests, 2)
	assert.Equal(t, []string{"/v1/models", "/v1/models"}, []string{requests[0].Path, requests[1].Path})

	// This server responds with the status in the first segment of the path.
	statusServer := httptest.NewServer(http.HandlerFunc(func(writer http.ResponseWriter, request *http.Request) {
		status, _ := strconv.Atoi(strings.Split(request.URL.Path, "/")[1])
		writer.Header().Set("Location", "/200/v1/models")
		writer.WriteHeader(status)
	}))
	defer statusServer.Close()
	var setup strings.Builder
	setup.WriteString("model_providers:\n")
	for _, provider := range []struct{ name, url, keySuffix string }{
		{"keyless", statusServer.URL + "/200", "UNSET"},
		{"redirecting", statusServer.URL + "/307", "FAKE"},
		{"restricted", statusServer.URL + "/403", "FAKE"},
		{"unlisted", statusServer.URL + "/404", "FAKE"},
		{"overloaded", statusServer.URL + "/529", "FAKE"},
		{"malformed", startKeyEchoServer(t), "FAKE"},
	} {
		fmt.Fprintf(&setup, "  - { name: %s, api: anthropic, url: %q, key_env: BROKER_MODEL_KEY_%s, "+
			"models: [{ name: large, input: 1, output: 1 }] }\n", provider.name, provider.url, provider.keySuffix)
	}
	fixture.ApplySetup(setup.String())

	const revokedKey = "sk-made-up-revoked-key"
	doctor := runDoctor("BROKER_MODEL_KEY_FAKE=" + revokedKey)
	doctor.RequireExitCode(brokertest.ExitFailure)
	report = doctor.Stdout.String()
	for _, expected := range []string{
		`failed +model provider openai +it rejects the key in BROKER_MODEL_KEY_FAKE`,
		`failed +model provider keyless +BROKER_MODEL_KEY_UNSET is not set`,
		`failed +model provider redirecting +its url responds with a redirect`,
		`failed +model provider malformed +.*malformed HTTP`,
		`warning +model provider restricted +the key is not verified.* 403`,
		`warning +model provider unlisted +the key is not verified.* 404`,
		`warning +model provider overloaded +the key is not verified.* 529`,
	} {
		assert.Regexp(t, expected, report)
	}
	assert.NotContains(t, report, revokedKey)
}

// startKeyEchoServer starts a server that responds with the X-Api-Key of a request in place of a status line, and
// returns its URL.
func startKeyEchoServer(t *testing.T) string {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(writer http.ResponseWriter, request *http.Request) {
		conn, _, err := http.NewResponseController(writer).Hijack()
		if assert.NoError(t, err) {
			_, _ = fmt.Fprintf(conn, "%s\r\n\r\n", request.Header.Get("X-Api-Key"))
			_ = conn.Close()
		}
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestMetrics_CountModelRequestsTokensAndCost(t *testing.T) {
	t.Parallel()
	fixture := brokertest.NewModelFixture(t, "--metrics-listen=127.0.0.1:0")
	run := fixture.StartRun("developer")

	for range 2 {
		require.Equal(t, http.StatusOK, sendMessage(fixture.Broker, run, streamMessageBody).StatusCode)
	}
	fixture.Provider.SetReply(modeltest.Reply{Status: http.StatusTooManyRequests})
	sendMessage(fixture.Broker, run, streamMessageBody)
	sendMessage(fixture.Broker, run, `{"model":"without-price"}`)

	actual := slices.DeleteFunc(strings.Split(scrapeMetrics(fixture.Broker), "\n"), func(line string) bool {
		return !strings.HasPrefix(line, "broker_model_")
	})
	assert.Equal(t, []string{
		`broker_model_cost_usd_total{provider="anthropic"} 0.0085`,
		`broker_model_requests_total{provider="anthropic",status="200"} 2`,
		`broker_model_requests_total{provider="anthropic",status="429"} 1`,
		`broker_model_tokens_total{provider="anthropic",type="cache_read"} 2000`,
		`broker_model_tokens_total{provider="anthropic",type="cache_write"} 400`,
		`broker_model_tokens_total{provider="anthropic",type="input"} 200`,
		`broker_model_tokens_total{provider="anthropic",type="output"} 100`,
	}, actual)
}
