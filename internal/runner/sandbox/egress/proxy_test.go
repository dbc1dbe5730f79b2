package egress

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/broker/internal/access"
	brokererrors "example.com/broker/internal/errors"
)

// publicAddress is never dialed: the tests that use it have a fake outbound proxy.
const publicAddress = "93.184.215.14"

// proxyFixture is a proxy on a loopback port, with a fake resolver.
type proxyFixture struct {
	t       *testing.T
	address string
	cancel  context.CancelFunc

	mutex        sync.Mutex
	blockedHosts []string
}

// newFakeDialer returns a dialer that resolves every name to addresses, and uses upstreamURL unless it is nil.
func newFakeDialer(upstreamURL *url.URL, addresses ...string) dialer {
	return dialer{
		findUpstreamProxy: func(*url.URL) (*url.URL, error) { return upstreamURL, nil },
		lookUpAddresses: func(context.Context, string, string) (resolved []netip.Addr, _ error) {
			for _, address := range addresses {
				resolved = append(resolved, netip.MustParseAddr(address))
			}
			return resolved, nil
		},
		listOwnAddresses: func() ([]net.Addr, error) { return nil, nil },
	}
}

func startProxy(t *testing.T, dialer dialer, allowedHosts ...string) *proxyFixture {
	t.Helper()
	policy, err := NewPolicy("https://broker.example.com", allowedHosts)
	require.NoError(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	fixture := &proxyFixture{t: t, cancel: cancel}
	proxy := newProxy(ctx, policy, func(host string, _ *brokererrors.Refusal) {
		fixture.mutex.Lock()
		defer fixture.mutex.Unlock()
		fixture.blockedHosts = append(fixture.blockedHosts, host)
	}, dialer)
	var listeners []net.Listener
	for range proxy.ListListenAddresses() {
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
		require.NoError(t, err)
		listeners = append(listeners, listener)
	}
	proxy.Serve(listeners)
	fixture.address = listeners[0].Addr().String()
	return fixture
}

func (f *proxyFixture) listBlockedHosts() []string {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	return f.blockedHosts
}

// send writes rawRequest to the proxy, half-closes the connection if halfClose is set, and returns all that it receives.
func (f *proxyFixture) send(rawRequest string, halfClose bool) string {
	f.t.Helper()
	connection := f.dial()
	_, err := io.WriteString(connection, rawRequest)
	require.NoError(f.t, err)
	if halfClose {
		require.NoError(f.t, connection.CloseWrite())
	}
	response, err := io.ReadAll(connection)
	require.NoError(f.t, err)
	return string(response)
}

func (f *proxyFixture) dial() *net.TCPConn {
	f.t.Helper()
	connection, err := net.DialTCP("tcp", nil, net.TCPAddrFromAddrPort(netip.MustParseAddrPort(f.address)))
	require.NoError(f.t, err)
	f.t.Cleanup(func() { _ = connection.Close() })
	return connection
}

func (f *proxyFixture) sendGet(target string) string {
	f.t.Helper()
	return f.send("GET "+target+" HTTP/1.1\r\nHost: ignored.example\r\nConnection: close\r\n\r\n", false)
}

// sendConnect opens a tunnel to address, and sends payload without waiting for the response.
func (f *proxyFixture) sendConnect(address, payload string) string {
	f.t.Helper()
	return f.send(formatConnectRequest(address)+payload, true)
}

func formatConnectRequest(address string) string {
	return "CONNECT " + address + " HTTP/1.1\r\nHost: " + address + "\r\n\r\n"
}

// startTCPServer calls serve for each connection to the returned loopback address.
func startTCPServer(t *testing.T, serve func(net.Conn)) string {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for connection, err := listener.Accept(); err == nil; connection, err = listener.Accept() {
			go func() {
				defer connection.Close()
				serve(connection)
			}()
		}
	}()
	return listener.Addr().String()
}

// echoAfterEOF responds only after the client has half-closed connection.
func echoAfterEOF(connection net.Conn) {
	received, _ := io.ReadAll(connection)
	_, _ = fmt.Fprintf(connection, "echo %s", received)
}

func TestProxy_ForwardsRequestToListedHost(t *testing.T) {
	t.Parallel()
	origin := httptest.NewServer(http.HandlerFunc(func(writer http.ResponseWriter, request *http.Request) {
		_, _ = io.WriteString(writer, "host="+request.Host+" query="+request.URL.RawQuery)
	}))
	defer origin.Close()
	originAddress := origin.Listener.Addr().String()
	proxy := startProxy(t, newFakeDialer(nil), originAddress)

	assert.Contains(t, proxy.sendGet(origin.URL+"/?a=1;b=%"), "host="+originAddress+" query=a=1;b=%")
	assert.Empty(t, proxy.listBlockedHosts())
}

func TestProxy_TunnelRelaysEarlyDataAndHalfClose(t *testing.T) {
	t.Parallel()
	originAddress := startTCPServer(t, echoAfterEOF)
	proxy := startProxy(t, newFakeDialer(nil), originAddress)

	assert.Equal(t, "HTTP/1.1 200 Connection established\r\n\r\necho hello", proxy.sendConnect(originAddress, "hello"))
}

func TestProxy_ClosesTunnelWhenJobEnds(t *testing.T) {
	t.Parallel()
	originAddress := startTCPServer(t, echoAfterEOF)
	proxy := startProxy(t, newFakeDialer(nil), originAddress)
	connection := proxy.dial()
	require.NoError(t, requestTunnel(connection, nil, originAddress))

	proxy.cancel()

	_, err := connection.Read(make([]byte, 1))
	assert.ErrorIs(t, err, io.EOF)
}

func TestProxy_RefusesAndReportsUnlistedHostOnce(t *testing.T) {
	t.Parallel()
	originAddress := startTCPServer(t, func(net.Conn) { t.Error("the proxy dialed a host that is not allowed") })
	proxy := startProxy(t, newFakeDialer(nil), "127.0.0.1", "packages.example.com")

	for _, response := range []string{proxy.sendGet("http://" + originAddress), proxy.sendConnect(originAddress, "")} {
		assert.Contains(t, response, "403 Forbidden")
		assert.Contains(t, response, `HOST_NOT_ALLOWED: The sandbox blocked a connection to `+originAddress)
	}
	assert.Equal(t, []string{originAddress}, proxy.listBlockedHosts())
}

func TestProxy_BoundsReportedHosts(t *testing.T) {
	t.Parallel()
	proxy := startProxy(t, newFakeDialer(nil))
	for index := range access.MaxBlockedHosts + 1 {
		assert.Contains(t, proxy.sendConnect(fmt.Sprintf("host-%d.invalid:443", index), ""), "403 Forbidden")
	}
	assert.Len(t, proxy.listBlockedHosts(), access.MaxBlockedHosts)
}

func TestProxy_RejectsInvalidDestination(t *testing.T) {
	t.Parallel()
	proxy := startProxy(t, newFakeDialer(nil), "*")
	for _, target := range []string{"/relative", "ftp://a.invalid/", "http://a.invalid:70000/", "http://b%C3%BC.invalid/"} {
		assert.Contains(t, proxy.sendGet(target), "400 Bad Request", target)
	}
}

func TestProxy_WildcardDoesNotReachLoopback(t *testing.T) {
	t.Parallel()
	originAddress := startTCPServer(t, func(net.Conn) { t.Error("a wildcard led to a loopback address") })
	_, port, _ := net.SplitHostPort(originAddress)
	proxy := startProxy(t, newFakeDialer(nil, "127.0.0.1"), "*", "*.example.org:"+port)

	for _, address := range []string{originAddress, "rebound.example.org:" + port} {
		assert.Contains(t, proxy.sendGet("http://"+address), "allows only a host that the worker resolves to a public")
		assert.Contains(t, proxy.sendConnect(address, ""), "403 Forbidden")
	}
	assert.Len(t, proxy.listBlockedHosts(), 2)
}

func TestDialer_KeepsOnlyPublicAddressesOfOtherMachines(t *testing.T) {
	t.Parallel()
	const ownAddress = "93.184.215.15"
	dialer := newFakeDialer(nil,
		"127.0.0.1", "0.0.0.0", "10.0.0.1", "172.16.0.1", "192.168.0.1", "169.254.0.1", "100.64.0.1", "224.0.0.1",
		"::1", "::", "fe80::1", "fd00::1", "::ffff:10.0.0.1", "64:ff9b::a00:1", ownAddress, publicAddress,
	)
	dialer.listOwnAddresses = func() ([]net.Addr, error) {
		return []net.Addr{&net.IPNet{IP: net.ParseIP(ownAddress)}}, nil
	}

	actual, err := dialer.lookUpPublicAddresses(t.Context(), destination{host: "example.org", port: 443})

	require.NoError(t, err)
	assert.Equal(t, []netip.AddrPort{netip.MustParseAddrPort(publicAddress + ":443")}, actual)
}

func TestProxy_SendsCheckedAddressToOutboundProxy(t *testing.T) {
	t.Parallel()
	upstreamAddress := startTCPServer(t, func(connection net.Conn) {
		request, err := http.ReadRequest(bufio.NewReader(connection))
		if assert.NoError(t, err) {
			// The greeting of the destination arrives in the same segment as the response.
			greeting := request.RequestURI + " " + request.Header.Get("Proxy-Authorization")
			_, _ = io.WriteString(connection, "HTTP/1.1 200 OK\r\n\r\n"+greeting)
		}
	})
	upstreamURL := &url.URL{Scheme: "http", Host: upstreamAddress, User: url.UserPassword("user", "password")}
	proxy := startProxy(t, newFakeDialer(upstreamURL, publicAddress), "*.example.org", "listed.example.com")

	for address, expected := range map[string]string{
		"a.example.org:443":      publicAddress + ":443",
		"listed.example.com:443": "listed.example.com:443",
		"broker.example.com:443": "broker.example.com:443",
	} {
		_, greeting, _ := strings.Cut(proxy.sendConnect(address, ""), "\r\n\r\n")
		assert.Equal(t, expected+" Basic dXNlcjpwYXNzd29yZA==", greeting)
	}
}

func TestPolicy_ForwardsListedLoopbackPorts(t *testing.T) {
	t.Parallel()
	policy, err := NewPolicy("http://localhost:8080", []string{"127.0.0.1:8080", "[::1]:5432", "localhost", "*:9000"})
	require.NoError(t, err)

	actual := NewProxy(t.Context(), policy, nil).ListListenAddresses()

	assert.Equal(t, []string{ProxyAddress, "127.0.0.1:8080", "[::1]:5432"}, actual)
	assert.ErrorContains(t, CheckBrokerURL("http://localhost"), "privileged loopback port")
}
