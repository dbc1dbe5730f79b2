package gitlabproxy

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"example.com/broker/internal/access"
	brokererrors "example.com/broker/internal/errors"
	"example.com/broker/internal/platform/gitlab"
	"example.com/broker/internal/tool"
)

// readRoute is a GET route that a session may use in its project.
type readRoute struct {
	pattern  routePattern
	minLevel access.Level
	// tools are the tools whose rules apply to the route.
	tools tool.Call
}

// The read routes that need special handling.
const (
	projectRoute routePattern = ""
	searchRoute  routePattern = "search"
	issuesRoute  routePattern = "issues"
)

// readRoutes is the allowlist of GET routes.
var readRoutes = []readRoute{
	{projectRoute, access.Guest, newNativeToolCall("get_project")},
	{searchRoute, access.Reporter, newServedToolCall("search")},

	{issuesRoute, access.Reporter, newNativeToolCall("list_issues", "list_work_items")},
	{"issues/#", access.Reporter, newServedToolCall("get_issue", "get_work_item")},
	{"issues/#/notes", access.Reporter, newNativeToolCall("list_issue_notes", "get_work_item_notes")},
	{"issues/#/discussions", access.Reporter, newNativeToolCall("list_issue_notes", "get_work_item_notes")},

	{"repository/tree", access.Reporter, newNativeToolCall("list_repository_tree")},
	{"repository/files/*", access.Reporter, newNativeToolCall("get_repository_file", "get_repository_files")},
	{"repository/files/*/raw", access.Reporter, newNativeToolCall("get_repository_file", "get_repository_files")},
	{"repository/branches", access.Reporter, newNativeToolCall("list_commits")},
	{"repository/branches/*", access.Reporter, newNativeToolCall("get_commit")},
	{"repository/commits", access.Reporter, newNativeToolCall("list_commits")},
	{"repository/commits/*", access.Reporter, newNativeToolCall("get_commit")},
	{"repository/commits/*/diff", access.Reporter, newNativeToolCall("get_commit_diff")},

	{"merge_requests", access.Reporter, newNativeToolCall("gitlab_merge_request_search")},
	{"merge_requests/#", access.Reporter, newServedToolCall("get_merge_request")},
	{"merge_requests/#/commits", access.Reporter, newServedToolCall("get_merge_request")},
	{"merge_requests/#/pipelines", access.Reporter, newServedToolCall("get_merge_request")},
	{"merge_requests/#/approvals", access.Reporter, newServedToolCall("get_merge_request")},
	{"merge_requests/#/diffs", access.Reporter, newServedToolCall("get_merge_request", "list_merge_request_diffs")},
	{"merge_requests/#/notes", access.Reporter, newServedToolCall("get_merge_request", "list_all_merge_request_notes")},
	{"merge_requests/#/discussions", access.Reporter, newServedToolCall("get_merge_request", "list_mr_discussions")},

	{"pipelines", access.Reporter, newNativeToolCall("get_pipeline_failing_jobs")},
	{"pipelines/#", access.Reporter, newNativeToolCall("get_pipeline_failing_jobs")},
	{"pipelines/#/jobs", access.Reporter, newNativeToolCall("get_pipeline_failing_jobs")},
	{"jobs/#", access.Reporter, newNativeToolCall("get_job_logs")},
	{"jobs/#/trace", access.Reporter, newNativeToolCall("get_job_logs")},
}

// allowedQueryParameters only filter, sort and paginate. None selects a project, a user to impersonate, or a token.
var allowedQueryParameters = strings.Fields(`
	page per_page pagination page_token cursor order_by sort order search in regex scope state status source name
	ref ref_name sha path recursive all first_parent with_stats stats trailers unidiff lfs follow author since until
	iids labels milestone confidential issue_type due_date wip draft view source_branch target_branch username
	author_id author_username assignee_id assignee_username reviewer_id reviewer_username activity_filter
	created_after created_before updated_after updated_before include_retried yaml_errors search_type num_context_lines
	with_labels_details with_merge_status_recheck include_diverged_commits_count include_rebase_in_progress render_html
	license statistics with_custom_attributes`)

// secretProjectFields are the fields of a project that GitLab returns only to a Maintainer or higher.
var secretProjectFields = []string{"runners_token", "import_url", "import_error", "custom_attributes"}

// BuildReadCall validates a GET request in the session's project. segments is the path relative to the project, with
// each segment decoded once.
func (s *SessionClient) BuildReadCall(segments []string, query url.Values) (*Call, error) {
	index := slices.IndexFunc(readRoutes, func(route readRoute) bool { return route.pattern.matchesPath(segments) })
	if index < 0 {
		return nil, newUnknownRouteError(http.MethodGet, segments)
	}
	route := readRoutes[index]
	if err := checkQueryParameters(query); err != nil {
		return nil, err
	}
	tools, err := route.selectTools(query)
	if err != nil {
		return nil, err
	}
	call := &Call{
		request:  gitlab.Request{Kind: "GET " + string(route.pattern), Path: s.formatRESTPath(segments), Query: query},
		tools:    tools,
		minLevel: route.minLevel,
	}
	approval := restApproval{Method: http.MethodGet, Path: strings.Join(segments, "/"), Query: query}
	call.formatForApproval = func() string { return formatApprovalJSON(approval) }
	if route.pattern == projectRoute {
		call.transformResponse = removeProjectSecrets
	}
	return call, nil
}

// checkQueryParameters refuses a parameter of query that is not allowed, or that is repeated without the suffix "[]".
func checkQueryParameters(query url.Values) error {
	for name, values := range query {
		baseName, isArray := strings.CutSuffix(name, "[]")
		if !slices.Contains(allowedQueryParameters, baseName) {
			return brokererrors.NewForbiddenRequest(fmt.Sprintf("send the parameter %.64q", name))
		}
		if len(values) > 1 && !isArray {
			return brokererrors.NewForbiddenRequest(fmt.Sprintf("send the parameter %q more than once", name))
		}
	}
	return nil
}

// selectTools returns the tools whose rules apply to a request to r with query. It refuses an unknown search scope.
func (r readRoute) selectTools(query url.Values) (tool.Call, error) {
	switch {
	case r.pattern == searchRoute:
		scopeTool, isKnown := SearchScopes[query.Get("scope")]
		if !isKnown || query.Has("scope[]") {
			scopes := strings.Join(slices.Sorted(maps.Keys(SearchScopes)), ", ")
			return tool.Call{}, brokererrors.NewForbiddenRequest("search in a scope other than " + scopes)
		}
		return addNativeTool(r.tools, scopeTool), nil
	case r.pattern == issuesRoute && (query.Has("search") || query.Has("search[]")):
		return addNativeTool(r.tools, SearchScopes["issues"]), nil
	}
	return r.tools, nil
}

// removeProjectSecrets removes secretProjectFields from the project in body, because the service account may be a
// Maintainer.
func removeProjectSecrets(body []byte) (transformedResponse, error) {
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(body, &fields); err != nil {
		return transformedResponse{}, fmt.Errorf("decode the project in the response: %w", err)
	}
	for _, name := range secretProjectFields {
		delete(fields, name)
	}
	redactedBody, err := json.Marshal(fields)
	return transformedResponse{body: redactedBody}, err
}
