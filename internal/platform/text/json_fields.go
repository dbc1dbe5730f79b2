package text

import (
	"encoding/json/jsontext"
	"regexp"
	"strconv"
	"strings"
)

// JSONField is a value in a JSON document that contains no other value.
type JSONField struct {
	// Path locates the value, such as "commands[0].ref". A name that is not an identifier is quoted.
	Path string
	// Value is the decoded string if IsString is set, and otherwise the JSON text of the value.
	Value    string
	IsString bool
}

var identifierPattern = regexp.MustCompile(`^[A-Za-z_][\w-]*$`)

// ListJSONFields returns every field of the JSON object in document, in order and including duplicate names. It returns
// nil if document is not a valid object, or has no member.
func ListJSONFields(document string) []JSONField {
	allowDuplicates := jsontext.AllowDuplicateNames(true)
	value := jsontext.Value(document)
	if value.Kind() != '{' || ExceedsMaxJSONDepth(value) || !value.IsValid(allowDuplicates) {
		return nil
	}
	fields := appendJSONFields(nil, jsontext.NewDecoder(strings.NewReader(document), allowDuplicates), "")
	if fields[0].Path == "" {
		return nil
	}
	return fields
}

// appendJSONFields appends the fields of the next value of decoder, which is located at path. The input of decoder must
// be valid, so that reading cannot fail.
func appendJSONFields(fields []JSONField, decoder *jsontext.Decoder, path string) []JSONField {
	token, _ := decoder.ReadToken()
	kind := token.Kind()
	if kind != '{' && kind != '[' {
		return append(fields, JSONField{Path: path, Value: token.String(), IsString: kind == '"'})
	}
	childCount := 0
	for ; decoder.PeekKind() != '}' && decoder.PeekKind() != ']'; childCount++ {
		childPath := path + "[" + strconv.Itoa(childCount) + "]"
		if kind == '{' {
			name, _ := decoder.ReadToken()
			childPath = joinJSONPath(path, name.String())
		}
		fields = appendJSONFields(fields, decoder, childPath)
	}
	closingToken, _ := decoder.ReadToken()
	if childCount == 0 {
		fields = append(fields, JSONField{Path: path, Value: kind.String() + closingToken.String()})
	}
	return fields
}

// joinJSONPath returns the path of the member name of the object at path.
func joinJSONPath(path, name string) string {
	if !identifierPattern.MatchString(name) {
		name = strconv.QuoteToASCII(name)
	}
	if path == "" {
		return name
	}
	return path + "." + name
}
