package integration

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/broker/integration/brokertest"
)

func TestWorker_DrainsOnSIGTERM(t *testing.T) {
	t.Parallel()
	broker := brokertest.NewBroker(t)
	worker := broker.StartWorker("--jobs=1")
	runningID := broker.QueueSession("sleep 2; echo done")
	queuedID := broker.QueueSession("echo unexpected")
	broker.WaitForStatus(runningID, brokertest.StatusRunning)

	worker.Terminate()

	worker.RequireSuccess()
	assert.Equal(t, "done", broker.GetSession(runningID).Message)
	assert.Equal(t, brokertest.StatusCreated, broker.GetSession(queuedID).Status)
}

func TestWorker_KeepsJobsDuringBrokerOutage(t *testing.T) {
	t.Parallel()
	const outageDuration = 5 * time.Second // Longer than --heartbeat-timeout.
	broker := brokertest.NewBroker(t, "--heartbeat-timeout=4s")
	broker.StartWorker()
	// The short job exits during the outage, and the long job after it.
	shortJobID := broker.QueueSession("sleep 2; echo short")
	longJobID := broker.QueueSession("sleep 12; echo long")
	broker.WaitForStatus(longJobID, brokertest.StatusRunning)
	watch := broker.RunCLI(broker.GetToken("developer"), "session", "watch", strconv.FormatInt(longJobID, 10))
	watch.WaitForStdout("running")

	broker.Process.Terminate()
	broker.Process.RequireSuccess()
	time.Sleep(outageDuration)
	broker = broker.Restart()

	assert.Equal(t, "short", broker.WaitForStatus(shortJobID, brokertest.StatusFinished).Message)
	assert.Equal(t, "long", broker.WaitForStatus(longJobID, brokertest.StatusFinished).Message)
	newJobID := broker.QueueSession("echo new")
	assert.Equal(t, "new", broker.WaitForStatus(newJobID, brokertest.StatusFinished).Message)
	assert.Regexp(t, `^\S+ \S+  running\n\S+ \S+  finished\n    long\n$`, watch.RequireSuccess())
}

func TestWorker_RunsEachSessionOnceAcrossReplicas(t *testing.T) {
	t.Parallel()
	const (
		workerCount       = 8
		clientCount       = 10
		sessionsPerClient = 50
		sessionCount      = clientCount * sessionsPerClient
	)
	broker := brokertest.NewBroker(t, "--active-sessions-per-user="+strconv.Itoa(sessionCount))
	replicas := []*brokertest.Broker{broker, broker.StartReplica()}
	var workers []*brokertest.Process
	for index := range workerCount {
		workers = append(workers, replicas[index%len(replicas)].StartWorker("--jobs=2"))
	}

	token := broker.GetToken("developer")
	brokertest.RunConcurrently(clientCount, func(index int) {
		sessions := replicas[index%len(replicas)].NewClient(token).Sessions
		for range sessionsPerClient {
			_, err := sessions.StartSession(t.Context(), brokertest.NewStartRequest("", `echo "$DUO_WORKFLOW_WORKFLOW_ID"`))
			assert.NoError(t, err)
		}
	})

	for _, sessionID := range broker.QueryColumn[int64]("SELECT id FROM sessions ORDER BY id") {
		session := broker.WaitForStatus(sessionID, brokertest.StatusFinished)
		assert.Equal(t, strconv.FormatInt(sessionID, 10), session.Message)
	}
	startedJobCount := 0
	for _, worker := range workers {
		startedJobCount += strings.Count(worker.Stderr.String(), `"job started"`)
	}
	assert.Equal(t, sessionCount, startedJobCount)
	assert.Equal(t, sessionCount, broker.CountRows("audit_events WHERE action = 'session.claimed'"))
}

func TestWorker_ExitsWithoutClaimingIfItCannotPrepareJob(t *testing.T) {
	t.Parallel()
	broker := brokertest.NewBroker(t)
	worker := broker.StartWorker("--jobs=1")
	runningID, resources := startBlockingJob(broker)
	workspacePath := filepath.Dir(filepath.Dir(resources.directory))
	require.Regexp(t, `/broker-jobs-\d+$`, workspacePath)
	// Without its workspace, the worker cannot create the next job directory.
	require.NoError(t, os.Chmod(filepath.Join(resources.directory, "locked"), 0o700))
	require.NoError(t, os.RemoveAll(workspacePath))
	queuedID := broker.QueueSession("true")

	require.NoError(t, broker.CancelSession(broker.NewClientAs("developer"), runningID))

	assert.Contains(t, worker.RequireExitCode(brokertest.ExitFailure), "this machine cannot run a job")
	assert.Equal(t, brokertest.StatusCreated, broker.GetSession(queuedID).Status)
}
