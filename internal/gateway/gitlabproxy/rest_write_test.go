package gitlabproxy

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	createNote         = "POST /api/v4/projects/7/issues/1/notes"
	createMergeRequest = "POST /api/v4/projects/7/merge_requests"
	updateMergeRequest = "PUT /api/v4/projects/7/merge_requests/1"
	validNoteBody      = `{"body":"Hello."}`
)

func encodeJSONString(t *testing.T, value string) string {
	t.Helper()
	encoded, err := json.Marshal(value)
	require.NoError(t, err)
	return string(encoded)
}

func TestServeREST_AllowsOnlyListedWriteRoutes(t *testing.T) {
	f := newFixture(t)
	f.assertRequestOutcome(allowed, createNote, validNoteBody)
	f.assertRequestOutcome(allowed, createMergeRequest+"/1/notes", validNoteBody)
	f.assertRequestOutcome(allowed, createMergeRequest, `{"source_branch":"duo/42/fix"}`)
	f.assertRequestOutcome(allowed, updateMergeRequest, `{"title":"Fix"}`)
	for _, route := range []string{
		"HEAD /issues", "POST /issues", "PUT /issues/1", "PUT /issues/1/notes", "DELETE /issues/1/notes/1",
		"POST /issues/1/discussions/abc/notes", "PUT /merge_requests", "POST /merge_requests/1", "PATCH /merge_requests/1",
		"DELETE /merge_requests/1", "PUT /merge_requests/1/merge", "POST /merge_requests/1/approve",
		"POST /repository/commits", "POST /pipeline", "PUT ", "DELETE ",
	} {
		f.assertRequestOutcome(unknownRoute, strings.Replace(route, " ", " /api/v4/projects/7", 1), "{}")
	}
	f.assertRequestOutcome(expectForbidden("query string with a write"), createNote+"?page=1", validNoteBody)
	assert.Equal(t, 4, f.tools.writeCount)
	assert.Len(t, f.tools.artifacts, 4)
}

func TestServeREST_ValidatesBody(t *testing.T) {
	notObject, notString := expectInvalid("is not a JSON object"), expectInvalid("has a value that is not a string")
	f := newFixture(t)
	for _, testCase := range []struct {
		requestLine, body string
		expected          outcome
	}{
		{createNote, `{"body":"/close","body":"Hello."}`, allowed},
		{createNote, `{"body":"Hello.","body":null}`, allowed},
		{createNote, "{\"body\":\"\xff \\ud800\"}", allowed},
		{createNote, `{"body":"Hello.","body":"/close"}`, expectForbidden("send a quick action")},
		{createNote, `{"body":"\u002fclose"}`, expectForbidden("send a quick action")},
		{createNote, `{"body":"a","sudo":1}`, expectForbidden(`send the key "sudo": this route accepts only body.`)},
		{createNote, `{"body":1,"sudo":1}`, expectForbidden(`send the key "sudo"`)},
		{createNote, `{"BODY":"a"}`, expectForbidden(`send the key "BODY"`)},
		{createNote, `{"a/b~":1}`, expectForbidden(`send the key "a/b~"`)},
		{createNote, `{"body":"a","internal":true}`, expectForbidden(`send the key "internal"`)},
		{createNote, `{"body":1}`, notString},
		{createNote, `{"body":{"sudo":1}}`, notString},
		{createNote, `{"body":" "}`, expectInvalid("body is missing")},
		{createNote, `{}`, expectInvalid("body is missing")},
		{createNote, `null`, expectInvalid("body is missing")},
		{createNote, ``, notObject},
		{createNote, `[]`, notObject},
		{createNote, `"a"`, notObject},
		{createNote, `{"sudo":1,`, notObject},
		{createNote, validNoteBody + "{}", notObject},
		{createMergeRequest, `{"source_branch":"duo/42/a","target_branch":"main","title":"a","description":"b"}`, allowed},
		{createMergeRequest, `{"assignee_id":8}`, expectForbidden("source_branch, target_branch, title, description")},
		{createMergeRequest, `{"source_branch":"main"}`, expectForbidden(`write "main"`)},
		{updateMergeRequest, `{"description":null}`, allowed},
		{updateMergeRequest, `{"description":[]}`, notString},
		{updateMergeRequest, `{"target_branch":"main"}`, expectForbidden("accepts only title, description")},
		{updateMergeRequest, `{"state_event":"close"}`, expectForbidden(`send the key "state_event"`)},
	} {
		f.assertRequestOutcome(testCase.expected, testCase.requestLine, testCase.body)
	}
	for contentType, expected := range map[string]outcome{
		"application/json; charset=utf-8":   allowed,
		"application/x-www-form-urlencoded": expectForbidden("not application/json"),
		"":                                  expectForbidden("not application/json"),
	} {
		f.assertRequestOutcome(expected, createNote, validNoteBody, "Content-Type", contentType)
	}
}

func TestServeREST_RefusesQuickActions(t *testing.T) {
	quickAction := expectForbidden("send a quick action")
	f := newFixture(t)
	for markdown, expected := range map[string]outcome{
		"See a/b and /usr/bin.": allowed,
		"`/usr/bin`":            allowed,
		"// a comment":          allowed,
		"/ close":               allowed,
		"> /close":              allowed,
		"/close":                quickAction,
		"/Merge":                quickAction,
		"/usr/bin":              quickAction,
		"/é":                    quickAction,
		"/1":                    quickAction,
		"Done.\n/close":         quickAction,
		"Done.\r\n \t/close":    quickAction,
		"/\rclose":              quickAction,
		"\u00a0/close":          quickAction, // a no-break space
		"\u200b/close":          quickAction, // a zero-width space
		"```\n/close\n```":      quickAction,
	} {
		encoded := encodeJSONString(t, markdown)
		f.assertRequestOutcome(expected, createNote, `{"body":`+encoded+`}`)
		f.assertRequestOutcome(expected, createMergeRequest, `{"source_branch":"duo/42/a","description":`+encoded+`}`)
		f.assertRequestOutcome(expected, updateMergeRequest, `{"description":`+encoded+`}`)
	}
}

func TestServeREST_UpdatesOnlyOwnMergeRequests(t *testing.T) {
	f := newFixture(t)
	for _, testCase := range []struct {
		status int
		body   string
	}{
		{http.StatusOK, `{"author":{"id":1},"source_project_id":7,"source_branch":"duo/42/fix"}`},
		{http.StatusOK, `{"author":{"id":900},"source_project_id":8,"source_branch":"duo/42/fix"}`},
		{http.StatusOK, `{"author":{"id":900},"source_project_id":7,"source_branch":"duo/43/fix"}`},
		{http.StatusNotFound, `{"message":"404 Not found"}`},
	} {
		f.setResponse(testCase.status, testCase.body)
		_, err := f.sendRequest(updateMergeRequest, `{"title":"Fix"}`)
		assertOutcome(t, expectForbidden("that it did not open"), err, testCase.body)
		assert.Equal(t, []string{getProject + "/merge_requests/1"}, f.drainRequests())
	}
	assert.Zero(t, f.tools.writeCount)
}

func TestBuildNoteCall_ValidatesReplies(t *testing.T) {
	client := newFixture(t).newClient()
	for _, testCase := range []struct {
		note     Note
		expected outcome
	}{
		{Note{Internal: true}, allowed},
		{Note{Discussion: strings.Repeat("a", 64)}, allowed},
		{Note{Discussion: strings.Repeat("a", 65)}, expectInvalid("discussion_id")},
		{Note{Discussion: "../1"}, expectInvalid("discussion_id")},
		{Note{Discussion: "abc", Internal: true}, expectInvalid("internal cannot be set on a reply")},
	} {
		note := testCase.note
		note.NoteableType, note.IID, note.Body = MergeRequest, 1, "Hello."
		_, err := client.BuildNoteCall(note)
		assertOutcome(t, testCase.expected, err, note.Discussion)
	}

	call, err := client.BuildNoteCall(Note{NoteableType: MergeRequest, IID: 1, Discussion: "abc", Body: "Hello."})
	require.NoError(t, err)
	assert.Equal(t, "POST merge_requests/1/discussions/abc/notes", call.auditDetail)
	assert.Equal(t, newServedToolCall("save_note", "create_merge_request_note", "reply_to_discussion"), call.tools)
}

func TestAddAttribution_AddsFirstLineOnce(t *testing.T) {
	const attribution = "Requested by @alice, in [Duo session 42](https://broker.test/sessions/42)."
	client := newFixture(t).newClient()
	for description, expected := range map[string]string{
		"":                        attribution,
		"Text.":                   attribution + "\n\nText.",
		attribution + "\n\nText.": attribution + "\n\nText.",
		"<!--\n" + attribution:    attribution + "\n\n<!--\n" + attribution,
	} {
		assert.Equal(t, expected, client.addAttribution(description))
	}
}
