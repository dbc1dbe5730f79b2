package access

import (
	"errors"
	"net"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
)

// AnyHost is the entry of allowed_hosts that matches every public host.
const AnyHost = "*"

// The ports that an entry without a port allows.
const (
	httpPort  = 80
	httpsPort = 443
)

var (
	hostNamePattern = regexp.MustCompile(`^([a-z0-9_][a-z0-9_-]{0,62}\.)*[a-z0-9_][a-z0-9_-]{0,62}$`)

	errInvalidHost = errors.New(`expected a host name, "*.domain", "*" or an IP address, with an optional ":port"`)
	errInvalidPort = errors.New("expected a port from 1 to 65535")
)

// HostRule is a parsed entry of the allowed_hosts of a flow version.
type HostRule struct {
	// Host is a normalized host name or IP address, "*." followed by a domain, or AnyHost.
	Host string
	// Port is 0 if the entry has none. That allows any port for AnyHost, and otherwise the ports 80 and 443.
	Port uint16
}

// ParseHostRule parses an entry of allowed_hosts.
func ParseHostRule(entry string) (HostRule, error) {
	host, portText, err := net.SplitHostPort(entry)
	hasPort := err == nil && !strings.Contains(entry, "/")
	if !hasPort {
		host = strings.TrimSuffix(strings.TrimPrefix(entry, "["), "]")
	}
	rule := HostRule{Host: NormalizeHost(host)}
	if host != AnyHost && !IsValidHost(rule.Host) && !isDomainWildcard(rule.Host) {
		return HostRule{}, errInvalidHost
	}
	if hasPort {
		port, err := strconv.ParseUint(portText, 10, 16)
		if err != nil || port == 0 {
			return HostRule{}, errInvalidPort
		}
		rule.Port = uint16(port)
	}
	return rule, nil
}

func isDomainWildcard(host string) bool {
	domain, hasPrefix := strings.CutPrefix(host, "*.")
	return hasPrefix && hostNamePattern.MatchString(domain)
}

// NormalizeHost returns the form in which host names and IP addresses are compared.
func NormalizeHost(host string) string {
	if address, err := netip.ParseAddr(host); err == nil {
		return address.Unmap().String()
	}
	return strings.TrimSuffix(strings.ToLower(host), ".")
}

// IsValidHost reports whether the normalized host is an ASCII host name, or an IP address without a zone.
func IsValidHost(host string) bool {
	const maxHostNameLength = 253
	if address, err := netip.ParseAddr(host); err == nil {
		return address.Zone() == ""
	}
	return len(host) <= maxHostNameLength && hostNamePattern.MatchString(host)
}

// FormatHostEntry returns the narrowest entry of allowed_hosts that allows port on host.
func FormatHostEntry(host string, port uint16) string {
	if port == httpPort || port == httpsPort {
		return host
	}
	return net.JoinHostPort(host, strconv.Itoa(int(port)))
}

// IsWildcard reports whether r matches more than one host. Such a rule allows only public addresses, because anyone
// who controls a matching name chooses its address.
func (r HostRule) IsWildcard() bool { return strings.HasPrefix(r.Host, "*") }

// Matches reports whether r allows port on the normalized host.
func (r HostRule) Matches(host string, port uint16) bool {
	matchesHost := host == r.Host
	if suffix, isWildcard := strings.CutPrefix(r.Host, "*"); isWildcard {
		matchesHost = strings.HasSuffix(host, suffix)
	}
	if r.Port != 0 {
		return matchesHost && port == r.Port
	}
	return matchesHost && (r.Host == AnyHost || port == httpPort || port == httpsPort)
}
