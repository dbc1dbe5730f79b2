package setup

import (
	"fmt"
	"reflect"
	"slices"

	"go.yaml.in/yaml/v4"
)

// Source is the content of one setup file.
type Source struct {
	// Name identifies the file in error messages. It may be empty if there is only one file.
	Name    string
	Content []byte
}

// sourceMap numbers the lines of several files consecutively, so that one integer identifies both a file and a line. It
// is ordered by offset.
type sourceMap []sourceRange

// sourceRange is the range of one file in a sourceMap. The number offset stands for the whole file, and offset+n for its
// line n.
type sourceRange struct {
	name   string
	offset int
}

func newSourceMap(sources []Source) sourceMap {
	ranges := make(sourceMap, len(sources))
	offset := 1 // 0 is the line of an omitted key
	for i, source := range sources {
		ranges[i] = sourceRange{name: source.Name, offset: offset}
		offset += len(source.Content) + 3 // exceeds every line number that the YAML library can report
	}
	return ranges
}

// locateLine converts line to the name of its file and the line number within that file.
func (m sourceMap) locateLine(line int) (name string, localLine int) {
	for _, source := range slices.Backward(m) {
		if source.offset <= line {
			return source.name, line - source.offset
		}
	}
	return "", line
}

// formatPrefix returns the prefix of a message about line, such as "a.yaml: line 3: ", without the parts that are unknown.
func (m sourceMap) formatPrefix(line int) string {
	prefix, localLine := m.locateLine(line)
	if prefix != "" {
		prefix = fmt.Sprintf("%.*s: ", maxMessageLength, prefix)
	}
	if localLine > 0 {
		prefix += fmt.Sprintf("line %d: ", localLine)
	}
	return prefix
}

// describeLine returns "line 3", or "line 3 of a.yaml" if there are several files.
func (m sourceMap) describeLine(line int) string {
	name, localLine := m.locateLine(line)
	if len(m) > 1 {
		return fmt.Sprintf("line %d of %s", localLine, name)
	}
	return fmt.Sprintf("line %d", localLine)
}

// shiftLines adds offset to the line of node and of all its descendants.
func shiftLines(node *yaml.Node, offset int) {
	node.Line += offset
	for _, child := range node.Content {
		shiftLines(child, offset)
	}
}

// appendEntries appends each list of entries in other to the same list of f.
func (f *File) appendEntries(other *File) {
	for field, list := range reflect.ValueOf(f).Elem().Fields() {
		if !field.IsExported() {
			continue
		}
		otherList := reflect.ValueOf(other).Elem().FieldByIndex(field.Index)
		if list.Len() > 0 {
			otherList = reflect.AppendSlice(list, otherList)
		}
		list.Set(otherList)
	}
}
