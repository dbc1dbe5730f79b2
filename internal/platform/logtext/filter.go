// Package logtext converts the output of a job to text that is safe to store and to display: valid UTF-8 without
// secrets, whose only control characters are newline, tab, and the SGR sequences of colors and font styles.
package logtext

import "fmt"

// Filter masks and sanitizes one stream. The result does not depend on where the chunks of the stream end, and its
// memory does not grow with the stream. It is not safe for concurrent use.
type Filter struct {
	// rawMasker precedes the sanitizer, which could remove a part of a secret and keep the rest.
	rawMasker *masker
	sanitizer sanitizer
	// textMasker follows the sanitizer, and finds a secret that a control sequence interrupts, as `grep --color` does.
	textMasker *masker
}

// NewFilter returns a Filter that masks secrets.
func NewFilter(secrets []string) *Filter {
	sanitizedSecrets := make([]string, len(secrets))
	for i, secret := range secrets {
		var sanitized styledText
		new(sanitizer).sanitizeChunk(&sanitized, []byte(secret), true)
		sanitizedSecrets[i] = string(sanitized.text)
	}
	return &Filter{rawMasker: newMasker(secrets), textMasker: newMasker(sanitizedSecrets)}
}

// FilterChunk returns the text for the next chunk of the stream. It retains what may be the start of a secret, and never
// returns a part of a character or of a style.
func (f *Filter) FilterChunk(chunk []byte) string { return f.filter(chunk, false) }

// Flush returns the retained text at the end of the stream.
func (f *Filter) Flush() string { return f.filter(nil, true) }

func (f *Filter) filter(chunk []byte, isLast bool) string {
	f.rawMasker.pending.text = append(f.rawMasker.pending.text, chunk...)
	f.sanitizer.sanitizeChunk(&f.textMasker.pending, f.rawMasker.maskPending(isLast), isLast)
	return string(f.textMasker.maskPending(isLast))
}

// Sanitize returns what a Filter with secrets produces for the complete stream content.
func Sanitize(content string, secrets ...string) string {
	return NewFilter(secrets).filter([]byte(content), true)
}

// FormatNotice returns message as a line that the broker or a runner adds to the output of a job.
func FormatNotice(message string) string { return "[broker] " + message + "\n" }

// FormatOmission returns the notice that replaces byteCount bytes, which were omitted because of cause. It begins with a
// line break, because the preceding text may end inside a line.
func FormatOmission(byteCount int64, cause string) string {
	return "\n" + FormatNotice(fmt.Sprintf("%d bytes are omitted here, because %s.", byteCount, cause))
}
