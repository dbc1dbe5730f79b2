package worker

import (
	"strings"
	"unicode/utf8"

	"example.com/broker/internal/access"
	"example.com/broker/internal/platform/logtext"
)

const (
	// maxOmissionBytes is the space that an answer reserves for the notice of its cut.
	maxOmissionBytes = 256
	// maxFailureOutputBytes is how much of the end of each stream the message of a failed run has.
	maxFailureOutputBytes = 8 << 10
)

// outputStream is the io.Writer for the standard output or the standard error of a job. It passes the filtered output to
// the log, and retains its start and its end, without styles, for the message of the session.
type outputStream struct {
	filter     *logtext.Filter
	writeToLog func(content string)
	// head and tail each have at least access.MaxMessageBytes, if the output does.
	head, tail []byte
	totalBytes int64
}

func newOutputStream(secrets []string, writeToLog func(content string)) *outputStream {
	return &outputStream{filter: logtext.NewFilter(secrets), writeToLog: writeToLog}
}

func (s *outputStream) Write(chunk []byte) (int, error) {
	s.addContent(s.filter.FilterChunk(chunk))
	return len(chunk), nil
}

// flush passes on what the filter has retained. Call it when the stream has ended.
func (s *outputStream) flush() { s.addContent(s.filter.Flush()) }

func (s *outputStream) addContent(content string) {
	s.writeToLog(content)
	plain := logtext.RemoveStyles(content)
	s.totalBytes += int64(len(plain))
	if len(s.head) < access.MaxMessageBytes {
		s.head = append(s.head, plain...)
	}
	s.tail = append(s.tail, plain...)
	// Compacting only at twice the size amortizes the cost of the copy.
	if len(s.tail) > 2*access.MaxMessageBytes {
		s.tail = append(s.tail[:0], s.tail[len(s.tail)-access.MaxMessageBytes:]...)
	}
}

// formatAnswer returns the output as a session message. If it is too long, a notice replaces its middle.
func (s *outputStream) formatAnswer() string {
	answer := string(s.head)
	if s.totalBytes > access.MaxMessageBytes {
		const partBytes = (access.MaxMessageBytes - maxOmissionBytes) / 2
		head, tail := answer[:logtext.FindBoundary(answer, partBytes)], s.getTail(partBytes)
		omittedBytes := s.totalBytes - int64(len(head)+len(tail))
		answer = head + logtext.FormatOmission(omittedBytes, "the answer exceeds its size limit; see the log") + tail
	}
	return strings.TrimRight(answer, "\n")
}

// formatEnd returns the end of the output, after a notice if that is not all of it.
func (s *outputStream) formatEnd() string {
	end := s.getTail(maxFailureOutputBytes)
	if omittedBytes := s.totalBytes - int64(len(end)); omittedBytes > 0 {
		end = logtext.FormatOmission(omittedBytes, "a message has only the end of the output; see the log") + end
	}
	return strings.Trim(end, "\n")
}

// getTail returns at most the last maxBytes of the output, from the start of a character.
func (s *outputStream) getTail(maxBytes int) string {
	tail := s.tail[max(len(s.tail)-maxBytes, 0):]
	for len(tail) > 0 && !utf8.RuneStart(tail[0]) {
		tail = tail[1:]
	}
	return string(tail)
}

// formatFailureMessage returns cause, followed by the end of each of streams that has output.
func formatFailureMessage(cause string, streams ...*outputStream) string {
	parts := []string{cause}
	for _, stream := range streams {
		if end := stream.formatEnd(); end != "" {
			parts = append(parts, end)
		}
	}
	return strings.Join(parts, "\n")
}
