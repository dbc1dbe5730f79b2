package text

import "encoding/json"

// FitsInJSONString reports whether the JSON encoding of value, with its quotes and escapes, has at most maxBytes.
func FitsInJSONString(value string, maxBytes int) bool {
	const maxEscapedBytesPerByte = len(`\u0000`)
	if len(value)*maxEscapedBytesPerByte+len(`""`) <= maxBytes {
		return true
	}
	encoded, err := json.Marshal(value)
	return err == nil && len(encoded) <= maxBytes
}
