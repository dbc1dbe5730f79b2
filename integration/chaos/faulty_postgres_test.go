package chaos

import (
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/Shopify/toxiproxy/v2"
	"github.com/jackc/pgx/v5"
	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"

	"example.com/broker/internal/platform/postgres/embedded"
)

const terminateConnectionsSQL = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = 'broker'"

// faultyPostgres is the Postgres server of one test. Brokers reach it through toxiproxy, and then through a bridge to
// its Unix socket.
type faultyPostgres struct {
	t             *testing.T
	dataDirectory string
	server        atomic.Pointer[embedded.Server]
	proxy         *toxiproxy.Proxy
	bridge        *socketBridge
}

func startFaultyPostgres(t *testing.T) *faultyPostgres {
	t.Helper()
	p := &faultyPostgres{t: t, dataDirectory: t.TempDir()}
	p.startServer()
	t.Cleanup(p.stopServer)
	// A superuser would be exempt from the connection limit.
	p.execSQL("CREATE ROLE broker LOGIN", "CREATE DATABASE broker OWNER broker")

	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	p.bridge = &socketBridge{getSocketPath: p.getSocketPath}
	go p.bridge.acceptConnections(t.Context(), listener)

	proxyServer := toxiproxy.NewServer(toxiproxy.NewMetricsContainer(nil), zerolog.Nop())
	p.proxy = toxiproxy.NewProxy(proxyServer, "postgres", "127.0.0.1:0", listener.Addr().String())
	require.NoError(t, p.proxy.Start())
	t.Cleanup(p.proxy.Stop)
	return p
}

func (p *faultyPostgres) startServer() {
	server, err := embedded.Start(p.t.Context(), p.dataDirectory)
	require.NoError(p.t, err)
	p.server.Store(server)
}

func (p *faultyPostgres) stopServer() { p.server.Load().Stop() }

// killPostgres sends SIGKILL to the server that the test, or its broker, started in dataDirectory.
func killPostgres(t *testing.T, dataDirectory string) {
	t.Helper()
	pidFile, err := os.ReadFile(filepath.Join(dataDirectory, "postgres", "postmaster.pid"))
	require.NoError(t, err)
	firstLine, _, _ := strings.Cut(string(pidFile), "\n")
	pid, err := strconv.Atoi(firstLine)
	require.NoError(t, err)
	require.Positive(t, pid)
	require.NoError(t, syscall.Kill(pid, syscall.SIGKILL))
}

func (p *faultyPostgres) getSocketPath() string {
	serverURL, _ := url.Parse(p.server.Load().URL) // embedded.Start returns a valid URL
	return filepath.Join(serverURL.Query().Get("host"), ".s.PGSQL.5432")
}

// getProxiedURL returns the database URL for the brokers.
func (p *faultyPostgres) getProxiedURL() string {
	return "postgres://broker@" + p.proxy.Listen + "/broker?sslmode=disable&pool_max_conns=4"
}

// getDirectURL returns a URL of the brokers' database that bypasses the proxy and the bridge.
func (p *faultyPostgres) getDirectURL() string {
	return strings.Replace(p.server.Load().URL, "/postgres?", "/broker?", 1)
}

// execSQL executes statements as the superuser, in the database "postgres".
func (p *faultyPostgres) execSQL(statements ...string) {
	conn, err := pgx.Connect(p.t.Context(), p.server.Load().URL)
	require.NoError(p.t, err)
	defer conn.Close(p.t.Context())
	for _, statement := range statements {
		_, err := conn.Exec(p.t.Context(), statement)
		require.NoError(p.t, err)
	}
}

// addLatency delays each response by latencyMillis, plus or minus jitterMillis, until removeLatency is called.
func (p *faultyPostgres) addLatency(latencyMillis, jitterMillis int64) (removeLatency func()) {
	toxic := fmt.Sprintf(`{"name": "latency", "type": "latency", "attributes": {"latency": %d, "jitter": %d}}`,
		latencyMillis, jitterMillis)
	_, err := p.proxy.Toxics.AddToxicJson(strings.NewReader(toxic))
	require.NoError(p.t, err)
	return func() { require.NoError(p.t, p.proxy.Toxics.RemoveToxic(p.t.Context(), "latency")) }
}
