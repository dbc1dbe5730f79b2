// Package orbittest provides a fake Orbit server for tests and benchmarks. It uses grpc-go and its own JWT
// verification, so that a bug in a library of the broker's client cannot affect both sides and go unnoticed.
package orbittest

import (
	"context"
	"net"
	"net/url"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"

	orbitv1 "example.com/broker/internal/gateway/orbit/gen/orbit/v1"
)

// Version is the version that GetClusterHealth reports.
const Version = "0.105.1-fake"

const (
	// maxMetadataBytes equals Orbit's limit on the request headers.
	maxMetadataBytes = 64 << 10
	// maxRecordedCalls limits the memory that a long benchmark uses.
	maxRecordedCalls = 1000
)

// Faults selects the failures that the fake injects. The zero value injects none.
type Faults struct {
	// Delay is added before every RPC is handled.
	Delay time.Duration
	// ResultDelay is added between the redaction and the result of a query.
	ResultDelay time.Duration
	// InvalidResponse responds to every RPC with a message that cannot be decoded.
	InvalidResponse bool
	// NoResult ends a query after its redaction, with the status OK and no result.
	NoResult bool
	// CreditsExhausted rejects metered queries, which are those whose source_type is mcp or rest.
	CreditsExhausted bool
	// RateLimited rejects every RPC with the code ResourceExhausted and no details.
	RateLimited bool
	// QueryError, if set, is the code of the error message that ends every query.
	QueryError string
}

// Call is a command or a query that was received with a valid token.
type Call struct {
	Command string
	// Arguments is JSON. For query_graph it is only the argument "query".
	Arguments string
	Claims    Claims
}

// Orbit is a running fake server. It is safe for concurrent use.
type Orbit struct {
	// URL is the cleartext address of the server.
	URL *url.URL

	signingKey       []byte
	openStreamCount  atomic.Int64
	listRequestCount atomic.Int64

	// mutex guards the fields below.
	mutex      sync.Mutex
	stopServer func()
	// commands and rows are copy-on-write, so an RPC can keep reading them after it releases mutex.
	commands []*orbitv1.ToolDefinition
	rows     []Row
	faults   Faults
	calls    []Call
}

// New starts a fake on a loopback port. It accepts tokens that are signed with secret, and has Orbit's four commands
// and no rows.
func New(secret string) (*Orbit, error) {
	signingKey, err := deriveSigningKey(secret)
	if err != nil {
		return nil, err
	}
	fake := &Orbit{signingKey: signingKey, commands: newDefaultCommands()}
	address, err := fake.startServer("127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	fake.URL = &url.URL{Scheme: "http", Host: address}
	return fake, nil
}

// startServer serves gRPC on address, and returns the address that it bound.
func (o *Orbit) startServer(address string) (string, error) {
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", address)
	if err != nil {
		return "", err
	}
	server := grpc.NewServer(grpc.MaxHeaderListSize(maxMetadataBytes))
	server.RegisterService(o.newServiceDescription(), nil)
	serveDone := make(chan struct{})
	go func() {
		defer close(serveDone)
		_ = server.Serve(listener) // returns when server.Stop is called
	}()
	o.mutex.Lock()
	defer o.mutex.Unlock()
	o.stopServer = func() {
		server.Stop()
		<-serveDone // the port may be in use until Serve has returned
	}
	return listener.Addr().String(), nil
}

// Stop simulates a crash: it closes the listener and every connection. The commands, rows and faults are kept.
func (o *Orbit) Stop() {
	o.mutex.Lock()
	stopServer := o.stopServer
	o.mutex.Unlock()
	stopServer()
}

// Restart stops the server if it is running, and starts it again on the same port.
func (o *Orbit) Restart() error {
	o.Stop()
	_, err := o.startServer(o.URL.Host)
	return err
}

// Close stops the server at the end of a test.
func (o *Orbit) Close() { o.Stop() }

// SetFaults replaces all faults. It does not affect the RPCs that are in flight.
func (o *Orbit) SetFaults(faults Faults) {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	o.faults = faults
}

func (o *Orbit) getFaults() Faults {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	return o.faults
}

// ListCalls returns the latest 1,000 calls, oldest first. It omits ListAgentCommands and GetClusterHealth.
func (o *Orbit) ListCalls() []Call {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	return slices.Clone(o.calls)
}

// CountListRequests returns the number of successful ListAgentCommands RPCs.
func (o *Orbit) CountListRequests() int { return int(o.listRequestCount.Load()) }

// CountOpenStreams returns the number of queries in flight.
func (o *Orbit) CountOpenStreams() int { return int(o.openStreamCount.Load()) }

func (o *Orbit) recordCall(call Call) {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	o.calls = append(o.calls, call)
	o.calls = o.calls[max(0, len(o.calls)-maxRecordedCalls):]
}
