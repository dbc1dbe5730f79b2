package mcp

import (
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	brokerv1 "example.com/broker/gen/broker/v1"
	brokererrors "example.com/broker/internal/errors"
)

func TestFormatPreview_CountsEllipsisTowardLimit(t *testing.T) {
	for value, expected := range map[string]string{"": "", "ééééé": "ééééé", "éééééé": "éé...", "a……………": "a…..."} {
		assert.Equal(t, expected, formatPreview(value, 5))
	}
}

func TestToToolRefusal_RenamesFieldsInCopy(t *testing.T) {
	violations := brokererrors.Violations{{Field: "sessionId"}, {Field: "goal"}, {Field: "project", Verbatim: true}}
	refusal := toToolRefusal(violations.ToError())
	assert.Equal(t,
		[]brokererrors.Violation{{Field: "workflow_id"}, {Field: "goal"}, {Field: "project", Verbatim: true}},
		refusal.Violations)
	assert.Equal(t, "sessionId", violations[0].Field)
}

func TestEmbedSubresources_PaginatesAllButApprovals(t *testing.T) {
	fields, err := embedSubresources(gitLabResponse{body: []byte(`{"iid": 3}`)},
		[]string{"notes", "diffs", "approvals"},
		[]gitLabResponse{{body: []byte(`[1]`), nextPage: "2"}, {body: []byte(`[]`)}, {body: []byte(`{"approved": true}`)}})
	require.NoError(t, err)
	actual, err := json.Marshal(fields)
	require.NoError(t, err)
	assert.JSONEq(t, `{
		"iid": 3,
		"notes": {"items": [1], "pageInfo": {"hasNextPage": true, "endCursor": "2"}},
		"diffs": {"items": [], "pageInfo": {"hasNextPage": false, "endCursor": null}},
		"approvals": {"approved": true}
	}`, string(actual))
}

func TestEmbedSubresources_RejectsNonObject(t *testing.T) {
	for _, body := range []string{`null`, `[]`} {
		_, err := embedSubresources(gitLabResponse{body: []byte(body)}, nil, nil)
		assert.Equal(t, brokerv1.Reason_DEPENDENCY_UNAVAILABLE, brokererrors.GetReason(err), body)
	}
}

func TestReadGitLabResponse_ChecksSizeAndSyntax(t *testing.T) {
	const maxBytes = 5
	readBody := func(body string) (gitLabResponse, error) {
		return readGitLabResponse(&http.Response{
			StatusCode: http.StatusOK,
			Header:     http.Header{"X-Next-Page": {"2"}},
			Body:       io.NopCloser(strings.NewReader(body)),
		}, maxBytes)
	}
	response, err := readBody(`[123]`)
	require.NoError(t, err)
	assert.Equal(t, gitLabResponse{body: []byte(`[123]`), nextPage: "2"}, response)

	_, err = readBody(`[1234]`)
	assert.ErrorContains(t, err, "ask for a smaller page")
	_, err = readBody(`<p>`)
	assert.Equal(t, brokerv1.Reason_DEPENDENCY_UNAVAILABLE, brokererrors.GetReason(err))
}
