package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const testSecretVariable = "BROKER_TEST_SECRET"

func TestReadSecretFromEnv_ReadsVariableOrFile(t *testing.T) {
	t.Setenv(testSecretVariable, " from-variable\n")
	actual, err := readSecretFromEnv(testSecretVariable)
	require.NoError(t, err)
	assert.Equal(t, "from-variable", actual)

	t.Setenv(testSecretVariable+"_FILE", writeTempFile(t, "\ufefffrom-file\r\n"))
	_, err = readSecretFromEnv(testSecretVariable)
	assert.ErrorContains(t, err, "both BROKER_TEST_SECRET and BROKER_TEST_SECRET_FILE are set")

	t.Setenv(testSecretVariable, "")
	actual, err = readSecretFromEnv(testSecretVariable)
	require.NoError(t, err)
	assert.Equal(t, "from-file", actual)
}

func TestReadSecretForFlag_RequiresSecretOnlyWithFlag(t *testing.T) {
	t.Setenv(testSecretVariable, "")
	_, err := readSecretForFlag(testSecretVariable, "--flag", "")
	assert.NoError(t, err)
	_, err = readSecretForFlag(testSecretVariable, "--flag", "value")
	assert.EqualError(t, err, "with --flag, BROKER_TEST_SECRET is required")
}

func TestReadServerSecret_CountsCharactersNotBytes(t *testing.T) {
	t.Setenv(testSecretVariable, strings.Repeat("é", 31))
	_, err := readServerSecret(testSecretVariable)
	assert.ErrorContains(t, err, "32 characters or more")

	t.Setenv(testSecretVariable, strings.Repeat("é", 32))
	_, err = readServerSecret(testSecretVariable)
	assert.NoError(t, err)
}

func TestLoadOrGenerateServerSecret_StoresSecretOnce(t *testing.T) {
	t.Setenv(testSecretVariable, "")
	path := filepath.Join(t.TempDir(), "data", "secret")
	generated, err := loadOrGenerateServerSecret(testSecretVariable, path)
	require.NoError(t, err)
	assert.GreaterOrEqual(t, len(generated), minServerSecretCharacters)
	fileInfo, err := os.Stat(path)
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o600), fileInfo.Mode())

	reloaded, err := loadOrGenerateServerSecret(testSecretVariable, path)
	require.NoError(t, err)
	assert.Equal(t, generated, reloaded)
}

func TestLoadOrGenerateServerSecret_PrefersVariable(t *testing.T) {
	expected := strings.Repeat("a", 32)
	t.Setenv(testSecretVariable, expected)
	actual, err := loadOrGenerateServerSecret(testSecretVariable, writeTempFile(t, strings.Repeat("b", 32)))
	require.NoError(t, err)
	assert.Equal(t, expected, actual)
}
