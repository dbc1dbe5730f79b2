package server_test

import (
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"example.com/broker/client"
	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/internal/platform/limit"
	"example.com/broker/internal/platform/postgres/postgrestest"
	"example.com/broker/internal/server"
	"example.com/broker/internal/session"
)

// TestStop_LeaksNoGoroutine is not parallel, because it inspects every goroutine of the process.
func TestStop_LeaksNoGoroutine(t *testing.T) {
	postgresServer, err := postgrestest.Start(t.Context())
	require.NoError(t, err)
	t.Cleanup(postgresServer.Stop)
	databaseURL, secret := postgresServer.NewDatabase(t), strings.Repeat("s", 32)
	ignoreExisting := goleak.IgnoreCurrent()

	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	publicURL := &url.URL{Scheme: "http", Host: listener.Addr().String()}
	broker, err := server.Start(t.Context(), server.Config{
		Listener: listener, PublicURL: publicURL, DatabaseURL: databaseURL, Secret: secret, AdminToken: secret,
		MCPCallsPerMinute: 1, ClientTimeout: time.Minute, Logger: slog.New(slog.DiscardHandler),
		ConcurrencyLimits: limit.ConcurrencyLimits{
			Connections: 10, Requests: 10, LongRunning: 10, LongRunningPerCaller: 10,
		},
		SessionLimits: session.Limits{
			StartsPerMinute: 1, ActiveSessionsPerUser: 1,
			ClaimTimeout: time.Minute, HeartbeatTimeout: time.Minute, WaitTimeout: time.Minute,
		},
	})
	require.NoError(t, err)
	admin := client.New(&http.Client{Transport: &http.Transport{}}, publicURL.String(), secret).Admin
	_, err = admin.ListTokens(t.Context(), &brokerv1.ListTokensRequest{})
	broker.Stop()
	require.NoError(t, err)

	// The goroutine of a cache exits only after the cache is garbage collected.
	deadline := time.Now().Add(30 * time.Second)
	for goleak.Find(ignoreExisting) != nil && time.Now().Before(deadline) {
		runtime.GC()
	}
	goleak.VerifyNone(t, ignoreExisting)
}
