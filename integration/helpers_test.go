package integration

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"connectrpc.com/connect/v2/connecthttp"
	"github.com/golang-jwt/jwt/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/broker/client"
	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/gen/broker/v1/brokerv1connect"
	"example.com/broker/integration/brokertest"
)

// This file has the helpers that several test files of this package use, and that no other package needs.

const (
	startProcedure = brokerv1connect.SessionServiceStartSessionProcedure
	applyProcedure = brokerv1connect.AdminServiceApplyProcedure
	mebibyte       = 1 << 20
)

// startSessionAs sends request as the user or service callerName.
func startSessionAs(
	broker *brokertest.Broker, callerName string, request *brokerv1.StartSessionRequest,
) (*brokerv1.StartSessionResponse, error) {
	return broker.NewClientAs(callerName).Sessions.StartSession(broker.Context(), request)
}

// startDelegatedSession starts flow as the service serviceName, on behalf of the user developer.
func startDelegatedSession(broker *brokertest.Broker, serviceName, flow string) *brokerv1.StartSessionResponse {
	broker.T.Helper()
	request := brokertest.NewStartRequest(flow, "Fix it.")
	request.OnBehalfOf = "developer"
	response, err := startSessionAs(broker, serviceName, request)
	require.NoError(broker.T, err)
	return response
}

// newCallerFlowRequest returns a request that starts the caller flow.
func newCallerFlowRequest() *brokerv1.StartSessionRequest {
	return brokertest.NewStartRequest(brokertest.CallerFlow, "Fix it.")
}

// applyHalt sends request as the admin.
func applyHalt(broker *brokertest.Broker, request *brokerv1.HaltRequest) {
	broker.T.Helper()
	_, err := broker.NewAdminClient().Admin.Halt(broker.Context(), request)
	require.NoError(broker.T, err)
}

// revokeTokens sends request as the admin.
func revokeTokens(broker *brokertest.Broker, request *brokerv1.RevokeTokensRequest) {
	broker.T.Helper()
	_, err := broker.NewAdminClient().Admin.RevokeTokens(broker.Context(), request)
	require.NoError(broker.T, err)
}

// stopBroker sends SIGTERM to broker and waits for exit code 0.
func stopBroker(broker *brokertest.Broker) {
	broker.T.Helper()
	broker.Process.Terminate()
	broker.Process.RequireSuccess()
}

// sessionClaims has the claims of a session token.
type sessionClaims struct {
	jwt.RegisteredClaims
	Scope       string `json:"scope"`
	ProjectID   int64  `json:"project_id"`
	AccessLevel int    `json:"access_level"`
}

// parseSessionClaims decodes the session token without verifying it.
func parseSessionClaims(t *testing.T, token string) sessionClaims {
	t.Helper()
	var claims sessionClaims
	_, _, err := jwt.NewParser().ParseUnverified(token, &claims)
	assert.NoError(t, err)
	return claims
}

// fetchWorkflowServiceToken returns the token for the Duo Workflow Service from the connection config of run.
func fetchWorkflowServiceToken(broker *brokertest.Broker, run brokertest.Run) string {
	broker.T.Helper()
	response := broker.SendRequest(http.MethodGet, "/connection-config", "", "Authorization", "Bearer "+run.Token)
	require.Equal(broker.T, http.StatusOK, response.StatusCode, response.Body)
	config := brokertest.DecodeJSON[struct {
		Service struct{ Headers map[string]string }
	}](broker.T, response.Body)
	token, found := strings.CutPrefix(config.Service.Headers["authorization"], "Bearer ")
	require.True(broker.T, found, "the connection config has no bearer token")
	return token
}

// scrapeMetrics returns the metrics of broker, which must have been started with --metrics-listen.
func scrapeMetrics(broker *brokertest.Broker) string {
	broker.T.Helper()
	address := broker.Process.WaitForStderr(`"serving metrics","address":"([^"]+)"`)
	metricsServer := &brokertest.Broker{T: broker.T, URL: "http://" + address}
	return metricsServer.SendRequest(http.MethodGet, "/metrics", "").Body
}

// startTraceCollector starts an OTLP collector. It returns the environment variable that makes a broker export to it,
// and the buffer that receives the request bodies.
func startTraceCollector(t *testing.T) (variable string, traces *brokertest.OutputBuffer) {
	t.Helper()
	traces = &brokertest.OutputBuffer{}
	collector := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
		assert.Equal(t, "/v1/traces", request.URL.Path)
		_, _ = io.Copy(traces, request.Body)
	}))
	t.Cleanup(collector.Close)
	return "OTEL_EXPORTER_OTLP_ENDPOINT=" + collector.URL, traces
}

// newH2CTransport returns a transport that uses HTTP/2 without TLS.
func newH2CTransport(t *testing.T) *http.Transport {
	transport := &http.Transport{Protocols: &http.Protocols{}}
	transport.Protocols.SetUnencryptedHTTP2(true)
	t.Cleanup(transport.CloseIdleConnections)
	return transport
}

// newHTTP2Client returns a client with options that calls as the user username, over its own HTTP/2 connections.
func newHTTP2Client(
	broker *brokertest.Broker, username string, options ...connecthttp.Option,
) brokerv1connect.SessionServiceClient {
	httpClient := &http.Client{Transport: newH2CTransport(broker.T)}
	return client.New(httpClient, broker.URL, broker.GetToken(username), options...).Sessions
}

// dialBroker opens a TCP connection to broker, on which a test writes HTTP/1.1 by hand.
func dialBroker(broker *brokertest.Broker) net.Conn {
	t := broker.T
	t.Helper()
	conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", strings.TrimPrefix(broker.URL, "http://"))
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	require.NoError(t, conn.SetDeadline(time.Now().Add(brokertest.WaitTimeout)))
	return conn
}

// beginUpload sends the headers of a JSON POST to path, and returns the connection, to which the test writes the body.
// framingHeader is a Content-Length or Transfer-Encoding header line.
func beginUpload(broker *brokertest.Broker, path, token, framingHeader string) net.Conn {
	broker.T.Helper()
	conn := dialBroker(broker)
	fmt.Fprintf(conn, "POST %s HTTP/1.1\r\nHost: broker\r\n", path)
	fmt.Fprintf(conn, "Authorization: Bearer %s\r\nContent-Type: application/json\r\n%s\r\n\r\n", token, framingHeader)
	return conn
}

// readUploadResponse reads an HTTP response from conn. It ignores an error in reading the body, because the broker can
// reset a connection whose request it has not read to the end.
func readUploadResponse(t *testing.T, conn net.Conn) brokertest.Response {
	t.Helper()
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	require.NoError(t, err)
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return brokertest.Response{StatusCode: response.StatusCode, Header: response.Header, Body: string(body)}
}

// assertReady asserts that both the HTTP readiness probe and the gRPC health check of broker succeed.
func assertReady(broker *brokertest.Broker) {
	broker.T.Helper()
	assert.Equal(broker.T, http.StatusOK, broker.SendRequest(http.MethodGet, "/readyz", "").StatusCode)
	health := broker.SendRequest(
		http.MethodPost,
		"/grpc.health.v1.Health/Check",
		"{}",
		"Content-Type",
		"application/json",
	)
	assert.Contains(broker.T, health.Body, `"SERVING`)
}
