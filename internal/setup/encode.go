package setup

import (
	"iter"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
)

// maxFlowStyleWidth is the approximate width up to which a list or a mapping of scalars is written on one line.
const maxFlowStyleWidth = 110

// iterateKeys yields the field and the value of each key of entry, a struct, including those of its inline fields.
func iterateKeys(entry reflect.Value) iter.Seq2[reflect.StructField, reflect.Value] {
	return func(yield func(reflect.StructField, reflect.Value) bool) {
		for field, value := range entry.Fields() {
			if field.Tag.Get("yaml") != ",inline" {
				if !yield(field, value) {
					return
				}
				continue
			}
			for inlineField, inlineValue := range iterateKeys(value) {
				if !yield(inlineField, inlineValue) {
					return
				}
			}
		}
	}
}

// encodeValue converts value, a part of a File whose field has the given tag, to YAML. It returns nil if the key is to be
// omitted.
func encodeValue(value reflect.Value, tag reflect.StructTag) *yaml.Node {
	switch typed := value.Interface().(type) {
	case scalar:
		return encodeScalar(typed, tag)
	case allowlist:
		if typed.IsZero() {
			return nil
		}
		return &typed
	case map[string]scalar:
		node := &yaml.Node{Kind: yaml.MappingNode}
		for _, key := range slices.Sorted(maps.Keys(typed)) {
			node.Content = append(node.Content, newStringNode(key), encodeScalar(typed[key], tag))
		}
		return omitIfEmpty(node)
	}
	if value.Kind() == reflect.Slice {
		node := &yaml.Node{Kind: yaml.SequenceNode}
		for _, item := range value.Seq2() {
			node.Content = append(node.Content, encodeValue(item, tag))
		}
		return omitIfEmpty(node)
	}
	node := &yaml.Node{Kind: yaml.MappingNode}
	for field, fieldValue := range iterateKeys(dereference(value)) {
		if child := encodeValue(fieldValue, field.Tag); child != nil {
			node.Content = append(node.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: field.Tag.Get("yaml")}, child)
		}
	}
	return omitIfEmpty(node)
}

// dereference returns the struct that value is or points to. For a nil pointer, it returns the zero value.
func dereference(value reflect.Value) reflect.Value {
	if value.Kind() == reflect.Pointer && value.IsNil() {
		return reflect.Zero(value.Type().Elem())
	}
	return reflect.Indirect(value)
}

func omitIfEmpty(node *yaml.Node) *yaml.Node {
	if len(node.Content) == 0 {
		return nil
	}
	return node
}

// encodeScalar returns nil if value is not set. A key with a type tag has only values that need no quotes.
func encodeScalar(value scalar, tag reflect.StructTag) *yaml.Node {
	switch {
	case !value.isSet():
		return nil
	case tag.Get("type") != "":
		return &yaml.Node{Kind: yaml.ScalarNode, Value: value.value}
	}
	return newStringNode(value.value)
}

// literalBlockPattern matches several lines of visible text, which a YAML literal block preserves exactly.
var literalBlockPattern = regexp.MustCompile(`^[^\pC\pZ][^\pC\p{Zl}\p{Zp}]*(\n+[^\pC\p{Zl}\p{Zp}]+)+\n?$`)

// newStringNode returns a node that every YAML parser reads as the string value.
func newStringNode(value string) *yaml.Node {
	node := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: value}
	if strings.ContainsAny(value, "\n\r\t\u0085\u2028\u2029\ufeff") || value == "<<" {
		node.Style = yaml.DoubleQuotedStyle
		if literalBlockPattern.MatchString(value) {
			node.Style = yaml.LiteralStyle
		}
	}
	return node
}

// selectStyles selects the flow style for node and each of its descendants that is a short collection of scalars.
func selectStyles(node *yaml.Node) {
	width, hasOnlyScalars := 0, true
	for _, child := range node.Content {
		selectStyles(child)
		width += len(child.Value) + len(", ")
		hasOnlyScalars = hasOnlyScalars && child.Kind == yaml.ScalarNode && child.Style != yaml.LiteralStyle
	}
	if node.Kind != yaml.ScalarNode && hasOnlyScalars && width <= maxFlowStyleWidth {
		node.Style = yaml.FlowStyle
	}
}
