package mcp

import (
	"context"

	protocol "github.com/mark3labs/mcp-go/mcp"

	"example.com/broker/internal/access"
	"example.com/broker/internal/tool"
)

// servedTool is the MCP specification of a tool, and the handler of its calls.
type servedTool struct {
	spec protocol.Tool
	// action is authorized before handle is called.
	action *access.Action
	// defersApproval is set if handle applies an "ask" rule itself, after it has validated the call. The owner is then
	// never asked to approve a call that would be refused anyway.
	defersApproval bool
	handle         func(context.Context, *toolCall) (*protocol.CallToolResult, error)
}

// builtInTools holds every tool except Orbit's commands.
var builtInTools = indexToolsByName(
	startSessionTool,
	getSessionTool,
	getSessionLogTool,
	listSessionsTool,
	sendInputTool,
	cancelSessionTool,
	listFlowsTool,
	searchTool,
	getIssueTool,
	getMergeRequestTool,
	saveNoteTool,
)

func indexToolsByName(tools ...*servedTool) map[tool.ServedName]*servedTool {
	toolsByName := make(map[tool.ServedName]*servedTool, len(tools))
	for _, served := range tools {
		toolsByName[tool.ServedName(served.spec.Name)] = served
	}
	return toolsByName
}

// These annotations omit readOnlyHint, which listTools copies from the catalog.
var (
	// readAnnotation describes a tool without side effects.
	readAnnotation = protocol.ToolAnnotation{IdempotentHint: new(true), OpenWorldHint: new(false)}
	// writeAnnotation describes a tool with arbitrary side effects, such as one that starts or resumes an agent.
	writeAnnotation = protocol.ToolAnnotation{
		DestructiveHint: new(true), IdempotentHint: new(false), OpenWorldHint: new(true),
	}
)

// newToolSpec returns the specification of a tool whose input schema has only the given parameters. Each parameter must
// have a single type and no nested object, because some clients reject any other schema.
func newToolSpec(
	name, title string, annotation protocol.ToolAnnotation, description string, parameters ...protocol.ToolOption,
) protocol.Tool {
	annotation.Title = title
	return protocol.NewTool(name, append(parameters,
		protocol.WithDescription(description),
		protocol.WithToolAnnotation(annotation),
		protocol.WithSchemaAdditionalProperties(false),
	)...)
}
