package mcp

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/broker/internal/tool"
)

var testCatalog = tool.NewCatalog([]tool.Definition{
	{Name: "search", Aliases: []tool.ServedName{"gitlab_search"}, Toolset: tool.ToolsetCore},
	{Name: "get_issue", Toolset: tool.ToolsetWorkItems},
	{Name: "query_graph", Toolset: tool.ToolsetOrbit},
}, nil)

func TestToolFilter_SelectsToolsByHeaders(t *testing.T) {
	for name, test := range map[string]struct {
		header        http.Header
		expectedTools []tool.ServedName
		mayMatchOrbit bool
	}{
		"no header":   {http.Header{}, []tool.ServedName{"search", "get_issue"}, false},
		"one toolset": {http.Header{toolsetsHeader: {"CORE"}}, []tool.ServedName{"search"}, false},
		"repeated header": {
			http.Header{toolsetsHeader: {"ci, core", "orbit"}}, []tool.ServedName{"search", "query_graph"}, true,
		},
		"all toolsets": {
			http.Header{toolsetsHeader: {"all"}}, []tool.ServedName{"search", "get_issue", "query_graph"}, true,
		},
		"alias": {http.Header{toolsHeader: {"gitlab_search\tunknown"}}, []tool.ServedName{"search"}, true},
		"both headers": {
			http.Header{toolsetsHeader: {"work_items"}, toolsHeader: {"query_graph"}},
			[]tool.ServedName{"get_issue", "query_graph"},
			true,
		},
	} {
		t.Run(name, func(t *testing.T) {
			filter, err := parseToolFilter(test.header)
			require.NoError(t, err)
			var actualTools []tool.ServedName
			for _, definition := range testCatalog.ListServedTools() {
				if filter.matchesTool(definition) {
					actualTools = append(actualTools, definition.Name)
				}
			}
			assert.Equal(t, test.expectedTools, actualTools)
			assert.Equal(t, test.mayMatchOrbit, filter.mayMatchOrbitTools())
		})
	}
}

func TestParseToolFilter_RejectsUnknownToolsets(t *testing.T) {
	_, err := parseToolFilter(http.Header{toolsetsHeader: {"First,core,second"}})
	assert.EqualError(t, err, "Unknown toolsets: First, second")
}

func TestParseToolFilter_LimitsNamePrefix(t *testing.T) {
	filter, err := parseToolFilter(http.Header{namePrefixHeader: {strings.Repeat("é", maxNamePrefixCharacters+1)}})
	require.NoError(t, err)
	assert.Equal(t, strings.Repeat("é", maxNamePrefixCharacters), filter.namePrefix)
}

func TestFindDefinition_AcceptsNameWithOrWithoutPrefix(t *testing.T) {
	filter := toolFilter{namePrefix: "get_"}
	for name, expected := range map[string]tool.ServedName{
		"search":        "search",
		"get_search":    "search",
		"get_issue":     "get_issue",
		"get_get_issue": "get_issue",
	} {
		definition := filter.findDefinition(testCatalog, name)
		require.NotNil(t, definition, name)
		assert.Equal(t, expected, definition.Name)
	}
	assert.Nil(t, filter.findDefinition(testCatalog, placeholderToolName))
}
