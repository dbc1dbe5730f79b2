package main

import (
	"fmt"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"example.com/broker/internal/access"
	"example.com/broker/internal/platform/text"
	"example.com/broker/internal/setup"
	"example.com/broker/internal/tool"
)

// scalarType describes a type of scalar value.
type scalarType struct {
	// name is the type in the reference page, unless the type has enumValues.
	name       string
	enumValues []string
	// schema accepts the value with or without quotes, because the parser reads every scalar as text.
	schema jsonschema.Schema
}

const booleanTypeName = "boolean"

// scalarTypes maps each value of the type tag to its type.
var scalarTypes = map[string]scalarType{
	"":         {name: "string", schema: jsonschema.Schema{Types: []string{"string", "number", "boolean"}}},
	"duration": {name: "duration", schema: jsonschema.Schema{Types: []string{"string"}}},
	"id": {name: "ID", schema: jsonschema.Schema{
		Types:   []string{"integer", "string"},
		Minimum: new(1.0),
		Maximum: new(float64(setup.MaxID)),
		Pattern: "^0*[1-9][0-9]*$",
	}},
	"boolean": {name: booleanTypeName, schema: jsonschema.Schema{
		Types:   []string{"boolean", "string"},
		Pattern: buildEnumPattern([]string{"true", "false", "yes", "no", "on", "off"}),
	}},
	"usd": {name: "USD", schema: jsonschema.Schema{
		Types: []string{"number", "string"}, Minimum: new(0.0), Pattern: setup.USDPattern,
	}},
	"model_api":          newEnumType(access.ModelAPIs),
	"effect":             newEnumType(tool.Effects),
	"flow_type":          newEnumType(access.FlowTypes),
	"permission":         newEnumType(access.Permissions),
	"plan":               newEnumType(access.Plans),
	"role":               newEnumType(setup.ListRoles()),
	"runner":             newEnumType(access.Runners),
	"session_visibility": newEnumType(access.SessionVisibilities),
	"visibility":         newEnumType(access.Visibilities),
}

func findScalarType(typeTag string) (scalarType, error) {
	found, ok := scalarTypes[typeTag]
	if !ok {
		return scalarType{}, fmt.Errorf("unknown type tag %q", typeTag)
	}
	return found, nil
}

// newEnumType returns a type whose schema makes an editor suggest values, and also accept their variants.
func newEnumType[T ~string](values []T) scalarType {
	enumValues := text.ToStrings(values)
	suggestions := &jsonschema.Schema{}
	for _, value := range enumValues {
		suggestions.Enum = append(suggestions.Enum, value)
	}
	variants := &jsonschema.Schema{Pattern: buildEnumPattern(enumValues)}
	return scalarType{
		enumValues: enumValues,
		schema:     jsonschema.Schema{Types: []string{"string"}, AnyOf: []*jsonschema.Schema{suggestions, variants}},
	}
}

// buildEnumPattern returns a pattern that matches values in any letter case and with any word separator. It lists both
// cases of each letter, because a JSON Schema pattern has no flags.
func buildEnumPattern(values []string) string {
	alternatives := make([]string, len(values))
	for i, value := range values {
		for character := range strings.SplitSeq(value, "") {
			if character == "_" {
				alternatives[i] += "[_ -]"
			} else {
				alternatives[i] += "[" + character + strings.ToUpper(character) + "]"
			}
		}
	}
	return "^(" + strings.Join(alternatives, "|") + ")$"
}
