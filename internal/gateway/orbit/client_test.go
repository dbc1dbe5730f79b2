package orbit

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/broker/internal/gateway/orbit/orbittest"
)

func TestNewClient_RejectsInvalidConfig(t *testing.T) {
	shortSecret := " " + strings.Repeat("x", 31) + "\n"
	_, err := NewClient(Config{Address: &url.URL{Scheme: "http", Host: "127.0.0.1"}, Secret: shortSecret})
	assert.ErrorContains(t, err, "has 31 bytes and needs at least 32")
	for _, address := range []*url.URL{nil, {Scheme: "grpc", Host: "127.0.0.1"}, {Scheme: "http"}} {
		_, err = NewClient(Config{Address: address, Secret: testSecret})
		assert.ErrorContains(t, err, "must be https://host:port")
	}
}

func TestDeriveSigningKey_DecodesOnlyStrictBase64(t *testing.T) {
	unpaddedSecret, multilineSecret := testSecret[:43], testSecret[:20]+"\n"+testSecret[20:]
	for secret, expected := range map[string]string{
		" " + testSecret + "\n": "0123456789abcdef0123456789abcdef",
		unpaddedSecret:          unpaddedSecret,
		multilineSecret:         multilineSecret,
	} {
		actual, err := deriveSigningKey(secret)
		require.NoError(t, err)
		assert.Equal(t, expected, string(actual))
	}
}

func TestCheckHealth_ReportsStatusOrCause(t *testing.T) {
	f := newFixture(t)
	health, err := f.client.CheckHealth(t.Context())
	require.NoError(t, err)
	assert.Equal(t, Health{Status: "healthy", Version: orbittest.Version, CommandCount: 4}, health)

	_, err = newTestClient(t, f.fake.URL, wrongSecret).CheckHealth(t.Context())
	assert.ErrorContains(t, err, "check that both have the same secret")

	f.fake.SetFaults(orbittest.Faults{InvalidResponse: true})
	_, err = f.client.CheckHealth(t.Context())
	assert.ErrorContains(t, err, "returned no valid response")

	f.fake.Stop()
	_, err = newTestClient(t, f.fake.URL, testSecret).CheckHealth(t.Context())
	assert.ErrorContains(t, err, "is unreachable")
}

func TestClient_DoesNotFollowRedirects(t *testing.T) {
	var requestCount atomic.Int32
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requestCount.Add(1)
		http.Redirect(w, r, "/redirected", http.StatusFound)
	}))
	server.Config.Protocols = newTransport().Protocols
	server.Start()
	defer server.Close()

	client := newTestClient(t, &url.URL{Scheme: "http", Host: server.Listener.Addr().String()}, testSecret)
	_, err := client.CheckHealth(t.Context())
	assert.Error(t, err)
	assert.EqualValues(t, 1, requestCount.Load())
}
