package gitlab

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestClient_DetectsDeadHTTP2Connection(t *testing.T) {
	runWithFakeClock(t, func(t *testing.T) {
		connection, silentPeer := net.Pipe()
		defer silentPeer.Close()
		go func() { _, _ = io.Copy(io.Discard, silentPeer) }()
		client := NewClient(&url.URL{Scheme: "http", Host: "gitlab.example.com"})
		transport, isTransport := client.transport.(*http.Transport)
		require.True(t, isTransport)
		transport.Proxy, transport.Protocols = nil, new(http.Protocols)
		transport.Protocols.SetUnencryptedHTTP2(true)
		transport.DialContext = func(context.Context, string, string) (net.Conn, error) { return connection, nil }
		ctx, cancel := context.WithTimeout(t.Context(), 16*time.Second)
		defer cancel()

		_, err := client.Send(ctx, readRequest) //nolint:bodyclose // there is no response

		assert.ErrorContains(t, errors.Unwrap(err), "connection lost")
	})
}
