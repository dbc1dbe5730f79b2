package console

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestSanitizeReturnPath_KeepsOnlyLocalPaths(t *testing.T) {
	for _, path := range []string{"/", "/sessions/7", "/explain?project=acme%2Fshop&user=alice"} {
		assert.Equal(t, path, sanitizeReturnPath(path))
	}
	for _, path := range []string{"", "?a=b", "https://example.com", "//example.com", `/\example.com`, "/\t/example"} {
		assert.Equal(t, "/", sanitizeReturnPath(path), path)
	}
}
