package logtext

import (
	"bytes"
	"slices"
	"strings"

	"example.com/broker/internal/platform/text"
)

// maxRetainedStyles bounds the styles inside text that may be the start of a secret. The oldest are discarded.
const maxRetainedStyles = 256

// masker replaces each run of secret bytes in a stream with text.MaskedSecret.
type masker struct {
	secrets [][]byte
	// pending is the text that has not been returned. isSecretByte marks the occurrences that were found in it.
	pending      styledText
	isSecretByte []bool
	// isInSecret reports that the last returned byte was masked.
	isInSecret bool
}

func newMasker(secrets []string) *masker {
	m := &masker{}
	for _, secret := range secrets {
		// A value that was read from a file often has a trailing newline, which the job may strip.
		if secret = strings.TrimSpace(secret); secret != "" {
			m.secrets = append(m.secrets, []byte(secret))
		}
	}
	return m
}

// MaskSecrets replaces every occurrence of secrets in content with text.MaskedSecret, and changes nothing else.
func MaskSecrets(content string, secrets []string) string {
	m := newMasker(secrets)
	m.pending.text = []byte(content)
	return string(m.maskPending(true))
}

// maskPending removes text from m.pending, and returns it masked and with its styles. Unless isLast is set, it retains
// the longest suffix that may be the start of a secret.
func (m *masker) maskPending(isLast bool) []byte {
	content := m.pending.text
	m.isSecretByte = append(m.isSecretByte, make([]bool, len(content)-len(m.isSecretByte))...)
	length := len(content)
	for _, secret := range m.secrets {
		markOccurrences(m.isSecretByte, content, secret)
		if !isLast {
			length = min(length, text.FindIncompleteOccurrence(content, secret))
		}
	}

	masked, startIndex, styles := make([]byte, 0, length), 0, m.pending.styles
	for ; len(styles) > 0 && styles[0].index <= length; styles = styles[1:] {
		masked = append(m.appendMasked(masked, startIndex, styles[0].index), styles[0].sequence...)
		startIndex = styles[0].index
	}
	masked = m.appendMasked(masked, startIndex, length)

	m.pending.styles = slices.Clone(styles[max(len(styles)-maxRetainedStyles, 0):])
	for i := range m.pending.styles {
		m.pending.styles[i].index -= length
	}
	m.pending.text = slices.Delete(content, 0, length)
	m.isSecretByte = slices.Delete(m.isSecretByte, 0, length)
	return masked
}

// appendMasked appends the pending text from startIndex to endIndex to masked.
func (m *masker) appendMasked(masked []byte, startIndex, endIndex int) []byte {
	for startIndex < endIndex {
		isSecret := m.isSecretByte[startIndex]
		runLength := slices.Index(m.isSecretByte[startIndex:endIndex], !isSecret)
		if runLength < 0 {
			runLength = endIndex - startIndex
		}
		if !isSecret {
			masked = append(masked, m.pending.text[startIndex:startIndex+runLength]...)
		} else if !m.isInSecret {
			masked = append(masked, text.MaskedSecret...)
		}
		startIndex, m.isInSecret = startIndex+runLength, isSecret
	}
	return masked
}

// markOccurrences sets isSecretByte for each byte of content that is part of an occurrence of secret, including
// occurrences that overlap each other.
func markOccurrences(isSecretByte []bool, content, secret []byte) {
	searchStart, markedEnd := 0, 0
	for {
		offset := bytes.Index(content[searchStart:], secret)
		if offset < 0 {
			return
		}
		matchStart := searchStart + offset
		matchEnd := matchStart + len(secret)
		for index := max(matchStart, markedEnd); index < matchEnd; index++ {
			isSecretByte[index] = true
		}
		searchStart, markedEnd = matchStart+1, matchEnd
	}
}
