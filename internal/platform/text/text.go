// Package text formats untrusted text for display.
package text

import "fmt"

// MaskedSecret replaces a secret in text that is stored or displayed.
const MaskedSecret = "[MASKED]"

// Truncate returns the first maxCharacters characters of value. If it removed any, it appends an ellipsis.
func Truncate(value string, maxCharacters int) string {
	if prefix := fmt.Sprintf("%.*s", maxCharacters, value); len(prefix) < len(value) {
		return prefix + "…"
	}
	return value
}

// ToStrings converts values of a named string type to strings. The result is never nil.
func ToStrings[Value ~string](values []Value) []string {
	converted := make([]string, len(values))
	for i, value := range values {
		converted[i] = string(value)
	}
	return converted
}
