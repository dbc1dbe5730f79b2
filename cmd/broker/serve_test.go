package main

import (
	"net"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestServeFlags_NameInvalidFlagInError(t *testing.T) {
	t.Parallel()
	for _, argument := range []string{
		"--starts-per-minute=0", "--mcp-calls-per-minute=0", "--active-sessions-per-user=0",
		"--claim-timeout=999ms", "--heartbeat-timeout=999ms", "--wait-timeout=999ms", "--client-timeout=999ms",
		"--max-connections=0", "--max-requests=0", "--max-waits=0", "--max-waits-per-caller=0",
		"--shutdown-delay=-1s", "--retention=23h", "--max-log-bytes=4095", "--tls-cert=cert.pem",
	} {
		flagName, _, _ := strings.Cut(argument, "=")
		_, err := newParser(&rootCommand{}).Parse([]string{"serve", argument})
		assert.ErrorContains(t, err, flagName+" ", argument)
	}
}

func TestResolvePublicURL_DefaultsToListenAddress(t *testing.T) {
	t.Parallel()
	for expected, command := range map[string]serveCommand{
		"http://127.0.0.1:4321":      {Listen: ":0"},
		"http://localhost:4321":      {Listen: "localhost:0"},
		"http://[::1]:4321":          {Listen: "[::1]:4321"},
		"https://127.0.0.1:4321":     {Listen: "0.0.0.0:0", TLSCert: "cert.pem"},
		"https://broker.example.com": {Listen: ":0", PublicURL: "https://broker.example.com/"},
	} {
		actual, err := command.resolvePublicURL(&net.TCPAddr{Port: 4321})
		require.NoError(t, err)
		assert.Equal(t, expected, actual.String())
	}
}
