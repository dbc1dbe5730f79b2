package integration

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/broker/integration/brokertest"
)

// detachedChildrenScript starts children in other process groups and sessions, reports its [jobResources] and blocks.
const detachedChildrenScript = `
	timeout 600 sleep 600 & first=$!
	second=$(setsid sh -c 'trap "" TERM; echo $$; exec sleep 600 >/dev/null 2>&1' &)
	broker session report -m "$$ $first $second $PWD"
	wait`

// createSharedDirectory returns a temporary directory that every user can write to.
func createSharedDirectory(t *testing.T) string {
	t.Helper()
	path := t.TempDir()
	require.NoError(t, os.Chmod(filepath.Dir(path), 0o755))
	require.NoError(t, os.Chmod(path, 0o777))
	return path
}

// waitForProgress waits until the job of sessionID has reported a message, and returns it.
func waitForProgress(broker *brokertest.Broker, sessionID int64) (message string) {
	broker.T.Helper()
	brokertest.WaitUntil(broker.T, "the job has reported a message", func() bool {
		message = broker.GetSession(sessionID).Message
		return message != ""
	})
	return message
}

func TestWorker_SIGKILLEndsDetachedChildren(t *testing.T) {
	t.Parallel()
	broker := brokertest.NewBroker(t)
	worker := broker.StartWorker()
	resources := parseJobResources(t, waitForProgress(broker, broker.QueueSession(detachedChildrenScript)))
	require.Len(t, resources.processIDs, 3)

	worker.Kill()

	brokertest.WaitUntil(t, "the job is cleaned up", resources.areReleased)
}

func TestWorker_GivesGracePeriodToChildWithRedirectedOutput(t *testing.T) {
	t.Parallel()
	broker := brokertest.NewBroker(t)
	broker.StartWorker()
	markerPath := filepath.Join(createSharedDirectory(t), "saved")
	sessionID := broker.QueueSession(`
		setsid sh -c 'trap "sleep 1; touch ` + markerPath + `; exit" TERM
			broker session report -m ready; sleep 600 & wait' >log 2>&1
		echo done`)
	waitForProgress(broker, sessionID)

	require.NoError(t, broker.CancelSession(broker.NewClientAs("developer"), sessionID))

	brokertest.WaitUntil(t, "the child has finished its cleanup", func() bool {
		_, err := os.Stat(markerPath)
		return err == nil
	})
}

func TestWorker_TimeoutEndsJobOfSuspendedWorker(t *testing.T) {
	t.Parallel()
	broker := brokertest.NewBroker(t)
	broker.ApplySetup(brokertest.BuildWorkerFlowSetup(evalGoalCommand + ", timeout: 5s"))
	worker := broker.StartWorker()
	_, resources := startBlockingJob(broker)

	require.NoError(t, worker.Cmd.Process.Signal(syscall.SIGSTOP))

	brokertest.WaitUntil(t, "the job has exited", func() bool { return !isProcessRunning(resources.processIDs[0]) })
}

func TestWorker_DoesNotSignalProcessThatItDidNotStart(t *testing.T) {
	t.Parallel()
	broker := brokertest.NewBroker(t)
	broker.StartWorker("--jobs=1")
	jobUID, err := strconv.Atoi(broker.WaitForStatus(broker.QueueSession("id -u"), brokertest.StatusFinished).Message)
	require.NoError(t, err)
	unrelated := exec.CommandContext(t.Context(), "sleep", "600")
	if jobUID != os.Geteuid() {
		unrelated.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uint32(jobUID)}}
	}
	require.NoError(t, unrelated.Start())
	t.Cleanup(func() { _ = unrelated.Wait() })

	broker.WaitForStatus(broker.QueueSession("sleep 600 & true"), brokertest.StatusFinished)

	assert.True(t, isProcessRunning(unrelated.Process.Pid))
}

func TestWorker_FailsSessionBeforeCommandIfSecretIsMissing(t *testing.T) {
	t.Parallel()
	broker := brokertest.NewBroker(t)
	broker.ApplySetup(brokertest.BuildWorkerFlowSetup(evalGoalCommand + ", secret_env: [MODEL_KEY, ABSENT_KEY]"))
	broker.StartWorker()
	markerPath := filepath.Join(createSharedDirectory(t), "started")

	session := broker.WaitForStatus(broker.QueueSession("touch "+markerPath), brokertest.StatusFailed)

	assert.Contains(t, session.Message, "secret_env lists ABSENT_KEY, which is not set on the runner")
	assert.NoFileExists(t, markerPath)
}

func TestWorker_ReportsMissingCommandDespiteUnsearchablePath(t *testing.T) {
	t.Parallel()
	broker := brokertest.NewBroker(t)
	closedPath := t.TempDir()
	require.NoError(t, os.Chmod(closedPath, 0o600))
	broker.ApplySetup(brokertest.BuildWorkerFlowSetup(fmt.Sprintf("command: [absent], env: {PATH: %q}", closedPath)))
	broker.StartWorker()

	session := broker.WaitForStatus(broker.QueueSession("goal"), brokertest.StatusFailed)

	assert.Contains(t, session.Message, "absent: command not found")
}

func TestWorker_PassesCAAndProxyVariables(t *testing.T) {
	t.Parallel()
	broker := brokertest.NewBroker(t)
	const certificate = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----"
	env := []string{
		"BROKER_URL=" + broker.URL, "BROKER_TOKEN=" + broker.GetToken("worker-service"),
		"SSL_CERT_FILE=" + brokertest.WriteTempFile(t, certificate), "https_proxy=http://user:hunter2@proxy.invalid",
	}
	brokertest.StartCommand(t, env, "worker", "--trust-jobs")

	sessionID := broker.QueueSession(`head -n 3 "$GIT_SSL_CAINFO"; echo "$HTTPS_PROXY" >/dev/stdout`)

	session := broker.WaitForStatus(sessionID, brokertest.StatusFinished)
	assert.Equal(t, certificate+"\nhttp://[MASKED]proxy.invalid", session.Message)
}

func TestWorker_RefusesToStartWithoutRequestedIsolation(t *testing.T) {
	t.Parallel()
	broker := brokertest.NewBroker(t)
	queuedID := broker.QueueSession("true")
	tokenPath := filepath.Join(createSharedDirectory(t), "token")
	require.NoError(t, os.WriteFile(tokenPath, []byte(broker.GetToken("worker-service")), 0o444))
	env := []string{"BROKER_URL=" + broker.URL, "BROKER_TOKEN_FILE=" + tokenPath}

	withoutBubblewrap := brokertest.StartCommand(t, append(env, "PATH="+t.TempDir()), "worker")
	assert.Regexp(t, `(?s)Install bubblewrap.*user namespaces.*--isolation user`,
		withoutBubblewrap.RequireExitCode(brokertest.ExitFailure))

	expected := "a job could read " + tokenPath
	if os.Geteuid() != 0 {
		expected = "--isolation user needs root"
	}
	withReadableToken := brokertest.StartCommand(t, env, "worker", "--isolation=user")
	assert.Contains(t, withReadableToken.RequireExitCode(brokertest.ExitFailure), expected)

	for _, flags := range [][]string{{"--trust-jobs", "--isolation=sandbox"}, {"--isolation=user", "--mount=/usr"}} {
		conflicting := brokertest.StartCommand(t, env, append([]string{"worker"}, flags...)...)
		assert.Contains(t, conflicting.RequireExitCode(brokertest.ExitUsage), "--isolation sandbox")
	}
	assert.Equal(t, brokertest.StatusCreated, broker.GetSession(queuedID).Status)
}

func TestJob_KeepsCIJobTokenFromCommand(t *testing.T) {
	t.Parallel()
	const jobToken = "glcbt-made-up-job-token"
	fixture := brokertest.NewGitLabFixture(t)
	projectPath := filepath.Join(createSharedDirectory(t), "runner")
	require.NoError(t, os.Mkdir(projectPath+".tmp", 0o755))
	credentialsPath := projectPath + ".tmp/.gitlab-runner.ext.conf"
	require.NoError(t, os.WriteFile(credentialsPath, []byte(jobToken), 0o644))
	startJob := func(script string) (sessionID int64, job *brokertest.Process) {
		sessionID = fixture.QueueSession(script)
		env := []string{
			"BROKER_URL=" + fixture.URL,
			"BROKER_TOKEN=" + fixture.GitLab.SignIDToken(fixture.WaitForPipeline(sessionID).ID, fixture.URL, nil),
			"CI_JOB_TOKEN=" + jobToken, "CI_PROJECT_DIR=" + projectPath, "CI_REGISTRY_PASSWORD=" + jobToken,
		}
		return sessionID, brokertest.StartCommand(t, env, "job", "--session", strconv.FormatInt(sessionID, 10))
	}

	sessionID, job := startJob(`cat /proc/[0-9]*/environ ` + credentialsPath + ` 2>&- | grep -c glcbt-made-[u]p; true`)
	if os.Geteuid() != 0 {
		// Only root can give the command a UID that cannot read the environment of the CI job.
		assert.Contains(t, job.RequireExitCode(brokertest.ExitFailure), "--trust-jobs")
		return
	}
	assert.Equal(t, "0", fixture.WaitForStatus(sessionID, brokertest.StatusFinished).Message)

	fixture.ApplySetup(brokertest.BuildWorkerFlowSetup(evalGoalCommand + ", secret_env: [CI_REGISTRY_PASSWORD]"))
	sessionID, _ = startJob("true")
	assert.Contains(t, fixture.WaitForStatus(sessionID, brokertest.StatusFailed).Message, "a token of the runner")
}
