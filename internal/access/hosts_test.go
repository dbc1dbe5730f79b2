package access

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestHostRule_Matches(t *testing.T) {
	t.Parallel()
	testCases := []struct {
		entry, host string
		port        uint16
		expected    bool
	}{
		{"packages.example.com", "packages.example.com", 443, true},
		{"Packages.Example.com.", "PACKAGES.example.com.", 80, true},
		{"packages.example.com", "packages.example.com", 22, false},
		{"packages.example.com", "a.packages.example.com", 443, false},
		{"build.example.com:8443", "build.example.com", 8443, true},
		{"build.example.com:8443", "build.example.com", 443, false},
		{"*.example.org", "a.b.example.org", 443, true},
		{"*.example.org", "example.org", 443, false},
		{"*.example.org", "badexample.org", 443, false},
		{"*.example.org", "a.example.org.example.net", 443, false},
		{"*", "example.net", 22, true},
		{"*:443", "example.net", 22, false},
		{"192.0.2.1", "::ffff:192.0.2.1", 443, true},
		{"2001:db8::1", "2001:DB8:0::1", 443, true},
		{"[2001:db8::1]:8443", "2001:db8::1", 8443, true},
	}
	for _, testCase := range testCases {
		rule, err := ParseHostRule(testCase.entry)
		require.NoError(t, err, testCase.entry)
		assert.Equal(t, testCase.expected, rule.Matches(NormalizeHost(testCase.host), testCase.port), "%+v", testCase)
	}
}

func TestParseHostRule_RejectsInvalidEntries(t *testing.T) {
	t.Parallel()
	for _, entry := range []string{
		"", "https://example.com", "example.com/path", "*example.com", "a.*.com", "*.", "a b", "user@example.com",
		"10.0.0.0/8", "bücher.example", "fe80::1%eth0", ":443",
	} {
		_, err := ParseHostRule(entry)
		require.ErrorIs(t, err, errInvalidHost, entry)
	}
	for _, entry := range []string{"example.com:", "example.com:0", "example.com:65536", "example.com:*"} {
		_, err := ParseHostRule(entry)
		require.ErrorIs(t, err, errInvalidPort, entry)
	}
}
