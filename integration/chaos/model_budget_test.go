package chaos

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"example.com/broker/integration/brokertest"
	"example.com/broker/internal/gateway/modelproxy/modeltest"
)

const (
	// sessionBudgetMicrousd admits four concurrent requests at first, and 36 requests in total.
	sessionBudgetMicrousd = 150_000
	modelJobCount         = 2
	requestersPerJob      = 4
	// modelRequestFormat takes a session ID, by which the provider's record is attributed, and whether to stream.
	modelRequestFormat = `{"model":"large","max_tokens":50,"metadata":{"user_id":"session %d"},"stream":%t}`
)

func TestBudget_HoldsThroughReplicaAndPostgresFaults(t *testing.T) {
	t.Parallel()
	provider := &pausableProvider{Provider: modeltest.NewProvider()}
	server := httptest.NewServer(provider)
	t.Cleanup(server.Close)
	// The heartbeat timeout is also the lease of a reservation.
	h, database := startTwoReplicas(t, brokertest.BaseSetup,
		append([]string{fmt.Sprint("BROKER_HEARTBEAT_TIMEOUT=", heartbeatTimeout)}, brokertest.ModelKeyEnv...)...)
	h.getReplica(0).ApplySetup(brokertest.BuildModelProviderSetup(server.URL), brokertest.BuildModelFlowSetup(
		fmt.Sprint("model_provider: anthropic, budget_usd: ", sessionBudgetMicrousd/1e6)))

	h.runFault("Model gateway: SIGKILL with requests in flight", func(w *workload) {
		runModelJobs(w, provider, func() {
			for killIndex := range selectByMode(2, 20) {
				h.sleepRandomDuration()
				index := killIndex % replicaCount
				provider.pauseDuring(t, h.getReplica(index).URL, func() { h.killReplica(index) })
				h.startReplicas(index)
			}
		})
		// Only the reservations of a dead replica are charged by estimate, so this proves that the fault hit some.
		require.Positive(t, h.getDatabase().CountRows("model_requests WHERE is_estimate"))
	})
	h.runFault("Model gateway: Postgres crash with requests in flight", func(w *workload) {
		runModelJobs(w, provider, func() {
			for range selectByMode(1, 3) {
				// The responses are delivered while their charges cannot be committed.
				provider.pauseDuring(t, h.getReplica(0).URL, func() { killPostgres(t, database.dataDirectory) })
				w.waitUntilStartSucceeds()
			}
		})
	})
}

// pausableProvider is a fake provider whose responses can be delayed, so that a fault hits requests in flight.
type pausableProvider struct {
	*modeltest.Provider
	pauseMutex sync.RWMutex
	// pausedRequests has the value of replicaHeader for each request that waits for pauseMutex.
	pausedRequests sync.Map
}

// ServeHTTP implements http.Handler.
func (p *pausableProvider) ServeHTTP(writer http.ResponseWriter, request *http.Request) {
	// The body is read first, so that the request is recorded even if its replica dies during the pause.
	body, _ := io.ReadAll(request.Body)
	request.Body = io.NopCloser(bytes.NewReader(body))
	p.pausedRequests.Store(request, request.Header.Get(replicaHeader))
	p.pauseMutex.RLock()
	p.pausedRequests.Delete(request)
	p.pauseMutex.RUnlock()
	p.Provider.ServeHTTP(writer, request)
}

// replicaHeader tells the provider the URL of the replica that forwards a request.
const replicaHeader = "X-Test-Replica"

// pauseDuring calls injectFault while the provider delays a request from the replica at replicaURL.
func (p *pausableProvider) pauseDuring(t *testing.T, replicaURL string, injectFault func()) {
	t.Helper()
	brokertest.WaitUntil(t, "a request from "+replicaURL+" is in flight", func() bool {
		p.pauseMutex.Lock()
		defer p.pauseMutex.Unlock() // The requests from the other replica may hold the whole budget.
		time.Sleep(4 * requestDelay)
		for _, pausedURL := range p.pausedRequests.Range {
			if pausedURL == replicaURL {
				injectFault()
				return true
			}
		}
		return false
	})
}

// countRequests returns the number of requests that the provider has received for sessionID.
func (p *pausableProvider) countRequests(sessionID int64) (requestCount int64) {
	for _, request := range p.ListRequests() {
		if bytes.Contains(request.Body, fmt.Appendf(nil, `"session %d"`, sessionID)) {
			requestCount++
		}
	}
	return requestCount
}

// modelJob is a session that calls a model until its budget is spent.
type modelJob struct {
	workload  *workload
	sessionID int64
	token     string
	// deliveredCount is the number of responses that the job has received up to their usage.
	deliveredCount atomic.Int64
}

// runModelJobs runs jobs while it calls injectFaults, lets each spend its budget, and then checks their charges.
func runModelJobs(w *workload, provider *pausableProvider, injectFaults func()) {
	var isStopping atomic.Bool
	var runners sync.WaitGroup
	var jobsByRunner [modelJobCount][]*modelJob
	for index := range modelJobCount {
		runners.Go(func() {
			for !isStopping.Load() {
				if started := w.startSession(w.owners[0], brokertest.CallerFlow, true); started != nil {
					job := &modelJob{workload: w, sessionID: started.Session.Id, token: started.GetCredentials().GetToken()}
					jobsByRunner[index] = append(jobsByRunner[index], job)
					job.spendBudget()
				}
			}
		})
	}
	stopRunners := func() {
		isStopping.Store(true)
		runners.Wait()
	}
	defer stopRunners()
	injectFaults()
	stopRunners()

	database := w.harness.getDatabase()
	brokertest.WaitUntil(w.harness.t, "no reservation is left", func() bool {
		return database.CountRows("model_reservations") == 0
	})
	for _, jobs := range jobsByRunner {
		for _, job := range jobs {
			job.checkCharges(database, provider.countRequests(job.sessionID))
		}
	}
	sumCost := func(source string) int64 {
		return database.QueryColumn[int64]("SELECT sum(cost_microusd)::bigint FROM " + source)[0]
	}
	for _, source := range []string{"sessions", "daily_model_usage", "monthly_spending WHERE owner_id = 0"} {
		if expected, actual := sumCost("model_requests"), sumCost(source); actual != expected {
			w.history.addViolation("inconsistent total: expected %d in %s, got %d", expected, source, actual)
		}
	}
}

// spendBudget sends concurrent requests and heartbeats until each requester gets status 402, and cancels the session.
func (j *modelJob) spendBudget() {
	w := j.workload
	var isDone atomic.Bool
	var heartbeats sync.WaitGroup
	heartbeats.Go(func() {
		for !isDone.Load() && w.reportStatus(j.sessionID, j.token, brokertest.StatusRunning) {
			time.Sleep(200 * time.Millisecond)
		}
	})
	deadline := time.Now().Add(2 * brokertest.WaitTimeout)
	brokertest.RunConcurrently(requestersPerJob, func(requesterIndex int) {
		for requestIndex := requesterIndex; time.Now().Before(deadline); requestIndex++ {
			time.Sleep(requestDelay)
			if isFinal := j.callModel(requestIndex, requesterIndex%2 == 0); isFinal {
				return
			}
		}
		w.history.addViolation("no definitive response: the budget of session %d is never spent", j.sessionID)
	})
	isDone.Store(true)
	heartbeats.Wait()
	w.cancelSession(w.owners[0], j.sessionID)
}

// callModel sends one request to the replica at replicaIndex, and reports whether it was refused permanently.
func (j *modelJob) callModel(replicaIndex int, isStream bool) (isFinal bool) {
	history := j.workload.history
	replica := j.workload.harness.getReplica(replicaIndex)
	if replica == nil {
		return false
	}
	status, body := j.postMessage(replica.URL, isStream)
	history.requestCount.Add(1)
	switch {
	case status == http.StatusOK && strings.Contains(body, `"output_tokens":50`):
		j.deliveredCount.Add(1)
	case status == http.StatusPaymentRequired:
		return true
	case status == 0, status == http.StatusOK, status == http.StatusServiceUnavailable:
		history.indeterminateCount.Add(1)
	default:
		history.addViolation("unexpected response: a model request of session %d got %d: %s", j.sessionID, status, body)
		return true
	}
	return false
}

// postMessage returns the status of a model request to replicaURL, or 0, and as much of the body as has arrived.
func (j *modelJob) postMessage(replicaURL string, isStream bool) (status int, body string) {
	request, err := http.NewRequestWithContext(
		j.workload.harness.t.Context(),
		http.MethodPost,
		replicaURL+"/models/anthropic/v1/messages",
		strings.NewReader(fmt.Sprintf(modelRequestFormat, j.sessionID, isStream)),
	)
	if err != nil {
		return 0, ""
	}
	request.Header.Set("X-Api-Key", j.token)
	request.Header.Set(replicaHeader, replicaURL)
	response, err := brokertest.HTTPClient.Do(request)
	if err != nil {
		return 0, ""
	}
	defer response.Body.Close()
	content, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(content)
}

// checkCharges compares the recorded cost of the job with its responses, with its budget, and with billedCount, the
// number of its requests in the provider's record.
func (j *modelJob) checkCharges(database *brokertest.Broker, billedCount int64) {
	history := j.workload.history
	recordedCost := database.QueryColumn[int64]("SELECT cost_microusd FROM sessions WHERE id = $1", j.sessionID)[0]
	if deliveredCost := j.deliveredCount.Load() * brokertest.DefaultReplyCost; recordedCost < deliveredCost {
		history.addViolation("lost charge: session %d received responses for %d microdollars, and was charged %d",
			j.sessionID, deliveredCost, recordedCost)
	}
	if (billedCount-1)*brokertest.DefaultReplyCost >= sessionBudgetMicrousd {
		history.addViolation("budget exceeded by more than one request: session %d sent %d", j.sessionID, billedCount)
	}
	if recordedCost < sessionBudgetMicrousd {
		history.addViolation("refused within its budget: session %d was charged %d microdollars", j.sessionID, recordedCost)
	}
}
