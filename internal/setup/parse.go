package setup

import (
	"encoding/json"
	"regexp"

	"go.yaml.in/yaml/v4"
	"go.yaml.in/yaml/v4/plugin/loaderlimits"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	// MaxBytes is the maximum size of the setup files of one apply.
	MaxBytes = 64 << 20
	// maxExpandedValues limits the number of values after aliases are expanded. A directory of 100,000 users has about
	// 2 million.
	maxExpandedValues = 20_000_000
	// bytesPerValue is the length of text that counts as one more value, since a long string costs as much as many
	// short ones.
	bytesPerValue = 16
)

// Parse is ParseSources for one file without a name.
func Parse(content []byte) (*File, error) { return ParseSources([]Source{{Content: content}}) }

// ParseSources parses each of sources as YAML or JSON, encoded in UTF-8 or UTF-16, and returns their entries as one file.
// Its error is a refusal that lists each problem with its file and line number.
func ParseSources(sources []Source) (*File, error) {
	file := &File{sources: newSourceMap(sources)}
	v := validator{sources: file.sources}
	totalBytes, valueCount := 0, 0
	for _, source := range sources {
		totalBytes += len(source.Content)
	}
	if totalBytes > MaxBytes {
		v.addProblem(0, "the setup is larger than %d MiB; split it and apply the parts in order", MaxBytes>>20)
		return nil, v.buildError()
	}
	// The library's own limit on aliases would reject one member list that many projects share.
	noAliasLimit := yaml.WithPlugin(loaderlimits.New(loaderlimits.AliasNone()))
	for i, source := range sources {
		root := v.loadSource(source, file.sources[i])
		if root == nil {
			continue
		}
		if valueCount += countExpandedValues(root, map[*yaml.Node]int{}); valueCount > maxExpandedValues {
			v.addProblem(file.sources[i].offset, "the aliases in the file expand to more than %d values", maxExpandedValues)
			break
		}
		var part File
		v.addYAMLError(root.Load(&part, yaml.WithKnownFields(), yaml.WithUniqueKeys(false), noAliasLimit))
		file.appendEntries(&part)
	}
	if err := v.buildError(); err != nil {
		return nil, err
	}
	return file, nil
}

// loadSource returns the checked root node of source, with its lines numbered within lines, or nil if it has none.
func (v *validator) loadSource(source Source, lines sourceRange) *yaml.Node {
	var local validator // its line numbers are those of source
	root := local.loadRootNode(source.Content)
	if root != nil {
		local.checkTags(root)
		local.checkNulls(root)
		local.checkDuplicateKeys(root)
		shiftLines(root, lines.offset)
	}
	for _, problem := range local.problems {
		v.addProblem(lines.offset+problem.line, "%s", problem.message)
	}
	return root
}

// loadRootNode returns the root node of the document in content. If content has no document, it records a problem and
// returns nil.
func (v *validator) loadRootNode(content []byte) *yaml.Node {
	var documents []yaml.Node
	err := yaml.Load(decodeSurrogatePairs(content), &documents, yaml.WithAllDocuments(), yaml.WithUniqueKeys(false))
	if err != nil {
		v.addYAMLError(err)
		return nil
	}
	roots := listRootNodes(documents)
	if len(roots) == 0 {
		v.addProblem(0, "the file is empty")
		return nil
	}
	for _, extraRoot := range roots[1:] {
		v.addProblem(extraRoot.Line, "expected one YAML document, but another begins here")
	}
	return roots[0]
}

// listRootNodes returns the root node of each of documents, except those that are null or have only comments.
func listRootNodes(documents []yaml.Node) []*yaml.Node {
	var roots []*yaml.Node
	for i := range documents {
		root := &documents[i]
		if root.Kind == yaml.DocumentNode && len(root.Content) > 0 {
			root = root.Content[0]
		}
		if root.Kind != yaml.DocumentNode && !isNull(root) {
			roots = append(roots, root)
		}
	}
	return roots
}

func isNull(node *yaml.Node) bool { return node.ShortTag() == "!!null" }

// countExpandedValues returns the number of values in node if every alias were expanded, capped just above
// maxExpandedValues. It memoizes in countsByAnchor, so that its time is linear in the size of the file.
func countExpandedValues(node *yaml.Node, countsByAnchor map[*yaml.Node]int) int {
	if node.Kind == yaml.AliasNode {
		return countsByAnchor[node.Alias]
	}
	count := 1 + len(node.Value)/bytesPerValue
	for _, child := range node.Content {
		count = min(count+countExpandedValues(child, countsByAnchor), maxExpandedValues+1)
	}
	if node.Anchor != "" {
		countsByAnchor[node] = count
	}
	return count
}

// surrogatePairPattern matches an escaped UTF-16 surrogate pair. It also matches an escaped backslash, so that its
// second character cannot begin a match.
var surrogatePairPattern = regexp.MustCompile(`\\\\|\\u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w`)

// decodeSurrogatePairs replaces each escaped surrogate pair with its character if content is JSON, and otherwise
// returns content unchanged. These escapes are the only JSON syntax that YAML lacks.
func decodeSurrogatePairs(content []byte) []byte {
	utf8Content, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), content)
	if err != nil || !json.Valid(utf8Content) {
		return content
	}
	return surrogatePairPattern.ReplaceAllFunc(utf8Content, func(escape []byte) []byte {
		var character string
		if err := json.Unmarshal([]byte(`"`+string(escape)+`"`), &character); err != nil || character == `\` {
			return escape
		}
		return []byte(character)
	})
}
