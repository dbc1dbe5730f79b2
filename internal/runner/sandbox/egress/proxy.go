package egress

import (
	"context"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"sync"
	"time"

	"golang.org/x/net/http/httpproxy"

	"example.com/broker/internal/access"
	brokererrors "example.com/broker/internal/errors"
)

const (
	// ProxyAddress is where the proxy listens inside a sandbox. The port is above the ephemeral range, and unlikely to
	// be one that a job wants for a server of its own.
	ProxyAddress = "127.0.0.1:61080"

	maxHeaderBytes  = 64 << 10
	idleTimeout     = time.Minute
	copyBufferBytes = 32 << 10
)

// discardLog drops the messages of net/http. They describe a job's own requests, whose URLs may contain secrets.
var discardLog = log.New(io.Discard, "", 0)

type dialFunc func(ctx context.Context, target destination) (net.Conn, error)

// route is how the proxy reaches the destinations of one decision. Routes do not share idle connections.
type route struct {
	dial      dialFunc
	forwarder *httputil.ReverseProxy
}

// Proxy serves the connections of one job.
type Proxy struct {
	// ctx is canceled when the job has ended.
	ctx    context.Context
	policy Policy
	dialer dialer
	routes map[decision]route

	onBlocked    func(host string, refusal *brokererrors.Refusal)
	mutex        sync.Mutex
	blockedHosts map[string]bool
}

// NewProxy returns a proxy that enforces policy, and closes its listeners and connections when ctx is canceled. It
// uses the outbound proxy that the worker's environment names. It calls onBlocked once for each host that it refuses,
// up to access.MaxBlockedHosts.
func NewProxy(ctx context.Context, policy Policy, onBlocked func(host string, refusal *brokererrors.Refusal)) *Proxy {
	return newProxy(ctx, policy, onBlocked, dialer{
		findUpstreamProxy: httpproxy.FromEnvironment().ProxyFunc(),
		lookUpAddresses:   net.DefaultResolver.LookupNetIP,
		listOwnAddresses:  net.InterfaceAddrs,
	})
}

func newProxy(ctx context.Context, policy Policy, onBlocked func(string, *brokererrors.Refusal), dialer dialer) *Proxy {
	proxy := &Proxy{ctx: ctx, policy: policy, dialer: dialer, onBlocked: onBlocked, blockedHosts: map[string]bool{}}
	proxy.routes = map[decision]route{
		allowed: proxy.newRoute(dialer.dialAny, &http.Transport{
			Proxy:       func(request *http.Request) (*url.URL, error) { return dialer.findUpstreamProxy(request.URL) },
			DialContext: (&net.Dialer{Timeout: dialTimeout}).DialContext,
		}),
		allowedIfPublic: proxy.newRoute(dialer.dialPublic, &http.Transport{
			DialContext: func(ctx context.Context, _, address string) (net.Conn, error) {
				target, err := parseDestination(&url.URL{Host: address})
				if err != nil {
					return nil, err
				}
				return dialer.dialPublic(ctx, target)
			},
		}),
	}
	return proxy
}

// newRoute returns the route that opens tunnels with dial, and sends plain HTTP requests through transport.
func (p *Proxy) newRoute(dial dialFunc, transport *http.Transport) route {
	transport.DisableCompression = true
	transport.IdleConnTimeout = idleTimeout
	transport.MaxIdleConns, transport.MaxIdleConnsPerHost = maxConnections, maxConnections
	context.AfterFunc(p.ctx, transport.CloseIdleConnections)
	return route{dial: dial, forwarder: &httputil.ReverseProxy{
		// ReverseProxy would drop the query parameters that it cannot parse.
		Rewrite:    func(request *httputil.ProxyRequest) { request.Out.URL.RawQuery = request.In.URL.RawQuery },
		Transport:  transport,
		BufferPool: copyBuffers,
		ErrorLog:   discardLog,
		ErrorHandler: func(writer http.ResponseWriter, request *http.Request, err error) {
			target, _ := parseDestination(request.URL) // ServeHTTP has validated the URL.
			p.writeError(writer, target, err)
		},
	}}
}

// ListListenAddresses returns the addresses inside the sandbox for which Serve needs a listener.
func (p *Proxy) ListListenAddresses() []string {
	addresses := []string{ProxyAddress}
	for _, port := range p.policy.listForwardedPorts() {
		addresses = append(addresses, port.listenAddress.String())
	}
	return addresses
}

// Serve accepts connections in the background. listeners has one element for each of ListListenAddresses.
func (p *Proxy) Serve(listeners []net.Listener) {
	slots := make(chan struct{}, maxConnections)
	server := &http.Server{
		Handler:           p,
		BaseContext:       func(net.Listener) context.Context { return p.ctx },
		ErrorLog:          discardLog,
		MaxHeaderBytes:    maxHeaderBytes,
		ReadHeaderTimeout: idleTimeout,
		IdleTimeout:       idleTimeout,
	}
	context.AfterFunc(p.ctx, func() { _ = server.Close() })
	go func() { _ = server.Serve(limitedListener{Listener: listeners[0], ctx: p.ctx, slots: slots}) }()

	for index, port := range p.policy.listForwardedPorts() {
		listener := limitedListener{Listener: listeners[1+index], ctx: p.ctx, slots: slots}
		context.AfterFunc(p.ctx, func() { _ = listener.Close() })
		go p.forwardConnections(listener, port.target)
	}
}

// ServeHTTP answers a CONNECT request or a request with an absolute URL.
func (p *Proxy) ServeHTTP(writer http.ResponseWriter, request *http.Request) {
	target, err := parseDestination(request.URL)
	if err != nil {
		http.Error(writer, "This is the egress proxy of the sandbox: "+err.Error(), http.StatusBadRequest)
		return
	}
	route, isAllowed := p.routes[p.policy.decide(target)]
	switch {
	case !isAllowed:
		p.writeError(writer, target, brokererrors.NewHostNotAllowed(target.formatEntry()))
	case request.Method == http.MethodConnect:
		p.serveTunnel(writer, target, route.dial)
	default:
		route.forwarder.ServeHTTP(writer, request)
	}
}

// writeError responds with 403 if err is a refusal, and otherwise with 502.
func (p *Proxy) writeError(writer http.ResponseWriter, target destination, err error) {
	refusal, isRefusal := errors.AsType[*brokererrors.Refusal](err)
	if !isRefusal {
		http.Error(writer, "The egress proxy cannot reach "+target.String()+": "+err.Error(), http.StatusBadGateway)
		return
	}
	p.reportBlockedHost(target.formatEntry(), refusal)
	http.Error(writer, refusal.Reason.String()+": "+refusal.Error(), http.StatusForbidden)
}

// reportBlockedHost calls onBlocked, unless host or access.MaxBlockedHosts other hosts have been reported.
func (p *Proxy) reportBlockedHost(host string, refusal *brokererrors.Refusal) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if !p.blockedHosts[host] && len(p.blockedHosts) < access.MaxBlockedHosts {
		p.blockedHosts[host] = true
		p.onBlocked(host, refusal)
	}
}

// copyBuffers is the httputil.BufferPool of all proxies.
var copyBuffers = &bufferPool{pool: sync.Pool{New: func() any { return new([copyBufferBytes]byte) }}}

type bufferPool struct{ pool sync.Pool }

func (b *bufferPool) Get() []byte { return b.pool.Get().(*[copyBufferBytes]byte)[:] }

func (b *bufferPool) Put(buffer []byte) { b.pool.Put((*[copyBufferBytes]byte)(buffer)) }
