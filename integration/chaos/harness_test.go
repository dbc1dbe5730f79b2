package chaos

import (
	"errors"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"example.com/broker/client"
	"example.com/broker/integration/brokertest"
)

const (
	// publicURL is the public URL of the replicas. Only harness.RoundTrip can reach it.
	publicURL    = "http://broker.test"
	randomSeed   = 8
	replicaCount = 2
)

var (
	// heartbeatTimeout is the --heartbeat-timeout of the tests that exercise it. The long value allows for two GitLab
	// lookups that time out, because that many can occur between two heartbeats.
	heartbeatTimeout = selectByMode(4*time.Second, 12*time.Second)
	// outageDuration exceeds heartbeatTimeout.
	outageDuration = selectByMode(5*time.Second, 16*time.Second)
)

// harness is a deployment behind a load balancer, into which a test injects a sequence of faults.
type harness struct {
	t          *testing.T
	deployment *brokertest.Deployment
	random     *rand.Rand
	// getDatabaseURL returns a URL that bypasses the injected network faults. It changes when Postgres restarts.
	getDatabaseURL func() string
	// replicas holds nil for a replica that is not in the load balancer.
	replicas     [replicaCount]atomic.Pointer[brokertest.Broker]
	requestIndex atomic.Uint32

	// includesOrbitQueries adds Orbit queries to the workload.
	includesOrbitQueries bool
	// expectsExhaustedCredits allows those queries to be refused for lack of credits.
	expectsExhaustedCredits bool
}

// newHarness returns a harness without replicas. env overrides the default environment of the replicas.
func newHarness(t *testing.T, env ...string) *harness {
	defaultEnv := []string{
		"BROKER_SECRET=" + brokertest.Secret,
		"BROKER_ADMIN_TOKEN=" + brokertest.AdminToken,
		"BROKER_LISTEN=127.0.0.1:0",
		"BROKER_PUBLIC_URL=" + publicURL,
		"BROKER_STARTS_PER_MINUTE=100000",
		"BROKER_GITLAB_LOOKUPS_PER_MINUTE=100000",
		"BROKER_MCP_CALLS_PER_MINUTE=100000",
		"BROKER_ACTIVE_SESSIONS_PER_USER=100000",
	}
	return &harness{
		t:          t,
		deployment: &brokertest.Deployment{Env: slices.Concat(defaultEnv, env)},
		random:     rand.New(rand.NewPCG(randomSeed, 0)),
	}
}

// startTwoReplicas starts a new Postgres server and two replicas concurrently, and applies setup.
func startTwoReplicas(t *testing.T, setup string, env ...string) (*harness, *faultyPostgres) {
	t.Helper()
	database := startFaultyPostgres(t)
	h := newHarness(t, append(env, "BROKER_DATABASE_URL="+database.getProxiedURL())...)
	h.getDatabaseURL = database.getDirectURL
	h.startReplicas(0, 1)
	h.getReplica(0).ApplySetup(setup)
	return h, database
}

// startReplicas starts the replicas with the given indexes concurrently, and adds them to the load balancer.
func (h *harness) startReplicas(indexes ...int) {
	var processes []*brokertest.Process
	for range indexes {
		processes = append(processes, h.startServeProcess())
	}
	for i, process := range processes {
		address := process.WaitForStderr(`"listen":"([^"]+)"`)
		h.replicas[indexes[i]].Store(&brokertest.Broker{
			T: h.t, Process: process, Deployment: h.deployment, URL: "http://" + address,
		})
	}
}

func (h *harness) startServeProcess() *brokertest.Process {
	return brokertest.StartCommand(h.t, h.deployment.Env, "serve")
}

// getReplica returns the replica at index modulo replicaCount, or nil if it is not running.
func (h *harness) getReplica(index int) *brokertest.Broker {
	return h.replicas[index%replicaCount].Load()
}

// killReplica removes the replica at index from the load balancer, because another process may reuse its port, and
// sends it SIGKILL.
func (h *harness) killReplica(index int) { h.replicas[index].Swap(nil).Process.Kill() }

// getDatabase returns a Broker of which only the database methods are usable.
func (h *harness) getDatabase() *brokertest.Broker {
	return &brokertest.Broker{T: h.t, Deployment: &brokertest.Deployment{DatabaseURL: h.getDatabaseURL()}}
}

// RoundTrip implements a round-robin load balancer that never retries.
func (h *harness) RoundTrip(request *http.Request) (*http.Response, error) {
	firstIndex := int(h.requestIndex.Add(1))
	for offset := range replicaCount {
		if replica := h.getReplica(firstIndex + offset); replica != nil {
			request = request.Clone(request.Context())
			request.URL.Host = strings.TrimPrefix(replica.URL, "http://")
			return brokertest.HTTPClient.Transport.RoundTrip(request)
		}
	}
	return nil, errors.New("no replica is running")
}

// newClientAs returns a client of the load balancer that authenticates as the user or service name.
func (h *harness) newClientAs(name string) *client.Client {
	return h.newClient(h.getReplica(0).GetToken(name))
}

// newClient returns a client of the load balancer that authenticates with token.
func (h *harness) newClient(token string) *client.Client {
	return client.New(&http.Client{Transport: h, Timeout: brokertest.WaitTimeout}, publicURL, token)
}

// newRandom returns a seeded generator for one goroutine.
func (h *harness) newRandom() *rand.Rand { return rand.New(rand.NewPCG(h.random.Uint64(), 0)) }

func (h *harness) sleepRandomDuration() {
	maxDuration := selectByMode(200*time.Millisecond, 800*time.Millisecond)
	time.Sleep(time.Duration(h.random.Int64N(int64(maxDuration))))
}

// runFault calls injectFault while a workload runs. After it returns, every replica must become ready, and the database
// must agree with the history of the workload.
func (h *harness) runFault(name string, injectFault func(*workload)) {
	startTime := time.Now()
	load := startWorkload(h)
	defer load.stop()
	load.waitForProgress()
	injectFault(load)
	for index := range replicaCount {
		if replica := h.getReplica(index); replica != nil {
			waitUntilReady(replica, name)
		}
	}
	load.waitForProgress()
	load.stop()

	violations := load.history.findViolations(h.getDatabase())
	results.addRow(faultResult{
		faultName: name, violationCount: len(violations),
		requestCount: load.history.requestCount.Load(), indeterminateCount: load.history.indeterminateCount.Load(),
	})
	h.t.Logf("%s: %s", name, time.Since(startTime).Round(time.Millisecond))
	require.Empty(h.t, violations, name)
}

func waitUntilReady(replica *brokertest.Broker, faultName string) {
	brokertest.WaitUntil(replica.T, "the replica is ready after: "+faultName, func() bool {
		return replica.SendRequest(http.MethodGet, "/readyz", "").StatusCode == http.StatusOK
	})
}

// waitForExpirationPass waits until the job that expires sessions has run again.
func (h *harness) waitForExpirationPass() {
	startTime := time.Now()
	brokertest.WaitUntil(h.t, "the expiration job runs", func() bool {
		return h.getDatabase().QueryColumn[bool]("SELECT swept_at > $1 FROM sweep_clock", startTime)[0]
	})
}
