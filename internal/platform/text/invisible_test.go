package text

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

// joinSegments returns the text of segments, with each code point in angle brackets.
func joinSegments(segments []Segment) string {
	var joined strings.Builder
	for _, segment := range segments {
		joined.WriteString(segment.Text)
		if segment.CodePoint != "" {
			joined.WriteString("<" + segment.CodePoint + ">")
		}
	}
	return joined.String()
}

func TestSplitAtInvisibleRunes_KeepsEmoji(t *testing.T) {
	for _, emoji := range []string{
		"👍", "⚠\ufe0f", "ℹ\ufe0f", "✔\ufe0e", "1\ufe0f\u20e3", "🇫🇷", subdivisionFlags[1],
		"👩🏽\u200d💻", "👨\u200d👩\u200d👧", "🏳\ufe0f\u200d🌈", "🙂\u200d↔\ufe0f", "🤷\u200d♀\ufe0f",
	} {
		assert.Equal(t, []Segment{{Text: "a " + emoji + " b"}}, SplitAtInvisibleRunes("a "+emoji+" b"), "%+q", emoji)
	}
}

func TestSplitAtInvisibleRunes_MarksRunesThatFormNoEmoji(t *testing.T) {
	for value, expected := range map[string]string{
		"a\u202eb":              "a<U+202E>b",
		"a\ufe0f1\ufe0f":        "a<U+FE0F>1<U+FE0F>",
		"⚠\ufe0f\ufe0f\ufe01":   "⚠\ufe0f<U+FE0F><U+FE01>",
		"👍\U000e0100":           "👍<U+E0100>",
		"👍\u200da👍\u200d":       "👍<U+200D>a👍<U+200D>",
		"👍\u200d\u200d👍":        "👍<U+200D><U+200D>👍",
		"🏴\U000e0041\U000e007f": "🏴<U+E0041><U+E007F>",
		"\u2800\ufe0f":          "<U+2800><U+FE0F>",
		"a\u00a0b\r\n":          "a<U+00A0>b<U+000D>\n",
	} {
		assert.Equal(t, expected, joinSegments(SplitAtInvisibleRunes(value)), "%+q", value)
	}
}

func TestSplitProseAtInvisibleRunes_KeepsSpacesAndJoiners(t *testing.T) {
	const prose = "Oui\u00a0!\r\nمی\u200cروم"
	assert.Equal(t, prose+"<U+202E><U+E0041>", joinSegments(SplitProseAtInvisibleRunes(prose+"\u202e\U000e0041")))
}

func TestIsBlank_RequiresNoVisibleRune(t *testing.T) {
	for value, expected := range map[string]bool{
		"": true, " \t\r\n": true, "\u00a0\u3000\u200b\ufeff": true, " a ": false, "👍": false, "0": false,
	} {
		assert.Equal(t, expected, IsBlank(value), "%+q", value)
	}
}
