package worker

import (
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"

	"example.com/broker/internal/access"
)

// fillOutputStream returns a stream that has ended, and to which output was written in chunks of 1,000 bytes.
func fillOutputStream(output string) *outputStream {
	stream := newOutputStream([]string{"hunter2"}, func(string) {})
	for chunk := range slices.Chunk([]byte(output), 1000) {
		_, _ = stream.Write(chunk)
	}
	stream.flush()
	return stream
}

func TestOutputStream_FormatsAnswer(t *testing.T) {
	t.Parallel()
	longestAnswer := strings.Repeat(".", access.MaxMessageBytes)
	for output, expected := range map[string]string{
		"":                         "",
		"a\nb\r\n\n":               "a\nb",
		"\x1b[31mhunter2\x1b[0m h": "[MASKED] h",
		longestAnswer:              longestAnswer,
	} {
		assert.Equal(t, expected, fillOutputStream(output).formatAnswer())
	}
}

func TestOutputStream_MarksCutAnswer(t *testing.T) {
	t.Parallel()
	answer := fillOutputStream("VERDICT" + strings.Repeat("€", 100_000) + "end.\n").formatAnswer()

	assert.Regexp(t, `^VERDICT€+\n\[broker\] 234735 bytes are omitted here, .*\n€+end\.$`, answer)
	assert.LessOrEqual(t, len(answer), access.MaxMessageBytes)
	assert.True(t, utf8.ValidString(answer))
}

func TestOutputStream_UsesBoundedMemory(t *testing.T) {
	t.Parallel()
	stream := fillOutputStream(strings.Repeat("y\n", 1<<20))
	assert.Less(t, cap(stream.head)+cap(stream.tail), 5*access.MaxMessageBytes)
}

func TestFormatFailureMessage_HasEndOfEachStream(t *testing.T) {
	t.Parallel()
	long, empty := fillOutputStream(strings.Repeat("€", 10_000)+"out\n"), fillOutputStream("")

	actual := formatFailureMessage("Cause.", long, empty, fillOutputStream("err\n"))

	assert.Regexp(t, `^Cause\.\n\[broker\] \d+ bytes are omitted here, .*\n€+out\nerr$`, actual)
}
