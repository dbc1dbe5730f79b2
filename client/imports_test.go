package client_test

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestImports_ExcludeServerPackages(t *testing.T) {
	t.Parallel()
	output, err := exec.CommandContext(t.Context(), "go", "list", "-deps", ".", "../gen/...").Output()
	require.NoError(t, err)
	importPaths := strings.Fields(string(output))
	require.Contains(t, importPaths, "example.com/broker/gen/broker/v1/brokerv1connect")
	for _, importPath := range importPaths {
		assert.NotRegexp(t, `^(example\.com/broker/(internal|db)|github\.com/jackc)(/|$)`, importPath)
	}
}
