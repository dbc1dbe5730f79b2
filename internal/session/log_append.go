package session

import (
	"context"
	"fmt"
	"regexp"
	"slices"

	"example.com/broker/internal/access"
	brokererrors "example.com/broker/internal/errors"
	"example.com/broker/internal/identity"
	"example.com/broker/internal/platform/logtext"
)

const (
	maxStreamIDBytes = 64
	// maxStreamOffset keeps the sums of offsets far from an overflow.
	maxStreamOffset = 1 << 50
)

// blockedHostPattern matches a host name or an IP address with an optional port.
var blockedHostPattern = regexp.MustCompile(`^[\w.:\[\]-]{1,261}$`)

// LogAppend is a part of the output of a run.
type LogAppend struct {
	// StreamID tells apart the writers of one run. Offset is the number of bytes of that stream before Content.
	StreamID string
	Offset   int64
	Content  string
	// IsLast closes the stream.
	IsLast bool
	// BlockedHosts are the destinations that the runner has refused the job. Each is recorded once for a session.
	BlockedHosts []string
}

// logAppendRequest is a validated LogAppend of job.
type logAppendRequest struct {
	LogAppend
	job *access.Job
	// sanitizedContent is Content as the log stores it. token is masked in it.
	sanitizedContent, token string
}

// AppendLog adds the content of entry to the log of the session of the job caller. It is idempotent. The content is
// sanitized, because the job has the same token as its runner.
func (s *RunService) AppendLog(ctx context.Context, caller *identity.Caller, entry LogAppend) error {
	if err := caller.Authorize(access.ActionAppendLog); err != nil {
		return err
	}
	if err := entry.validate(); err != nil {
		return err
	}
	// The hosts come first, so that they are recorded once the log is complete.
	for _, host := range entry.BlockedHosts {
		err := s.store.refusals.recordRefusal(ctx, caller, "CONNECT "+host, brokererrors.NewHostNotAllowed(host))
		if err != nil {
			return err
		}
	}
	return s.store.appendLog(ctx, logAppendRequest{
		LogAppend: entry, job: caller.Job,
		sanitizedContent: logtext.Sanitize(entry.Content, caller.GetToken()), token: caller.GetToken(),
	})
}

func (a *LogAppend) validate() error {
	var violations brokererrors.Violations
	violations.CheckText("streamId", a.StreamID, maxStreamIDBytes, maxStreamIDBytes)
	if a.Offset < 0 || a.Offset > maxStreamOffset {
		violations.Add("offset", fmt.Sprintf("must be from 0 to %d, got %d", int64(maxStreamOffset), a.Offset))
	}
	if len(a.Content) > access.MaxLogAppendBytes {
		violations.Add("content",
			fmt.Sprintf("has %d bytes, and can have at most %d", len(a.Content), access.MaxLogAppendBytes))
	}
	isInvalidHost := func(host string) bool { return !blockedHostPattern.MatchString(host) }
	if len(a.BlockedHosts) > access.MaxBlockedHosts || slices.ContainsFunc(a.BlockedHosts, isInvalidHost) {
		violations.Add("blockedHosts",
			fmt.Sprintf("must have at most %d entries of the form host or host:port", access.MaxBlockedHosts))
	}
	return violations.ToError()
}

// getContentAfter returns the sanitized content that follows the first receivedBytes of the stream. If the writer has
// skipped bytes, it begins with a notice.
func (r logAppendRequest) getContentAfter(receivedBytes int64) string {
	switch {
	case r.Offset > receivedBytes:
		return logtext.FormatOmission(r.Offset-receivedBytes, "the runner could not send them in time") + r.sanitizedContent
	case r.Offset < receivedBytes:
		return logtext.Sanitize(r.Content[min(receivedBytes-r.Offset, int64(len(r.Content))):], r.token)
	}
	return r.sanitizedContent
}
