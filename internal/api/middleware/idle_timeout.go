package middleware

import (
	"io"
	"net/http"
	"sync"
	"time"
)

// idleTimeoutWriter replaces the fixed deadlines of a request with a new deadline for each read and write, so that only
// a stalled client ends it. It serves as both the ResponseWriter and the request body.
//
// It ignores the errors of setting a deadline. They occur only on a broken connection, which the next I/O reports.
type idleTimeoutWriter struct {
	http.ResponseWriter
	controller *http.ResponseController
	timeout    time.Duration
	body       io.ReadCloser

	mu sync.Mutex
	// isReadFinished is set at the end of the body or of the handler. The goroutine that forwards a git push can still
	// read after the handler has returned.
	isReadFinished bool
}

// newIdleTimeoutWriter wraps w, and replaces r.Body. Call finish when the handler returns.
func newIdleTimeoutWriter(w http.ResponseWriter, r *http.Request, timeout time.Duration) *idleTimeoutWriter {
	writer := &idleTimeoutWriter{
		ResponseWriter: w, controller: http.NewResponseController(w), timeout: timeout, body: r.Body,
	}
	if r.ContentLength != 0 {
		r.Body = writer
	}
	writer.clearWriteDeadline()
	return writer
}

// Read extends the read deadline, and reads from the request body.
func (w *idleTimeoutWriter) Read(buffer []byte) (int, error) {
	w.mu.Lock()
	if !w.isReadFinished { // after the body, a read deadline would cancel an HTTP/1.1 request
		_ = w.controller.SetReadDeadline(time.Now().Add(w.timeout))
	}
	w.mu.Unlock()
	byteCount, err := w.body.Read(buffer)
	if err != nil {
		w.markReadFinished()
	}
	return byteCount, err
}

// Close closes the request body.
func (w *idleTimeoutWriter) Close() error { return w.body.Close() }

// Write writes data within the timeout.
func (w *idleTimeoutWriter) Write(data []byte) (int, error) {
	w.extendWriteDeadline()
	defer w.clearWriteDeadline()
	return w.ResponseWriter.Write(data)
}

// Flush implements http.Flusher, which Connect requires for streaming.
func (w *idleTimeoutWriter) Flush() { _ = w.FlushError() }

// FlushError sends the buffered data within the timeout.
func (w *idleTimeoutWriter) FlushError() error {
	w.extendWriteDeadline()
	defer w.clearWriteDeadline()
	return w.controller.Flush()
}

// Unwrap returns the underlying writer. http.ResponseController calls it.
func (w *idleTimeoutWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

// finish sets the deadline for the data that net/http sends after the handler has returned.
func (w *idleTimeoutWriter) finish() {
	w.markReadFinished()
	w.extendWriteDeadline()
}

func (w *idleTimeoutWriter) markReadFinished() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.isReadFinished = true
}

func (w *idleTimeoutWriter) extendWriteDeadline() {
	_ = w.controller.SetWriteDeadline(time.Now().Add(w.timeout))
}

// clearWriteDeadline removes the deadline between two writes, because HTTP/2 resets even an idle stream when it passes.
func (w *idleTimeoutWriter) clearWriteDeadline() { _ = w.controller.SetWriteDeadline(time.Time{}) }
