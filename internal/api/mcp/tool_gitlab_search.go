package mcp

import (
	"context"
	"maps"
	"net/url"
	"slices"
	"strconv"

	protocol "github.com/mark3labs/mcp-go/mcp"

	"example.com/broker/internal/access"
	brokererrors "example.com/broker/internal/errors"
	"example.com/broker/internal/gateway/gitlabproxy"
	"example.com/broker/internal/platform/pagination"
)

var searchScopeNames = slices.Sorted(maps.Keys(gitlabproxy.SearchScopes))

var searchTool = &servedTool{
	action:         access.ActionUseTools,
	defersApproval: true,
	handle:         searchProject,
	spec: newToolSpec("search", "Search", readAnnotation,
		"Searches the session's project for issues, merge requests, code, commits or notes.",
		protocol.WithString("scope", protocol.Required(), protocol.Enum(searchScopeNames...),
			protocol.Description("What to search; blobs is code.")),
		protocol.WithString("search", protocol.Required(), protocol.Description("The search terms.")),
		protocol.WithString("project_id", sessionProjectDescription),
		protocol.WithString("group_id", protocol.Description("Not available: a session is limited to its project.")),
		protocol.WithString("state", protocol.Description("For issues and merge requests, such as opened.")),
		protocol.WithBoolean("confidential", protocol.Description("For issues: only confidential ones, or only others.")),
		protocol.WithString("order_by", protocol.Description("created_at, instead of relevance.")),
		protocol.WithString("sort", protocol.Description("asc or desc.")),
		protocol.WithInteger("page", protocol.Min(1), protocol.Description("Defaults to 1.")),
		protocol.WithInteger("per_page", protocol.Min(1), protocol.Max(pagination.MaxSize),
			protocol.Description("Defaults to 20.")),
	),
}

func searchProject(ctx context.Context, call *toolCall) (*protocol.CallToolResult, error) {
	query := readSearchQuery(call.args)
	client, err := call.newGitLabClient(call.args.readString("project_id"))
	if err != nil {
		return nil, err
	}
	if call.args.isPresent("group_id") {
		return nil, brokererrors.NewForbiddenRequest("search a group: leave group_id out to search its own project")
	}
	gitLabCall, err := client.BuildReadCall([]string{"search"}, query)
	if err != nil {
		return nil, err
	}
	responses, err := call.sendGitLabCalls(ctx, client, gitLabCall)
	if err != nil {
		return nil, err
	}
	return newJSONResult(responses[0].toListResult())
}

// readSearchQuery converts args to the query of GitLab's search API, without the absent arguments.
func readSearchQuery(args *arguments) url.Values {
	query := url.Values{}
	if scope := args.readEnum("scope", searchScopeNames); scope != "" {
		query.Set("scope", scope)
	}
	for _, name := range []string{"search", "state", "order_by", "sort"} {
		if value := args.readString(name); value != "" {
			query.Set(name, value)
		}
	}
	for _, name := range []string{"page", "per_page"} {
		if number := args.readPositiveInteger(name); number > 0 {
			query.Set(name, strconv.FormatInt(number, 10))
		}
	}
	if confidential := args.readOptionalBool("confidential"); confidential != nil {
		query.Set("confidential", strconv.FormatBool(*confidential))
	}
	return query
}
