package text

import (
	"bytes"
	jsonv1 "encoding/json"
	"encoding/json/jsontext"
	"encoding/json/v2"
)

// FormatJSON encodes value on one line, with sorted map keys. It does not escape <, > and &, because a person or a
// model reads the result. The other options are those of encoding/json, such as null for a nil slice.
func FormatJSON[T any](value T) (string, error) {
	encoded, err := json.Marshal(value, jsonv1.DefaultOptionsV1(), jsontext.EscapeForHTML(false))
	return string(encoded), err
}

// IndentJSON indents document, or returns it unchanged if it is not JSON. Duplicate keys, key order and escape
// sequences are preserved.
func IndentJSON(document string) string {
	var indented bytes.Buffer
	if jsonv1.Indent(&indented, []byte(document), "", "  ") != nil {
		return document
	}
	return indented.String()
}

// MaxJSONDepth is the deepest nesting that the broker accepts. The standard library's limit of 10,000 lets a small body
// use megabytes of stack, and is not configurable.
const MaxJSONDepth = 100

// ExceedsMaxJSONDepth reports whether the brackets outside strings in document nest deeper than MaxJSONDepth. It does
// not validate document.
func ExceedsMaxJSONDepth(document []byte) bool {
	depth, inString := 0, false
	for i := 0; i < len(document) && depth <= MaxJSONDepth; i++ {
		switch character := document[i]; {
		case character == '"':
			inString = !inString
		case inString && character == '\\':
			i++ // skip the escaped character
		case inString:
		case character == '[' || character == '{':
			depth++
		case character == ']' || character == '}':
			depth--
		}
	}
	return depth > MaxJSONDepth
}
