package integration

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/integration/brokertest"
)

// evalGoalCommand is the YAML key of a flow version whose job evaluates the session's goal as a shell script.
const evalGoalCommand = `command: [sh, -c, 'eval "$DUO_WORKFLOW_GOAL"']`

func TestWorkerJob_ReceivesOnlyDeclaredEnvironment(t *testing.T) {
	t.Parallel()
	broker := brokertest.NewBroker(t)
	// The job prints the files in its working directory and then its variables, one per line.
	broker.ApplySetup(brokertest.BuildWorkerFlowSetup(
		`command: [sh, -c, 'ls -A; env -0 | tr "\n\0" " \n"'], env: { LOG_LEVEL: debug }, secret_env: [MODEL_KEY]`,
	))
	broker.StartWorker()
	const goal = `$(touch injected); "quoted" 'too' ` + "`id`"
	sessionID := broker.QueueSession(goal)

	output := broker.WaitForStatus(sessionID, brokertest.StatusFinished).Message
	actualEnv := map[string]string{}
	for line := range strings.Lines(output) {
		name, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "=")
		actualEnv[name] = value
	}
	expectedEnv := map[string]string{
		"DUO_WORKFLOW_GOAL":        goal,
		"DUO_WORKFLOW_WORKFLOW_ID": strconv.FormatInt(sessionID, 10),
		"DUO_WORKFLOW_DEFINITION":  brokertest.WorkerFlow,
		"DUO_WORKFLOW_PROJECT_ID":  "7",
		"GITLAB_PROJECT_PATH":      brokertest.ShopPath,
		"LOG_LEVEL":                "debug",
		"GIT_AUTHOR_NAME":          "Duo Developer",
		"GIT_AUTHOR_EMAIL":         "duo@example.com",
		"GIT_COMMITTER_NAME":       "Example Developer",
		"GIT_COMMITTER_EMAIL":      "developer@example.com",
		"BROKER_TOKEN":             "[MASKED]",
		"GITLAB_TOKEN":             "[MASKED]",
		"MODEL_KEY":                "[MASKED]",
		"BROKER_URL":               broker.URL,
		"GITLAB_HOST":              broker.URL,
		"GITLAB_BASE_URL":          broker.URL,
		"BROKER_MCP_URL":           broker.URL + "/api/v4/mcp",
		"BROKER_GIT_URL":           broker.URL + "/git/acme/web/shop.git",
		"BROKER_BRANCH":            fmt.Sprintf("duo/%d/work", sessionID),
	}
	for name, expected := range expectedEnv {
		assert.Equal(t, expected, actualEnv[name], name)
		delete(actualEnv, name)
	}
	const otherVariablePattern = `^(PATH|HOME|TMPDIR|USER|LOGNAME|LANG|BROKER_INPUT_FILE|BROKER_SECRET_ENV|` +
		`GIT_CONFIG_.*|PWD|SHLVL|_)$`
	for name := range actualEnv {
		assert.Regexp(t, otherVariablePattern, name, "unexpected variable, or unexpected file in the job directory")
	}
}

func TestWorkerJob_DeterminesSessionStatusAndMessage(t *testing.T) {
	t.Parallel()
	broker := brokertest.NewBroker(t)
	broker.ApplySetup(brokertest.BuildWorkerFlowSetup(evalGoalCommand + ", secret_env: [MODEL_KEY]"))
	broker.StartWorker()

	const finished, failed = brokertest.StatusFinished, brokertest.StatusFailed
	testCases := []struct {
		name, script    string
		expectedStatus  brokerv1.SessionStatus
		expectedPattern string
	}{
		{"stdout on success", `echo answer; echo ignored >&2`, finished, `^answer$`},
		{
			"both streams on failure", `echo "bad $MODEL_KEY" >&2; echo "FAIL: 3 tests"; exit 3`,
			failed, `^The job ended with exit status 3\.\nFAIL: 3 tests\nbad \[MASKED\]$`,
		},
		{"signal", `echo progress >&2; kill -9 $$`, failed, `^The job ended with signal 9 \(killed\)\.\nprogress$`},
		{"failure without output", `exit 4`, failed, `exit status 4`},
		{"unknown command", `no-such-program`, failed, `no-such-program`},
		{"NUL and invalid UTF-8 in stdout", `printf 'a\0b\377'`, finished, "^a\uFFFDb\uFFFD$"},
		{
			"100 MB of output", `echo start; yes | head -c 100000000; echo end`,
			finished, `^start[y\n]+\[broker\] \d+ bytes are omitted here.*[y\n]+end$`,
		},
		{"background process", `sleep 600 & echo exited`, finished, `^exited$`},
		{
			"invalid UTF-8 in a report", `broker session report --status finished -m "$(printf 'cut \303')"`,
			finished, "^cut \uFFFD$",
		},
		{
			"report overrides exit code", `broker session report --status finished -m "key $MODEL_KEY"; exit 1`,
			finished, `^key \[MASKED\]$`,
		},
	}
	for _, testCase := range testCases {
		t.Run(testCase.name, func(t *testing.T) {
			broker := broker.ForTest(t)
			session := broker.WaitForStatus(broker.QueueSession(testCase.script), testCase.expectedStatus)
			assert.Regexp(t, testCase.expectedPattern, session.Message)
		})
	}

	t.Run("next run reads the answer from the input file", func(t *testing.T) {
		broker := broker.ForTest(t)
		sessionID := broker.QueueSession(`
			if grep -q answer "$BROKER_INPUT_FILE"; then
				cat "$BROKER_INPUT_FILE"
			else
				broker session report --status plan_approval_required -m 'A <plan>'
			fi`)
		pendingID := broker.WaitForStatus(sessionID, brokertest.StatusPlanApprovalRequired).Pending.Id

		require.NoError(t, broker.SendAnswer(broker.NewClientAs("developer"), sessionID, pendingID, "No."))

		expected := `[{"status": "plan_approval_required", "question": "A <plan>", "approved": false, "answer": "No."}]`
		assert.JSONEq(t, expected, broker.WaitForStatus(sessionID, finished).Message)
	})
}
