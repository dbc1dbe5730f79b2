package brokertest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/require"
)

const mcpPath = "/api/v4/mcp"

// MCPClient is a client session of the official MCP SDK.
type MCPClient struct {
	*mcp.ClientSession
	t *testing.T
}

// ConnectMCP connects to the broker's MCP endpoint with token. headers alternates names and values.
func (b *Broker) ConnectMCP(token string, headers ...string) MCPClient {
	b.T.Helper()
	return ConnectMCP(b.T, b.URL+mcpPath, append(headers, "Authorization", "Bearer "+token)...)
}

// ConnectMCP connects to the MCP endpoint at url. headers alternates names and values.
func ConnectMCP(t *testing.T, url string, headers ...string) MCPClient {
	t.Helper()
	httpClient := &http.Client{Transport: HeaderTransport(headers)}
	transport := &mcp.StreamableClientTransport{Endpoint: url, HTTPClient: httpClient}
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), transport, nil)
	require.NoError(t, err)
	t.Cleanup(func() { _ = session.Close() })
	return MCPClient{ClientSession: session, t: t}
}

// ToolResult is the result of a tool call. It has the union of the fields of the session tools' structured content.
type ToolResult struct {
	// Text is the first content block.
	Text string `json:"-"`
	// StructuredJSON is the structured content, from which the fields after IsError are decoded.
	StructuredJSON string `json:"-"`
	IsError        bool   `json:"-"`

	Error struct {
		Reason, Message, Type string
		Also                  []string
		FixedBy               string `json:"fixed_by"`
		RetryAfterSeconds     int    `json:"retry_after_seconds"`
	}
	WorkflowID     int64 `json:"workflow_id"`
	Status, Answer string
	Pending        struct {
		ID        int64
		Tool      string
		Arguments json.RawMessage
	}
	Items []struct {
		Name    string
		Reasons []string
	}
	Sessions []struct {
		ID   int64
		Goal string
	}
	PageInfo struct {
		HasNextPage bool
		EndCursor   string
	}
}

// JoinReasons returns all reasons of a refusal, separated by spaces, or "" if the call succeeded.
func (r ToolResult) JoinReasons() string {
	return strings.TrimSpace(r.Error.Reason + " " + strings.Join(r.Error.Also, " "))
}

// Call calls tool with the JSON arguments, and asserts that the result's text has no unexpanded placeholder.
func (c MCPClient) Call(tool, arguments string) ToolResult {
	c.t.Helper()
	response, err := c.CallTool(c.t.Context(), &mcp.CallToolParams{Name: tool, Arguments: json.RawMessage(arguments)})
	require.NoError(c.t, err)
	structured, err := json.Marshal(response.StructuredContent)
	require.NoError(c.t, err)
	result := ToolResult{
		Text:           response.Content[0].(*mcp.TextContent).Text,
		StructuredJSON: string(structured),
		IsError:        response.IsError,
	}
	_ = json.Unmarshal(structured, &result) // The result of a tool that is not a session tool can have another shape.
	require.NotContains(c.t, result.Text, "${")
	return result
}

// ListToolNames returns the names in the response to tools/list.
func (c MCPClient) ListToolNames() []string {
	c.t.Helper()
	response, err := c.ListTools(c.t.Context(), nil)
	require.NoError(c.t, err)
	var names []string
	for _, tool := range response.Tools {
		names = append(names, tool.Name)
	}
	return names
}

// PostMCP posts the JSON-RPC message with token as curl would: without a handshake, and with the content type of a
// form. headers alternates names and values.
func (b *Broker) PostMCP(token, message string, headers ...string) Response {
	b.T.Helper()
	headers = append([]string{"Private-Token", token, "Content-Type", formContentType}, headers...)
	return b.SendRequest(http.MethodPost, mcpPath, message, headers...)
}

// BuildToolCall returns a JSON-RPC request that calls tool with the JSON arguments.
func BuildToolCall(tool, arguments string) string {
	const format = `{"jsonrpc": "2.0", "id": 0, "method": "tools/call", "params": {"name": "%s", "arguments": %s}}`
	return fmt.Sprintf(format, tool, arguments)
}

// BuildWorkflowArguments returns the JSON arguments of a tool that takes sessionID as its workflow_id. extraFields is
// empty, or has more object members and starts with a comma.
func BuildWorkflowArguments(sessionID int64, extraFields string) string {
	return fmt.Sprintf(`{"workflow_id": %d%s}`, sessionID, extraFields)
}
