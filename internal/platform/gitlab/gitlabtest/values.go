package gitlabtest

import (
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"strconv"
	"time"
)

func formatInt(number int64) string { return strconv.FormatInt(number, 10) }

// parseIntOrZero parses text as a decimal number. If text is not one, it returns 0, which is not the ID of anything.
func parseIntOrZero(text string) int64 {
	number, _ := strconv.ParseInt(text, 10, 64)
	return number
}

// generateHex returns byteCount random bytes in hexadecimal.
func generateHex(byteCount int) string {
	randomBytes := make([]byte, byteCount)
	_, _ = rand.Read(randomBytes)
	return hex.EncodeToString(randomBytes)
}

// mapSlice applies convert to each of elements. The result is never nil, so that it is encoded as a JSON array.
func mapSlice[From, To any](elements []From, convert func(From) To) []To {
	result := make([]To, 0, len(elements))
	for _, element := range elements {
		result = append(result, convert(element))
	}
	return result
}

// filterSlice returns a new slice of the elements for which isIncluded returns true.
func filterSlice[T any](elements []T, isIncluded func(T) bool) []T {
	var result []T
	for _, element := range elements {
		if isIncluded(element) {
			result = append(result, element)
		}
	}
	return result
}

// toNullable returns a pointer to value, or nil for the zero value, which is then encoded as JSON null.
func toNullable[T comparable](value T) *T {
	var zero T
	if value == zero {
		return nil
	}
	return &value
}

// formatNullableDate returns the UTC date of t, as GitLab formats expiry dates. It returns nil for the zero time.
func formatNullableDate(t time.Time) *string {
	if t.IsZero() {
		return nil
	}
	return new(t.UTC().Format(time.DateOnly))
}

// isExpired reports whether expiresAt is set and is not in the future.
func isExpired(expiresAt time.Time) bool { return !expiresAt.IsZero() && !expiresAt.After(time.Now()) }

// getTimestamp returns the current time in the precision of GitLab's timestamps.
func getTimestamp() time.Time { return time.Now().UTC().Truncate(time.Millisecond) }

// mustSucceed returns value, and panics if err is not nil.
func mustSucceed[T any](value T, err error) T {
	panicOnError(err)
	return value
}

// panicOnError panics if err is not nil. It is for system errors that no test expects, such as a full disk.
func panicOnError(err error) {
	if err != nil {
		panic(fmt.Errorf("gitlabtest: %w", err))
	}
}

// mustFind returns entries[key], and panics if there is none. kind names the type of entry in the panic message.
func mustFind[Key comparable, Value any](entries map[Key]*Value, kind string, key Key) *Value {
	entry := entries[key]
	if entry == nil {
		panic(fmt.Sprintf("gitlabtest: %s %v does not exist", kind, key))
	}
	return entry
}
