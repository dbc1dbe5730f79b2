package chaos

import (
	"bytes"
	"context"
	"io"
	"net"
	"slices"
	"sync/atomic"
)

// socketBridge forwards TCP connections to the Unix socket of Postgres. It injects the faults that toxiproxy cannot.
type socketBridge struct {
	getSocketPath func() string
	// dropResponseTo makes the bridge close the connection of the next matching commit, instead of forwarding its
	// response. The bridge then resets it to nil.
	dropResponseTo atomic.Pointer[commitPattern]
	// generation is incremented to blackhole the existing connections: they stay open, and forward nothing.
	generation atomic.Int32
}

// commitPattern selects a write by the bytes of its arguments.
type commitPattern struct {
	// substrings must all occur in a write of a client, and in no write of a background job.
	substrings []string
	// isInTransaction means that the write is committed by the next message on its connection.
	isInTransaction bool
}

func (p *commitPattern) matchesMessage(message []byte) bool {
	const parseMessageType = 'P' // the SQL text of a Parse message can match, but it writes nothing
	isAbsent := func(substring string) bool { return !bytes.Contains(message, []byte(substring)) }
	return !bytes.HasPrefix(message, []byte{parseMessageType}) && !slices.ContainsFunc(p.substrings, isAbsent)
}

// acceptConnections forwards each connection of listener, until it is closed.
func (b *socketBridge) acceptConnections(ctx context.Context, listener net.Listener) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		go b.forwardConnection(ctx, conn)
	}
}

// forwardConnection copies data between brokerConn and Postgres, until either direction ends.
func (b *socketBridge) forwardConnection(ctx context.Context, brokerConn net.Conn) {
	defer brokerConn.Close()
	serverConn, err := new(net.Dialer).DialContext(context.WithoutCancel(ctx), "unix", b.getSocketPath())
	if err != nil {
		return
	}
	defer serverConn.Close()

	generation := b.generation.Load()
	var dropsResponse atomic.Bool
	var previousMatch *commitPattern
	inspectRequest := func(message []byte) bool {
		pattern := b.dropResponseTo.Load()
		if pattern == nil {
			return true
		}
		isCommit := previousMatch == pattern && bytes.Contains(message, []byte("commit"))
		previousMatch = nil
		if pattern.matchesMessage(message) {
			previousMatch, isCommit = pattern, !pattern.isInTransaction
		}
		if isCommit && b.dropResponseTo.CompareAndSwap(pattern, nil) {
			dropsResponse.Store(true)
		}
		return true
	}
	inspectResponse := func([]byte) bool { return !dropsResponse.Load() }

	done := make(chan struct{}, 2)
	go func() {
		b.copyMessages(ctx, serverConn, brokerConn, generation, inspectRequest)
		done <- struct{}{}
	}()
	go func() {
		b.copyMessages(ctx, brokerConn, serverConn, generation, inspectResponse)
		done <- struct{}{}
	}()
	<-done
}

// copyMessages copies from source to destination until a read fails or shouldForward returns false. If generation
// becomes outdated, it discards all data until ctx is done.
func (b *socketBridge) copyMessages(
	ctx context.Context, destination, source net.Conn, generation int32, shouldForward func([]byte) bool,
) {
	buffer := make([]byte, 32<<10)
	for {
		byteCount, err := source.Read(buffer)
		if b.generation.Load() != generation {
			_, _ = io.Copy(io.Discard, source)
			<-ctx.Done()
			return
		}
		if err != nil || !shouldForward(buffer[:byteCount]) {
			return
		}
		_, _ = destination.Write(buffer[:byteCount]) // the opposite direction detects a broken connection
	}
}
