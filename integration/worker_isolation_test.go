package integration

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/integration/brokertest"
)

// blockingJobScript ignores SIGTERM, starts a child process, creates a directory with mode 0, reports its
// [jobResources] and blocks.
const blockingJobScript = `
	trap '' TERM
	sleep 600 &
	mkdir locked; touch locked/file; chmod 0 locked
	broker session report -m "$$ $! $PWD"
	wait`

// jobResources are the processes and the working directory of a job, which the worker must remove when the job ends.
type jobResources struct {
	processIDs []int
	directory  string
}

// parseJobResources parses text, which has one or more process IDs and then a directory, separated by spaces.
func parseJobResources(t *testing.T, text string) jobResources {
	t.Helper()
	processIDs, directory, found := strings.CutLast(text, " ")
	require.True(t, found, "expected process IDs and a directory, got %q", text)
	resources := jobResources{directory: directory}
	for field := range strings.FieldsSeq(processIDs) {
		processID, err := strconv.Atoi(field)
		require.NoError(t, err)
		resources.processIDs = append(resources.processIDs, processID)
	}
	return resources
}

// areReleased reports whether all processes of r have exited and its directory has been deleted.
func (r jobResources) areReleased() bool {
	_, err := os.Stat(r.directory)
	return os.IsNotExist(err) && !slices.ContainsFunc(r.processIDs, isProcessRunning)
}

// isProcessRunning reports whether processID exists and is not a zombie. An orphaned process may never be reaped.
func isProcessRunning(processID int) bool {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", processID))
	isZombie := strings.Contains(string(stat), ") Z ")
	return syscall.Kill(processID, 0) == nil && !isZombie
}

// startBlockingJob queues a session that runs blockingJobScript and waits until its job has reported its resources.
func startBlockingJob(broker *brokertest.Broker) (sessionID int64, resources jobResources) {
	broker.T.Helper()
	sessionID = broker.QueueSession(blockingJobScript)
	var report string
	brokertest.WaitUntil(broker.T, "the job has reported its resources", func() bool {
		report = broker.GetSession(sessionID).Message
		return report != ""
	})
	return sessionID, parseJobResources(broker.T, report)
}

func TestWorker_ReleasesResourcesOfStoppedJobs(t *testing.T) {
	t.Parallel()
	broker := brokertest.NewBroker(t)
	broker.StartWorker()
	canceledID, canceledResources := startBlockingJob(broker)
	accessLostID, accessLostResources := startBlockingJob(broker)
	broker.ApplySetup(brokertest.BuildWorkerFlowSetup(evalGoalCommand + ", timeout: 5s"))
	timedOutID, timedOutResources := startBlockingJob(broker)
	require.False(t, canceledResources.areReleased())

	require.NoError(t, broker.CancelSession(broker.NewClientAs("developer"), canceledID))
	timedOutSession := broker.WaitForStatus(timedOutID, brokertest.StatusFailed)
	assert.Equal(t, brokerv1.EndReason_END_REASON_TIMED_OUT, timedOutSession.EndReason)
	broker.ApplySetup(brokertest.BuildDeveloperRoleSetup("reporter"))
	accessLostSession := broker.WaitForStatus(accessLostID, brokertest.StatusStopped)
	assert.Equal(t, brokerv1.EndReason_END_REASON_ACCESS_LOST, accessLostSession.EndReason)

	brokertest.WaitUntil(t, "the canceled job is cleaned up", canceledResources.areReleased)
	brokertest.WaitUntil(t, "the job that lost access is cleaned up", accessLostResources.areReleased)
	brokertest.WaitUntil(t, "the timed-out job is cleaned up", timedOutResources.areReleased)
}

func TestWorker_SIGKILLReleasesJobAndFailsSessionAsRetryable(t *testing.T) {
	t.Parallel()
	broker := brokertest.NewBroker(t, "--heartbeat-timeout=3s")
	worker := broker.StartWorker()
	sessionID, resources := startBlockingJob(broker)

	worker.Kill()

	session := broker.WaitForStatus(sessionID, brokertest.StatusFailed)
	assert.Equal(t, brokerv1.EndReason_END_REASON_HEARTBEAT_LOST, session.EndReason)
	assert.True(t, session.Retryable)
	brokertest.WaitUntil(t, "the job is cleaned up", resources.areReleased)
}

func TestWorker_IsolatesJobFromWorkerAndOtherJobs(t *testing.T) {
	t.Parallel()
	broker := brokertest.NewBroker(t)
	if os.Geteuid() != 0 {
		// Only root can run each job under its own UID. Any other user must disable isolation explicitly.
		worker := broker.RunCLI(broker.GetToken("worker-service"), "worker", "--isolation=user")
		assert.Contains(t, worker.RequireExitCode(brokertest.ExitFailure), "--trust-jobs")
		return
	}
	worker := broker.StartWorker()
	_, otherJob := startBlockingJob(broker)
	runScript := func(t *testing.T, script string) string {
		t.Helper()
		broker := broker.ForTest(t)
		return broker.WaitForStatus(broker.QueueSession(script), brokertest.StatusFinished).Message
	}

	for name, command := range map[string]string{
		"read the worker's environment":  fmt.Sprintf("cat /proc/%d/environ", worker.Cmd.Process.Pid),
		"read another job's environment": fmt.Sprintf("cat /proc/%d/environ", otherJob.processIDs[0]),
		"list another job's directory":   "ls " + otherJob.directory,
		"signal another job":             fmt.Sprintf("kill -0 %d", otherJob.processIDs[0]),
	} {
		t.Run("cannot "+name, func(t *testing.T) {
			output := runScript(t, "exec 2>&1; ! "+command)
			assert.Regexp(t, `^.*(Permission denied|not permitted)\s*$`, output)
		})
	}
	t.Run("can read its own environment", func(t *testing.T) {
		assert.Equal(t, "readable", runScript(t, "grep -qz ^BROKER_TOKEN= /proc/$$/environ && echo readable"))
	})
	t.Run("cannot gain privileges", func(t *testing.T) {
		assert.Regexp(t, `^NoNewPrivs:\s1$`, runScript(t, "grep NoNewPrivs /proc/self/status"))
	})
	t.Run("cannot leave a daemon running", func(t *testing.T) {
		// The job waits until the daemon is in a new process group, where a signal to the job's group cannot reach it.
		resources := parseJobResources(t, runScript(t, `
			setsid sh -c 'touch detached; exec sleep 600' >/dev/null 2>&1 &
			until [ -e detached ]; do sleep 0.1; done
			echo "$! $PWD"`))
		brokertest.WaitUntil(t, "the daemon has exited", resources.areReleased)
	})
}
