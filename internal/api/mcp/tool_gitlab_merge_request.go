package mcp

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"

	protocol "github.com/mark3labs/mcp-go/mcp"

	"example.com/broker/internal/access"
	"example.com/broker/internal/gateway/gitlabproxy"
	"example.com/broker/internal/platform/gitlab"
	"example.com/broker/internal/platform/pagination"
)

// mergeRequestIncludes lists the values of the argument include.
var mergeRequestIncludes = []string{"diffs", "commits", "notes", "pipelines", "discussions", "approvals", "conflicts"}

var getMergeRequestTool = &servedTool{
	action:         access.ActionUseTools,
	defersApproval: true,
	handle:         getMergeRequest,
	spec: newToolSpec(
		"get_merge_request",
		"Get merge request",
		readAnnotation,
		"Returns a merge request of the session's project. Send url or merge_request_iid.",
		protocol.WithString("url", protocol.Description("The merge request's URL.")),
		protocol.WithString("project_id", sessionProjectDescription),
		protocol.WithInteger("merge_request_iid", mergeRequestIIDDescription),
		protocol.WithArray("include", protocol.WithStringEnumItems(mergeRequestIncludes),
			protocol.Description("Related data to include. conflicts returns only has_conflicts.")),
		protocol.WithString("detail", protocol.Description("Ignored: diffs are always returned in full.")),
		protocol.WithInteger("notes_first", protocol.Min(1), protocol.Max(pagination.MaxSize),
			protocol.Description("Page size of the included list. Defaults to 20.")),
		protocol.WithString(
			"notes_after",
			protocol.Description("The endCursor of the previous page of the included list."),
		),
	),
}

func getMergeRequest(ctx context.Context, call *toolCall) (*protocol.CallToolResult, error) {
	args := call.args
	// "conflicts" is not a subresource: the merge request itself has the field has_conflicts.
	subresources := slices.DeleteFunc(args.readEnumList("include", mergeRequestIncludes), func(name string) bool {
		return name == "conflicts"
	})
	pageSize := cmp.Or(args.readPositiveInteger("notes_first"), pagination.DefaultSize)
	pageQuery := url.Values{
		"per_page": {strconv.FormatInt(pageSize, 10)},
		"page":     {cmp.Or(args.readString("notes_after"), "1")},
	}
	mergeRequest := args.readNoteable(call.config.GitLabProxy.GetGitLabURL(), gitlabproxy.MergeRequest)
	client, err := call.newGitLabClient(mergeRequest.project)
	if err != nil {
		return nil, err
	}
	gitLabCalls, err := buildMergeRequestCalls(client, mergeRequest.iid, subresources, pageQuery)
	if err != nil {
		return nil, err
	}
	responses, err := call.sendGitLabCalls(ctx, client, gitLabCalls...)
	if err != nil {
		return nil, err
	}
	fields, err := embedSubresources(responses[0], subresources, responses[1:])
	if err != nil {
		return nil, err
	}
	return newJSONResult(fields)
}

// buildMergeRequestCalls returns the call that reads the merge request iid, followed by one call with pageQuery for
// each of subresources.
func buildMergeRequestCalls(
	client *gitlabproxy.SessionClient, iid int64, subresources []string, pageQuery url.Values,
) ([]*gitlabproxy.Call, error) {
	path := []string{string(gitlabproxy.MergeRequest), strconv.FormatInt(iid, 10)}
	mergeRequestCall, err := client.BuildReadCall(path, nil)
	if err != nil {
		return nil, err
	}
	calls := []*gitlabproxy.Call{mergeRequestCall}
	for _, subresource := range subresources {
		subresourceCall, err := client.BuildReadCall(slices.Concat(path, []string{subresource}), pageQuery)
		if err != nil {
			return nil, err
		}
		calls = append(calls, subresourceCall)
	}
	return calls, nil
}

// embedSubresources returns the fields of mergeRequest, and adds responses[i] as the field names[i]. Every subresource
// except "approvals" is a paginated list.
func embedSubresources(
	mergeRequest gitLabResponse, names []string, responses []gitLabResponse,
) (map[string]json.RawMessage, error) {
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(mergeRequest.body, &fields); err != nil {
		return nil, gitlab.NewUnavailableError(fmt.Errorf("decode merge request: %w", err))
	}
	if fields == nil {
		return nil, gitlab.NewUnavailableError(errors.New("decode merge request: expected a JSON object, got null"))
	}
	for i, name := range names {
		if name == "approvals" {
			fields[name] = responses[i].body
			continue
		}
		encoded, err := json.Marshal(responses[i].toListResult())
		if err != nil {
			return nil, fmt.Errorf("encode %s of merge request: %w", name, err)
		}
		fields[name] = encoded
	}
	return fields, nil
}
