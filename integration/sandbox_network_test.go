//go:build sandbox

package integration

import (
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/broker/integration/brokertest"
)

// startCountingServer starts a loopback HTTP server that responds with "reached", and counts its requests.
func startCountingServer(t *testing.T) (address string, requestCount *atomic.Int64) {
	t.Helper()
	requestCount = new(atomic.Int64)
	server := httptest.NewServer(http.HandlerFunc(func(writer http.ResponseWriter, _ *http.Request) {
		requestCount.Add(1)
		_, _ = io.WriteString(writer, "reached")
	}))
	t.Cleanup(server.Close)
	return server.Listener.Addr().String(), requestCount
}

func TestSandbox_ReachesOnlyBrokerAndAllowedHosts(t *testing.T) {
	runAsEachUser(t, func(t *testing.T, fixture sandboxFixture) {
		t.Helper()
		listedAddress, _ := startCountingServer(t)
		unlistedAddress, unlistedRequestCount := startCountingServer(t)
		fixture.ApplySetup(brokertest.BuildWorkerFlowSetup(
			fmt.Sprintf(`%s, allowed_hosts: ["*", %q]`, evalGoalCommand, listedAddress)))
		fixture.startWorker(nil)
		const curl, curlThroughProxy = "curl -sS ", "curl -sS --noproxy '' "
		unlistedName := strings.Replace(unlistedAddress, "127.0.0.1", "localhost", 1)

		for script, expected := range map[string]string{
			curl + `-o /dev/null -w '%{http_code}' "$BROKER_URL/healthz"`: "200",
			curl + listedAddress:                                 "reached",
			curlThroughProxy + listedAddress:                     "reached",
			curlThroughProxy + "-p " + listedAddress:             "reached",
			curl + unlistedAddress:                               "curl: (7)",
			curlThroughProxy + unlistedAddress:                   "HOST_NOT_ALLOWED",
			curlThroughProxy + unlistedName:                      `add exactly "` + unlistedName + `" to allowed_hosts`,
			curlThroughProxy + "-p " + unlistedAddress:           "403",
			"grep -c : /proc/net/dev; grep -c lo: /proc/net/dev": "1\n1",
		} {
			assert.Contains(t, fixture.runScript(script), expected, script)
		}
		assert.Zero(t, unlistedRequestCount.Load())
	})
}

func TestSandbox_ReportsEachBlockedHostOnce(t *testing.T) {
	runAsEachUser(t, func(t *testing.T, fixture sandboxFixture) {
		t.Helper()
		address, requestCount := startCountingServer(t)
		fixture.ApplySetup(brokertest.BuildWorkerFlowSetup(evalGoalCommand + ", secret_env: [MODEL_KEY]"))
		fixture.startWorker([]string{"MODEL_KEY=" + brokertest.ModelKey})
		// The job ends its own run before the runner can report anything.
		sessionID := fixture.QueueSession(fmt.Sprintf(`
			for host in %[1]s %[1]s "$MODEL_KEY.invalid"; do curl -s -o /dev/null --noproxy '' "$host"; done
			broker session report --status finished`, address))

		sessionLog := fixture.ReadCompleteLog(sessionID)
		page := fixture.SignIn(fixture.GetToken("developer")).Get(brokertest.BuildSessionPath(sessionID)).GetText()

		remedy := `add "` + address + `" to allowed_hosts`
		assert.Equal(t, 1, strings.Count(sessionLog, remedy), sessionLog)
		assert.Equal(t, 1, strings.Count(page, remedy))
		assert.Contains(t, sessionLog, "a host whose name contains a secret")
		assert.NotContains(t, sessionLog+page, brokertest.ModelKey)
		assert.Zero(t, requestCount.Load())
	})
}

func TestSandbox_GivesGracePeriodAndNetworkAfterSIGTERM(t *testing.T) {
	runAsEachUser(t, func(t *testing.T, fixture sandboxFixture) {
		t.Helper()
		address, requestCount := startCountingServer(t)
		fixture.ApplySetup(
			brokertest.BuildWorkerFlowSetup(fmt.Sprintf("%s, allowed_hosts: [%q]", evalGoalCommand, address)),
		)
		fixture.startWorker(nil)
		sessionID := fixture.QueueSession(`
			setsid sh -c 'trap "sleep 1; curl ` + address + `; exit" TERM
				broker session report -m ready; sleep 600 & wait' >log 2>&1
			echo done`)
		waitForProgress(fixture.Broker, sessionID)

		require.NoError(t, fixture.CancelSession(fixture.NewClientAs("developer"), sessionID))

		brokertest.WaitUntil(t, "the child has finished its cleanup", func() bool { return requestCount.Load() == 1 })
	})
}

// startPackageServer starts an HTTPS server for example.com with a Git repository, an npm package and a Go module. It
// returns the variables of a worker that reaches it only through an outbound proxy, and trusts its private CA.
func startPackageServer(t *testing.T) (workerEnv []string) {
	t.Helper()
	bodies := map[string]string{
		"/repository.git/info/refs":          strings.Repeat("1", 40) + "\trefs/heads/main\n",
		"/repository.git/HEAD":               "ref: refs/heads/main\n",
		"/package":                           `{"name":"package","dist-tags":{"latest":"1.2.3"},"versions":{"1.2.3":{"version":"1.2.3"}}}`,
		"/example.com/module/@v/v1.2.3.info": `{"Version":"v1.2.3"}`,
		"/example.com/module/@v/v1.2.3.mod":  "module example.com/module\n",
	}
	origin := httptest.NewTLSServer(http.HandlerFunc(func(writer http.ResponseWriter, request *http.Request) {
		_, _ = io.WriteString(writer, bodies[request.URL.Path])
	}))
	t.Cleanup(origin.Close)
	outboundProxy := httptest.NewServer(http.HandlerFunc(func(writer http.ResponseWriter, request *http.Request) {
		assert.Equal(t, "example.com:443", request.RequestURI)
		upstream, dialErr := new(net.Dialer).DialContext(t.Context(), "tcp", origin.Listener.Addr().String())
		client, _, hijackErr := http.NewResponseController(writer).Hijack()
		if !assert.NoError(t, dialErr) || !assert.NoError(t, hijackErr) {
			return
		}
		defer client.Close()
		defer upstream.Close()
		_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(client, upstream) }()
		_, _ = io.Copy(upstream, client)
	}))
	t.Cleanup(outboundProxy.Close)

	caPath := filepath.Join(createSharedDirectory(t), "ca.pem")
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: origin.Certificate().Raw})
	require.NoError(t, os.WriteFile(caPath, certificate, 0o644))
	return []string{"HTTPS_PROXY=" + outboundProxy.URL, "SSL_CERT_FILE=" + caPath}
}

// findInstallationPath returns the parent of the directory that contains the program name.
func findInstallationPath(t *testing.T, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	require.NoError(t, err)
	path, err = filepath.EvalSymlinks(path)
	require.NoError(t, err)
	return filepath.Dir(filepath.Dir(path))
}

func TestSandbox_RunsOrdinaryToolsBehindPrivateCAAndOutboundProxy(t *testing.T) {
	runAsEachUser(t, func(t *testing.T, fixture sandboxFixture) {
		t.Helper()
		fixture.ApplySetup(brokertest.BuildWorkerFlowSetup(evalGoalCommand + ", allowed_hosts: [example.com], env: {" +
			"GOPROXY: 'https://example.com', GOSUMDB: 'off', GOTOOLCHAIN: local, " +
			"npm_config_update_notifier: 'false', npm_config_globalconfig: /dev/null}"))
		goPath, nodePath := findInstallationPath(t, "go"), findInstallationPath(t, "node")
		env := append(startPackageServer(t), "PATH="+goPath+"/bin:"+nodePath+"/bin:"+os.Getenv("PATH"))
		fixture.startWorker(env, "--mount", goPath, "--mount", nodePath)

		for script, expected := range map[string]string{
			`echo "$(id -un) $USER $LOGNAME"`:                                                 "broker-job broker-job broker-job",
			`ssh -G x | grep '^user '`:                                                        "user broker-job",
			`node -p 'os.userInfo().homedir === process.env.HOME'`:                            "true",
			`printf 'é日' | wc -m`:                                                             "2",
			`git ls-remote https://example.com/repository.git`:                                "refs/heads/main",
			`npm view package version --registry https://example.com`:                         "1.2.3",
			`node -e 'fetch("https://example.com/package").then(r => console.log(r.status))'`: "200",
			`go telemetry off && go list -m example.com/module@v1.2.3`:                        "example.com/module v1.2.3",
		} {
			assert.Regexp(t, "(?m)"+expected+"$", fixture.runScript(script), script)
		}
	})
}
