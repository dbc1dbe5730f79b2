package gitlab

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestReadStatusError_ParsesBody(t *testing.T) {
	longText := strings.Repeat("a", 1000)
	for _, testCase := range []struct {
		name     string
		body     string
		expected StatusError
	}{
		{"message", `{"message": "403 Forbidden"}`, StatusError{FromAPI: true, Message: "403 Forbidden"}},
		{
			"validation errors",
			`{"message": {"title": ["is missing"], "base": ["a", "b"]}}`,
			StatusError{FromAPI: true, Message: "a; b; title is missing"},
		},
		{"array", `{"message": ["a", "b"]}`, StatusError{FromAPI: true, Message: "a; b"}},
		{"other object", `{"message": {"error":"a"}}`, StatusError{FromAPI: true, Message: `{"error":"a"}`}},
		{
			"invalid text",
			`{"error": "a\u0000", "message": "\u003cb\u003e\n` + "\xff" + `"}`,
			StatusError{FromAPI: true, Code: "a\uFFFD", Message: "<b> \uFFFD"},
		},
		{
			"OAuth error",
			`{"error": "insufficient_scope", "error_description": "Needs api."}`,
			StatusError{FromAPI: true, Code: "insufficient_scope", Message: "Needs api."},
		},
		{
			"long fields",
			`{"error": "` + longText + `", "message": "` + longText + `"}`,
			StatusError{FromAPI: true, Code: longText[:100] + "…", Message: longText[:500] + "…"},
		},
		{"other JSON", `{"detail": "blocked"}`, StatusError{}},
		{"HTML", "<h1>Forbidden</h1>", StatusError{}},
	} {
		t.Run(testCase.name, func(t *testing.T) {
			response := &http.Response{StatusCode: http.StatusForbidden, Body: io.NopCloser(strings.NewReader(testCase.body))}
			testCase.expected.Status = http.StatusForbidden
			assert.Equal(t, testCase.expected, *ReadStatusError(response))
		})
	}
}

func TestStatusError_OmitsEmptyFields(t *testing.T) {
	assert.EqualError(t, &StatusError{Status: 502}, "GitLab returned HTTP 502")
	assert.EqualError(t, &StatusError{Status: 400, Message: "b"}, "GitLab returned HTTP 400 b")
	assert.EqualError(t, &StatusError{Status: 400, Code: "a", Message: "b"}, "GitLab returned HTTP 400 a b")
}
