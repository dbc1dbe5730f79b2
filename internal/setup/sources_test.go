package setup_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"example.com/broker/internal/directory"
	brokererrors "example.com/broker/internal/errors"
	"example.com/broker/internal/setup"
)

func TestParseSources_NamesFileAndLineOfEachProblem(t *testing.T) {
	t.Parallel()
	for content, expected := range map[string]string{
		"":                                      "b.yaml: the file is empty",
		"\nusers: [":                            "b.yaml: line ",
		"\nuser: []":                            `b.yaml: line 2: unknown key "user"`,
		"users: []\nusers: []":                  `b.yaml: line 2: key "users" is already used on line 1`,
		"groups: [{id: 5, path: other}]":        "b.yaml: line 1: id 5 is already used on line 6 of a.yaml",
		"groups: [{id: 50, path: acme}]":        `b.yaml: line 1: groups 5 and 50 both have the path "acme"`,
		"services: [{name: OPS, can: [admin]}]": `b.yaml: line 1: service "OPS" is already defined on line 4 of a.yaml`,
		"flows: [{id: 4, name: review, group: acme}]":                 `both have the name "review"; see also line 5 of a.yaml`,
		"services:\n- name: x\n  can: [admin]\n  flows:\n  - missing": `b.yaml: line 5: there is no flow "missing"`,
	} {
		file, err := setup.ParseSources([]setup.Source{
			{Name: "a.yaml", Content: []byte(minimalFile)}, {Name: "b.yaml", Content: []byte(content)},
		})
		if err == nil {
			_, err = file.Resolve(directory.NewEntries(), setup.Options{Tools: catalog})
		}
		assert.True(t, brokererrors.IsRefusal(err), content)
		assert.ErrorContains(t, err, expected)
	}
}
