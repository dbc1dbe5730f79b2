package egress

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"time"

	"code.dny.dev/ssrf"

	brokererrors "example.com/broker/internal/errors"
)

const (
	dialTimeout = 30 * time.Second
	// addressTimeout limits the attempt for each address of a host but the last, so that one unreachable address does
	// not use up dialTimeout.
	addressTimeout = 3 * time.Second
)

var publicAddressGuard = ssrf.New(ssrf.WithAnyPort())

// dialer opens connections from the network of the worker.
type dialer struct {
	// findUpstreamProxy returns the outbound proxy of the worker for target, or nil.
	findUpstreamProxy func(target *url.URL) (*url.URL, error)
	lookUpAddresses   func(ctx context.Context, network, host string) ([]netip.Addr, error)
	// listOwnAddresses returns the addresses of the network interfaces of the worker's machine.
	listOwnAddresses func() ([]net.Addr, error)
}

// dialAny connects to target, whatever its address is.
func (d dialer) dialAny(ctx context.Context, target destination) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	return d.dialAddress(ctx, target, target.String())
}

// dialPublic connects to a public address of target, and returns a refusal if target has none. It resolves the name
// once and dials the checked address, also through an upstream proxy, so a second DNS response cannot redirect it.
func (d dialer) dialPublic(ctx context.Context, target destination) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	addresses, err := d.lookUpPublicAddresses(ctx, target)
	if err != nil {
		return nil, err
	}
	lastIndex := len(addresses) - 1
	for _, address := range addresses[:lastIndex] {
		attemptCtx, cancelAttempt := context.WithTimeout(ctx, addressTimeout)
		connection, err := d.dialAddress(attemptCtx, target, address.String())
		cancelAttempt()
		if err == nil {
			return connection, nil
		}
	}
	return d.dialAddress(ctx, target, addresses[lastIndex].String())
}

// lookUpPublicAddresses returns the public addresses of target that do not belong to the worker's machine. It returns
// a refusal if there is none.
func (d dialer) lookUpPublicAddresses(ctx context.Context, target destination) ([]netip.AddrPort, error) {
	addresses, err := d.lookUpAddresses(ctx, "ip", target.host)
	if dnsErr, isDNSError := errors.AsType[*net.DNSError](err); err != nil && (!isDNSError || !dnsErr.IsNotFound) {
		return nil, err
	}
	ownAddresses, err := d.listOwnAddresses()
	if err != nil {
		return nil, err
	}
	var publicAddresses []netip.AddrPort
	for _, address := range addresses {
		address = address.Unmap()
		if publicAddressGuard.SafeAddr(address) == nil && !containsAddress(ownAddresses, address) {
			publicAddresses = append(publicAddresses, netip.AddrPortFrom(address, target.port))
		}
	}
	if len(publicAddresses) == 0 {
		return nil, brokererrors.NewHostNotPublic(target.formatEntry())
	}
	return publicAddresses, nil
}

func containsAddress(interfaceAddresses []net.Addr, address netip.Addr) bool {
	return slices.ContainsFunc(interfaceAddresses, func(interfaceAddress net.Addr) bool {
		network, isNetwork := interfaceAddress.(*net.IPNet)
		return isNetwork && network.IP.Equal(address.AsSlice())
	})
}

// dialAddress connects to address, through the upstream proxy that applies to target if there is one.
func (d dialer) dialAddress(ctx context.Context, target destination, address string) (net.Conn, error) {
	scheme := "https"
	if target.port == 80 {
		scheme = "http"
	}
	proxyURL, err := d.findUpstreamProxy(&url.URL{Scheme: scheme, Host: target.String()})
	if err != nil {
		return nil, err
	}
	if proxyURL != nil {
		return dialThroughProxy(ctx, proxyURL, address)
	}
	return new(net.Dialer).DialContext(ctx, "tcp", address)
}
