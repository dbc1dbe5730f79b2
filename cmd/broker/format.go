package main

import (
	"strconv"
	"strings"
	"time"
	"unicode"

	"google.golang.org/protobuf/types/known/timestamppb"

	"example.com/broker/internal/platform/text"
)

// sanitizeForTerminal removes carriage returns from content, and replaces bidirectional controls and all other
// control characters except newline and tab with U+FFFD.
func sanitizeForTerminal(content string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case r == '\r':
			return -1
		case r == '\n', r == '\t':
			return r
		case unicode.IsControl(r), unicode.Is(unicode.Bidi_Control, r):
			return unicode.ReplacementChar
		}
		return r
	}, content)
}

// escapeInvisibleRunes replaces each invisible character of content with its code point, such as <U+200B>. Use it for
// text that the user is asked to approve.
func escapeInvisibleRunes(content string) string {
	var escaped strings.Builder
	for _, segment := range text.SplitAtInvisibleRunes(content) {
		escaped.WriteString(segment.Text)
		if segment.CodePoint != "" {
			escaped.WriteString("<" + segment.CodePoint + ">")
		}
	}
	return escaped.String()
}

// formatExcerpt collapses the whitespace of content, and truncates the result to maxCharacters.
func formatExcerpt(content string, maxCharacters int) string {
	return text.Truncate(strings.Join(strings.Fields(content), " "), maxCharacters)
}

// formatLocalTime formats timestamp in the local time zone. It returns "" if timestamp is nil.
func formatLocalTime(timestamp *timestamppb.Timestamp) string {
	if timestamp == nil {
		return ""
	}
	return timestamp.AsTime().Local().Format(time.DateTime)
}

func formatID(id int64) string { return strconv.FormatInt(id, 10) }
