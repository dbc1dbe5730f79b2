// Package egress is the only network path out of a sandbox: an HTTP and CONNECT proxy that enforces the allowed_hosts
// of a flow version, and TCP forwarding for the allowed loopback ports.
package egress

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"example.com/broker/internal/access"
)

// firstUnprivilegedPort is the lowest port on which a sandbox can listen.
const firstUnprivilegedPort = 1024

var errInvalidDestination = errors.New("the destination must be a host name or an IP address, with a valid port")

// destination is the target of a connection.
type destination struct {
	// host is normalized.
	host string
	port uint16
}

// parseDestination returns the host and the port of target. The port defaults to that of the scheme.
func parseDestination(target *url.URL) (destination, error) {
	portText := target.Port()
	if portText == "" {
		portText = map[string]string{"http": "80", "https": "443"}[target.Scheme]
	}
	host := access.NormalizeHost(target.Hostname())
	port, err := strconv.ParseUint(portText, 10, 16)
	if err != nil || !access.IsValidHost(host) {
		return destination{}, errInvalidDestination
	}
	return destination{host: host, port: uint16(port)}, nil
}

// String returns d as host:port.
func (d destination) String() string { return net.JoinHostPort(d.host, strconv.Itoa(int(d.port))) }

// formatEntry returns the entry of allowed_hosts that would allow d.
func (d destination) formatEntry() string { return access.FormatHostEntry(d.host, d.port) }

// decision is the result of checking a destination against a Policy.
type decision int

const (
	denied decision = iota
	// allowedIfPublic means that only a wildcard matches, so the address that is dialed must be public.
	allowedIfPublic
	// allowed means that the operator listed the exact host, so it may have any address.
	allowed
)

// Policy lists the destinations that one job may connect to.
type Policy struct {
	rules []access.HostRule
}

// NewPolicy returns the policy that allows the broker at brokerURL and each entry of allowedHosts.
func NewPolicy(brokerURL string, allowedHosts []string) (Policy, error) {
	broker, err := parseBrokerURL(brokerURL)
	if err != nil {
		return Policy{}, err
	}
	rules := []access.HostRule{{Host: broker.host, Port: broker.port}}
	for _, entry := range allowedHosts {
		rule, err := access.ParseHostRule(entry)
		if err != nil {
			return Policy{}, fmt.Errorf("parse the entry %q of allowed_hosts: %w", entry, err)
		}
		rules = append(rules, rule)
	}
	return Policy{rules: rules}, nil
}

func parseBrokerURL(brokerURL string) (destination, error) {
	parsedURL, err := url.Parse(brokerURL)
	if err != nil {
		return destination{}, err
	}
	broker, err := parseDestination(parsedURL)
	if err != nil {
		return destination{}, fmt.Errorf("parse the URL of the broker: %w", err)
	}
	return broker, nil
}

// CheckBrokerURL returns an error if a job in a sandbox could not reach the broker at brokerURL.
func CheckBrokerURL(brokerURL string) error {
	broker, err := parseBrokerURL(brokerURL)
	if _, isLoopback := findLoopbackAddress(broker.host); isLoopback && broker.port < firstUnprivilegedPort {
		return fmt.Errorf("a sandbox cannot forward the privileged loopback port of %s; "+
			"set --url to another address of the broker, or to a port from %d", broker, firstUnprivilegedPort)
	}
	return err
}

// decide returns the most permissive decision of the rules that match target.
func (p Policy) decide(target destination) decision {
	result := denied
	for _, rule := range p.rules {
		if !rule.Matches(target.host, target.port) {
			continue
		}
		if !rule.IsWildcard() {
			return allowed
		}
		result = allowedIfPublic
	}
	return result
}

// forwardedPort is a loopback address inside the sandbox whose connections go to target on the worker's machine.
type forwardedPort struct {
	listenAddress netip.AddrPort
	target        destination
}

// listForwardedPorts returns the allowed destinations on loopback. They cannot use the proxy, because clients bypass it
// for loopback addresses.
func (p Policy) listForwardedPorts() []forwardedPort {
	var ports []forwardedPort
	for _, rule := range p.rules {
		address, isLoopback := findLoopbackAddress(rule.Host)
		listenAddress := netip.AddrPortFrom(address, rule.Port)
		isListed := slices.ContainsFunc(ports, func(port forwardedPort) bool { return port.listenAddress == listenAddress })
		if isLoopback && rule.Port >= firstUnprivilegedPort && !isListed {
			ports = append(ports, forwardedPort{listenAddress, destination{host: rule.Host, port: rule.Port}})
		}
	}
	return ports
}

// findLoopbackAddress returns the address to which a client inside the sandbox connects, if host is on loopback.
func findLoopbackAddress(host string) (address netip.Addr, isLoopback bool) {
	if strings.EqualFold(host, "localhost") {
		host = "127.0.0.1"
	}
	address, err := netip.ParseAddr(host)
	return address, err == nil && address.IsLoopback()
}
