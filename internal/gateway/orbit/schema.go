package orbit

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"example.com/broker/internal/platform/text"
)

// schemaURL is the placeholder URL under which a schema is registered with its compiler.
const schemaURL = "orbit:///command.json"

// The validator uses arbitrary-precision arithmetic, which a number beyond these limits would make slow or impossible.
const (
	maxNumberLength   = 400
	maxExponentDigits = 3
)

// argumentSchema is the compiled JSON Schema of a command's arguments.
type argumentSchema struct {
	source json.RawMessage
	root   *jsonschema.Schema
}

// compileSchema compiles the JSON Schema in source, which must have the type "object" and no external references.
func compileSchema(source string) (*argumentSchema, error) {
	document, err := decodeJSON(source)
	if err != nil {
		return nil, fmt.Errorf("parse the schema: %w", err)
	}
	// MCP clients reject the whole tool list if one input schema has another type.
	object, _ := document.(map[string]any)
	if object["type"] != "object" {
		return nil, errors.New(`the schema does not have the type "object"`)
	}
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(nil) // the default loader resolves a $ref to a local file
	if err := compiler.AddResource(schemaURL, document); err != nil {
		return nil, fmt.Errorf("register the schema: %w", err)
	}
	root, err := compiler.Compile(schemaURL)
	if err != nil {
		return nil, fmt.Errorf("compile the schema: %w", err)
	}
	return &argumentSchema{source: json.RawMessage(source), root: root}, nil
}

// decodeJSON decodes document to the validator's representation, in which a json.Number keeps all its digits. It
// rejects excessive nesting and oversized numbers.
func decodeJSON(document string) (any, error) {
	if text.ExceedsMaxJSONDepth([]byte(document)) {
		return nil, fmt.Errorf("it nests deeper than the limit of %d levels", text.MaxJSONDepth)
	}
	value, err := jsonschema.UnmarshalJSON(strings.NewReader(document))
	if err != nil {
		return nil, err
	}
	if containsOversizedNumber(value) {
		return nil, errors.New("a number is out of range")
	}
	return value, nil
}

// containsOversizedNumber reports whether value contains a number beyond maxNumberLength or maxExponentDigits.
func containsOversizedNumber(value any) bool {
	switch value := value.(type) {
	case json.Number:
		_, exponent, _ := strings.Cut(strings.ToLower(string(value)), "e")
		return len(value) > maxNumberLength || len(strings.TrimLeft(exponent, "+-0")) > maxExponentDigits
	case []any:
		return slices.ContainsFunc(value, containsOversizedNumber)
	case map[string]any:
		for _, member := range value {
			if containsOversizedNumber(member) {
				return true
			}
		}
	}
	return false
}
