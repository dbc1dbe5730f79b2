package embedded_test

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/broker/internal/platform/postgres/embedded"
)

// startAndConnect starts a server in dataDir and connects to it. Both are closed when t ends.
func startAndConnect(t *testing.T, dataDir string) (*embedded.Server, *pgx.Conn) {
	t.Helper()
	server, err := embedded.Start(t.Context(), dataDir)
	require.NoError(t, err)
	t.Cleanup(server.Stop)
	conn, err := pgx.Connect(t.Context(), server.URL)
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close(context.Background()) })
	return server, conn
}

// The subtests run in order and share one cluster, because creating one takes a second or more.
func TestStart_ManagesClusterLifecycle(t *testing.T) {
	t.Parallel()
	// If the test runs as root, Postgres runs as a user that cannot traverse parentDir.
	parentDir := t.TempDir()
	require.NoError(t, os.Chmod(parentDir, 0o700))
	dataDir := filepath.Join(parentDir, "Ada's data")
	// Simulate the partial cluster of an interrupted first start.
	require.NoError(t, os.MkdirAll(filepath.Join(dataDir, "postgres.new", "base"), 0o700))

	server, conn := startAndConnect(t, dataDir)
	_, err := conn.Exec(t.Context(), "CREATE TABLE notes AS SELECT 'kept' AS note")
	require.NoError(t, err)

	t.Run("no other user can connect", func(t *testing.T) {
		var addresses string
		require.NoError(t, conn.QueryRow(t.Context(), "SHOW listen_addresses").Scan(&addresses))
		assert.Empty(t, addresses)
		socketDirInfo, err := os.Stat(conn.Config().Host)
		require.NoError(t, err)
		assert.Equal(t, os.FileMode(0o700), socketDirInfo.Mode().Perm())
	})

	t.Run("a second start is refused", func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		defer cancel()
		_, err := embedded.Start(ctx, dataDir)
		expected := "another broker is using " + dataDir + ": stop it, or choose another data directory with --data-dir"
		assert.EqualError(t, err, expected)
		assert.NoError(t, conn.Ping(t.Context()))
	})

	t.Run("OpenExisting reuses the running server", func(t *testing.T) {
		serverURL, release, err := embedded.OpenExisting(t.Context(), dataDir)
		require.NoError(t, err)
		assert.Equal(t, server.URL, serverURL)
		release()
		assert.NoError(t, conn.Ping(t.Context()))
	})

	t.Run("data survives a restart", func(t *testing.T) {
		server.Stop()
		assert.NoDirExists(t, conn.Config().Host)
		_, conn := startAndConnect(t, dataDir)
		var note string
		require.NoError(t, conn.QueryRow(t.Context(), "SELECT note FROM notes").Scan(&note))
		assert.Equal(t, "kept", note)
	})

	t.Run("a startup error names the log file", func(t *testing.T) {
		require.NoError(t, os.Remove(filepath.Join(dataDir, "postgres", "global", "pg_control")))
		_, err := embedded.Start(t.Context(), dataDir)
		assert.ErrorContains(t, err, "see the log file "+filepath.Join(dataDir, "postgres.log"))
	})
}

func TestStart_ReleasesLockAfterCancellation(t *testing.T) {
	t.Parallel()
	dataDir := t.TempDir()
	ctx, cancel := context.WithCancel(t.Context())
	hasStartedInitdb := func() bool {
		_, err := os.Stat(filepath.Join(dataDir, "postgres.new"))
		return err == nil
	}
	go func() {
		assert.Eventually(t, hasStartedInitdb, time.Minute, time.Millisecond)
		cancel()
	}()
	_, err := embedded.Start(ctx, dataDir)
	require.ErrorIs(t, err, context.Canceled)
	startAndConnect(t, dataDir)
}
