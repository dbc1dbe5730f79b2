// Package brokertest provides the fixtures of the integration tests. It builds the broker, runs it as a child process
// on a real Postgres server, and offers clients for its RPC, MCP, proxy and console endpoints.
//
// A test package calls [RunTests] from its TestMain. A test then starts a broker with [NewBroker], or with
// [NewGitLabFixture] if it needs GitLab. Functions that do not return an error fail the test when they cannot complete.
package brokertest

import (
	"context"
	"flag"
	"fmt"
	"io/fs"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/broker/internal/platform/postgres/postgrestest"
)

// parallelTestCount does not depend on the CPU count, because the tests mostly wait. It keeps the brokers within the
// 100 connections that Postgres accepts.
const parallelTestCount = "5"

var (
	// programDirectory receives the built programs.
	programDirectory string
	// postgresServer is started by the first test that needs a database.
	postgresServer *postgrestest.Server

	buildProgramsOnce = sync.OnceValue(buildPrograms)
	startPostgresOnce = sync.OnceValue(func() (err error) {
		postgresServer, err = postgrestest.Start(context.Background())
		return err
	})
)

// RunTests runs the tests of m, then stops the shared Postgres server and deletes the built programs.
func RunTests(m *testing.M) {
	if err := flag.Set("test.parallel", parallelTestCount); err != nil {
		log.Fatal(err)
	}
	var err error
	if programDirectory, err = os.MkdirTemp("", "broker-programs-"); err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(programDirectory)
	defer func() {
		if postgresServer != nil {
			postgresServer.Stop()
		}
	}()
	m.Run()
}

// CreateDatabase creates an empty database on the shared Postgres server and returns its URL.
func CreateDatabase(t *testing.T) string {
	t.Helper()
	require.NoError(t, startPostgresOnce())
	return postgresServer.NewDatabase(t)
}

// GetProgramPath returns the path of the built program name: "broker", or "service" for the example service.
func GetProgramPath(t *testing.T, name string) string {
	t.Helper()
	require.NotEmpty(t, programDirectory, "TestMain must call brokertest.RunTests")
	require.NoError(t, buildProgramsOnce())
	return filepath.Join(programDirectory, name)
}

// buildPrograms builds the programs into programDirectory, with the race detector if the test binary has it.
func buildPrograms() error {
	ctx := context.Background()
	modulePath, err := exec.CommandContext(ctx, "go", "env", "GOMOD").Output()
	if err != nil {
		return fmt.Errorf("locate go.mod: %w", err)
	}
	moduleRoot := filepath.Dir(strings.TrimSpace(string(modulePath)))
	if err := statSourceFiles(moduleRoot); err != nil {
		return err
	}

	args := []string{"build", "-o", programDirectory}
	info, hasInfo := debug.ReadBuildInfo()
	if hasInfo && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		args = append(args, "-race")
	}
	cmd := exec.CommandContext(ctx, "go", append(args, "./cmd/broker", "./examples/service")...)
	cmd.Dir = moduleRoot
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("build programs: %w: %s", err, output)
	}
	return nil
}

// statSourceFiles calls os.Stat on each source file of the programs under moduleRoot, which tells `go test` that a
// cached test result depends on these files.
func statSourceFiles(moduleRoot string) error {
	for _, directory := range []string{"client", "cmd", "db", "examples", "gen", "internal"} {
		err := filepath.WalkDir(filepath.Join(moduleRoot, directory), func(path string, _ fs.DirEntry, _ error) error {
			_, err := os.Stat(path)
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}
