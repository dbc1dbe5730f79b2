package worker

import (
	"context"
	"crypto/rand"
	"slices"
	"sync"
	"time"

	"example.com/broker/client"
	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/internal/access"
	"example.com/broker/internal/platform/logtext"
)

const (
	// maxBacklogBytes bounds the output of one job that waits for the broker. It equals the default of --max-log-bytes,
	// so that the runner discards only what the broker would cut anyway.
	maxBacklogBytes = 16 << 20
	// minAppendInterval combines the writes of a job into fewer appends. The first after a pause is sent immediately.
	minAppendInterval = 200 * time.Millisecond
)

// appendFunc sends one append to the broker.
type appendFunc func(ctx context.Context, request *brokerv1.AppendSessionLogRequest) error

// backlogChunk is the content of one future append.
type backlogChunk struct {
	offset  int64
	content []byte
}

// logUploader sends a stream of text to the log of a session. Adding to the stream never waits for the broker.
type logUploader struct {
	sendAppend appendFunc
	streamID   string
	// changeSignal is signaled when there is something to send, and urgentSignal when that should not wait for more.
	changeSignal, urgentSignal chan struct{}

	mutex        sync.Mutex
	backlog      []backlogChunk
	backlogBytes int
	endOffset    int64
	blockedHosts []string
	isClosed     bool
}

func newLogUploader(sendAppend appendFunc) *logUploader {
	return &logUploader{
		sendAppend: sendAppend, streamID: rand.Text(),
		changeSignal: make(chan struct{}, 1), urgentSignal: make(chan struct{}, 1),
	}
}

// addContent queues content, which a logtext.Filter has produced. If the backlog is full, it discards the middle of it.
// The broker then sees a gap in the offsets, and marks it.
func (u *logUploader) addContent(content string) {
	u.mutex.Lock()
	defer u.mutex.Unlock()
	for _, part := range logtext.SplitChunks(content, access.MaxLogAppendBytes) {
		if last := len(u.backlog) - 1; last < 0 || len(u.backlog[last].content)+len(part) > access.MaxLogAppendBytes {
			u.backlog = append(u.backlog, backlogChunk{offset: u.endOffset})
		}
		last := &u.backlog[len(u.backlog)-1]
		last.content = append(last.content, part...)
		u.endOffset += int64(len(part))
		u.backlogBytes += len(part)
	}
	for u.backlogBytes > maxBacklogBytes {
		middleIndex := len(u.backlog) / 2
		u.backlogBytes -= len(u.backlog[middleIndex].content)
		u.backlog = slices.Delete(u.backlog, middleIndex, middleIndex+1)
	}
	u.signalLocked()
}

// addBlockedHost queues host for the timeline of the session.
func (u *logUploader) addBlockedHost(host string) {
	u.mutex.Lock()
	defer u.mutex.Unlock()
	u.blockedHosts = append(u.blockedHosts, host)
	u.signalLocked()
}

// closeStream makes uploadUntilClosed return once it has sent the backlog.
func (u *logUploader) closeStream() {
	u.mutex.Lock()
	defer u.mutex.Unlock()
	u.isClosed = true
	u.signalLocked()
}

func (u *logUploader) signalLocked() {
	sendSignal(u.changeSignal)
	if u.isClosed || len(u.backlog) > 1 {
		sendSignal(u.urgentSignal)
	}
}

func sendSignal(channel chan<- struct{}) {
	select {
	case channel <- struct{}{}:
	default:
	}
}

// uploadUntilClosed sends the stream, and retries transient errors until ctx is done. Its first append may be empty. That
// opens the stream, so that the broker waits for the rest of it.
func (u *logUploader) uploadUntilClosed(ctx context.Context) error {
	for {
		request := u.takeNextAppend()
		_, err := client.Retry(ctx, func() (struct{}, error) { return struct{}{}, u.sendAppend(ctx, request) })
		if err != nil || request.GetLast() {
			return err
		}
		if request.GetContent() != "" {
			select {
			case <-time.After(minAppendInterval):
			case <-u.urgentSignal:
			case <-ctx.Done():
			}
		}
		select {
		case <-u.changeSignal:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// takeNextAppend removes the first chunk from the backlog, and returns its request.
func (u *logUploader) takeNextAppend() *brokerv1.AppendSessionLogRequest {
	u.mutex.Lock()
	defer u.mutex.Unlock()
	request := &brokerv1.AppendSessionLogRequest{StreamId: u.streamID, Offset: u.endOffset, BlockedHosts: u.blockedHosts}
	u.blockedHosts = nil
	if len(u.backlog) > 0 {
		request.Offset, request.Content = u.backlog[0].offset, string(u.backlog[0].content)
		u.backlogBytes -= len(request.Content)
		u.backlog = slices.Delete(u.backlog, 0, 1)
	}
	request.Last = u.isClosed && len(u.backlog) == 0
	select {
	case <-u.changeSignal:
	default:
	}
	if len(u.backlog) > 0 {
		u.signalLocked()
	}
	return request
}
