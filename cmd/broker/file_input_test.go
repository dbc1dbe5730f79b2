package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func writeTempFile(t *testing.T, content string) (path string) {
	t.Helper()
	path = filepath.Join(t.TempDir(), "input")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func TestReadInputFile_EnforcesMaxBytes(t *testing.T) {
	t.Parallel()
	path := writeTempFile(t, "12345")
	content, err := readInputFile(path, 5)
	require.NoError(t, err)
	assert.Equal(t, "12345", string(content))
	_, err = readInputFile(path, 4)
	assert.ErrorContains(t, err, "larger than the limit of 4 bytes")
}

func TestTextFileFlag_NormalizesEncodingAndLineEndings(t *testing.T) {
	t.Parallel()
	for name, content := range map[string]string{
		"UTF-8":                   "a\nb\n\n",
		"UTF-8 with BOM and CRLF": "\ufeffa\r\nb\r\n",
		"UTF-16LE":                "\xff\xfea\x00\n\x00b\x00",
	} {
		var actual textFileFlag
		require.NoError(t, actual.UnmarshalText([]byte(writeTempFile(t, content))), name)
		assert.Equal(t, textFileFlag("a\nb"), actual, name)
	}
}

func TestTextFileFlag_RejectsInvalidEncoding(t *testing.T) {
	t.Parallel()
	err := new(textFileFlag).UnmarshalText([]byte(writeTempFile(t, "caf\xe9!")))
	assert.ErrorContains(t, err, "is not UTF-8 or UTF-16 text")
}
