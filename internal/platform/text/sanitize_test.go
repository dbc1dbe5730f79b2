package text

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestSanitizeLine_ReturnsValidBoundedText(t *testing.T) {
	for value, expected := range map[string]string{
		"é 🙂":          "é 🙂",
		"a\r\nb":       "a  b",
		"a\x00\xffb":   "a\uFFFD\uFFFDb",
		"\x1b[m\u202e": "\uFFFD[m\uFFFD",
		"éééééé":       "ééééé…",
	} {
		assert.Equal(t, expected, SanitizeLine(value, 5), "%q", value)
	}
}
