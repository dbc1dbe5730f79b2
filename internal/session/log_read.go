package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	brokererrors "example.com/broker/internal/errors"
	"example.com/broker/internal/identity"
	"example.com/broker/internal/platform/logtext"
)

const (
	// maxLogPageBytes is the size after which a page includes no further chunk.
	maxLogPageBytes = 512 << 10
	maxLogWait      = time.Minute
)

// unclosedLogNotice ends a complete log that has an open stream. It is not stored, but it has offsets like any content.
var unclosedLogNotice = "\n" + logtext.FormatNotice(
	"A runner did not close this log, so its last output may be missing.",
)

// LogQuery selects a page of the log of a session.
type LogQuery struct {
	SessionID int64
	// Offset is 0, or the NextOffset of the previous page.
	Offset int64
	// TailLines, if positive, starts the page that many lines before the end. Offset must then be 0.
	TailLines int64
	// MaxTailBytes, if positive, limits how far before the end TailLines reaches, and the size of the page.
	MaxTailBytes int64
	// WaitTimeout is how long to wait if the page would be empty. It is reduced to maxLogWait.
	WaitTimeout time.Duration
}

// LogPage is a part of a log. Its offsets count the bytes that the log has ever had, including those that were cut.
type LogPage struct {
	// Content is text as package logtext defines it. A notice stands for the bytes that were cut.
	Content                 string
	StartOffset, NextOffset int64
	// EndOffset is the current end of the log.
	EndOffset int64
	// IsComplete reports that NextOffset is the end of the log, and that nothing more can be appended.
	IsComplete bool
}

// ReadLog returns the page of a log that query selects, to a caller that may read the session. While it waits, it
// authenticates and authorizes caller again before each read.
func (s *Service) ReadLog(ctx context.Context, caller *identity.Caller, query LogQuery) (*LogPage, error) {
	notifications, unsubscribe := s.waiter.notifier.Subscribe(
		formatLogTopic(query.SessionID), FormatSessionTopic(query.SessionID))
	defer unsubscribe()
	deadline := time.Now().Add(min(query.WaitTimeout, maxLogWait))
	for {
		if _, err := s.Get(ctx, caller, query.SessionID); err != nil {
			return nil, err
		}
		if err := query.validate(); err != nil {
			return nil, err
		}
		page, err := s.readLogPage(ctx, query)
		if err != nil || page.Content != "" || page.IsComplete || !time.Now().Before(deadline) {
			return page, err
		}
		query.Offset, query.TailLines = page.NextOffset, 0
		err = s.waiter.waitForNotification(ctx, caller, notifications, deadline)
		if errors.Is(err, errShuttingDown) {
			return page, nil
		}
		if err != nil {
			return nil, err
		}
	}
}

func (q LogQuery) validate() error {
	var violations brokererrors.Violations
	if q.Offset < 0 {
		violations.Add("offset", "cannot be negative")
	}
	if q.TailLines < 0 {
		violations.Add("tailLines", "cannot be negative")
	}
	if q.TailLines > 0 && q.Offset > 0 {
		violations.Add("tailLines", "cannot be combined with offset")
	}
	if q.WaitTimeout < 0 {
		violations.Add("waitSeconds", "cannot be negative")
	}
	return violations.ToError()
}

// readLogPage reads the state of the log before its chunks, so that a complete page lacks none of them.
func (s *Service) readLogPage(ctx context.Context, query LogQuery) (*LogPage, error) {
	state, err := s.store.getLogState(ctx, query.SessionID)
	if err != nil {
		return nil, err
	}
	isClosed := state.isClosed(logCompletionDelay)
	finalNotice := logChunk{startOffset: state.endOffset}
	if isClosed && state.hasOpenStream() {
		finalNotice.content = unclosedLogNotice
	}
	offset := query.Offset
	if offset > finalNotice.getEndOffset() {
		return nil, brokererrors.NewInvalidField("offset",
			fmt.Sprintf("is %d, but the log ends at %d", offset, finalNotice.getEndOffset()))
	}
	if query.TailLines > 0 {
		if offset, err = s.findTailOffset(ctx, query, state.endOffset); err != nil {
			return nil, err
		}
	}
	var chunks []logChunk
	if offset < state.endOffset {
		chunks, err = s.store.listLogChunks(ctx, query.SessionID, offset, cmp.Or(query.MaxTailBytes, maxLogPageBytes))
		if err != nil {
			return nil, err
		}
	}
	// The result is also empty if retention has begun to delete the log.
	if finalNotice.content != "" && (len(chunks) == 0 || chunks[len(chunks)-1].getEndOffset() == state.endOffset) {
		chunks = append(chunks, finalNotice)
	}
	page := joinLogChunks(chunks, offset)
	if len(chunks) == 0 {
		page.NextOffset = max(offset, state.endOffset)
	}
	page.EndOffset = max(page.NextOffset, finalNotice.getEndOffset())
	page.IsComplete = isClosed && page.NextOffset == page.EndOffset
	return page, nil
}

// joinLogChunks returns the content of chunks from offset on, with a notice for each gap between them.
func joinLogChunks(chunks []logChunk, offset int64) *LogPage {
	page := &LogPage{StartOffset: offset, NextOffset: offset}
	var content strings.Builder
	for _, chunk := range chunks {
		if chunk.startOffset > page.NextOffset {
			content.WriteString(logtext.FormatOmission(chunk.startOffset-page.NextOffset, "the log exceeds its size limit"))
		}
		unread := chunk.content[max(page.NextOffset-chunk.startOffset, 0):]
		for unread != "" && !utf8.RuneStart(unread[0]) { // the caller chose an offset inside a character
			unread = unread[1:]
		}
		content.WriteString(unread)
		page.NextOffset = chunk.getEndOffset()
	}
	page.Content = content.String()
	return page
}

// findTailOffset returns the offset of the last query.TailLines lines before endOffset.
func (s *Service) findTailOffset(ctx context.Context, query LogQuery, endOffset int64) (int64, error) {
	// The line break that ends the last line does not begin another.
	search := tailSearch{offset: endOffset - 1, remainingLines: query.TailLines}
	if query.MaxTailBytes > 0 {
		search.minOffset = endOffset - query.MaxTailBytes
	}
	for search.offset > 0 {
		chunks, err := s.store.listLogChunksBefore(ctx, query.SessionID, search.offset)
		if err != nil || len(chunks) == 0 {
			return 0, err
		}
		if slices.ContainsFunc(chunks, search.scanChunk) {
			return search.offset, nil
		}
	}
	return 0, nil
}

// tailSearch moves offset backwards until it has passed remainingLines line breaks, or has reached minOffset.
type tailSearch struct{ offset, minOffset, remainingLines int64 }

// scanChunk searches the part of chunk before s.offset, and reports whether the search has ended.
func (s *tailSearch) scanChunk(chunk logChunk) (hasEnded bool) {
	if chunk.getEndOffset() <= s.minOffset {
		return true
	}
	minIndex := logtext.FindBoundary(chunk.content, int(max(s.minOffset-chunk.startOffset, 0)))
	endIndex := int(min(s.offset, chunk.getEndOffset()) - chunk.startOffset)
	for {
		if endIndex = strings.LastIndexByte(chunk.content[:endIndex], '\n'); endIndex < minIndex {
			s.offset = chunk.startOffset + int64(minIndex)
			return s.offset <= s.minOffset
		}
		if s.remainingLines--; s.remainingLines == 0 {
			s.offset = chunk.startOffset + int64(endIndex) + 1
			return true
		}
	}
}
