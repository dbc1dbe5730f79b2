// Package orbit connects the broker to Orbit, GitLab's knowledge graph.
//
// Client implements Orbit's gRPC protocol: it discovers the commands, executes them for a user, and responds to Orbit's
// redaction requests. Gateway adds the authorization: who may use Orbit, and which resources they may read.
package orbit

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"connectrpc.com/connect/v2"
	"connectrpc.com/connect/v2/connecthttp"

	"example.com/broker/internal/gateway/orbit/gen/orbit/v1/orbitv1connect"
	"example.com/broker/internal/tool"
)

const (
	connectTimeout = 5 * time.Second
	unaryTimeout   = 10 * time.Second
	// queryTimeout exceeds Orbit's database timeout of 30 s, so that Orbit's own timeout error can still arrive.
	queryTimeout = 35 * time.Second
	// idlePingInterval is how long the connection may be silent before it is checked with an HTTP/2 ping.
	idlePingInterval = 20 * time.Second
	// maxMessageBytes equals the receive limit of GitLab's own clients.
	maxMessageBytes = 8 << 20
)

// Config holds the address of Orbit and the broker's credentials for it.
type Config struct {
	// Address has the scheme https, or http for cleartext HTTP/2.
	Address *url.URL
	// Secret is the shared secret, exactly as it appears in Orbit's configuration.
	Secret         string
	OrganizationID int64
	InstanceID     string
	// IsReservedName reports whether a name collides with one of the broker's own tools. Nil reserves none.
	IsReservedName func(name string) bool
	// RefreshInterval is the time between discovery attempts. After a failure it is at most discoveryRetryInterval.
	RefreshInterval time.Duration
	// Logger defaults to slog.Default().
	Logger *slog.Logger
}

// Client is the gRPC client of one Orbit deployment. It is safe for concurrent use.
type Client struct {
	config     Config
	signingKey []byte
	transport  *http.Transport
	service    orbitv1connect.OrbitServiceClient

	commands atomic.Pointer[CommandList]
	// initialWaitDone is closed by endInitialWait, after which WaitForDiscovery returns immediately.
	initialWaitDone chan struct{}
	endInitialWait  func()
}

// NewClient validates config and returns a Client. It performs no I/O.
func NewClient(config Config) (*Client, error) {
	if !isValidAddress(config.Address) {
		return nil, errors.New("the Orbit address must be https://host:port, or http://host:port for cleartext")
	}
	signingKey, err := deriveSigningKey(config.Secret)
	if err != nil {
		return nil, err
	}
	if config.IsReservedName == nil {
		config.IsReservedName = func(string) bool { return false }
	}
	config.Logger = cmp.Or(config.Logger, slog.Default())

	transport, initialWaitDone := newTransport(), make(chan struct{})
	client := &Client{
		config:          config,
		signingKey:      signingKey,
		transport:       transport,
		service:         newServiceClient(transport, config.Address),
		initialWaitDone: initialWaitDone,
		endInitialWait:  sync.OnceFunc(func() { close(initialWaitDone) }),
	}
	client.commands.Store(&CommandList{tools: &tool.Discovered{}})
	return client, nil
}

func isValidAddress(address *url.URL) bool {
	return address != nil && address.Host != "" && (address.Scheme == "https" || address.Scheme == "http")
}

// newTransport returns a transport that uses only HTTP/2, with or without TLS.
func newTransport() *http.Transport {
	var protocols http.Protocols
	protocols.SetHTTP2(true)
	protocols.SetUnencryptedHTTP2(true)
	return &http.Transport{
		Protocols:           &protocols,
		DialContext:         (&net.Dialer{Timeout: connectTimeout}).DialContext,
		TLSHandshakeTimeout: connectTimeout,
		// All RPCs share one connection, so a broken one must be detected and replaced.
		HTTP2: &http.HTTP2Config{SendPingTimeout: idlePingInterval, PingTimeout: connectTimeout},
	}
}

// newServiceClient returns the gRPC stub for the Orbit at address.
func newServiceClient(transport *http.Transport, address *url.URL) orbitv1connect.OrbitServiceClient {
	httpClient := &http.Client{
		Transport: transport,
		// gRPC has no redirects, and following one would send the token to another server.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	grpcTransport := connecthttp.NewTransport(httpClient, address.String(),
		connecthttp.WithGRPC(), connecthttp.WithReadMaxBytes(maxMessageBytes))
	return orbitv1connect.NewOrbitServiceClient(connect.NewClient(grpcTransport))
}

// callUnary calls rpc with request, a token for subject, and unaryTimeout.
func (c *Client) callUnary[Request, Response any](
	ctx context.Context, subject Subject, rpc func(context.Context, *Request) (*Response, error), request *Request,
) (*Response, error) {
	ctx, cancel := context.WithTimeout(ctx, unaryTimeout)
	defer cancel()
	rpcCtx, err := c.newRPCContext(ctx, subject)
	if err != nil {
		return nil, err
	}
	return rpc(rpcCtx, request)
}

// newRPCContext returns a child of ctx whose RPC sends a new token for subject.
func (c *Client) newRPCContext(ctx context.Context, subject Subject) (context.Context, error) {
	token, err := c.signToken(subject)
	if err != nil {
		return nil, err
	}
	rpcCtx, callInfo := connect.NewClientContext(ctx)
	callInfo.RequestHeader().Set("Authorization", "Bearer "+token)
	return rpcCtx, nil
}
