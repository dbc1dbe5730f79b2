package console

import (
	"encoding/json"
	"io"
	"strconv"
	"time"

	brokererrors "example.com/broker/internal/errors"
	"example.com/broker/internal/platform/logtext"
	"example.com/broker/internal/session"
)

const (
	// The first response has the end of the log, so that the page loads quickly however long the log is.
	logTailLines = 1000
	logTailBytes = 256 << 10
	// logWaitTimeout is below the idle timeout of common proxies.
	logWaitTimeout = 20 * time.Second
)

// logPageJSON is the response that log.js reads.
type logPageJSON struct {
	Content     string `json:"content"`
	StartOffset int64  `json:"startOffset"`
	NextOffset  int64  `json:"nextOffset"`
	EndOffset   int64  `json:"endOffset"`
	IsComplete  bool   `json:"isComplete"`
}

// sendLogPage responds with the end of a session's log. With the query parameter offset, it waits for the content after
// that offset instead.
func (c *console) sendLogPage(r *pageRequest) error {
	sessionID, err := parseSessionID(r)
	if err != nil {
		return err
	}
	query := session.LogQuery{SessionID: sessionID, TailLines: logTailLines, MaxTailBytes: logTailBytes}
	if offset := r.getQueryValue("offset"); offset != "" {
		query = session.LogQuery{SessionID: sessionID, WaitTimeout: logWaitTimeout}
		if query.Offset, err = strconv.ParseInt(offset, 10, 64); err != nil {
			return brokererrors.NewInvalidField("offset", "must be a number")
		}
	}
	page, err := c.config.Sessions.ReadLog(r.getContext(), r.caller, query)
	if err != nil {
		return err
	}
	r.response.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(r.response).Encode(logPageJSON(*page)) // fails only if the client has disconnected
	return nil
}

// sendLogText responds with the whole log of a session as plain text, one page at a time.
func (c *console) sendLogText(r *pageRequest) error {
	sessionID, err := parseSessionID(r)
	if err != nil {
		return err
	}
	query := session.LogQuery{SessionID: sessionID}
	page, err := c.config.Sessions.ReadLog(r.getContext(), r.caller, query)
	if err != nil {
		return err
	}
	r.response.Header().Set("Content-Type", "text/plain; charset=utf-8")
	for endOffset := page.EndOffset; ; {
		_, writeErr := io.WriteString(r.response, logtext.RemoveStyles(page.Content))
		if query.Offset = page.NextOffset; writeErr != nil || query.Offset >= endOffset {
			return nil //nolint:nilerr // A write fails only if the client has disconnected.
		}
		if page, err = c.config.Sessions.ReadLog(r.getContext(), r.caller, query); err != nil {
			notice := logtext.FormatNotice("The rest of the log could not be read: " + c.recordRefusal(r, err).Error())
			_, _ = io.WriteString(r.response, "\n"+notice)
			return nil
		}
	}
}
