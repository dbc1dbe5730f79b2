package client

import (
	"context"
	"errors"
	"io"
	"time"

	"connectrpc.com/connect/v2"
	"github.com/cenkalti/backoff/v7"

	brokerv1 "example.com/broker/gen/broker/v1"
)

const (
	// reconnectTimeout is how long after the last received message Watch tries to reconnect.
	reconnectTimeout = 2 * time.Minute
	// firstContactTimeout is how long Watch retries while nothing shows that the URL is that of a broker.
	firstContactTimeout = 5 * time.Second
)

// Watch calls onChange with the current state of the session sessionID, and again after each change. It returns the
// final state when the session has ended. If onChange returns an error, Watch stops and returns that error.
//
// If the stream fails with a transient error, for example because the broker restarts, Watch reconnects for up to two
// minutes after the last message. Until the broker has sent a message or a refusal, it retries for only five seconds,
// so that a wrong URL fails promptly.
func (c *Client) Watch(
	ctx context.Context,
	sessionID int64,
	onChange func(*brokerv1.Session) error,
) (*brokerv1.Session, error) {
	watcher := &sessionWatcher{client: c, sessionID: sessionID, onChange: onChange, lastMessageTime: time.Now()}
	return Retry(ctx, func() (*brokerv1.Session, error) { return watcher.consumeStream(ctx) })
}

// sessionWatcher is the state of one Watch call that persists across reconnections.
type sessionWatcher struct {
	client    *Client
	sessionID int64
	onChange  func(*brokerv1.Session) error

	// latestSession is nil until the first message arrives.
	latestSession *brokerv1.Session
	// lastMessageTime is the time of the Watch call until the first message arrives.
	lastMessageTime time.Time
	// hasReachedBroker is set once the broker has sent a message or a refusal.
	hasReachedBroker bool
}

// consumeStream opens one stream, and handles its messages until it ends. It is one attempt of Retry, and wraps an
// error in backoff.Permanent to prevent the next attempt.
func (w *sessionWatcher) consumeStream(ctx context.Context) (*brokerv1.Session, error) {
	stream, err := w.client.Sessions.WatchSession(ctx, &brokerv1.WatchSessionRequest{SessionId: w.sessionID})
	if err != nil {
		return w.handleStreamError(err)
	}
	defer stream.Close()
	for {
		response, err := stream.Receive()
		if isEndOfStream(err) {
			return w.latestSession, nil
		}
		if err != nil {
			return w.handleStreamError(err)
		}
		if err := w.handleMessage(response.GetSession()); err != nil {
			return nil, backoff.Permanent(err)
		}
	}
}

// handleMessage records session, and calls onChange unless the previous message had the same update time and status
// detail. Such duplicates are keepalives, or the first message after a reconnection.
func (w *sessionWatcher) handleMessage(session *brokerv1.Session) error {
	previous := w.latestSession
	w.latestSession = session
	w.lastMessageTime, w.hasReachedBroker = time.Now(), true
	isDuplicate := previous != nil && session.GetUpdateTime().AsTime().Equal(previous.GetUpdateTime().AsTime()) &&
		session.GetStatusDetail() == previous.GetStatusDetail()
	if isDuplicate {
		return nil
	}
	return w.onChange(session)
}

// handleStreamError returns the results of an attempt that failed with err. The error is permanent if no message has
// arrived within the timeout; otherwise Retry classifies it.
func (w *sessionWatcher) handleStreamError(err error) (*brokerv1.Session, error) {
	w.hasReachedBroker = w.hasReachedBroker || RefusalOf(err) != nil
	timeout := firstContactTimeout
	if w.hasReachedBroker {
		timeout = reconnectTimeout
	}
	if time.Since(w.lastMessageTime) > timeout {
		return nil, backoff.Permanent(err)
	}
	return w.latestSession, err
}

// isEndOfStream reports whether err is the normal end of a stream. A transport error can also wrap io.EOF, but it has
// a Connect code.
func isEndOfStream(err error) bool {
	return errors.Is(err, io.EOF) && connect.CodeOf(err) == connect.CodeUnknown
}
