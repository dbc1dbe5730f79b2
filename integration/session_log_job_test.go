package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/integration/brokertest"
)

const (
	successNotice = "[broker] The job ended with exit status 0.\n"
	// trapScript prints to both streams when it is stopped, which is after its run has ended.
	trapScript = `trap 'echo last out; echo last err >&2; exit 7' TERM; echo ready; sleep 600 & wait`
)

func TestSessionLog_StreamsFilteredOutputToFollower(t *testing.T) {
	t.Parallel()
	broker := brokertest.NewBroker(t)
	broker.ApplySetup(brokertest.BuildWorkerFlowSetup(evalGoalCommand + ", secret_env: [MODEL_KEY]"))
	worker := broker.StartWorker()
	// The job stops in the middle of a secret, until the test has seen what precedes it.
	sessionID := broker.QueueSession(`
		printf '\033[2J\033]0;title\007\033[32mgreen\033[0m \377\0\n10%%\r20%%\r%.10s' "$MODEL_KEY"
		until broker session logs "$DUO_WORKFLOW_WORKFLOW_ID" | grep -q 20%; do sleep 0.1; done
		printf '%s \033[1mbold' "${MODEL_KEY#??????????}"`)
	token, id := broker.GetToken("developer"), strconv.FormatInt(sessionID, 10)

	actual := broker.RunCLI(token, "session", "logs", id, "--follow").RequireSuccess()

	assert.Equal(t, "\x1b[32mgreen\x1b[0m \uFFFD\uFFFD\n10%\n20%\n[MASKED] \x1b[1mbold\x1b[0m\n"+successNotice, actual)
	assert.Equal(t, "green \uFFFD\uFFFD\n10%\n20%\n[MASKED] bold\n"+successNotice,
		broker.RunCLI(token, "session", "logs", id, "--no-color").RequireSuccess())
	assert.Empty(t, worker.Stdout.String())
}

func TestSessionLog_HasCauseOfEveryEnding(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		versionKeys   string
		endRun        func(broker *brokertest.Broker, sessionID int64)
		expectedCause string
	}{
		"timeout": {
			versionKeys: ", timeout: 6s", endRun: func(*brokertest.Broker, int64) {},
			expectedCause: "because the run has reached the timeout of its flow.",
		},
		"cancel": {
			endRun: func(broker *brokertest.Broker, sessionID int64) {
				require.NoError(broker.T, broker.CancelSession(broker.NewClientAs("developer"), sessionID))
			},
			expectedCause: "after SESSION_ENDED",
		},
		"halt": {
			endRun: func(broker *brokertest.Broker, _ int64) {
				applyHalt(broker, &brokerv1.HaltRequest{Flow: brokertest.WorkerFlow})
			},
			expectedCause: "HALTED",
		},
		"lost access": {
			endRun: func(broker *brokertest.Broker, _ int64) {
				broker.ApplySetup(brokertest.BuildDeveloperRoleSetup("reporter"))
			},
			expectedCause: "Developer",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			broker := brokertest.NewBroker(t)
			broker.ApplySetup(brokertest.BuildWorkerFlowSetup(evalGoalCommand + test.versionKeys))
			broker.StartWorker()
			sessionID := broker.QueueSession(trapScript)
			broker.WaitForLog(sessionID, "ready")

			test.endRun(broker, sessionID)

			actual := broker.ReadCompleteLog(sessionID)
			for _, expected := range []string{"last out\n", "last err\n", "exit status 7. It was stopped", test.expectedCause} {
				assert.Contains(t, actual, expected)
			}
		})
	}
}

func TestSessionLog_HasOutputOfAllRunsAfterTheirReports(t *testing.T) {
	t.Parallel()
	broker := brokertest.NewBroker(t)
	broker.StartWorker()
	sessionID := broker.QueueSession(`
		if grep -q answer "$BROKER_INPUT_FILE"; then
			broker session report --status finished; echo second
		else
			broker session report --status input_required -m 'Continue?'; echo first >&2
		fi`)
	broker.WaitForLog(sessionID, "[broker] The job ended")
	require.NoError(t, broker.SendAnswer(broker.NewClientAs("developer"), sessionID, 0, "Yes."))

	assert.Regexp(t, `^first\n\[broker\] The job ended .*\nsecond\n\[broker\] The job ended .*\n$`,
		broker.ReadCompleteLog(sessionID))
}

func TestSessionLog_LosesAndRepeatsNothingWhenBrokerIsKilled(t *testing.T) {
	t.Parallel()
	broker := brokertest.NewBroker(t)
	broker.StartWorker()
	// The job writes continuously until the file stop exists. It creates the file written after an output that exceeds
	// the buffer of its pipe, which it writes while the file outage exists.
	directory := createSharedDirectory(t)
	createFile := func(name string) { require.NoError(t, os.WriteFile(filepath.Join(directory, name), nil, 0o600)) }
	sessionID := broker.QueueSession(fmt.Sprintf(`cd %s; n=0
		until [ -e stop ]; do
			count=100; [ -e outage ] && rm -f outage && count=200000
			seq $((n + 1)) $((n + count)); n=$((n + count))
			[ $count = 100 ] || touch written
			sleep 0.02
		done`, directory))
	follower := broker.RunCLI(broker.GetToken("developer"), "session", "logs", "-f", strconv.FormatInt(sessionID, 10))

	for range 2 {
		receivedBytes := len(follower.Stdout.String())
		brokertest.WaitUntil(t, "the follower receives output", func() bool {
			return len(follower.Stdout.String()) > receivedBytes
		})
		broker.Process.Kill()
		broker.Process.WaitForExit()
		createFile("outage")
		brokertest.WaitUntil(t, "the job has written during the outage", func() bool {
			return os.Remove(filepath.Join(directory, "written")) == nil
		})
		broker = broker.Restart()
	}
	createFile("stop")

	actual := follower.RequireSuccess()
	lineCount := strings.Count(actual, "\n") - 1
	assert.Greater(t, lineCount, 400_000)
	//nolint:testifylint // A diff would be too long.
	assert.True(t, actual == formatSequence(1, lineCount)+successNotice, "the followed log differs from the output")
	//nolint:testifylint // A diff would be too long.
	assert.True(t, actual == broker.ReadLog(sessionID), "the stored log differs from the followed one")
}

func TestSessionLog_IsCopiedToLogOfCIJob(t *testing.T) {
	t.Parallel()
	fixture := brokertest.NewGitLabFixture(t)
	sessionID := fixture.QueueSession(`printf '\033[0K\033[31mFAIL\033[0m %s\n' "$BROKER_TOKEN"; exit 1`)
	job := fixture.StartJob(sessionID)
	job.RequireExitCode(brokertest.ExitFailure)

	const expected = "\x1b[31mFAIL\x1b[0m [MASKED]\n[broker] The job ended with exit status 1.\n"
	assert.Equal(t, expected, job.Stdout.String())
	assert.Equal(t, expected, fixture.ReadCompleteLog(sessionID))
}
