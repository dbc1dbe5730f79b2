package integration

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"connectrpc.com/connect/v2/connecthttp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/integration/brokertest"
)

const bodyTooLargeGuidance = "larger than the limit"

func TestBodyLimit_RefusesOversizedBodies(t *testing.T) {
	t.Parallel()
	broker := brokertest.NewBroker(t)
	token := broker.GetToken("developer")

	for protocol, options := range map[string][]connecthttp.Option{
		"Connect":           nil,
		"gRPC":              {connecthttp.WithGRPC()},
		"gRPC-Web":          {connecthttp.WithGRPCWeb()},
		"Connect with gzip": {connecthttp.WithSendGzip()},
		"gRPC with gzip":    {connecthttp.WithGRPC(), connecthttp.WithSendGzip()},
	} {
		t.Run(protocol, func(t *testing.T) {
			sessions := newHTTP2Client(broker.ForTest(t), "developer", options...)
			startWithGoalSize := func(byteCount int) error {
				request := brokertest.NewStartRequest(brokertest.CallerFlow, strings.Repeat("g", byteCount))
				return brokertest.DiscardResult(sessions.StartSession(t.Context(), request))
			}
			refusal := brokertest.RequireReason(t, startWithGoalSize(8*mebibyte), brokerv1.Reason_INVALID_ARGUMENT)
			assert.Contains(t, refusal.Guidance, bodyTooLargeGuidance)
			assert.Contains(t, refusal.Guidance, "started nothing")
			assert.NoError(t, startWithGoalSize(65_536))
		})
	}

	t.Run("infinite body", func(t *testing.T) {
		for _, path := range []string{startProcedure, "/mcp"} {
			conn := beginUpload(broker.ForTest(t), path, token, "Transfer-Encoding: chunked")
			go writeChunksUntilError(conn)
			assert.Contains(t, readUploadResponse(t, conn).Body, bodyTooLargeGuidance, path)
		}
	})

	t.Run("gzip bomb", func(t *testing.T) {
		broker := broker.ForTest(t)
		body := buildGzipBomb(t)
		response := broker.SendRequest(http.MethodPost, startProcedure, body,
			"Authorization", "Bearer "+token, "Content-Type", "application/json", "Content-Encoding", "gzip")
		assert.Contains(t, response.Body, bodyTooLargeGuidance)
		assert.Equal(t, http.StatusUnsupportedMediaType, broker.PostMCP(token, body, "Content-Encoding", "gzip").StatusCode)
	})
}

// writeChunksUntilError writes HTTP chunks of 4096 spaces to conn until a write fails.
func writeChunksUntilError(conn net.Conn) {
	for {
		if _, err := fmt.Fprintf(conn, "1000\r\n%4096s\r\n", ""); err != nil {
			return
		}
	}
}

// buildGzipBomb returns 8 MiB of zeros, compressed. Its checksum is wrong, which a broker would report only if it
// decompressed all of it.
func buildGzipBomb(t *testing.T) string {
	t.Helper()
	var buffer bytes.Buffer
	writer := gzip.NewWriter(&buffer)
	_, err := writer.Write(make([]byte, 8*mebibyte))
	require.NoError(t, err)
	require.NoError(t, writer.Close())
	lastChecksumIndex := buffer.Len() - 5 // The checksum precedes the 4-byte size.
	buffer.Bytes()[lastChecksumIndex]++
	return buffer.String()
}

func TestBodyLimit_RefusesDeeplyNestedJSON(t *testing.T) {
	t.Parallel()
	broker := brokertest.NewBroker(t)
	token := broker.GetToken("developer")
	const depth = 5000
	nestedJSON := `{"goal":` + strings.Repeat("[", depth) + strings.Repeat("]", depth) + "}"

	response := broker.SendRequest(http.MethodPost, startProcedure, nestedJSON,
		"Authorization", "Bearer "+token, "Content-Type", "application/json")
	assert.Contains(t, response.Body, "is not valid JSON")

	response = broker.PostMCP(token, brokertest.BuildToolCall("start_duo_session", nestedJSON))
	assert.Contains(t, response.Body, "nests deeper")

	// Some MCP clients send the arguments as a string that contains JSON.
	response = broker.PostMCP(token, brokertest.BuildToolCall("start_duo_session", strconv.Quote(nestedJSON)))
	assert.Contains(t, response.Body, "nest deeper")

	bracketsInString := `{"project_id": "7", "goal": "\"` + strings.Repeat("[", depth) + `"}`
	result := broker.ConnectMCP(token).Call("start_duo_session", bracketsInString)
	assert.False(t, result.IsError, "brackets in a string do not count as nesting")
}

func TestBodyLimit_BoundsTotalMemoryOfLargeBodies(t *testing.T) {
	t.Parallel()
	broker := brokertest.NewBroker(t)
	sendLargeRequest := func() error {
		request := brokertest.NewStartRequest(brokertest.CallerFlow, strings.Repeat("g", 60_000))
		request.ValidateOnly = true
		return brokertest.DiscardResult(startSessionAs(broker, "developer", request))
	}

	sessionID := broker.StartRun("developer").SessionID
	gzipClient := newHTTP2Client(broker, "developer", connecthttp.WithGRPC(), connecthttp.WithSendGzip())
	for range 20 {
		_, err := brokertest.OpenWatch(t.Context(), gzipClient, sessionID)
		require.NoError(t, err, "an open stream holds no memory reservation")
	}

	// Each incomplete upload reserves 1 MiB.
	var incompleteUploads []net.Conn
	for range 16 {
		conn := beginUpload(broker, startProcedure, broker.GetToken("developer"), fmt.Sprint("Content-Length: ", mebibyte))
		fmt.Fprint(conn, strings.Repeat(" ", 32<<10))
		incompleteUploads = append(incompleteUploads, conn)
	}
	var err error
	brokertest.WaitUntil(t, "the memory limit is reached", func() bool {
		err = sendLargeRequest()
		return err != nil
	})
	brokertest.RequireReason(t, err, brokerv1.Reason_DEPENDENCY_UNAVAILABLE)
	broker.StartRun("developer") // A small body needs no reservation.

	require.NoError(t, incompleteUploads[0].Close())
	brokertest.WaitUntil(t, "a large body is accepted again", func() bool { return sendLargeRequest() == nil })
}

func TestMaxWaits_LimitsStreamsAndLongPolls(t *testing.T) {
	t.Parallel()
	broker := brokertest.NewBroker(t, "--max-waits=3", "--max-waits-per-caller=2", "--max-requests=2")
	sessionID := broker.StartRun("developer").SessionID
	openWatchAs := func(ctx context.Context, username string) error {
		return brokertest.DiscardResult(brokertest.OpenWatch(ctx, broker.NewClientAs(username).Sessions, sessionID))
	}
	firstWatchCtx, closeFirstWatch := context.WithCancel(t.Context())
	defer closeFirstWatch()

	// The developer reaches the limit per caller.
	require.NoError(t, openWatchAs(firstWatchCtx, "developer"))
	require.NoError(t, openWatchAs(t.Context(), "developer"))
	brokertest.RequireReason(t, openWatchAs(t.Context(), "developer"), brokerv1.Reason_RATE_LIMITED)
	tools := broker.ConnectMCP(broker.GetToken("developer"))
	result := tools.Call("get_duo_session", brokertest.BuildWorkflowArguments(sessionID, `, "wait_seconds": 5`))
	assert.Equal(t, "RATE_LIMITED", result.Error.Reason)

	// The maintainer reaches the limit of the replica.
	require.NoError(t, openWatchAs(t.Context(), "maintainer"))
	brokertest.RequireReason(t, openWatchAs(t.Context(), "maintainer"), brokerv1.Reason_DEPENDENCY_UNAVAILABLE)
	worker := broker.NewClientAs("worker-service")
	_, err := worker.Runs.ClaimSession(t.Context(), &brokerv1.ClaimSessionRequest{WaitSeconds: 5})
	brokertest.RequireReason(t, err, brokerv1.Reason_DEPENDENCY_UNAVAILABLE)

	broker.GetSession(sessionID) // Open streams do not count toward --max-requests.

	closeFirstWatch()
	brokertest.WaitUntil(t, "the slot of the closed stream is released", func() bool {
		return openWatchAs(t.Context(), "developer") == nil
	})
}

func TestMaxRequests_ShedsExcessLoadInEachProtocol(t *testing.T) {
	t.Parallel()
	const maxRequests, callerCount = 8, 80
	broker := brokertest.NewBroker(t, fmt.Sprint("--max-requests=", maxRequests))
	developer := broker.NewClientAs("developer")

	// While the table is locked, the admitted requests cannot finish, and all others are refused.
	lockConn := brokertest.HoldLock(t, broker.Deployment.DatabaseURL, "BEGIN; LOCK TABLE session_counts")
	results := make(chan error, callerCount)
	for range callerCount {
		go func() {
			results <- brokertest.DiscardResult(developer.Sessions.StartSession(t.Context(), newCallerFlowRequest()))
		}()
	}
	for range callerCount - maxRequests {
		refusal := brokertest.RequireReason(t, <-results, brokerv1.Reason_DEPENDENCY_UNAVAILABLE)
		assert.Contains(t, refusal.Guidance, "too busy")
		assert.Equal(t, time.Second, refusal.RetryAfter)
	}

	t.Run("RPCs are refused", func(t *testing.T) {
		protocols := []connecthttp.Option{connecthttp.WithGRPC(), connecthttp.WithGRPCWeb(), connecthttp.WithProtoJSON()}
		for _, protocol := range protocols {
			sessions := newHTTP2Client(broker.ForTest(t), "developer", protocol)
			_, err := sessions.StartSession(t.Context(), newCallerFlowRequest())
			brokertest.RequireReason(t, err, brokerv1.Reason_DEPENDENCY_UNAVAILABLE)
			_, err = brokertest.OpenWatch(t.Context(), sessions, 1)
			brokertest.RequireReason(t, err, brokerv1.Reason_DEPENDENCY_UNAVAILABLE)
		}
	})
	t.Run("HTTP requests are refused", func(t *testing.T) {
		for _, path := range []string{"/mcp", "/oauth/introspect", "/git/acme/web/shop.git/git-upload-pack"} {
			response := broker.ForTest(t).SendRequest(http.MethodPost, path, "")
			assert.Equal(t, http.StatusServiceUnavailable, response.StatusCode, path)
			assert.Equal(t, "1", response.Header.Get("Retry-After"), path)
			assert.Contains(t, response.Body, "DEPENDENCY_UNAVAILABLE", path)
		}
	})
	t.Run("health checks are served", func(t *testing.T) {
		broker := broker.ForTest(t)
		assert.Equal(t, http.StatusOK, broker.SendRequest(http.MethodGet, "/healthz", "").StatusCode)
		assertReady(broker)
	})

	_, err := lockConn.Exec(t.Context(), "ROLLBACK")
	require.NoError(t, err)
	for range maxRequests {
		assert.NoError(t, <-results)
	}
	assert.Equal(t, maxRequests, broker.CountRows("sessions"))
	broker.StartRun("developer")
}

func TestDefaultLimits_AdmitOrdinaryLoad(t *testing.T) {
	t.Parallel()
	const watchCount, callerCount, startsPerCaller = 1000, 512, 3
	broker := brokertest.NewBroker(t, "--active-sessions-per-user=10000")
	sessionID := broker.StartRun("developer").SessionID
	grpcClient := newHTTP2Client(broker, "developer", connecthttp.WithGRPC())
	for range watchCount {
		_, err := brokertest.OpenWatch(t.Context(), grpcClient, sessionID)
		require.NoError(t, err)
	}
	developer := broker.NewClientAs("developer")
	brokertest.RunConcurrently(callerCount, func(int) {
		for range startsPerCaller {
			_, err := developer.Sessions.StartSession(t.Context(), newCallerFlowRequest())
			assert.NoError(t, err)
		}
	})
}

func TestRefusalLog_RateLimitsUnauthenticatedRequests(t *testing.T) {
	t.Parallel()
	const clientCount, requestsPerClient = 16, 200
	broker := brokertest.NewBroker(t)
	sessionID := broker.StartRun("developer").SessionID
	sendUnknownTokens := func() {
		for range requestsPerClient {
			_, err := broker.NewClient("brk_"+rand.Text()).Sessions.StartSession(t.Context(), newCallerFlowRequest())
			brokertest.RequireReason(t, err, brokerv1.Reason_UNAUTHENTICATED)
		}
	}

	broker.RequireNoWrites(func() {
		var clients sync.WaitGroup
		for range clientCount {
			clients.Go(sendUnknownTokens)
		}
		developer := broker.NewClientAs("developer")
		_, err := developer.Sessions.GetSession(t.Context(), &brokerv1.GetSessionRequest{SessionId: sessionID})
		assert.NoError(t, err, "a valid token from the same address is accepted")
		clients.Wait()
	})

	// The refusal of an authenticated caller is still logged.
	_, err := startSessionAs(broker, "reporter", newCallerFlowRequest())
	brokertest.RequireReason(t, err, brokerv1.Reason_ROLE_TOO_LOW)
	broker.Process.WaitForStderr("ROLE_TOO_LOW")
	assert.Less(t, strings.Count(broker.Process.Stderr.String(), "UNAUTHENTICATED"), clientCount*requestsPerClient)
}
