package integration

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/broker/examples"
	"example.com/broker/integration/brokertest"
)

func TestDevCommand_KeepsAppliedSetupAcrossRestarts(t *testing.T) {
	t.Parallel()
	const modifiedNotice = "differs from the example"
	dataDirectory, setupPath := t.TempDir(), filepath.Join(t.TempDir(), "setup.yaml")
	applyAndRestart := func(broker *brokertest.Broker, content string, flags ...string) *brokertest.Broker {
		require.NoError(t, os.WriteFile(setupPath, []byte(content), 0o600))
		arguments := append([]string{"apply", "-f", setupPath}, flags...)
		broker.RunCLI(getPrintedToken(broker, "admin"), arguments...).RequireSuccess()
		stopBroker(broker)
		return startDevServer(t, dataDirectory)
	}

	broker := applyAndRestart(startDevServer(t, dataDirectory), string(examples.Setup))
	assert.NotContains(t, broker.Process.Stdout.String(), modifiedNotice)

	broker = applyAndRestart(broker, "users: [{id: 103, username: maintainer, email: m@example.com, blocked: true}]")
	assert.Contains(t, broker.Process.Stdout.String(), modifiedNotice)
	list := broker.RunCLI(getPrintedToken(broker, "maintainer"), "session", "list")
	assert.Contains(t, list.RequireExitCode(brokertest.ExitRefused), "USER_BLOCKED")

	// Pruning also removes the service of the built-in worker.
	renamed := strings.NewReplacer("name: gateway", "name: proxy", "acme", "globex").Replace(string(examples.Setup))
	broker = applyAndRestart(broker, renamed, "--prune")
	assert.Regexp(t, `gateway +\(not in the setup\)`, broker.Process.Stdout.String())
	tools := brokertest.ConnectMCP(t, broker.URL+"/mcp", "Authorization", "Bearer "+getPrintedToken(broker, "developer"))
	finished := callToolAndWait(tools, "start_duo_session", `{"project_id": "globex/web/shop", "goal": "Say hello."}`)
	assert.Contains(t, finished.Answer, "Committed the goal.")
	stopBroker(broker)
}
