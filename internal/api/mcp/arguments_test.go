package mcp

import (
	"net/url"
	"strings"
	"testing"

	protocol "github.com/mark3labs/mcp-go/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/broker/internal/access"
	"example.com/broker/internal/gateway/gitlabproxy"
	"example.com/broker/internal/platform/pagination"
	"example.com/broker/internal/platform/text"
	"example.com/broker/internal/session"
)

func decodeToolArguments(served *servedTool, raw string) *arguments {
	return decodeArguments(served.spec.InputSchema, []byte(raw))
}

// decodeValue returns arguments in which the argument "value" is rawValue.
func decodeValue(rawValue string) *arguments {
	schema := protocol.NewTool("test", protocol.WithString("value")).InputSchema
	return decodeArguments(schema, []byte(`{"value": `+rawValue+`}`))
}

func TestDecodeArguments_ReportsViolations(t *testing.T) {
	tooDeep := strings.Repeat("[", text.MaxJSONDepth+1)
	for raw, expected := range map[string]string{
		`{"workflow_id": 7}`:                "",
		`" {\"workflow_id\": 7} "`:          "",
		`{"workflow_id": 7, "other": null}`: "",
		``:                                  "workflow_id is missing",
		`{"workflow_id": ""}`:               "workflow_id is missing",
		`[7]`:                               "arguments must be an object",
		`"` + tooDeep + `"`:                 "arguments nest deeper than the limit of 100 levels",
		`{"workflow_id": 7, "id": 7}`:       "id is invalid: this tool takes only wait_seconds, workflow_id",
	} {
		assert.Equal(t, expected, decodeToolArguments(getSessionTool, raw).violations.String(), raw)
	}
}

func TestDecodeArguments_LimitsUnknownArgumentViolations(t *testing.T) {
	args := decodeToolArguments(listSessionsTool, `{"a": 1, "b": 1, "c": 1, "d": 1, "e": 1, "f": 1}`)
	assert.Len(t, args.violations, maxUnknownArgumentViolations)
}

func TestDecodeArguments_KeepsEveryValueForRawSchema(t *testing.T) {
	args := decodeArguments(protocol.ToolInputSchema{}, []byte(`{"b": null, "a": ""}`))
	assert.Empty(t, args.violations)
	assert.JSONEq(t, `{"a": "", "b": null}`, args.formatCanonicalJSON())
}

func TestFormatCanonicalJSON_IgnoresOrderWhitespaceAndUnusedArguments(t *testing.T) {
	for raw, expected := range map[string]string{
		``:                `{}`,
		`{"first": null}`: `{}`,
		`{"statuses": [ "idle" ], "url": "", "after": "<a>"}`: `{"after":"<a>","statuses":["idle"]}`,
	} {
		assert.Equal(t, expected, decodeToolArguments(listSessionsTool, raw).formatCanonicalJSON())
	}
}

func TestReadString_AcceptsStringsAndIntegers(t *testing.T) {
	for raw, expected := range map[string]string{`"a"`: "a", `42`: "42", `4.2e1`: "42", `null`: ""} {
		args := decodeValue(raw)
		assert.Equal(t, expected, args.readString("value"))
		assert.Empty(t, args.violations, raw)
	}
	for _, raw := range []string{`1.5`, `true`, `["a"]`} {
		args := decodeValue(raw)
		assert.Empty(t, args.readString("value"))
		assert.Equal(t, "value is invalid: it must be a string", args.violations.String(), raw)
	}
}

func TestReadInteger_AcceptsOnlyExactIntegers(t *testing.T) {
	for raw, expected := range map[string]int64{`7`: 7, `" 7 "`: 7, `7.0`: 7, `-7`: -7, `9007199254740993`: 1<<53 + 1} {
		args := decodeValue(raw)
		assert.Equal(t, expected, args.readInteger("value"))
		assert.Equal(t, max(expected, 0), args.readPositiveInteger("value"))
		assert.Empty(t, args.violations, raw)
	}
	for _, raw := range []string{`7.5`, `1e16`, `1e400`, `"NaN"`, `"seven"`, `true`} {
		args := decodeValue(raw)
		assert.Zero(t, args.readInteger("value"))
		assert.Equal(t, "value is invalid: it must be an integer", args.violations.String(), raw)
	}
}

func TestReadOptionalBool_DistinguishesAbsentFromFalse(t *testing.T) {
	for raw, expected := range map[string]*bool{`true`: new(true), `"FALSE"`: new(false), `null`: nil, `""`: nil} {
		args := decodeValue(raw)
		assert.Equal(t, expected, args.readOptionalBool("value"), raw)
		assert.Empty(t, args.violations, raw)
	}
	args := decodeValue(`1`)
	assert.Nil(t, args.readOptionalBool("value"))
	assert.Equal(t, "value is invalid: it must be true or false", args.violations.String())
}

func TestReadEnumList_NormalizesValues(t *testing.T) {
	for _, test := range []struct {
		raw                string
		expectedValues     []string
		expectedViolations string
	}{
		{`["A", "b"]`, []string{"a", "b"}, ""},
		{`"[\"b\"]"`, []string{"b"}, ""},
		{`"a"`, []string{"a"}, ""},
		{`["a", null]`, []string{"a"}, ""},
		{`["a", "c"]`, []string{"a"}, "Invalid value: 'c'. Must be one of: a, b"},
		{`["a", "a", "a"]`, nil, "value cannot contain more than 2 items"},
	} {
		args := decodeValue(test.raw)
		assert.Equal(t, test.expectedValues, args.readEnumList("value", []string{"a", "b"}), test.raw)
		assert.Equal(t, test.expectedViolations, args.violations.String(), test.raw)
	}
}

func TestReadProject_AcceptsIDPathOrURL(t *testing.T) {
	for _, test := range []struct{ raw, expectedProject, expectedViolations string }{
		{`{"project_id": 12}`, "12", ""},
		{`{"project_id": "acme%2Fshop"}`, "acme%2Fshop", ""},
		{`{"url": "git@example.com:acme/shop.git"}`, "git@example.com:acme/shop.git", ""},
		{`{"url": "https://a:b@example.com/a/b"}`, "https://a:b@example.com/a/b", "url must be a URL without a password"},
		{`{"url": "https://example.com/acme"}`, "", "url does not name a project"},
		{`{"url": "https://example.com/acme/shop", "project_id": 12}`, "https://example.com/acme/shop", "Conflict"},
	} {
		args := decodeToolArguments(listSessionsTool, test.raw)
		assert.Equal(t, test.expectedProject, args.readProject("Conflict"), test.raw)
		assert.Equal(t, test.expectedViolations, args.violations.String(), test.raw)
	}
}

func TestReadNoteable_AcceptsIIDOrURL(t *testing.T) {
	gitLabURL := &url.URL{Scheme: "https", Host: "example.com"}
	for raw, expected := range map[string]noteableRef{
		`{"merge_request_iid": 3}`:                                        {"", gitlabproxy.MergeRequest, 3},
		`{"work_item_iid": 4, "project_id": 12}`:                          {"12", gitlabproxy.Issue, 4},
		`{"url": "https://example.com/a/b/-/merge_requests/3/diffs#top"}`: {"a/b", gitlabproxy.MergeRequest, 3},
		`{"url": "https://example.com/a/b/-/work_items/4"}`:               {"a/b", gitlabproxy.Issue, 4},
	} {
		args := decodeArguments(protocol.ToolInputSchema{}, []byte(raw))
		assert.Equal(t, expected, args.readNoteable(gitLabURL, gitlabproxy.MergeRequest, gitlabproxy.Issue))
		assert.Empty(t, args.violations, raw)
	}
	for _, raw := range []string{
		`{}`,
		`{"merge_request_iid": 3, "work_item_iid": 4}`,
		`{"url": "https://example.com/a/b"}`,
		`{"url": "https://example.com/a/b/-/issues/4"}`,
		`{"url": "https://example.org/a/b/-/merge_requests/3"}`,
	} {
		args := decodeArguments(protocol.ToolInputSchema{}, []byte(raw))
		args.readNoteable(gitLabURL, gitlabproxy.MergeRequest)
		assert.Len(t, args.violations, 1, raw)
	}
}

func TestReadStartRequest_ConvertsArguments(t *testing.T) {
	args := decodeToolArguments(startSessionTool,
		`{"goal": "Fix it.", "project_id": 12, "agent": "triage", "flow_item_id": 0, "request_id": 5, "dry_run": "true"}`)
	assert.Equal(t, session.StartRequest{
		Target: access.Target{Project: "12", Flow: access.FlowSelector{Name: "triage"}},
		Goal:   "Fix it.", RequestID: "5", DryRun: true,
	}, readStartRequest(args))
}

func TestReadStartRequest_CollectsEveryViolation(t *testing.T) {
	request := readStartRequest(decodeToolArguments(startSessionTool, `{"flow": "a", "agent": "b", "dry_run": 2}`))
	assert.Equal(t, "goal is missing; Provide exactly one of: url or project_id; "+
		"Provide at most one of: flow, flow_item_id, ai_catalog_item_consumer_id or agent; "+
		"dry_run is invalid: it must be true or false", request.DecodeViolations.String())
}

func TestReadSessionInput_RejectsMessageWithApproval(t *testing.T) {
	_, err := readSessionInput(
		decodeToolArguments(sendInputTool, `{"workflow_id": 7, "human_approval": true, "human_message": "Yes."}`))
	assert.ErrorContains(t, err, "human_message cannot be sent with human_approval=true")
}

func TestReadSessionListRequest_ExpandsStatusGroup(t *testing.T) {
	filter, pageRequest, err := readSessionListRequest(
		decodeToolArguments(listSessionsTool, `{"status_group": "Completed", "first": "5", "after": "cursor"}`))
	require.NoError(t, err)
	expectedStatuses := []session.Status{session.StatusFinished, session.StatusIdle}
	assert.Equal(t, session.ListFilter{OnlyOwn: true, Statuses: expectedStatuses}, filter)
	assert.Equal(t, pagination.Request{Size: 5, Token: "cursor"}, pageRequest)

	_, _, err = readSessionListRequest(
		decodeToolArguments(listSessionsTool, `{"status_group": "active", "statuses": "idle", "first": 101}`))
	assert.ErrorContains(t, err,
		"first is invalid: it must be from 1 to 100; Provide at most one of: status_group or statuses")
}

func TestReadSearchQuery_OmitsAbsentArguments(t *testing.T) {
	args := decodeToolArguments(searchTool,
		`{"scope": "Issues", "search": "a b", "state": "", "page": 0, "per_page": "5", "confidential": false}`)
	assert.Equal(t, "confidential=false&per_page=5&scope=issues&search=a+b", readSearchQuery(args).Encode())
}
