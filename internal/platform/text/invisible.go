package text

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	zeroWidthJoiner   = '\u200d'
	textSelector      = '\ufe0e'
	emojiSelector     = '\ufe0f'
	enclosingKeycap   = "\u20e3"
	blankBraille      = '\u2800'
	objectReplacement = '\ufffc'

	// proseFormatRunes are needed to spell words: the soft hyphen, the two joiners and the three directional marks.
	proseFormatRunes = "\u00ad\u200c\u200d\u200e\u200f\u061c"
	// emojiOutsideSymbols are the emoji that are not in the Unicode categories So and Sk.
	emojiOutsideSymbols = "‼⁉ℹ↔⤴⤵◻◼◽◾〰〽"
)

// subdivisionFlags are the only emoji that consist of tag characters: the flags of England, Scotland and Wales. Any
// other sequence of tags can hide text.
var subdivisionFlags = []string{
	"🏴\U000e0067\U000e0062\U000e0065\U000e006e\U000e0067\U000e007f",
	"🏴\U000e0067\U000e0062\U000e0073\U000e0063\U000e0074\U000e007f",
	"🏴\U000e0067\U000e0062\U000e0077\U000e006c\U000e0073\U000e007f",
}

// Segment is a run of visible text, and the invisible rune that follows it.
type Segment struct {
	Text string
	// CodePoint names the invisible rune, such as "U+202E". It is empty in the last segment.
	CodePoint string
}

// SplitAtInvisibleRunes splits value at each rune that has no glyph or that reorders the displayed text. It does not
// split an emoji at the selectors and joiners that form it.
func SplitAtInvisibleRunes(value string) []Segment { return splitAtRunes(value, isInvisible) }

// SplitProseAtInvisibleRunes is SplitAtInvisibleRunes for text that is read and not approved. It does not split at
// white space, or at the format characters that some languages require.
func SplitProseAtInvisibleRunes(value string) []Segment {
	return splitAtRunes(value, func(r rune) bool {
		return isInvisible(r) && !unicode.IsSpace(r) && !strings.ContainsRune(proseFormatRunes, r)
	})
}

// IsBlank reports whether value has only white space and invisible runes. An empty value is blank.
func IsBlank(value string) bool {
	return !strings.ContainsFunc(value, func(r rune) bool { return !unicode.IsSpace(r) && !isInvisible(r) })
}

// splitAtRunes splits value at each rune outside an emoji for which isSeparator is true.
func splitAtRunes(value string, isSeparator func(rune) bool) []Segment {
	var segments []Segment
	segmentStart := 0
	for offset := 0; offset < len(value); {
		if emojiSize := measureEmoji(value[offset:]); emojiSize > 0 {
			offset += emojiSize
			continue
		}
		r, size := utf8.DecodeRuneInString(value[offset:])
		if isSeparator(r) {
			segments = append(segments, Segment{Text: value[segmentStart:offset], CodePoint: fmt.Sprintf("%U", r)})
			segmentStart = offset + size
		}
		offset += size
	}
	return append(segments, Segment{Text: value[segmentStart:]})
}

// measureEmoji returns the size in bytes of the emoji at the start of value, or 0 if there is none. The size includes
// at most one variation selector, and a joiner only if another emoji follows it.
func measureEmoji(value string) int {
	for _, flag := range subdivisionFlags {
		if strings.HasPrefix(value, flag) {
			return len(flag)
		}
	}
	base, size := utf8.DecodeRuneInString(value)
	const keycapSuffix = string(emojiSelector) + enclosingKeycap
	if strings.ContainsRune("0123456789#*", base) && strings.HasPrefix(value[size:], keycapSuffix) {
		return size + len(keycapSuffix)
	}
	if !isPictograph(base) {
		return 0
	}
	if next, nextSize := utf8.DecodeRuneInString(value[size:]); next == emojiSelector || next == textSelector {
		size += nextSize
	}
	if rest, isJoined := strings.CutPrefix(value[size:], string(zeroWidthJoiner)); isJoined && rest != "" {
		if next, _ := utf8.DecodeRuneInString(rest); isPictograph(next) {
			size += utf8.RuneLen(zeroWidthJoiner)
		}
	}
	return size
}

// isPictograph reports whether r is a visible symbol or a skin tone, which includes the base of every emoji.
func isPictograph(r rune) bool {
	isSymbol := unicode.In(r, unicode.So, unicode.Sk) || strings.ContainsRune(emojiOutsideSymbols, r)
	return r > unicode.MaxASCII && isSymbol && !isInvisible(r)
}

func isInvisible(r rune) bool {
	switch r {
	case '\n', '\t':
		return false
	case blankBraille, objectReplacement:
		return true
	}
	return !unicode.IsPrint(r) || unicode.In(r, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point)
}
