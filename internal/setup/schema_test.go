package setup_test

import (
	"encoding/json"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v4"

	"example.com/broker/examples"
	"example.com/broker/internal/access"
	"example.com/broker/internal/directory"
)

func compileSchema(t *testing.T) *jsonschema.Schema {
	t.Helper()
	schema, err := jsonschema.NewCompiler().Compile("../../docs/setup.schema.json")
	require.NoError(t, err)
	return schema
}

// insertDefaults sets each omitted key under value to its default in schema, and returns their number.
func insertDefaults(value any, schema *jsonschema.Schema) int {
	count := 0
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			count += insertDefaults(item, schema.Items.(*jsonschema.Schema))
		}
	case map[string]any:
		for key, property := range schema.Properties {
			if child, isSet := value[key]; isSet {
				count += insertDefaults(child, property)
			} else if property.Default != nil {
				value[key] = *property.Default
				count++
			}
		}
	}
	return count
}

func TestSchema_DefaultsEqualThoseOfParser(t *testing.T) {
	t.Parallel()
	// The subgroup is removed, because plan is valid only in a top-level group.
	content := replacePairs(t, minimalFile, "acme}, {id: 6, path: acme/web}", "acme, settings: {}}", "acme/web/", "acme/")
	var tree any
	require.NoError(t, yaml.Load([]byte(content), &tree))
	require.Greater(t, insertDefaults(tree, compileSchema(t)), 20)
	withDefaults, err := json.Marshal(tree)
	require.NoError(t, err)
	actual := applyFiles(t, string(withDefaults))
	// A stated default differs from an omitted key only in that it is locked.
	assert.Equal(t, access.SessionVisibilities[0], actual.Groups[5].SessionVisibility)
	actual.Groups[5].SessionVisibility, actual.Groups[5].StatedDefaults, actual.Projects[7].StatedDefaults = "", nil, nil
	assert.Equal(t, applyFiles(t, content), actual)
}

func TestSchema_AgreesWithParser(t *testing.T) {
	t.Parallel()
	schema := compileSchema(t)
	editFile := func(pairs ...string) string { return replacePairs(t, everyKeyFile, pairs...) }

	for name, test := range map[string]struct{ content, expectedError string }{
		"example":          {content: string(examples.Setup)},
		"every key":        {content: everyKeyFile},
		"unquoted scalars": {content: editFile(`"1.10"`, "1.10", `"010"`, "010", `"true"`, "true")},
		"quoted scalars":   {content: editFile("id: 7", `id: "7"`, ": false", `: "No"`)},
		"enum variants":    {content: editFile("security_manager", "Security Manager", "gitlab_ci", "GitLab-CI")},
		"null values":      {content: editFile("members: { Ada: owner }", "members:")},

		"misspelled key":     {editFile("visibility:", "visiblity:"), "visiblity"},
		"misspelled setting": {editFile("seats:", "seat:"), "seat"},
		"missing key":        {editFile(", email: ada@example.com", ""), "email"},
		"unknown role":       {editFile("Ada: owner", "Ada: boss"), "/projects/0/members/Ada"},
		"zero ID":            {editFile("id: 7", "id: 0"), "/projects/0/id"},
		"invalid boolean":    {editFile("archived: true", "archived: maybe"), "/projects/0/archived"},
		"null boolean":       {editFile("archived: true", "archived:"), "/projects/0/archived"},
		"null allowlist":     {editFile("seats: [Ada]", "seats:"), "/groups/1/settings/seats"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var tree any
			require.NoError(t, yaml.Load([]byte(test.content), &tree))
			_, parserErr := applyFile(directory.NewEntries(), test.content, false)
			if test.expectedError == "" {
				assert.NoError(t, schema.Validate(tree))
				assert.NoError(t, parserErr)
			} else {
				assert.ErrorContains(t, schema.Validate(tree), test.expectedError)
				assert.Error(t, parserErr)
			}
		})
	}
}
