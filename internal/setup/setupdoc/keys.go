package main

import (
	"errors"
	"fmt"
	"reflect"
	"strings"

	"go.yaml.in/yaml/v4"

	"example.com/broker/internal/setup"
)

// container is the collection, if any, that holds the elements of a key's value.
type container int

const (
	containerNone container = iota
	containerList
	containerMap
)

// key describes one key of the setup file.
type key struct {
	name string
	// help is Markdown.
	help      string
	container container

	// An element of the value is either a scalar of scalarType, or an entry with the keys in children.
	scalarType scalarType
	children   []key
	section    string

	isRequired bool
	// isNullable reports whether null is valid, and equivalent to omitting the key.
	isNullable     bool
	defaultValue   string
	omittedMeaning string
}

var (
	allowlistType   = reflect.TypeFor[yaml.Node]()
	unmarshalerType = reflect.TypeFor[yaml.Unmarshaler]()

	codeSpanReplacer = strings.NewReplacer("{", "`", "}", "`")
)

// listKeys returns the keys of structType in declaration order, including those of its inline fields.
func listKeys(structType reflect.Type) ([]key, error) {
	var keys []key
	for field := range structType.Fields() {
		if !field.IsExported() {
			continue
		}
		if field.Tag.Get("yaml") == ",inline" {
			inlineKeys, err := listKeys(field.Type)
			if err != nil {
				return nil, err
			}
			keys = append(keys, inlineKeys...)
			continue
		}
		parsed, err := parseKey(field)
		if err != nil {
			return nil, fmt.Errorf("%s.%s: %w", structType.Name(), field.Name, err)
		}
		keys = append(keys, parsed)
	}
	return keys, nil
}

// parseKey returns the key that the type and tags of field describe.
func parseKey(field reflect.StructField) (key, error) {
	_, isRequired := field.Tag.Lookup("required")
	container, elementType := splitContainerType(field.Type)
	parsed := key{
		name:           field.Tag.Get("yaml"),
		help:           codeSpanReplacer.Replace(field.Tag.Get("help")),
		container:      container,
		section:        field.Tag.Get("section"),
		isRequired:     isRequired,
		isNullable:     setup.IsNullableKey(field.Tag.Get("yaml")) && field.Type != allowlistType,
		defaultValue:   field.Tag.Get("default"),
		omittedMeaning: field.Tag.Get("omitted"),
	}
	if parsed.help == "" {
		return key{}, errors.New("missing help tag")
	}
	if hasDefault := parsed.formatDefault() != ""; hasDefault == isRequired {
		return key{}, errors.New("expected exactly one of the tags required, default and omitted")
	}

	var err error
	switch {
	case elementType == allowlistType || reflect.PointerTo(elementType).Implements(unmarshalerType):
		parsed.scalarType, err = findScalarType(field.Tag.Get("type"))
	case parsed.section == "":
		err = errors.New("missing section tag")
	default:
		parsed.children, err = listKeys(elementType)
	}
	return parsed, err
}

// splitContainerType returns the container that fieldType represents, and the type of its elements.
func splitContainerType(fieldType reflect.Type) (container, reflect.Type) {
	switch {
	case fieldType == allowlistType:
		return containerList, fieldType
	case fieldType.Kind() == reflect.Slice:
		return containerList, fieldType.Elem()
	case fieldType.Kind() == reflect.Map:
		return containerMap, fieldType.Elem()
	case fieldType.Kind() == reflect.Pointer:
		return containerNone, fieldType.Elem()
	}
	return containerNone, fieldType
}

// formatDefault returns what applies if k is omitted, as Markdown. It returns the empty string if k is required.
func (k key) formatDefault() string {
	if k.defaultValue != "" {
		return "`" + k.defaultValue + "`"
	}
	return k.omittedMeaning
}
