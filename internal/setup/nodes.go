package setup

// This file rejects the YAML constructs that the library would decode to something other than what the file says.

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"

	"go.yaml.in/yaml/v4"
)

// nullableKeys are the keys for which null can only mean an empty list, mapping or text, as when all of its items are
// commented out. For any other key, null would select a default that can allow more than the author intended, such as
// false for "blocked".
var nullableKeys = []string{
	"users", "service_accounts", "services", "flows", "groups", "projects", "members", "available_flows", "mcp_servers",
	"versions", "command", "env", "secret_env", "allowed_hosts", "description",
}

// IsNullableKey reports whether null is a valid value of key, and equivalent to an empty one.
func IsNullableKey(key string) bool { return slices.Contains(nullableKeys, key) }

// checkNulls records a problem for each null list item and null key under node, and for each null value of a key that
// is not nullable. The library silently drops those, which would turn the command [ls, ~] into [ls].
func (v *validator) checkNulls(node *yaml.Node) {
	for i, child := range node.Content {
		isKey := i%2 == 0
		switch {
		case !isNull(child):
			v.checkNulls(child)
		case node.Kind == yaml.SequenceNode:
			v.addProblem(child.Line, "a list item is null; remove it, or quote it if you mean the string %q", child.Value)
		case isKey:
			v.addProblem(child.Line, "a key is null; quote it if you mean the string %q", child.Value)
		default:
			key := node.Content[i-1]
			if name := cmp.Or(key.Alias, key).Value; !IsNullableKey(name) {
				v.addMissingValueProblem(key.Line, name)
			}
		}
	}
}

// quotableKeyPattern excludes keys such as NAME=secret, which a problem must not repeat.
var quotableKeyPattern = regexp.MustCompile(`^[\w.-]+$`)

// addMissingValueProblem records that the value of key, which is on line, is blank or null.
func (v *validator) addMissingValueProblem(line int, key string) {
	subject := "a key"
	if quotableKeyPattern.MatchString(key) {
		subject = "key " + strconv.Quote(key)
	}
	v.addProblem(line, "%s has no value; write one, or remove the key", subject)
}

// coreTags are the tags that only state a value's type. They do not change how the file is read.
var coreTags = []string{"!!str", "!!int", "!!float", "!!bool", "!!null", "!!seq", "!!map", "!!merge"}

// checkTags records a problem for each explicit tag under node that is not one of coreTags. The library ignores such a
// tag, which would turn "!ENV NAME" into "NAME".
func (v *validator) checkTags(node *yaml.Node) {
	isTagged := node.Style&yaml.TaggedStyle != 0 || node.Tag == "!"
	if isTagged && !slices.Contains(coreTags, node.Tag) {
		v.addProblem(node.Line, "YAML tags are not supported; quote a string that begins with !, got %q", node.Tag)
	}
	for _, child := range node.Content {
		v.checkTags(child)
	}
}

// checkDuplicateKeys records a problem for each duplicate key of each mapping under node. It replaces the library's
// check, which compares every pair of keys and takes minutes for a group of 100,000 members.
func (v *validator) checkDuplicateKeys(node *yaml.Node) {
	linesByKey := map[string]int{}
	for i, child := range node.Content {
		v.checkDuplicateKeys(child)
		isKey := node.Kind == yaml.MappingNode && i%2 == 0
		key := cmp.Or(child.Alias, child)
		if !isKey || key.Kind != yaml.ScalarNode {
			continue
		}
		if firstLine, isDuplicate := linesByKey[key.Value]; isDuplicate {
			v.addProblem(child.Line, "key %q is already used on line %d", key.Value, firstLine)
		} else {
			linesByKey[key.Value] = child.Line
		}
	}
}
