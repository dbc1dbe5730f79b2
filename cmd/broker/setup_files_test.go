package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestExpandSetupPath_ListsVisibleSetupFiles(t *testing.T) {
	t.Parallel()
	root := t.TempDir()
	for _, name := range []string{"b.yaml", "a.JSON", "README.md", ".hidden.yaml", ".data/c.yml", "team/d.yml"} {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(root, name)), 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(root, name), nil, 0o600))
	}
	require.NoError(t, os.Symlink(".data", filepath.Join(root, "link")))

	actual, err := expandSetupPath(root)
	require.NoError(t, err)
	assert.Equal(t, []string{root + "/a.JSON", root + "/b.yaml", root + "/link/c.yml", root + "/team/d.yml"}, actual)

	_, err = expandSetupPath(t.TempDir())
	require.ErrorContains(t, err, "has no file that ends in .yaml")

	require.NoError(t, os.Symlink(".", filepath.Join(root, "cycle")))
	_, err = expandSetupPath(root)
	require.Error(t, err)
}
