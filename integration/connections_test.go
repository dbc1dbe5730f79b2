package integration

import (
	"bufio"
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"connectrpc.com/connect/v2/connecthttp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/integration/brokertest"
)

func TestClientTimeout_ClosesOnlyStalledConnections(t *testing.T) {
	t.Parallel()
	broker := brokertest.NewBroker(t, "--client-timeout=2s")
	sessionID := broker.StartRun("developer").SessionID
	developerToken := broker.GetToken("developer")

	// These requests outlast the timeout while they wait for the broker.
	http1Watch, err := brokertest.OpenWatch(t.Context(), broker.NewClientAs("developer").Sessions, sessionID)
	require.NoError(t, err)
	grpcClient := newHTTP2Client(broker, "developer", connecthttp.WithGRPC())
	http2Watch, err := brokertest.OpenWatch(t.Context(), grpcClient, sessionID)
	require.NoError(t, err)
	worker := broker.NewClientAs("worker-service")
	longPollResult := make(chan error, 1)
	go func() {
		_, err := worker.Runs.ClaimSession(t.Context(), &brokerv1.ClaimSessionRequest{WaitSeconds: 4})
		longPollResult <- err
	}()

	// These clients never send their headers or their body.
	stalledConns := []net.Conn{
		dialBroker(broker),
		beginUpload(broker, startProcedure, developerToken, "Content-Length: 100"),
		beginUpload(broker, "/mcp", developerToken, "Content-Length: 100"),
		beginUpload(broker, applyProcedure, brokertest.AdminToken, "Content-Length: 100"),
	}

	// This upload outlasts the timeout, but is never idle for that long. Its content is "{}" in base64.
	const applyBody = `{"content":"e30="}`
	slowUpload := beginUpload(
		broker,
		applyProcedure,
		brokertest.AdminToken,
		fmt.Sprint("Content-Length: ", len(applyBody)),
	)
	for _, character := range applyBody {
		time.Sleep(200 * time.Millisecond)
		fmt.Fprintf(slowUpload, "%c", character)
	}
	response := readUploadResponse(t, slowUpload)
	assert.Equal(t, http.StatusOK, response.StatusCode, response.Body)

	for index, conn := range stalledConns {
		_, err := io.ReadAll(conn)
		assert.NoError(t, err, "the broker closes stalled connection %d", index)
	}
	assert.NoError(t, <-longPollResult)
	require.NoError(t, broker.CancelSession(broker.NewClientAs("developer"), sessionID))
	assert.NoError(t, brokertest.DiscardResult(http1Watch.Receive()))
	assert.NoError(t, brokertest.DiscardResult(http2Watch.Receive()))
}

func TestClientTimeout_EndsUnreadWatch(t *testing.T) {
	t.Parallel()
	broker := brokertest.NewBroker(t, "--client-timeout=1s", "--max-waits=1")
	run := broker.StartRun("developer")
	sessions := broker.NewClientAs("developer").Sessions
	unreadWatch, err := brokertest.OpenWatch(t.Context(), sessions, run.SessionID)
	require.NoError(t, err)
	defer unreadWatch.Close()

	brokertest.WaitUntil(t, "the slot of the unread watch is released", func() bool {
		// Random data fills the socket buffers even if it is compressed.
		randomData := make([]byte, 32_000)
		_, _ = rand.Read(randomData)
		require.NoError(t, broker.ReportStatus(run.Token, brokertest.StatusRunning, hex.EncodeToString(randomData)))
		_, err := brokertest.OpenWatch(t.Context(), sessions, run.SessionID)
		return err == nil
	})
}

func TestMaxConnections_ClosesExcessConnections(t *testing.T) {
	t.Parallel()
	broker := brokertest.NewDeployment(t, nil, "--max-connections=2").StartReplica(t)
	// requestStatusLine returns "" if the broker has closed conn.
	requestStatusLine := func(conn net.Conn) string {
		fmt.Fprint(conn, "GET /healthz HTTP/1.1\r\nHost: broker\r\n\r\n")
		line, _ := bufio.NewReader(conn).ReadString('\r')
		return strings.TrimSpace(line)
	}
	const statusOK = "HTTP/1.1 200 OK"

	firstConn, secondConn := dialBroker(broker), dialBroker(broker)
	assert.Equal(t, statusOK, requestStatusLine(firstConn))
	assert.Equal(t, statusOK, requestStatusLine(secondConn))
	assert.Empty(t, requestStatusLine(dialBroker(broker)), "the third connection is closed")

	require.NoError(t, firstConn.Close())
	brokertest.WaitUntil(t, "the broker accepts a new connection", func() bool {
		return requestStatusLine(dialBroker(broker)) == statusOK
	})
}
