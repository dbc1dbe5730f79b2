package client

import (
	"net"
	"net/http"
	"time"
)

const (
	connectTimeout = 10 * time.Second
	// idlePingInterval is how long an HTTP/2 connection may receive nothing before a ping checks it.
	idlePingInterval = 10 * time.Second
	pingTimeout      = 10 * time.Second
)

// defaultHTTPClient is shared by the clients for which [New] received none, so that they reuse connections.
var defaultHTTPClient = &http.Client{Transport: NewTransport()}

// NewTransport returns the HTTP transport that [New] uses by default. Unlike [http.DefaultTransport], it replaces an
// HTTP/2 connection within 20 s after the connection stops delivering packets. All calls share that connection, so
// they would otherwise fail until the TCP timeout, which is longer than a job may go without a heartbeat.
func NewTransport() *http.Transport {
	return &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         (&net.Dialer{Timeout: connectTimeout}).DialContext,
		TLSHandshakeTimeout: connectTimeout,
		ForceAttemptHTTP2:   true,
		IdleConnTimeout:     time.Minute,
		HTTP2:               &http.HTTP2Config{SendPingTimeout: idlePingInterval, PingTimeout: pingTimeout},
	}
}
