package logtext

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// ResetStyle is the sequence that restores the default style.
const ResetStyle = "\x1b[0m"

// The SGR parameters that are followed by a color, and the two formats of that color.
const (
	foregroundColor, backgroundColor = 38, 48
	indexedFormat, rgbFormat         = 5, 2
)

// style is an SGR sequence that precedes the byte at index of a text.
type style struct {
	index    int
	sequence string
}

// styledText keeps text apart from its styles, so that a style cannot hide a secret from a search.
type styledText struct {
	text   []byte
	styles []style
}

// formatAllowedStyle returns the SGR sequence for the colors, bold, faint, italic and underline in parameters. It returns
// "" if there are none, or if parameters is malformed.
func formatAllowedStyle(parameters string) string {
	var codes []uint64
	for field := range strings.SplitSeq(parameters, ";") {
		code, err := strconv.ParseUint(cmp.Or(field, "0"), 10, 8)
		if err != nil {
			return ""
		}
		codes = append(codes, code)
	}
	var allowed []string
	for len(codes) > 0 {
		count := countAttributeCodes(codes)
		if count > len(codes) {
			return ""
		}
		if isAllowedAttribute(codes[0]) {
			for _, code := range codes[:count] {
				allowed = append(allowed, strconv.FormatUint(code, 10))
			}
		}
		codes = codes[count:]
	}
	// Writing out the default value 0 can lengthen the list.
	if joined := strings.Join(allowed, ";"); joined != "" && len(joined) <= maxParameterBytes {
		return "\x1b[" + joined + "m"
	}
	return ""
}

// countAttributeCodes returns the number of codes of the first attribute. It exceeds len(codes) for a malformed color.
func countAttributeCodes(codes []uint64) int {
	const underlineColor = 58
	switch {
	case !slices.Contains([]uint64{foregroundColor, backgroundColor, underlineColor}, codes[0]):
		return 1
	case len(codes) > 1 && codes[1] == indexedFormat:
		return 3
	case len(codes) > 1 && codes[1] == rgbFormat:
		return 5
	}
	return len(codes) + 1
}

func isAllowedAttribute(code uint64) bool {
	return code <= 4 || (code >= 22 && code <= 24) || (code >= 30 && code <= 49) ||
		(code >= 90 && code <= 97) || (code >= 100 && code <= 107)
}

// IsStyledAfter reports whether a style may be in effect after content, which a Filter has produced. wasStyled is the
// same for the text before content.
func IsStyledAfter(content string, wasStyled bool) bool {
	if index := strings.LastIndexByte(content, escape); index >= 0 {
		return !strings.HasPrefix(content[index:], ResetStyle)
	}
	return wasStyled
}

// RemoveStyles returns content, which a Filter has produced, without its styles.
func RemoveStyles(content string) string {
	if strings.IndexByte(content, escape) < 0 {
		return content
	}
	var plain strings.Builder
	for content != "" {
		text, sequenceAndRest, _ := strings.Cut(content, "\x1b")
		plain.WriteString(text)
		_, content, _ = strings.Cut(sequenceAndRest, "m")
	}
	return plain.String()
}

// FindBoundary returns the largest index up to maxIndex that is not inside a character or a style of content, which a
// Filter has produced.
func FindBoundary(content string, maxIndex int) int {
	if maxIndex >= len(content) {
		return len(content)
	}
	index := maxIndex
	for index > 0 && !utf8.RuneStart(content[index]) {
		index--
	}
	styleIndex := strings.LastIndexByte(content[:index], escape)
	if styleIndex >= 0 && !strings.Contains(content[styleIndex:index], "m") {
		return styleIndex
	}
	return index
}

// SplitChunks splits content, which a Filter has produced, into chunks of at most maxBytes, which must be 128 or more. It
// splits after a line break if the second half of a chunk has one, and never inside a character or a style.
func SplitChunks(content string, maxBytes int) []string {
	var chunks []string
	for content != "" {
		length := FindBoundary(content, maxBytes)
		if lineEnd := strings.LastIndexByte(content[:length], '\n') + 1; length < len(content) && lineEnd > length/2 {
			length = lineEnd
		}
		chunks, content = append(chunks, content[:length]), content[length:]
	}
	return chunks
}
