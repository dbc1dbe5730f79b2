package mcp

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	protocol "github.com/mark3labs/mcp-go/mcp"

	"example.com/broker/internal/access"
	"example.com/broker/internal/api/middleware"
	brokererrors "example.com/broker/internal/errors"
	"example.com/broker/internal/platform/text"
)

// newTextResult returns a result with the text content message and the structured content structured. Each must be
// sufficient by itself, because some clients pass only one of them to the model.
func newTextResult[T any](message string, structured T) *protocol.CallToolResult {
	return protocol.NewToolResultStructured(structured, message)
}

var errResultTooLarge = brokererrors.NewUpstreamRefused(fmt.Sprintf(
	"the encoded result is larger than the %d bytes that a client can read, so ask for a smaller page",
	access.MaxMCPResultBytes))

// newJSONResult returns a result whose text content is the JSON encoding of structured. It returns errResultTooLarge if
// both copies together exceed access.MaxMCPResultBytes in the response, where an escape has up to 7 bytes.
func newJSONResult[T any](structured T) (*protocol.CallToolResult, error) {
	encoded, err := json.Marshal(structured)
	if err != nil {
		return nil, err
	}
	resultText := string(encoded)
	if !text.FitsInJSONString(resultText, access.MaxMCPResultBytes-len(encoded)) {
		return nil, errResultTooLarge
	}
	return newTextResult(resultText, json.RawMessage(encoded)), nil
}

// refusalResult is the structured content of a result with isError.
type refusalResult struct {
	Error middleware.RefusalJSON `json:"error"`
}

func newRefusalResult(refusal *brokererrors.Refusal) *protocol.CallToolResult {
	result := newTextResult(refusal.Error(), refusalResult{Error: middleware.NewRefusalJSON(refusal)})
	result.IsError = true
	return result
}

// argumentNamesByField maps the fields that the services name in violations to the tool arguments, where they differ.
var argumentNamesByField = map[string]string{
	"project":   "project_id",
	"requestId": "request_id",
	"sessionId": "workflow_id",
	"pageToken": "after",
	"pendingId": "pending_id",
	"approved":  "human_approval",
	"message":   "human_message",
}

// toToolRefusal converts err to a refusal whose violations name tool arguments instead of RPC fields.
func toToolRefusal(err error) *brokererrors.Refusal {
	refusal := *brokererrors.ToRefusal(err)
	refusal.Violations = slices.Clone(refusal.Violations)
	for i, violation := range refusal.Violations {
		if name, found := argumentNamesByField[violation.Field]; found && !violation.Verbatim {
			refusal.Violations[i].Field = name
		}
	}
	return &refusal
}

// pageInfo is the pagination state in a list result.
type pageInfo struct {
	HasNextPage bool    `json:"hasNextPage"`
	EndCursor   *string `json:"endCursor"`
}

// newPageInfo returns the state of a page. nextCursor is empty for the last page.
func newPageInfo(nextCursor string) pageInfo {
	if nextCursor == "" {
		return pageInfo{}
	}
	return pageInfo{HasNextPage: true, EndCursor: &nextCursor}
}

// formatPreview is text.Truncate in the format of GitLab's result fields: the ellipsis is three periods, which count
// toward maxCharacters.
func formatPreview(value string, maxCharacters int) string {
	const ellipsis = "..."
	if utf8.RuneCountInString(value) <= maxCharacters {
		return value
	}
	return strings.TrimSuffix(text.Truncate(value, maxCharacters-len(ellipsis)), "…") + ellipsis
}
