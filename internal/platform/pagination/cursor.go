// Package pagination implements keyset pagination for lists that are ordered by ID.
package pagination

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"math"

	brokererrors "example.com/broker/internal/errors"
)

// The default and maximum number of rows in a page.
const (
	DefaultSize = 20
	MaxSize     = 100
)

// A page token is the base64 encoding of a hash of the filters, followed by the last ID of the previous page.
const (
	filterHashBytes = 8
	tokenBytes      = filterHashBytes + 8
)

// Request holds the page size and the page token that a caller sent.
type Request struct {
	Size  int32
	Token string
}

// Cursor is a validated Request. A page token grants no access: each page is authorized separately.
type Cursor struct {
	Size int32
	// LastID is the ID of the last row of the previous page, or 0 for the first page.
	LastID     int64
	filterHash [filterHashBytes]byte
}

// ParseCursor validates request. Its token must come from a list with the same filters, which must encode as JSON.
func ParseCursor[Filters any](request Request, filters Filters) (Cursor, error) {
	if request.Size < 0 {
		return Cursor{}, brokererrors.NewInvalidField("pageSize", "cannot be negative")
	}
	encodedFilters, err := json.Marshal(filters)
	if err != nil {
		return Cursor{}, err
	}
	hash := sha256.Sum256(encodedFilters)
	cursor := Cursor{Size: min(cmp.Or(request.Size, DefaultSize), MaxSize), filterHash: [filterHashBytes]byte(hash[:])}
	if request.Token == "" {
		return cursor, nil
	}
	token, err := base64.RawURLEncoding.DecodeString(request.Token)
	if err != nil || len(token) != tokenBytes {
		return Cursor{}, brokererrors.NewInvalidField("pageToken", "is not one that this list returned")
	}
	if [filterHashBytes]byte(token) != cursor.filterHash {
		return Cursor{}, brokererrors.NewInvalidField("pageToken",
			"belongs to a request with different filters: send the same filters, or omit pageToken")
	}
	cursor.LastID = int64(binary.BigEndian.Uint64(token[filterHashBytes:]))
	return cursor, nil
}

// GetUpperBoundID returns the exclusive upper bound of the IDs in the page, for a list in descending order.
func (c Cursor) GetUpperBoundID() int64 { return cmp.Or(c.LastID, math.MaxInt64) }

// GetRowLimit returns the number of rows to read. One extra row shows whether another page follows.
func (c Cursor) GetRowLimit() int32 { return c.Size + 1 }

// TrimPage returns the first c.Size of rows, and the token of the next page, which is empty after the last page.
func (c Cursor) TrimPage[Row any](rows []Row, getID func(Row) int64) (page []Row, nextPageToken string) {
	if len(rows) <= int(c.Size) {
		return rows, ""
	}
	page = rows[:c.Size]
	token := binary.BigEndian.AppendUint64(c.filterHash[:], uint64(getID(page[c.Size-1])))
	return page, base64.RawURLEncoding.EncodeToString(token)
}
