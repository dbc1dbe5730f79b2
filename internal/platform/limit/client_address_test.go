package limit

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestGetClientKey_TrustsOnlyPrivateProxies(t *testing.T) {
	for _, testCase := range []struct{ name, peer, forwardedFor, expected string }{
		{"direct client", "192.0.2.1:5000", "", "192.0.2.1"},
		{"header from a public peer", "192.0.2.1:5000", "192.0.2.2", "192.0.2.1"},
		{"proxy", "10.0.0.1:5000", "192.0.2.2", "192.0.2.2"},
		{"entry set by the client", "127.0.0.1:5000", "192.0.2.9, 192.0.2.2, 10.0.0.2", "192.0.2.2"},
		{"private client", "10.0.0.1:5000", "10.0.0.7", "10.0.0.7"},
		{"invalid entry", "10.0.0.1:5000", "unknown", "10.0.0.1"},
		{"IPv6", "[2001:db8::1:2]:5000", "", "2001:db8::/64"},
	} {
		request := &http.Request{RemoteAddr: testCase.peer, Header: http.Header{"X-Forwarded-For": {testCase.forwardedFor}}}
		assert.Equal(t, testCase.expected, GetClientKey(WithClientRequest(t.Context(), request)), testCase.name)
	}
	assert.Empty(t, GetClientKey(t.Context()))
}
