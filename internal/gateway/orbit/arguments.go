package orbit

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	"golang.org/x/text/language"
	"golang.org/x/text/message"

	brokererrors "example.com/broker/internal/errors"
	"example.com/broker/internal/platform/text"
)

// maxViolations limits the number of violations in one refusal.
const maxViolations = 10

// commandArguments is a JSON object from decodeJSON. It is untyped, because Orbit defines each schema at run time.
type commandArguments = map[string]any

// parseArguments decodes, coerces and validates encoded. Empty input and null are equivalent to an empty object. The
// error is an INVALID_ARGUMENT refusal that names each invalid field and its rule.
func (s *argumentSchema) parseArguments(encoded json.RawMessage) (commandArguments, error) {
	value, err := decodeJSON(cmp.Or(strings.TrimSpace(string(encoded)), "null"))
	if err != nil {
		return nil, brokererrors.NewInvalidField("arguments", "cannot be parsed: "+err.Error())
	}
	if value == nil {
		value = commandArguments{}
	}
	arguments, isObject := value.(commandArguments)
	if !isObject {
		return nil, brokererrors.NewInvalidField("arguments", "must be an object")
	}
	s.coerceArguments(arguments)

	err = s.root.Validate(arguments)
	if validationErr, ok := errors.AsType[*jsonschema.ValidationError](err); ok {
		violations := s.listViolations(validationErr)
		slices.SortStableFunc(violations, func(a, b brokererrors.Violation) int {
			return strings.Compare(a.Field, b.Field)
		})
		return nil, violations[:min(len(violations), maxViolations)].ToError()
	}
	return arguments, err
}

// coerceArguments corrects two common mistakes of models and MCP clients, in place. It removes an optional argument
// that is null or empty, and it decodes a JSON value that was sent as a string.
func (s *argumentSchema) coerceArguments(arguments commandArguments) {
	for name, property := range s.root.Properties {
		value := arguments[name]
		isEmpty := value == nil || value == ""
		if isEmpty && !slices.Contains(s.root.Required, name) {
			delete(arguments, name)
		} else if stringValue, isString := value.(string); isString {
			arguments[name] = coerceString(stringValue, listDeclaredTypes(property))
		}
	}
}

// listDeclaredTypes returns the JSON types of property, or of its $ref if it declares none itself.
func listDeclaredTypes(property *jsonschema.Schema) []string {
	if property.Types == nil && property.Ref != nil {
		property = property.Ref
	}
	if property.Types == nil {
		return nil
	}
	return property.Types.ToStrings()
}

// coerceString returns the JSON value that is encoded in value if declaredTypes includes its type and excludes
// "string". Otherwise it returns value.
func coerceString(value string, declaredTypes []string) any {
	if slices.Contains(declaredTypes, "string") {
		return value
	}
	decoded, err := decodeJSON(value)
	if err != nil || !hasDeclaredType(decoded, declaredTypes) {
		return value
	}
	return decoded
}

// hasDeclaredType reports whether value is an object, array, number or boolean, and declaredTypes includes its type.
func hasDeclaredType(value any, declaredTypes []string) bool {
	switch value.(type) {
	case map[string]any:
		return slices.Contains(declaredTypes, "object")
	case []any:
		return slices.Contains(declaredTypes, "array")
	case json.Number:
		return slices.Contains(declaredTypes, "number") || slices.Contains(declaredTypes, "integer")
	case bool:
		return slices.Contains(declaredTypes, "boolean")
	}
	return false
}

// listViolations flattens the tree of validationErr. The result is never empty.
func (s *argumentSchema) listViolations(validationErr *jsonschema.ValidationError) brokererrors.Violations {
	location := validationErr.InstanceLocation
	var violations brokererrors.Violations
	switch errorKind := validationErr.ErrorKind.(type) {
	case *kind.Required:
		for _, name := range errorKind.Missing {
			violations = append(violations, newViolation(append(slices.Clip(location), name), "is missing"))
		}
	case *kind.AdditionalProperties:
		rule := "is not known"
		if len(location) == 0 && len(s.root.Properties) > 0 {
			rule += " (the arguments are " + strings.Join(slices.Sorted(maps.Keys(s.root.Properties)), ", ") + ")"
		}
		for _, name := range errorKind.Properties {
			violations = append(violations, newViolation(append(slices.Clip(location), name), rule))
		}
	case *kind.Type:
		rule := "must be of type " + strings.Join(errorKind.Want, " or ") + ", not " + errorKind.Got
		violations = append(violations, newViolation(location, rule))
	case *kind.AnyOf, *kind.OneOf:
		// The causes belong to alternative schemas, so listing them all would be contradictory.
		violations = append(violations, newViolation(location, "must match one of the alternatives in the tool's schema"))
	default:
		for _, cause := range validationErr.Causes {
			violations = append(violations, s.listViolations(cause)...)
		}
		if len(violations) == 0 {
			rule := "violates the schema: " + errorKind.LocalizedString(message.NewPrinter(language.English))
			violations = append(violations, newViolation(location, rule))
		}
	}
	return violations
}

// newViolation returns the violation of rule by the value at location, a path of keys and indexes into the arguments.
func newViolation(location []string, rule string) brokererrors.Violation {
	field := cmp.Or(strings.Join(location, "."), "arguments")
	return brokererrors.Violation{
		Field: text.Truncate(field, maxQuotedCharacters), Rule: text.Truncate(rule, maxQuotedCharacters), Verbatim: true,
	}
}
