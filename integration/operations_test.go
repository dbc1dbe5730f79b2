package integration

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/broker/client"
	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/integration/brokertest"
)

func TestServe_ReloadsTLSCertificate(t *testing.T) {
	t.Parallel()
	certFile, keyFile := filepath.Join(t.TempDir(), "cert"), filepath.Join(t.TempDir(), "key")
	firstCertClient := writeCertificate(t, certFile, keyFile)
	broker := brokertest.NewDeployment(t, nil, "--tls-cert", certFile, "--tls-key", keyFile).StartReplica(t)
	publicURL := broker.Process.WaitForStderr(`"url":"([^"]+)"`)
	require.Equal(t, strings.Replace(broker.URL, "http:", "https:", 1), publicURL)
	assertServesHTTP2 := func(httpClient *http.Client) {
		t.Helper()
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, publicURL+"/readyz", nil)
		require.NoError(t, err)
		response, err := httpClient.Do(request)
		require.NoError(t, err)
		defer response.Body.Close()
		assert.Equal(t, "HTTP/2.0", response.Proto)
		assert.Equal(t, http.StatusOK, response.StatusCode)
	}
	assertServesHTTP2(firstCertClient)

	// During a renewal, the files can be inconsistent. The broker keeps the previous certificate.
	require.NoError(t, os.WriteFile(keyFile, []byte("a partly written key"), 0o600))
	assertServesHTTP2(firstCertClient)

	renewedCertClient := writeCertificate(t, certFile, keyFile)
	assertServesHTTP2(renewedCertClient)
}

// writeCertificate writes a new self-signed certificate to certFile and its key to keyFile. It returns a client that
// trusts only this certificate and makes a TLS handshake for each request.
func writeCertificate(t *testing.T, certFile, keyFile string) *http.Client {
	t.Helper()
	publicKey, privateKey, err := ed25519.GenerateKey(rand.Reader)
	require.NoError(t, err)
	template := &x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(time.Hour)}
	certDER, err := x509.CreateCertificate(rand.Reader, template, template, publicKey, privateKey)
	require.NoError(t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(privateKey)
	require.NoError(t, err)

	certPEM := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER})
	keyPEM := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER})
	require.NoError(t, os.WriteFile(certFile, certPEM, 0o600))
	require.NoError(t, os.WriteFile(keyFile, keyPEM, 0o600))

	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(certPEM)
	return &http.Client{Transport: &http.Transport{
		TLSClientConfig: &tls.Config{RootCAs: roots}, ForceAttemptHTTP2: true, DisableKeepAlives: true,
	}}
}

func TestServe_WorksBehindTLSProxy(t *testing.T) {
	t.Parallel()
	proxy := httptest.NewUnstartedServer(nil)
	publicURL := "https://" + proxy.Listener.Addr().String()
	broker := brokertest.NewBroker(t, "--public-url", publicURL)
	upstreamURL, err := url.Parse(broker.URL)
	require.NoError(t, err)
	proxy.Config.Handler = httputil.NewSingleHostReverseProxy(upstreamURL)
	proxy.StartTLS()
	defer proxy.Close()

	// Links and the issuer use the public URL, and not a forwarded host.
	sessions := client.New(proxy.Client(), publicURL, broker.GetToken("developer")).Sessions
	response, err := sessions.StartSession(t.Context(), newCallerFlowRequest())
	require.NoError(t, err)
	assert.Equal(t, publicURL+"/sessions/1", response.Session.WebUrl)
	assert.Contains(t, broker.IntrospectAs("gateway-service", response.Credentials.Token).Body, `"iss":"`+publicURL+`"`)
	discovery := broker.SendRequest(http.MethodGet, "/.well-known/openid-configuration", "",
		"X-Forwarded-Host", "forwarded.example")
	assert.NotContains(t, discovery.Body, "forwarded")

	// A stream passes through the proxy.
	stream, err := brokertest.OpenWatch(t.Context(), sessions, response.Session.Id)
	require.NoError(t, err)
	require.NoError(t, broker.CancelSession(broker.NewClientAs("developer"), response.Session.Id))
	_, err = stream.Receive()
	assert.NoError(t, err)
}

func TestServe_RejectsInvalidFlags(t *testing.T) {
	t.Parallel()
	for flag, expectedError := range map[string]string{
		"--public-url=https://broker.example.com/duo": "cannot have a path",
		"--tls-cert=cert":     "must be set together",
		"--retention=6m":      "24h or more",
		"--max-requests=0":    "1 or more",
		"--client-timeout=0s": "1s or more",
	} {
		serve := brokertest.StartCommand(t, nil, "serve", "--listen=127.0.0.1:0", "--data-dir", t.TempDir(), flag)
		assert.NotZero(t, serve.WaitForExit(), flag)
		assert.Contains(t, serve.Stderr.String(), expectedError, flag)
	}
}

func TestServe_AcceptsRequestsDuringShutdownDelay(t *testing.T) {
	t.Parallel()
	broker := brokertest.NewBroker(t, "--shutdown-delay=1h")
	broker.Process.Terminate()
	brokertest.WaitUntil(t, "the readiness probe fails", func() bool {
		return broker.SendRequest(http.MethodGet, "/readyz", "").StatusCode == http.StatusServiceUnavailable
	})

	run := broker.StartRun("developer")
	_, err := brokertest.OpenWatch(t.Context(), broker.NewClientAs("developer").Sessions, run.SessionID)
	require.NoError(t, err)
}

func TestServe_RotatesSecretWithoutDowntime(t *testing.T) {
	t.Parallel()
	const oldSecret, newSecret = brokertest.Secret, "the-next-secret-for-the-tests-0123456789"
	original := brokertest.NewBroker(t)
	originalEnv := slices.Clone(original.Deployment.Env)
	run := original.StartRun("developer")
	startWithSecrets := func(current, previous string) *brokertest.Broker {
		secrets := []string{"BROKER_SECRET=" + current, "BROKER_PREVIOUS_SECRET=" + previous}
		original.Deployment.Env = slices.Concat(originalEnv, secrets)
		return original.StartReplica()
	}

	// A rotation has three rollouts: add the new secret, switch to it, and remove the old one.
	added := startWithSecrets(oldSecret, newSecret)
	original.Process.Kill()
	switched := startWithSecrets(newSecret, oldSecret)
	// RotateKeys makes every replica read and decrypt the keys again.
	_, err := switched.NewAdminClient().Admin.RotateKeys(t.Context(), &brokerv1.RotateKeysRequest{})
	require.NoError(t, err)
	removed := startWithSecrets(newSecret, "")

	for _, replica := range []*brokertest.Broker{added, switched, removed} {
		assert.True(t, replica.Introspect(run.Token).Active)
		assert.True(t, switched.Introspect(replica.StartRun("developer").Token).Active)
	}
	stderr := brokertest.StartCommand(t, originalEnv, "serve").RequireExitCode(brokertest.ExitFailure)
	assert.Contains(t, stderr, "BROKER_SECRET does not decrypt")
}

func TestRetention_DeletesOnlyExpiredData(t *testing.T) {
	t.Parallel()
	broker := brokertest.NewBroker(t)
	expiredRun := broker.StartRun("developer")
	activeRun := broker.StartRun("developer")
	recentlyEndedRun := broker.StartRun("developer")
	pendingLaunchRun := broker.StartRun("developer")
	require.NoError(t, broker.ReportStatus(expiredRun.Token, brokertest.StatusInputRequired, "Which one?"))
	for _, run := range []brokertest.Run{expiredRun, recentlyEndedRun, pendingLaunchRun} {
		require.NoError(t, broker.CancelSession(broker.NewClientAs("developer"), run.SessionID))
	}
	const developerID, reporterID, maintainerID, colleagueID = 101, 102, 104, 105
	for _, username := range []string{"reporter", "colleague", "maintainer"} {
		broker.GetToken(username)
	}
	stopBroker(broker)

	// All sessions are old, and two ended before the retention period. One of those has a launch that is still due.
	const beforeRetention = "now() - interval '3 days'"
	broker.ExecSQL("UPDATE sessions SET created_at = " + beforeRetention)
	broker.ExecSQL("UPDATE sessions SET ended_at = created_at WHERE id IN ($1, $2)",
		expiredRun.SessionID, pendingLaunchRun.SessionID)
	broker.ExecSQL("INSERT INTO launches (session_id, run, due_at) VALUES ($1, 0, NULL), ($2, 0, now())",
		expiredRun.SessionID, pendingLaunchRun.SessionID)
	// All tokens are old, and two became invalid before the retention period.
	broker.ExecSQL("UPDATE tokens SET created_at = " + beforeRetention)
	broker.ExecSQL("UPDATE tokens SET revoked_at = created_at WHERE user_id = $1", reporterID)
	broker.ExecSQL("UPDATE tokens SET expires_at = created_at WHERE user_id = $1", colleagueID)
	broker.ExecSQL("UPDATE tokens SET revoked_at = now() WHERE user_id = $1", maintainerID)
	// There are more old audit events than one batch deletes, and one recent event.
	broker.ExecSQL("INSERT INTO audit_events (action, actor) SELECT 'old', 'test' FROM generate_series(1, 1200)")
	broker.ExecSQL("UPDATE audit_events SET happened_at = " + beforeRetention)
	broker.ExecSQL("INSERT INTO audit_events (action, actor) VALUES ('recent', 'test')")

	broker = broker.StartReplica("--retention=48h")
	brokertest.WaitUntil(
		t,
		"the old audit events are deleted",
		func() bool { return broker.CountRows("audit_events") == 1 },
	)

	assert.Equal(t, []string{"recent"}, broker.QueryColumn[string]("SELECT action FROM audit_events"))
	assert.Equal(t, []int64{activeRun.SessionID, recentlyEndedRun.SessionID, pendingLaunchRun.SessionID},
		broker.QueryColumn[int64]("SELECT id FROM sessions ORDER BY id"))
	assert.Equal(
		t,
		[]int64{developerID, maintainerID},
		broker.QueryColumn[int64]("SELECT user_id FROM tokens ORDER BY id"),
	)
	assert.Zero(t, broker.CountRows("exchanges"))
	assert.Equal(t, 1, broker.CountRows("launches"))
}
