package worker

import (
	"context"
	"io"
	"strings"
	"sync"
	"time"

	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/internal/platform/logtext"
)

// jobLog merges the output streams of a job and the notices of its runner, in the order in which they arrive.
type jobLog struct {
	uploader *logUploader
	// copyWriter also receives the log, unless it is nil.
	copyWriter io.Writer
	// uploadEnded is closed when the upload has succeeded or failed. cancelUpload makes it fail.
	uploadEnded  chan struct{}
	cancelUpload context.CancelFunc

	mutex sync.Mutex
	// isInsideLine and hasStyle describe the end of the log, which a notice must not continue.
	isInsideLine, hasStyle bool
}

// startLog begins to upload the log of j. The upload outlives ctx, because the last output of a stopped job matters most.
func (j *job) startLog(ctx context.Context) *jobLog {
	uploadCtx, cancelUpload := context.WithCancel(context.WithoutCancel(ctx))
	log := &jobLog{
		uploader: newLogUploader(j.sendAppend), copyWriter: j.logCopyWriter,
		uploadEnded: make(chan struct{}), cancelUpload: cancelUpload,
	}
	go func() {
		defer close(log.uploadEnded)
		if err := log.uploader.uploadUntilClosed(uploadCtx); err != nil {
			j.logger.Warn("could not send the whole log of the job", "cause", err)
		}
	}()
	return log
}

func (j *job) sendAppend(ctx context.Context, request *brokerv1.AppendSessionLogRequest) error {
	rpcCtx, cancel := context.WithTimeout(ctx, rpcTimeout)
	defer cancel()
	_, err := j.broker.Runs.AppendSessionLog(rpcCtx, request)
	return err
}

// writeOutput adds content, which a logtext.Filter has produced.
func (l *jobLog) writeOutput(content string) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.writeLocked(content)
}

// writeNotice adds message as a line of its own, in the default style. message must not contain a secret.
func (l *jobLog) writeNotice(message string) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	notice := logtext.FormatNotice(logtext.Sanitize(message))
	if l.isInsideLine {
		notice = "\n" + notice
	}
	if l.hasStyle {
		notice = logtext.ResetStyle + notice
	}
	l.writeLocked(notice)
}

func (l *jobLog) writeLocked(content string) {
	if content == "" {
		return
	}
	if plain := logtext.RemoveStyles(content); plain != "" {
		l.isInsideLine = !strings.HasSuffix(plain, "\n")
	}
	l.hasStyle = logtext.IsStyledAfter(content, l.hasStyle)
	l.uploader.addContent(content)
	if l.copyWriter != nil {
		_, _ = io.WriteString(l.copyWriter, content)
	}
}

// waitForUpload waits until the upload has ended, timeout has passed, or ctx is done.
func (l *jobLog) waitForUpload(ctx context.Context, timeout time.Duration) {
	select {
	case <-l.uploadEnded:
	case <-time.After(timeout):
	case <-ctx.Done():
	}
}

// stopUpload cancels the upload if it has not ended, and waits for that.
func (l *jobLog) stopUpload() {
	l.cancelUpload()
	<-l.uploadEnded
}
