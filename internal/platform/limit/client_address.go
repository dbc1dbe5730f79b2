package limit

import (
	"context"
	"net/http"
	"net/netip"
	"strings"
)

// ipv6NetworkBits is the prefix length of the network that one IPv6 client usually controls.
const ipv6NetworkBits = 64

type clientRequestKey struct{}

// WithClientRequest returns a context from which GetClientKey identifies the sender of r.
func WithClientRequest(ctx context.Context, r *http.Request) context.Context {
	return context.WithValue(ctx, clientRequestKey{}, r)
}

// GetClientKey returns the key under which a limit counts a client that is not authenticated: its IPv4 address or IPv6
// network. It returns the empty string if ctx has no request.
//
// A peer with a loopback or private address is assumed to be a reverse proxy. The client is then the last public
// address in X-Forwarded-For, because the client itself can set the entries before that one.
func GetClientKey(ctx context.Context) string {
	r, hasRequest := ctx.Value(clientRequestKey{}).(*http.Request)
	if !hasRequest {
		return ""
	}
	peer, err := netip.ParseAddrPort(r.RemoteAddr)
	if err != nil {
		return r.RemoteAddr
	}
	address := peer.Addr().Unmap()
	entries := strings.Split(strings.Join(r.Header.Values("X-Forwarded-For"), ","), ",")
	for i := len(entries) - 1; i >= 0 && (address.IsLoopback() || address.IsPrivate()); i-- {
		forwarded, err := netip.ParseAddr(strings.TrimSpace(entries[i]))
		if err != nil {
			break
		}
		address = forwarded.Unmap()
	}
	if address.Is6() {
		return netip.PrefixFrom(address, ipv6NetworkBits).Masked().String()
	}
	return address.String()
}
