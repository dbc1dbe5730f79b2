package client

import (
	"context"
	"time"

	"github.com/cenkalti/backoff/v7"
	"google.golang.org/protobuf/proto"

	brokerv1 "example.com/broker/gen/broker/v1"
)

const (
	// logWaitSeconds is the long-poll duration of ReadLog. It is below the idle timeout of common proxies.
	logWaitSeconds = 25
	// logRequestTimeout makes ReadLog repeat a request whose connection has become unresponsive.
	logRequestTimeout = time.Minute
)

// LogOptions selects what ReadLog reads.
type LogOptions struct {
	// TailLines, if positive, skips all but that many of the existing lines.
	TailLines int32
	// Follow waits for new output until the log is complete. Otherwise ReadLog returns at the current end of the log.
	Follow bool
}

// ReadLog calls onPage with each page of the log of the session sessionID, in order. A page may be empty. If onPage
// returns an error, ReadLog stops and returns that error.
//
// After a transient error, ReadLog continues at the same offset, for up to two minutes after the last page. It does not
// retry an error that occurs before the first page.
func (c *Client) ReadLog(
	ctx context.Context, sessionID int64, options LogOptions, onPage func(*brokerv1.ReadSessionLogResponse) error,
) error {
	request := &brokerv1.ReadSessionLogRequest{SessionId: sessionID, TailLines: options.TailLines}
	var lastPageTime time.Time
	readPage := func() (*brokerv1.ReadSessionLogResponse, error) {
		requestCtx, cancel := context.WithTimeout(ctx, logRequestTimeout)
		defer cancel()
		page, err := c.Sessions.ReadSessionLog(requestCtx, proto.CloneOf(request))
		if err != nil && time.Since(lastPageTime) > reconnectTimeout {
			return nil, backoff.Permanent(err)
		}
		return page, err
	}
	var initialEndOffset int64
	for {
		page, err := Retry(ctx, readPage)
		if err != nil {
			return err
		}
		if err := onPage(page); err != nil {
			return err
		}
		if lastPageTime.IsZero() {
			initialEndOffset = page.GetEndOffset()
		}
		if page.GetComplete() || (!options.Follow && page.GetNextOffset() >= initialEndOffset) {
			return nil
		}
		lastPageTime = time.Now()
		request.Offset, request.TailLines, request.WaitSeconds = page.GetNextOffset(), 0, logWaitSeconds
	}
}
