package egress

import (
	"context"
	"io"
	"net"
	"net/http"
	"sync"
)

// serveTunnel answers the CONNECT request with a tunnel to target.
func (p *Proxy) serveTunnel(writer http.ResponseWriter, target destination, dial dialFunc) {
	// The context of the request would end when the client half-closes its connection.
	upstream, err := dial(p.ctx, target)
	if err != nil {
		p.writeError(writer, target, err)
		return
	}
	defer upstream.Close()
	client, buffered, err := http.NewResponseController(writer).Hijack()
	if err != nil {
		return
	}
	defer client.Close()
	if _, err := io.WriteString(client, "HTTP/1.1 200 Connection established\r\n\r\n"); err != nil {
		return
	}
	// A client may send data before it has read the response.
	if _, err := io.CopyN(upstream, buffered, int64(buffered.Reader.Buffered())); err != nil {
		return
	}
	copyBothDirections(p.ctx, client, upstream)
}

// forwardConnections connects each client of listener to target, until listener is closed.
func (p *Proxy) forwardConnections(listener net.Listener, target destination) {
	for {
		client, err := listener.Accept()
		if err != nil {
			return
		}
		go func() {
			defer client.Close()
			upstream, err := p.dialer.dialAny(p.ctx, target)
			if err != nil {
				return
			}
			defer upstream.Close()
			copyBothDirections(p.ctx, client, upstream)
		}()
	}
}

// copyBothDirections relays data between client and upstream, until both have finished sending, one of them fails, or
// ctx is canceled.
func copyBothDirections(ctx context.Context, client, upstream net.Conn) {
	closeBoth := func() { _, _ = client.Close(), upstream.Close() }
	unregister := context.AfterFunc(ctx, closeBoth)
	defer unregister()
	relay := func(writer, reader net.Conn) {
		_, err := io.Copy(unwrapConnection(writer), unwrapConnection(reader))
		halfCloser, canHalfClose := unwrapConnection(writer).(interface{ CloseWrite() error })
		if err != nil || !canHalfClose || halfCloser.CloseWrite() != nil {
			closeBoth()
		}
	}
	var upload sync.WaitGroup
	upload.Go(func() { relay(upstream, client) })
	relay(client, upstream)
	upload.Wait()
}
