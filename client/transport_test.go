package client_test

import (
	"context"
	"io"
	"net"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/broker/client"
)

func TestNewTransport_DetectsDeadHTTP2Connection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		connection, silentPeer := net.Pipe()
		defer silentPeer.Close()
		go func() { _, _ = io.Copy(io.Discard, silentPeer) }()
		transport := client.NewTransport()
		transport.Proxy, transport.Protocols = nil, new(http.Protocols)
		transport.Protocols.SetUnencryptedHTTP2(true)
		transport.DialContext = func(context.Context, string, string) (net.Conn, error) { return connection, nil }
		ctx, cancel := context.WithTimeout(t.Context(), 21*time.Second)
		defer cancel()
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://broker.example.com", nil)
		require.NoError(t, err)

		_, err = transport.RoundTrip(request) //nolint:bodyclose // there is no response

		assert.ErrorContains(t, err, "connection lost")
	})
}
