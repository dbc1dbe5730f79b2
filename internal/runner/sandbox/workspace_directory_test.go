package sandbox

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestCreateWorkspaceDirectory_RemovesOnlyAbandonedWorkspaces(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir())
	inUse, err := createWorkspaceDirectory()
	require.NoError(t, err)
	defer inUse.remove()
	abandonedPath := filepath.Join(os.TempDir(), workspacePrefix+"abandoned")
	require.NoError(t, os.MkdirAll(filepath.Join(abandonedPath, binName), 0o700))

	directory, err := createWorkspaceDirectory()
	require.NoError(t, err)
	directory.remove()

	assert.DirExists(t, inUse.path)
	assert.NoDirExists(t, abandonedPath)
	assert.NoDirExists(t, directory.path)
}
