package orbit

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"connectrpc.com/connect/v2"

	orbitv1 "example.com/broker/internal/gateway/orbit/gen/orbit/v1"
	"example.com/broker/internal/gateway/orbit/gen/orbit/v1/orbitv1connect"
	"example.com/broker/internal/platform/text"
)

const (
	// maxStreamMessages ends a stream that never sends a result. Orbit normally sends at most two messages.
	maxStreamMessages = 10
	// streamCloseTimeout limits the wait for Orbit to end a stream after the result.
	streamCloseTimeout = 250 * time.Millisecond
)

// rowQueryTypes are the query types that only return rows. Any other type may aggregate rows that it does not return,
// which bypasses the redaction.
var rowQueryTypes = []string{"traversal", "path_finding", "neighbors"}

type queryStream = orbitv1connect.OrbitServiceExecuteQueryClientStream

// rawQueryResult is the envelope in which GitLab returns a result in the format "raw".
type rawQueryResult struct {
	Result    json.RawMessage `json:"result"`
	QueryType string          `json:"query_type"`
	RowCount  int32           `json:"row_count"`
}

// executeQuery executes QueryCommand with arguments for subject, and redacts its rows with checkPermission.
func (c *Client) executeQuery(
	ctx context.Context, subject Subject, arguments commandArguments, checkPermission PermissionCheck,
) (Result, error) {
	if err := c.checkAggregationScope(subject, arguments); err != nil {
		return Result{}, err
	}
	request, err := newQueryRequest(arguments)
	if err != nil {
		return Result{}, err
	}

	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	streamCtx, err := c.newRPCContext(ctx, subject)
	if err != nil {
		return Result{}, err
	}
	stream, err := c.service.ExecuteQuery(streamCtx)
	if err != nil {
		return Result{}, classifyRPCError(err)
	}
	// net/http does not react to the cancellation of ctx while the request side of the stream is open.
	context.AfterFunc(ctx, func() { _ = stream.CloseSend() })

	result, err := runQueryStream(ctx, stream, request, checkPermission)
	if err != nil {
		cancel()
	} else {
		// Reading the final status makes Orbit record the query as completed instead of canceled.
		closeTimer := time.AfterFunc(streamCloseTimeout, cancel)
		defer closeTimer.Stop()
		_ = stream.CloseSend()
		_, _ = stream.Receive()
	}
	_ = stream.Close() // the outcome of the query is already known
	return result, err
}

// checkAggregationScope refuses the query in arguments if it could aggregate data that subject may not read.
func (c *Client) checkAggregationScope(subject Subject, arguments commandArguments) error {
	query, _ := arguments["query"].(map[string]any)
	queryType, _ := query["query_type"].(string)
	if slices.Contains(rowQueryTypes, queryType) {
		return nil
	}
	if subject.FromSession {
		return newAggregationRefusedError(
			"Orbit aggregates over a whole group, and a session may read only its own project",
		)
	}
	if _, isWidened := buildPathClaims(c.config.OrganizationID, subject.Paths); isWidened {
		return newAggregationRefusedError("You belong to too many groups for an aggregation to be restricted to them")
	}
	return nil
}

// newQueryRequest converts the arguments "query" and "format" to the first message of a query stream.
func newQueryRequest(arguments commandArguments) (*orbitv1.ExecuteQueryRequest, error) {
	encodedQuery, err := json.Marshal(arguments["query"])
	if err != nil {
		return nil, err
	}
	format := orbitv1.ResponseFormat_RESPONSE_FORMAT_LLM
	if arguments["format"] == "raw" {
		format = orbitv1.ResponseFormat_RESPONSE_FORMAT_RAW
	}
	return &orbitv1.ExecuteQueryRequest{Query: string(encodedQuery), Format: format}, nil
}

// runQueryStream sends request on stream, and responds to each redaction request until Orbit sends a result or an
// error.
func runQueryStream(
	ctx context.Context, stream queryStream, request *orbitv1.ExecuteQueryRequest, checkPermission PermissionCheck,
) (Result, error) {
	firstMessage := &orbitv1.ExecuteQueryMessage{Content: &orbitv1.ExecuteQueryMessage_Request{Request: request}}
	if err := sendMessage(stream, firstMessage); err != nil {
		return Result{}, err
	}
	var withheldTypes []string
	for range maxStreamMessages {
		message, err := receiveMessage(ctx, stream)
		if err != nil {
			return Result{}, err
		}
		if result := message.GetResult(); result != nil {
			resultText, err := formatQueryResult(result)
			slices.Sort(withheldTypes)
			return Result{Text: resultText, WithheldTypes: slices.Compact(withheldTypes)}, err
		}
		if required := message.GetRedaction().GetRequired(); required != nil {
			unsupportedTypes, err := respondToRedaction(ctx, stream, required, checkPermission)
			if err != nil {
				return Result{}, err
			}
			withheldTypes = append(withheldTypes, unsupportedTypes...)
		}
	}
	return Result{}, newUnavailableError(fmt.Errorf("no result in the first %d stream messages", maxStreamMessages))
}

// respondToRedaction sends the response to required on stream, and returns the resource types that it withheld.
func respondToRedaction(
	ctx context.Context, stream queryStream, required *orbitv1.RedactionRequired, checkPermission PermissionCheck,
) (withheldTypes []string, err error) {
	response, withheldTypes, err := buildRedactionResponse(ctx, required, checkPermission)
	if err != nil {
		return nil, err
	}
	exchange := &orbitv1.RedactionExchange{Content: &orbitv1.RedactionExchange_Response{Response: response}}
	message := &orbitv1.ExecuteQueryMessage{Content: &orbitv1.ExecuteQueryMessage_Redaction{Redaction: exchange}}
	return withheldTypes, sendMessage(stream, message)
}

// sendMessage sends message on stream. It ignores io.EOF, which means that the stream has ended and that the next
// Receive returns the cause.
func sendMessage(stream queryStream, message *orbitv1.ExecuteQueryMessage) error {
	if err := stream.Send(message); err != nil && !errors.Is(err, io.EOF) {
		return classifyRPCError(err)
	}
	return nil
}

// receiveMessage returns the next message of stream. It converts an error message, and the end of the stream, to an
// error.
func receiveMessage(ctx context.Context, stream queryStream) (*orbitv1.ExecuteQueryMessage, error) {
	message, err := stream.Receive()
	endedWithStatusOK := errors.Is(err, io.EOF) && connect.CodeOf(err) == connect.CodeUnknown
	switch {
	case ctx.Err() != nil:
		return nil, newUnavailableError(ctx.Err())
	case endedWithStatusOK:
		return nil, newNoResultError()
	case err != nil:
		return nil, classifyRPCError(err)
	case message.GetError() != nil:
		return nil, newReportedError(message.GetError().GetCode(), message.GetError().GetMessage())
	}
	return message, nil
}

// formatQueryResult returns the formatted text of result unchanged, or else its JSON in a rawQueryResult.
func formatQueryResult(result *orbitv1.ExecuteQueryResult) (string, error) {
	if formatted, ok := result.GetContent().(*orbitv1.ExecuteQueryResult_FormattedText); ok {
		return formatted.FormattedText, nil
	}
	encoded, err := text.FormatJSON(rawQueryResult{
		Result:    json.RawMessage(result.GetResultJson()),
		QueryType: result.GetMetadata().GetQueryType(),
		RowCount:  result.GetMetadata().GetRowCount(),
	})
	if err != nil {
		return "", newUnavailableError(
			fmt.Errorf("the query result has neither formatted_text nor valid result_json: %w", err))
	}
	return encoded, nil
}
