package integration

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/integration/brokertest"
)

func TestRequestID_AppearsInResponseAndLog(t *testing.T) {
	t.Parallel()
	broker := brokertest.NewBroker(t)
	// sendRequestID sends an unauthenticated request, which is logged, and returns the request ID of the response.
	sendRequestID := func(requestID string) string {
		response := broker.SendRequest(http.MethodPost, startProcedure, "{}",
			"Content-Type", "application/json", "X-Request-Id", requestID)
		return response.Header.Get("X-Request-Id")
	}

	const validID = "from-the.proxy_1"
	assert.Equal(t, validID, sendRequestID(validID))
	broker.Process.WaitForStderr(`"reason":"UNAUTHENTICATED".*"request_id":"` + validID + `"`)

	for _, malformedID := range []string{"", `a"b c`, strings.Repeat("a", 65)} {
		generatedID := sendRequestID(malformedID)
		require.Regexp(t, `^[0-9a-f]{16}$`, generatedID)
		broker.Process.WaitForStderr(`"request_id":"` + generatedID + `"`)
	}
}

func TestMetrics_CountRequestsWithoutUserData(t *testing.T) {
	t.Parallel()
	broker := brokertest.NewBroker(t, "--metrics-listen=127.0.0.1:0")
	sessionID := broker.QueueSession("true")
	_, err := brokertest.OpenWatch(t.Context(), broker.NewClientAs("developer").Sessions, sessionID)
	require.NoError(t, err)
	_, err = startSessionAs(broker, "reporter", newCallerFlowRequest())
	brokertest.RequireReason(t, err, brokerv1.Reason_ROLE_TOO_LOW)
	paths := []string{"/made-up", "/broker.v1.SessionService/made-up", "/api/v4/projects/made-up", "/readyz"}
	for _, path := range paths {
		broker.SendRequest(http.MethodGet, path, "")
	}
	publicResponse := broker.SendRequest(http.MethodGet, "/metrics", "")
	assert.NotContains(t, publicResponse.Body, "broker_queue", "the public port does not serve metrics")

	var metrics string
	brokertest.WaitUntil(t, "the request to /readyz is recorded", func() bool {
		metrics = scrapeMetrics(broker)
		return strings.Contains(metrics, `route="GET /readyz"`)
	})
	for _, expectedLine := range []string{
		`broker_sessions_started_total{runner="worker",source="rpc"} 1`,
		`broker_refusals_total{reason="ROLE_TOO_LOW"} 1`,
		`broker_request_duration_seconds_count{route="` + startProcedure + `"} 2`,
		`broker_queue_depth{runner="worker"} 1`,
		`broker_queue_depth{runner="gitlab_ci"} 0`,
		`broker_db_connections_max 4`,
		`broker_waits_open 1`,
	} {
		assert.Contains(t, metrics, expectedLine+"\n")
	}
	assert.Regexp(t, `broker_queue_oldest_seconds\{runner="worker"\} \d+\.\d`, metrics)
	assert.NotRegexp(t, `made-up|developer|reporter|acme`, metrics, "no label contains a path, a user or a project")
}

func TestTraces_AreExportedWithoutUserData(t *testing.T) {
	t.Parallel()
	collectorVariable, traces := startTraceCollector(t)
	const serviceName = "named-by-variable"
	broker := brokertest.NewDeployment(t, []string{collectorVariable, "OTEL_SERVICE_NAME=" + serviceName}).StartReplica(t)
	broker.ApplySetup(brokertest.BaseSetup)

	// The header and the log have the trace ID in hex, and OTLP has its bytes.
	traceIDHex, traceIDBytes := strings.Repeat("41", 16), strings.Repeat("A", 16)
	const body = `{"project": "` + brokertest.ShopPath + `", "goal": "A private goal."}`
	broker.SendRequest(http.MethodPost, startProcedure+"?private=query", body,
		"Authorization", "Bearer "+broker.GetToken("reporter"),
		"Content-Type", "application/json",
		"Traceparent", "00-"+traceIDHex+"-4242424242424242-01")
	stopBroker(broker) // Flushes the traces.

	assert.Contains(t, broker.Process.Stderr.String(), `"trace_id":"`+traceIDHex)
	for _, expected := range []string{serviceName, startProcedure, "ROLE_TOO_LOW", "Postgres, in a batch", traceIDBytes} {
		assert.Contains(t, traces.String(), expected)
	}
	assert.NotRegexp(t, `private|brk_|reporter|acme|`+brokertest.AdminToken, traces.String())

	t.Run("OTLP over gRPC is rejected", func(t *testing.T) {
		env := append(slices.Clone(broker.Deployment.Env), "OTEL_EXPORTER_OTLP_PROTOCOL=grpc")
		stderr := brokertest.StartCommand(t, env, "serve").RequireExitCode(brokertest.ExitFailure)
		assert.Contains(t, stderr, "OTLP over HTTP")
	})
}
