package mcp

import (
	"context"
	"strconv"

	protocol "github.com/mark3labs/mcp-go/mcp"

	"example.com/broker/internal/access"
)

var getIssueTool = &servedTool{
	action:         access.ActionUseTools,
	defersApproval: true,
	handle:         getIssue,
	spec: newToolSpec("get_issue", "Get issue", readAnnotation,
		"Returns an issue of the session's project.",
		protocol.WithString("id", sessionProjectDescription),
		protocol.WithInteger("issue_iid", protocol.Required(), issueIIDDescription),
	),
}

func getIssue(ctx context.Context, call *toolCall) (*protocol.CallToolResult, error) {
	args := call.args
	iid := args.readPositiveInteger("issue_iid")
	// decodeArguments has already added this violation if the argument is absent.
	if iid == 0 && args.isPresent("issue_iid") {
		args.violations.Add("issue_iid", "is missing")
	}
	client, err := call.newGitLabClient(args.readString("id"))
	if err != nil {
		return nil, err
	}
	gitLabCall, err := client.BuildReadCall([]string{"issues", strconv.FormatInt(iid, 10)}, nil)
	if err != nil {
		return nil, err
	}
	responses, err := call.sendGitLabCalls(ctx, client, gitLabCall)
	if err != nil {
		return nil, err
	}
	return newJSONResult(responses[0].body)
}
