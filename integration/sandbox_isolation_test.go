//go:build sandbox

package integration

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/broker/integration/brokertest"
)

// isMarkedProcessRunning reports whether the arguments of a process on this machine contain marker.
func isMarkedProcessRunning(marker string) bool {
	paths, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	return slices.ContainsFunc(paths, func(path string) bool {
		commandLine, _ := os.ReadFile(path)
		return strings.Contains(string(commandLine), marker)
	})
}

func TestSandbox_HidesMachineWorkerAndOtherJobs(t *testing.T) {
	runAsEachUser(t, func(t *testing.T, fixture sandboxFixture) {
		t.Helper()
		hiddenPath, mountPath := createSharedDirectory(t), createSharedDirectory(t)
		for _, directory := range []string{hiddenPath, mountPath} {
			require.NoError(t, os.WriteFile(filepath.Join(directory, "file"), []byte("content"), 0o644))
		}
		fixture.startWorker([]string{"UNLISTED=private"}, "--mount", mountPath)
		const writeFiles = `for directory in . ~ /tmp /var/tmp /dev/shm; do touch $directory/other-job; done`
		fixture.runScript(writeFiles)
		waitForProgress(fixture.Broker, fixture.QueueSession(writeFiles+"; broker session report -m ready; sleep 600"))

		for script, expectedPattern := range map[string]string{
			"cat " + hiddenPath + "/file":                                            `No such file`,
			"cat " + mountPath + "/file":                                             `^content$`,
			"ls /etc/shadow /root /home /sys | wc -l":                                `\n0$`,
			"find / -path /usr -prune -o -name other-job -print 2>/dev/null | wc -l": `^0$`,
			"cat /proc/[0-9]*/comm | grep -c sleep":                                  `^0$`,
			"cat /proc/[0-9]*/environ | grep -c 'UNLISTE[D]'":                        `\n0$`,
			"ls /proc/1/fd/":                                `Permission denied`,
			"ls /proc/self/fd | xargs":                      `^0 1 2 3$`, // 3 is the directory that ls reads.
			"grep -E 'NoNewPrivs|CapEff' /proc/self/status": `CapEff:\s0+\nNoNewPrivs:\s1`,
			"unshare --user true":                           `unshare failed`,
			"kill -KILL 1; kill -TERM 1; echo alive":        `^alive$`,
			"touch /file /usr/file /etc/file /dev/file /run/broker/bin/file " + mountPath + "/new 2>&1 | " +
				"grep -c Read-only": `^6$`,
		} {
			assert.Regexp(t, expectedPattern, fixture.runScript(script), script)
		}
	})
}

func TestSandbox_BoundsProcessesAndTemporarySpace(t *testing.T) {
	runAsEachUser(t, func(t *testing.T, fixture sandboxFixture) {
		t.Helper()
		fixture.startWorker(nil, "--max-processes=40", "--max-temp-bytes=2097152")
		const startProcesses = `for _ in $(seq %d); do sleep 600 >&- 2>&- & done; `
		// The processes of another job do not count toward the limit.
		otherScript := fmt.Sprintf("broker session report -m ready; "+startProcesses+"wait", 25)
		waitForProgress(fixture.Broker, fixture.QueueSession(otherScript))

		assert.Equal(t, "started", fixture.runScript(fmt.Sprintf(startProcesses+"echo started", 25)))
		assert.Regexp(t, `(?i)fork`, fixture.runScript(fmt.Sprintf("("+startProcesses+")", 100)))
		for _, path := range []string{"/tmp/file", "/dev/shm/file"} {
			assert.Contains(t, fixture.runScript("head -c 3000000 /dev/zero >"+path), "No space left on device")
		}
	})
}

func TestSandbox_LeavesNothingAfterWorkerIsKilled(t *testing.T) {
	runAsEachUser(t, func(t *testing.T, fixture sandboxFixture) {
		t.Helper()
		worker := fixture.startWorker(nil)
		marker := rand.Text()
		waitForProgress(fixture.Broker, fixture.QueueSession(`
			mkdir locked; touch locked/file; chmod 0 locked
			setsid sh -c 'trap "" TERM; broker session report -m ready; while sleep 0.1; do touch $((n+=1)); done' `+marker))
		require.True(t, isMarkedProcessRunning(marker))

		worker.Kill()

		brokertest.WaitUntil(t, "the temporary directory is empty", func() bool {
			entries, err := os.ReadDir(fixture.tempPath)
			return err == nil && len(entries) == 0
		})
		assert.False(t, isMarkedProcessRunning(marker))
	})
}

func TestSandbox_ReportsSignalAndExitStatusExactly(t *testing.T) {
	runAsEachUser(t, func(t *testing.T, fixture sandboxFixture) {
		t.Helper()
		fixture.startWorker(nil)
		for script, expected := range map[string]string{"kill -KILL $$": "signal 9 (killed)", "exit 137": "exit status 137"} {
			assert.Contains(t, fixture.WaitForStatus(fixture.QueueSession(script), brokertest.StatusFailed).Message, expected)
		}
	})
}

func TestSandbox_RefusesMountThatRevealsSecrets(t *testing.T) {
	runAsEachUser(t, func(t *testing.T, fixture sandboxFixture) {
		t.Helper()
		mountPath := createSharedDirectory(t)
		tokenPath := filepath.Join(mountPath, "token")
		require.NoError(t, os.WriteFile(tokenPath, []byte(fixture.GetToken("worker-service")), 0o444))
		env := []string{"BROKER_TOKEN=", "BROKER_TOKEN_FILE=" + tokenPath}

		for mount, expected := range map[string]string{
			mountPath:        "a job could read " + tokenPath,
			fixture.tempPath: "contains the directories of all jobs",
			"/proc":          "overlaps /proc",
		} {
			assert.Contains(t, fixture.launchWorker(env, "--mount", mount).RequireExitCode(brokertest.ExitFailure), expected)
		}
		fixture.startWorker(env)
		assert.Contains(t, fixture.runScript("cat "+tokenPath), "No such file")
	})
}

func TestSandbox_WorkerNamesRemedyIfBubblewrapFails(t *testing.T) {
	runAsEachUser(t, func(t *testing.T, fixture sandboxFixture) {
		t.Helper()
		const failure = "bwrap: No permissions to create a new namespace"
		binPath := createSharedDirectory(t)
		script := "#!/bin/sh\necho '" + failure + "' >&2; exit 1"
		require.NoError(t, os.WriteFile(filepath.Join(binPath, "bwrap"), []byte(script), 0o755))
		queuedID := fixture.QueueSession("true")

		stderr := fixture.launchWorker([]string{"PATH=" + binPath}).RequireExitCode(brokertest.ExitFailure)

		assert.Regexp(t, `(?s)`+failure+`.*permit unprivileged user namespaces.*--isolation user`, stderr)
		assert.Equal(t, brokertest.StatusCreated, fixture.GetSession(queuedID).Status)
	})
}
