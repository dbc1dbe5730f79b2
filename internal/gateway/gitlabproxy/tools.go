package gitlabproxy

import (
	"maps"
	"slices"

	"example.com/broker/internal/tool"
)

// The tools whose rules apply to each write and git operation. readRoutes lists those of the reads.
var (
	issueNoteTools          = newServedToolCall("save_note", "create_work_item_note", "create_issue_note")
	mergeRequestNoteTools   = newServedToolCall("save_note", "create_merge_request_note")
	createMergeRequestTools = newNativeToolCall("create_merge_request")
	updateMergeRequestTools = newNativeToolCall("update_merge_request")
	fetchTools              = newNativeToolCall("run_git_command")
	pushTools               = newNativeToolCall("run_git_command", "create_commit")
	createBranchTools       = newNativeToolCall("run_git_command", "create_commit", "create_branch")
)

// discussionReplyTool applies, in addition to the note tools, to a note that replies to a discussion.
const discussionReplyTool tool.NativeName = "reply_to_discussion"

// SearchScopes maps each allowed scope of a project search to the native tool that searches only that scope.
var SearchScopes = map[string]tool.NativeName{
	"blobs":          "gitlab_blob_search",
	"commits":        "gitlab_commit_search",
	"issues":         "gitlab_issue_search",
	"merge_requests": "gitlab_merge_request_search",
	"milestones":     "gitlab_milestone_search",
	"notes":          "gitlab_note_search",
	"users":          "gitlab__user_search",
	"wiki_blobs":     "gitlab_wiki_blob_search",
	"work_items":     "gitlab_issue_search",
}

// ListProxiedTools returns the native tools whose rules the proxy enforces. The result is unsorted and has duplicates.
func ListProxiedTools() []tool.NativeName {
	names := slices.Collect(maps.Values(SearchScopes))
	for _, route := range readRoutes {
		names = append(names, route.tools.Natives...)
	}
	for _, tools := range []tool.Call{
		issueNoteTools, mergeRequestNoteTools, createMergeRequestTools, updateMergeRequestTools,
		fetchTools, pushTools, createBranchTools,
	} {
		names = append(names, tools.Natives...)
	}
	return append(names, discussionReplyTool)
}

func newServedToolCall(servedName tool.ServedName, nativeNames ...tool.NativeName) tool.Call {
	return tool.Call{Served: servedName, Natives: nativeNames}
}

func newNativeToolCall(nativeNames ...tool.NativeName) tool.Call {
	return tool.Call{Natives: nativeNames}
}

// addNativeTool returns a copy of tools that also lists name.
func addNativeTool(tools tool.Call, name tool.NativeName) tool.Call {
	tools.Natives = append(slices.Clip(tools.Natives), name)
	return tools
}
