package mcp

import (
	"context"
	"strings"

	protocol "github.com/mark3labs/mcp-go/mcp"

	"example.com/broker/internal/access"
	"example.com/broker/internal/gateway/orbit"
	"example.com/broker/internal/platform/text"
)

const maxWithheldTypesCharacters = 1000

// newOrbitTool returns a tool that executes command, with the name, description and schema that Orbit supplied.
func newOrbitTool(command *orbit.Command) *servedTool {
	action, annotation := access.ActionUseMCP, readAnnotation
	if !command.ReadOnly {
		action, annotation = access.ActionUseWritingTool, writeAnnotation
	}
	spec := protocol.NewToolWithRawSchema(command.Name, command.Description, command.Schema)
	spec.Annotations = annotation
	return &servedTool{
		spec:           spec,
		action:         action,
		defersApproval: true,
		handle: func(ctx context.Context, call *toolCall) (*protocol.CallToolResult, error) {
			return executeOrbitCommand(ctx, call, command)
		},
	}
}

func executeOrbitCommand(
	ctx context.Context, call *toolCall, command *orbit.Command,
) (*protocol.CallToolResult, error) {
	if err := call.args.violations.ToError(); err != nil {
		return nil, err
	}
	client, err := call.config.Orbit.AuthorizeCaller(ctx, call.caller)
	if err != nil {
		return nil, err
	}
	if err := client.AuthorizeCommand(command); err != nil {
		return nil, err
	}
	if err := call.enforceAllRules(ctx); err != nil {
		return nil, err
	}
	result, err := client.ExecuteCommand(ctx, command, []byte(call.args.formatCanonicalJSON()))
	if err != nil {
		return nil, err
	}
	// The warning is in the same content block as the rows, because some clients pass only the first block to the model.
	return protocol.NewToolResultText(result.Text + formatWithheldWarning(result.WithheldTypes)), nil
}

// formatWithheldWarning returns a paragraph that names withheldTypes, or "" if there are none.
func formatWithheldWarning(withheldTypes []string) string {
	if len(withheldTypes) == 0 {
		return ""
	}
	return "\n\nRows may be missing: the broker cannot check who may read these types, " +
		"so it withheld every row that holds one: " +
		text.Truncate(strings.Join(withheldTypes, ", "), maxWithheldTypesCharacters) + "."
}
