package egress

import (
	"context"
	"net"
	"sync"
)

// maxConnections limits the open connections of one job. Each one uses file descriptors of the worker, which all jobs
// share. Further connections wait in the backlog of the listener.
const maxConnections = 256

// limitedListener accepts a connection only while it can acquire one of slots, which the listeners of a job share.
// netutil.LimitListener is not usable here: its connections hide CloseWrite and the zero-copy methods of net.TCPConn.
type limitedListener struct {
	net.Listener
	ctx   context.Context
	slots chan struct{}
}

// Accept waits for a connection and a free slot. Closing the connection releases the slot.
func (l limitedListener) Accept() (net.Conn, error) {
	connection, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	select {
	case l.slots <- struct{}{}:
		return &limitedConnection{Conn: connection, release: sync.OnceFunc(func() { <-l.slots })}, nil
	case <-l.ctx.Done():
		_ = connection.Close()
		return nil, net.ErrClosed
	}
}

type limitedConnection struct {
	net.Conn
	release func()
}

func (c *limitedConnection) Close() error {
	c.release()
	return c.Conn.Close()
}

// unwrapConnection returns the connection that a limitedListener wrapped, or connection itself.
func unwrapConnection(connection net.Conn) net.Conn {
	if limited, isLimited := connection.(*limitedConnection); isLimited {
		return limited.Conn
	}
	return connection
}
