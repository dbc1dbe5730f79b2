package text

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestListJSONFields_ReturnsEveryValue(t *testing.T) {
	const document = `{"body": "a\nb", "body": "true", "list": [{"ok": true}, 9007199254740993, [], {}], "a.b\n": null}`
	assert.Equal(t, []JSONField{
		{Path: "body", Value: "a\nb", IsString: true},
		{Path: "body", Value: "true", IsString: true},
		{Path: "list[0].ok", Value: "true"},
		{Path: "list[1]", Value: "9007199254740993"},
		{Path: "list[2]", Value: "[]"},
		{Path: "list[3]", Value: "{}"},
		{Path: `"a.b\n"`, Value: "null"},
	}, ListJSONFields(document))
}

func TestListJSONFields_ReturnsNilWithoutValidMembers(t *testing.T) {
	for _, document := range []string{"", "{}", "[1]", `{"a": "truncated`, `{"a": 1} {"b": 2}`, `{"a": "\ud800"}`} {
		assert.Nil(t, ListJSONFields(document), document)
	}
}
