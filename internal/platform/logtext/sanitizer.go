package logtext

import (
	"unicode"
	"unicode/utf8"
)

const (
	escape = 0x1b
	bell   = 0x07
	// maxParameterBytes is the longest parameter list of a style. It fits two 24-bit colors with all attributes.
	maxParameterBytes = 64
	// maxControlStringBytes ends a control string that has no terminator, so that it cannot hide the following output.
	maxControlStringBytes = 4096
)

// parserState is the position of a sanitizer in the syntax of ECMA-48.
type parserState int

const (
	inText parserState = iota
	// afterEscape follows ESC, and inEscapeSequence follows an intermediate byte, as in "ESC ( B".
	afterEscape
	inEscapeSequence
	// inControlSequence follows "ESC [".
	inControlSequence
	// inControlString follows the introducer of OSC, DCS, SOS, PM or APC.
	inControlString
)

// sanitizer converts a byte stream to valid UTF-8 without control characters, and to the styles between that text.
type sanitizer struct {
	state parserState
	// incompleteRune is the start of a multi-byte character at the end of the previous chunk.
	incompleteRune []byte
	parameters     []byte
	stringLength   int
	// isAtLineStart reports that the last character was a line break, and followsReturn that its source was a CR.
	isAtLineStart, followsReturn bool
}

// sanitizeChunk appends the text and the styles of chunk to output. Unless isLast is set, it retains an incomplete
// character for the next call.
func (s *sanitizer) sanitizeChunk(output *styledText, chunk []byte, isLast bool) {
	if len(s.incompleteRune) > 0 {
		chunk, s.incompleteRune = append(s.incompleteRune, chunk...), nil
	}
	for len(chunk) > 0 {
		if s.state != inText && s.consumeSequenceByte(output, chunk[0]) {
			chunk = chunk[1:]
			continue
		}
		if length := measurePlainASCII(chunk); length > 0 && !s.followsReturn {
			output.text, s.isAtLineStart = append(output.text, chunk[:length]...), chunk[length-1] == '\n'
			chunk = chunk[length:]
			continue
		}
		if !isLast && !utf8.FullRune(chunk) {
			s.incompleteRune = append(s.incompleteRune, chunk...)
			return
		}
		character, size := utf8.DecodeRune(chunk)
		s.consumeCharacter(output, character)
		chunk = chunk[size:]
	}
}

// measurePlainASCII returns the length of the prefix of chunk that has only printable ASCII and line feeds, which is
// most output and needs no decoding.
func measurePlainASCII(chunk []byte) int {
	for index, value := range chunk {
		if (value < ' ' || value > '~') && value != '\n' {
			return index
		}
	}
	return len(chunk)
}

// consumeCharacter handles a character outside a control sequence. A carriage return becomes a line break, so that each
// state of a progress bar is a line, and no text can overwrite earlier text.
func (s *sanitizer) consumeCharacter(output *styledText, character rune) {
	switch {
	case character == escape:
		s.state = afterEscape
	case character == '\n':
		if !s.followsReturn {
			output.text = append(output.text, '\n')
		}
		s.isAtLineStart, s.followsReturn = true, false
	case character == '\r':
		if !s.isAtLineStart {
			output.text = append(output.text, '\n')
			s.isAtLineStart, s.followsReturn = true, true
		}
	case character == 0 || isDirectionOverride(character):
		s.consumeCharacter(output, utf8.RuneError)
	case character == '\t' || !unicode.IsControl(character):
		output.text = utf8.AppendRune(output.text, character)
		s.isAtLineStart, s.followsReturn = false, false
	}
}

// isDirectionOverride reports whether character is a bidirectional embedding, override or isolate, which reorders text.
func isDirectionOverride(character rune) bool {
	return (character >= '\u202a' && character <= '\u202e') || (character >= '\u2066' && character <= '\u2069')
}

// consumeSequenceByte handles the next byte of a control sequence. If value cannot be part of it, it abandons the
// sequence and returns false.
func (s *sanitizer) consumeSequenceByte(output *styledText, value byte) (isConsumed bool) {
	state := s.state
	s.state = inText
	switch {
	case state == inControlString:
		return s.consumeControlStringByte(value)
	case value < ' ' || value > '~':
		return false
	case state == inControlSequence:
		s.consumeControlSequenceByte(output, value)
	case value < '0':
		s.state = inEscapeSequence
	case state == afterEscape && value == '[':
		s.state, s.parameters = inControlSequence, s.parameters[:0]
	case state == afterEscape && (value == ']' || value == 'P' || value == 'X' || value == '^' || value == '_'):
		s.state, s.stringLength = inControlString, 0
	}
	return true
}

func (s *sanitizer) consumeControlSequenceByte(output *styledText, value byte) {
	switch {
	case value < '@':
		s.state = inControlSequence
		if len(s.parameters) <= maxParameterBytes {
			s.parameters = append(s.parameters, value)
		}
	case value == 'm' && len(s.parameters) <= maxParameterBytes:
		if sequence := formatAllowedStyle(string(s.parameters)); sequence != "" {
			output.styles = append(output.styles, style{index: len(output.text), sequence: sequence})
		}
	}
}

// consumeControlStringByte ends the string at BEL, and before ESC or a line break. "ESC \" is then an escape sequence.
func (s *sanitizer) consumeControlStringByte(value byte) (isConsumed bool) {
	s.stringLength++
	if value == escape || value == '\n' || s.stringLength > maxControlStringBytes {
		return false
	}
	if value != bell {
		s.state = inControlString
	}
	return true
}
