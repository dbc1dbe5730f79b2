package setup_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestResolve_RejectsVersionTooLargeToLaunch(t *testing.T) {
	t.Parallel()
	const maxStringBytes = 131_071
	longest := strings.Repeat("x", maxStringBytes)
	applyFiles(t, fmt.Sprintf("%scommand: [%s], env: {A: %s}}]}", versionPrefix, longest, longest[len("A="):]))

	for keys, expected := range map[string]string{
		"env: {A: " + longest[1:] + "}":                  "line 3: each NAME=value in env must be at most 131071 bytes",
		"command: [x" + longest + "]":                    "line 3: each argument in command must be at most 131071 bytes",
		"command: [&a " + longest + ", *a, *a, *a]":      "line 2: command and env together must be at most 524288 bytes",
		"command: [" + strings.Repeat("x,", 60000) + "]": "line 2: command and env together must be at most 524288 bytes",
	} {
		assert.Contains(t, getRefusalMessage(t, versionPrefix+keys+"}]}"), expected)
	}
}
