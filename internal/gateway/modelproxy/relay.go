package modelproxy

import (
	"bytes"
	"errors"
	"io"
	"net/http"

	"example.com/broker/internal/platform/text"
)

// relay is the reader of a response body that also sends what it reads to the client, with the key masked.
type relay struct {
	upstream io.Reader
	client   http.ResponseWriter
	// flushes sends each chunk at once.
	flushes bool
	key     []byte

	// withheld is the end of the data so far, if that could be the start of key.
	withheld []byte
	// upstreamErr is the error with which upstream ended: io.EOF if it was complete.
	upstreamErr error
	// hasClientFailed reports that a write has failed. The relay then only reads.
	hasClientFailed bool
}

// Read implements io.Reader.
func (r *relay) Read(buffer []byte) (int, error) {
	if r.upstreamErr != nil {
		return 0, r.upstreamErr
	}
	byteCount, err := r.upstream.Read(buffer)
	r.upstreamErr = err
	r.sendChunk(buffer[:byteCount])
	return byteCount, err
}

func (r *relay) isComplete() bool { return errors.Is(r.upstreamErr, io.EOF) }

func (r *relay) sendChunk(chunk []byte) {
	if len(r.withheld) > 0 {
		chunk = append(r.withheld, chunk...)
	}
	if bytes.Contains(chunk, r.key) {
		chunk = bytes.ReplaceAll(chunk, r.key, []byte(maskedKey))
	}
	sendLength := len(chunk)
	if !r.isComplete() {
		sendLength = text.FindIncompleteOccurrence(chunk, r.key)
	}
	r.withheld = bytes.Clone(chunk[sendLength:])
	if sendLength == 0 || r.hasClientFailed {
		return
	}
	_, err := r.client.Write(chunk[:sendLength])
	if err == nil && r.flushes {
		err = http.NewResponseController(r.client).Flush()
	}
	r.hasClientFailed = err != nil
}
