//go:build sandbox

package integration

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/broker/integration/brokertest"
)

// sandboxFixture is a broker whose workers use the sandbox, and run as one kind of user.
type sandboxFixture struct {
	*brokertest.Broker
	// launcher is the command line that precedes the broker program.
	launcher []string
	// tempPath is the TMPDIR of the workers.
	tempPath string
}

// runAsEachUser runs test with workers of the current user. As root, it also runs it with unprivileged workers.
func runAsEachUser(t *testing.T, test func(t *testing.T, fixture sandboxFixture)) {
	t.Helper()
	t.Parallel()
	launchers := map[string][]string{"current user": {"env"}}
	if os.Geteuid() == 0 {
		launchers["unprivileged"] = []string{"setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"}
	}
	for name, launcher := range launchers {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, sandboxFixture{Broker: brokertest.NewBroker(t), launcher: launcher, tempPath: createSharedDirectory(t)})
		})
	}
}

// launchWorker starts a worker with the additional variables env and flags. It does not wait.
func (f sandboxFixture) launchWorker(env []string, flags ...string) *brokertest.Process {
	f.T.Helper()
	programPath := brokertest.GetProgramPath(f.T, "broker")
	require.NoError(f.T, os.Chmod(filepath.Dir(programPath), 0o755))
	launcherPath, err := exec.LookPath(f.launcher[0])
	require.NoError(f.T, err)
	defaultEnv := []string{"BROKER_URL=" + f.URL, "BROKER_TOKEN=" + f.GetToken("worker-service"), "TMPDIR=" + f.tempPath}
	arguments := slices.Concat(f.launcher[1:], []string{programPath, "worker"}, flags)
	return brokertest.StartProgram(f.T, launcherPath, append(defaultEnv, env...), arguments...)
}

// startWorker is launchWorker, and waits until the worker polls for sessions.
func (f sandboxFixture) startWorker(env []string, flags ...string) *brokertest.Process {
	f.T.Helper()
	worker := f.launchWorker(env, flags...)
	worker.WaitForStderr(`"working".*"isolation":"sandbox"`)
	return worker
}

// runScript runs script as a job, and returns what it wrote to standard output and standard error.
func (f sandboxFixture) runScript(script string) string {
	f.T.Helper()
	return f.WaitForStatus(f.QueueSession("exec 2>&1\n"+script+"\nexit 0"), brokertest.StatusFinished).Message
}
