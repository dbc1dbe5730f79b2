package text

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// SanitizeLine returns value as one line of valid UTF-8, truncated to maxCharacters, which Postgres can store and a
// terminal can print. White space becomes a space, and each invalid byte or control character becomes U+FFFD.
func SanitizeLine(value string, maxCharacters int) string {
	return strings.Map(func(r rune) rune {
		switch {
		case unicode.IsSpace(r):
			return ' '
		case unicode.In(r, unicode.Cc, unicode.Bidi_Control):
			return utf8.RuneError
		}
		return r
	}, Truncate(value, maxCharacters))
}
