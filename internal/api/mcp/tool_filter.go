package mcp

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"example.com/broker/internal/platform/text"
	"example.com/broker/internal/tool"
)

// GitLab's request headers for selecting and renaming tools.
const (
	toolsetsHeader   = "X-Gitlab-Enabled-Mcp-Server-Toolsets"
	toolsHeader      = "X-Gitlab-Enabled-Mcp-Server-Tools"
	namePrefixHeader = "X-Gitlab-Mcp-Server-Tool-Name-Prefix"
)

const (
	// allToolsets is the value of toolsetsHeader that selects every toolset.
	allToolsets = "all"

	maxNamePrefixCharacters     = 32
	maxQuotedToolsetsCharacters = 200
)

// toolFilter holds the values of GitLab's headers. It determines the result of tools/list, and grants no permission.
type toolFilter struct {
	// toolsets and toolNames are empty unless their header was sent.
	toolsets  []tool.Toolset
	toolNames []tool.ServedName
	// namePrefix precedes the name of each listed tool.
	namePrefix string
}

// parseToolFilter returns the filter that header specifies. It fails if toolsetsHeader names an unknown toolset.
func parseToolFilter(header http.Header) (toolFilter, error) {
	var filter toolFilter
	for _, name := range splitHeaderList(header, toolsHeader) {
		filter.toolNames = append(filter.toolNames, tool.ServedName(name))
	}
	if prefix := header.Get(namePrefixHeader); prefix != "" {
		// The prefix becomes part of tool names, so it must not get the ellipsis of text.Truncate.
		filter.namePrefix = fmt.Sprintf("%.*s", maxNamePrefixCharacters, prefix)
	}

	var unknownNames []string
	for _, name := range splitHeaderList(header, toolsetsHeader) {
		toolset := tool.Toolset(strings.ToLower(name))
		_, isKnown := tool.Toolsets[toolset]
		switch {
		case isKnown:
			filter.toolsets = append(filter.toolsets, toolset)
		case toolset == allToolsets:
			filter.toolsets = slices.AppendSeq(filter.toolsets, maps.Keys(tool.Toolsets))
		default:
			unknownNames = append(unknownNames, name)
		}
	}
	if len(unknownNames) > 0 {
		quotedNames := text.Truncate(strings.Join(unknownNames, ", "), maxQuotedToolsetsCharacters)
		return toolFilter{}, fmt.Errorf("Unknown toolsets: %s", quotedNames) //nolint:staticcheck // GitLab's message
	}
	return filter, nil
}

// splitHeaderList returns the items in all values of the header name. Commas, spaces and tabs separate items.
func splitHeaderList(header http.Header, name string) []string {
	isSeparator := func(r rune) bool { return r == ',' || r == ' ' || r == '\t' }
	return strings.FieldsFunc(strings.Join(header.Values(name), ","), isSeparator)
}

// matchesTool reports whether f selects definition by its toolset, its name or an alias. A filter without toolsets and
// tool names selects the default toolsets.
func (f toolFilter) matchesTool(definition *tool.Definition) bool {
	if len(f.toolsets) == 0 && len(f.toolNames) == 0 {
		return tool.Toolsets[definition.Toolset]
	}
	namesTool := func(name tool.ServedName) bool {
		return name == definition.Name || slices.Contains(definition.Aliases, name)
	}
	return slices.Contains(f.toolsets, definition.Toolset) || slices.ContainsFunc(f.toolNames, namesTool)
}

// mayMatchOrbitTools reports whether f can select one of Orbit's commands.
func (f toolFilter) mayMatchOrbitTools() bool {
	return len(f.toolNames) > 0 || slices.Contains(f.toolsets, tool.ToolsetOrbit)
}

// findDefinition returns the tool in catalog that is called name, with or without f.namePrefix, or nil.
func (f toolFilter) findDefinition(catalog *tool.Catalog, name string) *tool.Definition {
	unprefixedName := strings.TrimPrefix(name, f.namePrefix)
	if definition := catalog.FindServedTool(tool.ServedName(unprefixedName)); definition != nil {
		return definition
	}
	return catalog.FindServedTool(tool.ServedName(name))
}
