package setup

import (
	"strings"

	"go.yaml.in/yaml/v4"
)

// scalar is the source text of a single value, so that 1.10 remains 1.10 and 010 is not parsed as octal.
type scalar struct {
	value string
	// line is 0 if the key is omitted or null.
	line int
}

// isSet reports whether the file has a non-null value for the key.
func (s scalar) isSet() bool { return s.line != 0 }

// findFirstLine returns the line of the first of values that is set, or 0 if none is.
func findFirstLine(values ...scalar) int {
	for _, value := range values {
		if value.isSet() {
			return value.line
		}
	}
	return 0
}

// UnmarshalYAML stores the text and the line of node.
func (s *scalar) UnmarshalYAML(node *yaml.Node) error {
	switch {
	case node.Kind == yaml.SequenceNode:
		return newLoadError(node, "expected a scalar value, got a list")
	case node.Kind != yaml.ScalarNode:
		return newLoadError(node, "expected a scalar value, got a mapping")
	case strings.ContainsRune(node.Value, 0):
		return newLoadError(node, "a value must not contain a NUL character")
	}
	*s = scalar{value: node.Value, line: node.Line}
	return nil
}

// newLoadError returns an error for node, of the type after which the YAML library continues to decode.
func newLoadError(node *yaml.Node, message string) error {
	return &yaml.LoadErrors{Errors: []*yaml.LoadError{{Message: message, Mark: yaml.Mark{Line: node.Line}}}}
}
