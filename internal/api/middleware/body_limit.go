package middleware

import (
	"cmp"
	"io"
	"net/http"

	"example.com/broker/internal/platform/limit"
)

// smallBodyBytes is the size of a body that needs no memory reservation.
const smallBodyBytes = 16 << 10

// limitRequestBody replaces r.Body with a reader that enforces policy. permit may be nil unless policy reserves memory.
func limitRequestBody(w http.ResponseWriter, r *http.Request, policy BodyPolicy, permit *limit.Permit) {
	if r.ContentLength == 0 || policy.MaxBytes == UnlimitedBody {
		return
	}
	maxBytes := cmp.Or(policy.MaxBytes, smallBodyBytes)
	body := &limitedBody{source: http.MaxBytesReader(w, r.Body, maxBytes), request: r, maxBytes: maxBytes}
	if policy.ReservesMemory {
		body.permit = permit
	}
	r.Body = body
}

// limitedBody is a request body that its handler holds in memory. It reserves that memory when the body is read, which
// is after authentication.
type limitedBody struct {
	source   io.Reader
	request  *http.Request
	maxBytes int64
	// permit is nil if the route reserves no memory.
	permit         *limit.Permit
	bytesRead      int64
	reservationErr error
}

// Read reads from the body. It returns a refusal if the replica has no memory left for a large body.
func (b *limitedBody) Read(buffer []byte) (int, error) {
	if b.reservationErr != nil {
		return 0, b.reservationErr
	}
	byteCount, err := b.source.Read(buffer)
	b.bytesRead += int64(byteCount)
	if b.reservationErr = b.reserveMemory(); b.reservationErr != nil {
		return 0, b.reservationErr
	}
	return byteCount, err
}

// reserveMemory reserves the size of the body once it is known to be large. A body that is compressed, or that has no
// Content-Length, reserves maxBytes.
func (b *limitedBody) reserveMemory() error {
	if b.permit == nil {
		return nil
	}
	compressed := isCompressed(b.request.Header)
	if !compressed && b.bytesRead <= smallBodyBytes {
		return nil
	}
	byteCount := b.maxBytes
	if !compressed && b.request.ContentLength >= 0 {
		byteCount = min(b.request.ContentLength, b.maxBytes)
	}
	return b.permit.ReserveBodyMemory(b.request.Context(), byteCount)
}

// Close does nothing. net/http drains the unread part after the handler has returned and released its permit.
func (*limitedBody) Close() error { return nil }

func isCompressed(header http.Header) bool {
	for _, name := range [...]string{"Content-Encoding", "Grpc-Encoding", "Connect-Content-Encoding"} {
		if values := header[name]; len(values) > 0 && values[0] != "identity" {
			return true
		}
	}
	return false
}
