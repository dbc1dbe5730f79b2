package orbit

import (
	"context"
	"encoding/json"
	"errors"

	"example.com/broker/internal/access"
	orbitv1 "example.com/broker/internal/gateway/orbit/gen/orbit/v1"
	"example.com/broker/internal/platform/telemetry"
	"example.com/broker/internal/platform/text"
)

// Result is the output of a command. It is never truncated.
type Result struct {
	Text string
	// WithheldTypes lists, in sorted order, the resource types whose permissions the broker cannot check. Rows that
	// contain such a resource are omitted from Text.
	WithheldTypes []string
}

// ExecuteCommand executes command, which must come from a CommandList, with arguments for subject. checkPermission is
// called only for QueryCommand.
//
// The error is a *CommandError if Orbit rejects the call, the error of checkPermission if that fails, and otherwise a
// refusal: INVALID_ARGUMENT if arguments violates the command's schema, or DEPENDENCY_UNAVAILABLE.
func (c *Client) ExecuteCommand(
	ctx context.Context, subject Subject, command *Command, arguments json.RawMessage, checkPermission PermissionCheck,
) (Result, error) {
	parsedArguments, err := command.schema.parseArguments(arguments)
	if err != nil {
		return Result{}, err
	}
	defer telemetry.StartClientSpan(ctx, "Orbit").End()
	var result Result
	if command.Name == QueryCommand {
		result, err = c.executeQuery(ctx, subject, parsedArguments, checkPermission)
	} else {
		result.Text, err = c.invokeCommand(ctx, subject, command.Name, parsedArguments)
	}
	if err != nil {
		return Result{}, err
	}
	if !text.FitsInJSONString(result.Text, access.MaxMCPResultBytes) {
		return Result{}, newResultTooLargeError()
	}
	return result, nil
}

// invokeCommand executes the command with the given name as a unary RPC, and returns its text or JSON result.
func (c *Client) invokeCommand(
	ctx context.Context, subject Subject, name string, arguments commandArguments,
) (string, error) {
	encodedArguments, err := json.Marshal(arguments)
	if err != nil {
		return "", err
	}
	request := &orbitv1.InvokeAgentCommandRequest{CommandName: name, ParametersJson: string(encodedArguments)}
	response, err := c.callUnary(ctx, subject, c.service.InvokeAgentCommand, request)
	if err != nil {
		return "", classifyRPCError(err)
	}
	if formatted, ok := response.GetContent().(*orbitv1.InvokeAgentCommandResponse_FormattedText); ok {
		return formatted.FormattedText, nil
	}
	if !json.Valid([]byte(response.GetResultJson())) {
		return "", newUnavailableError(errors.New("the command response has neither formatted_text nor valid result_json"))
	}
	return response.GetResultJson(), nil
}
