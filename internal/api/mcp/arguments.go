package mcp

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	protocol "github.com/mark3labs/mcp-go/mcp"

	brokererrors "example.com/broker/internal/errors"
	"example.com/broker/internal/platform/text"
)

const (
	// maxUnknownArgumentViolations limits how many unknown arguments a refusal names.
	maxUnknownArgumentViolations = 5
	// maxQuotedArgumentCharacters limits a name or a value that a violation copies from the request.
	maxQuotedArgumentCharacters = 64
	// maxExactFloat is the magnitude from which a float64 cannot represent every integer.
	maxExactFloat = 1 << 53
)

// arguments holds the arguments of one tool call. It accepts the deviations from the schema that clients and models
// produce: a number as a string, a string as a number, and null or "" for an unused argument.
//
// Each read method returns the zero value for an absent argument. For an invalid one it also adds a violation, in
// GitLab's wording.
type arguments struct {
	values     map[string]json.RawMessage
	violations brokererrors.Violations
}

// decodeArguments decodes raw, which is a JSON object or a string that contains one. It adds a violation for each
// argument that schema does not define, or that it requires and raw lacks.
func decodeArguments(schema protocol.ToolInputSchema, raw json.RawMessage) *arguments {
	args := &arguments{}
	raw = unquoteJSON(raw)
	// The depth check of the request body skips JSON that is inside a string.
	if text.ExceedsMaxJSONDepth(raw) {
		args.violations.Add("arguments", fmt.Sprintf("nest deeper than the limit of %d levels", text.MaxJSONDepth))
		return args
	}
	if len(raw) > 0 && json.Unmarshal(raw, &args.values) != nil {
		args.violations.Add("arguments", "must be an object")
		return args
	}
	// An Orbit command has a raw schema instead of properties. The gateway validates its arguments.
	if schema.Properties != nil {
		maps.DeleteFunc(args.values, func(_ string, value json.RawMessage) bool {
			return string(value) == "null" || string(value) == `""`
		})
		args.checkNames(schema)
	}
	return args
}

// checkNames adds violations for the arguments that schema does not define, and for missing required arguments.
func (a *arguments) checkNames(schema protocol.ToolInputSchema) {
	for _, name := range slices.Sorted(maps.Keys(a.values)) {
		_, isKnown := schema.Properties[name]
		if isKnown || len(a.violations) >= maxUnknownArgumentViolations {
			continue
		}
		knownNames := slices.Sorted(maps.Keys(schema.Properties))
		a.violations = append(a.violations, brokererrors.Violation{
			Field:    text.Truncate(name, maxQuotedArgumentCharacters),
			Rule:     "is invalid: this tool takes only " + strings.Join(knownNames, ", "),
			Verbatim: true,
		})
	}
	for _, name := range schema.Required {
		if !a.isPresent(name) {
			a.violations.Add(name, "is missing")
		}
	}
}

// unquoteJSON returns the content of value, without surrounding whitespace, if value is a JSON string. Otherwise it
// returns value.
func unquoteJSON(value json.RawMessage) json.RawMessage {
	var content string
	if len(value) > 0 && value[0] == '"' && json.Unmarshal(value, &content) == nil {
		return bytes.TrimSpace([]byte(content))
	}
	return value
}

// formatCanonicalJSON returns the arguments as the JSON text to which an approval applies. The text is equal for calls
// that differ only in whitespace, in the order of their top-level arguments, or in unused arguments.
func (a *arguments) formatCanonicalJSON() string {
	encoded, err := text.FormatJSON(a.values)
	if len(a.values) == 0 || err != nil {
		return "{}"
	}
	return strings.ToValidUTF8(encoded, "\uFFFD")
}

func (a *arguments) isPresent(name string) bool { return a.values[name] != nil }

// addViolationMessage adds a violation whose message names the arguments itself.
func (a *arguments) addViolationMessage(message string) { a.violations.Add("", message) }

// readString returns the argument name, which is a string or an integer.
func (a *arguments) readString(name string) string {
	raw := a.values[name]
	var value string
	if raw == nil || json.Unmarshal(raw, &value) == nil {
		return value
	}
	if number, ok := parseInteger(raw); ok {
		return strconv.FormatInt(number, 10)
	}
	a.violations.Add(name, "is invalid: it must be a string")
	return ""
}

// readInteger returns the argument name, which is an integer or a string that contains one.
func (a *arguments) readInteger(name string) int64 {
	if !a.isPresent(name) {
		return 0
	}
	number, ok := parseInteger(unquoteJSON(a.values[name]))
	if !ok {
		a.violations.Add(name, "is invalid: it must be an integer")
		return 0
	}
	return number
}

// parseInteger parses raw as an integer. It accepts floating-point notation, such as 7.0, if the value is exact.
func parseInteger(raw json.RawMessage) (number int64, ok bool) {
	if number, err := strconv.ParseInt(string(raw), 10, 64); err == nil {
		return number, true
	}
	float, err := strconv.ParseFloat(string(raw), 64)
	return int64(float), err == nil && float == math.Trunc(float) && math.Abs(float) < maxExactFloat
}

// readPositiveInteger is readInteger, but treats a value below 1 as absent.
func (a *arguments) readPositiveInteger(name string) int64 { return max(a.readInteger(name), 0) }

// readOptionalBool returns the argument name, which is a boolean or a string that contains one in any letter case. It
// returns nil if the argument is absent or invalid.
func (a *arguments) readOptionalBool(name string) *bool {
	literal := strings.ToLower(string(unquoteJSON(a.values[name])))
	if literal == "true" || literal == "false" {
		return new(literal == "true")
	}
	if a.isPresent(name) {
		a.violations.Add(name, "is invalid: it must be true or false")
	}
	return nil
}

// readBool is readOptionalBool with the default false.
func (a *arguments) readBool(name string) bool {
	value := a.readOptionalBool(name)
	return value != nil && *value
}

// readEnum returns the argument name in lowercase. It must be one of allowedValues.
func (a *arguments) readEnum(name string, allowedValues []string) string {
	return a.normalizeEnumValue(name, a.readString(name), allowedValues)
}

// readEnumList returns the argument name, which is an array of allowedValues or a single such value, in lowercase.
func (a *arguments) readEnumList(name string, allowedValues []string) []string {
	var values []string
	if a.isPresent(name) && json.Unmarshal(unquoteJSON(a.values[name]), &values) != nil {
		values = []string{a.readString(name)}
	}
	if len(values) > len(allowedValues) {
		a.violations.Add(name, fmt.Sprintf("cannot contain more than %d items", len(allowedValues)))
		return nil
	}
	for i, value := range values {
		values[i] = a.normalizeEnumValue(name, value, allowedValues)
	}
	return slices.DeleteFunc(values, func(value string) bool { return value == "" })
}

// normalizeEnumValue returns value in lowercase if it is empty or one of allowedValues. Otherwise it adds a violation
// of the argument name, and returns "".
func (a *arguments) normalizeEnumValue(name, value string, allowedValues []string) string {
	lowercase := strings.ToLower(value)
	if value == "" || slices.Contains(allowedValues, lowercase) {
		return lowercase
	}
	a.addViolationMessage(fmt.Sprintf("Invalid %s: '%s'. Must be one of: %s",
		name, text.Truncate(value, maxQuotedArgumentCharacters), strings.Join(allowedValues, ", ")))
	return ""
}
