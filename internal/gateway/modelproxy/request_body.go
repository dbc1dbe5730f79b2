package modelproxy

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"sync"

	brokererrors "example.com/broker/internal/errors"
)

const (
	// MaxRequestBytes is the largest body of a model request.
	MaxRequestBytes = 32 << 20
	// maxBufferedBytes limits the request bodies in the memory of a replica, and maxSessionBufferedBytes those of one
	// session, so that it cannot keep other sessions out.
	maxBufferedBytes        = 8 * MaxRequestBytes
	maxSessionBufferedBytes = 2 * MaxRequestBytes
)

// bodyMemory counts the bytes of the request bodies in memory. A body is buffered because it must be checked before any
// of it is sent.
type bodyMemory struct {
	mutex          sync.Mutex
	totalBytes     int64
	bytesBySession map[int64]int64
}

// reserve counts byteCount bytes for sessionID until release is called. Further calls of release do nothing.
func (m *bodyMemory) reserve(sessionID, byteCount int64) (release func(), err error) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if m.totalBytes+byteCount > maxBufferedBytes || m.bytesBySession[sessionID]+byteCount > maxSessionBufferedBytes {
		return nil, brokererrors.NewOverloaded()
	}
	m.totalBytes += byteCount
	m.bytesBySession[sessionID] += byteCount
	return sync.OnceFunc(func() {
		m.mutex.Lock()
		defer m.mutex.Unlock()
		m.totalBytes -= byteCount
		if m.bytesBySession[sessionID] -= byteCount; m.bytesBySession[sessionID] == 0 {
			delete(m.bytesBySession, sessionID)
		}
	}), nil
}

// readBody returns the body of r, and the function that the caller must call when it no longer holds the body.
func (m *bodyMemory) readBody(r *http.Request, sessionID int64) (body []byte, release func(), err error) {
	if encoding := r.Header.Get("Content-Encoding"); encoding != "" && encoding != "identity" {
		return nil, nil, brokererrors.NewInvalidField("Content-Encoding", "is not supported; send the body uncompressed")
	}
	if r.ContentLength > MaxRequestBytes {
		return nil, nil, newBodyTooLargeError()
	}
	if r.ContentLength < 0 {
		return m.readBodyOfUnknownLength(r, sessionID)
	}
	if release, err = m.reserve(sessionID, r.ContentLength); err != nil {
		return nil, nil, err
	}
	body = make([]byte, r.ContentLength)
	if _, err := io.ReadFull(r.Body, body); err != nil {
		release()
		return nil, nil, newIncompleteBodyError(err)
	}
	return body, release, nil
}

// readBodyOfUnknownLength reserves memory in steps, so that small chunked bodies do not each count as the largest.
func (m *bodyMemory) readBodyOfUnknownLength(r *http.Request, sessionID int64) ([]byte, func(), error) {
	const stepBytes = 256 << 10
	var body bytes.Buffer
	var releases []func()
	releaseAll := func() {
		for _, release := range releases {
			release()
		}
	}
	for body.Len() <= MaxRequestBytes {
		release, err := m.reserve(sessionID, stepBytes)
		if err != nil {
			releaseAll()
			return nil, nil, err
		}
		releases = append(releases, release)
		if _, err := io.CopyN(&body, r.Body, stepBytes); errors.Is(err, io.EOF) && body.Len() <= MaxRequestBytes {
			return body.Bytes(), releaseAll, nil
		} else if err != nil && !errors.Is(err, io.EOF) {
			releaseAll()
			return nil, nil, newIncompleteBodyError(err)
		}
	}
	releaseAll()
	return nil, nil, newBodyTooLargeError()
}

var errBodyTooLarge = errors.New("the request body is too large")

func newBodyTooLargeError() error {
	return brokererrors.NewBodyTooLarge(MaxRequestBytes).WithCause(errBodyTooLarge)
}

func isBodyTooLarge(err error) bool { return errors.Is(err, errBodyTooLarge) }

func newIncompleteBodyError(cause error) error {
	return brokererrors.NewInvalidField("body", "was not received completely").WithCause(cause)
}
