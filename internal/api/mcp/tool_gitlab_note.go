package mcp

import (
	"context"
	"errors"
	"strings"

	protocol "github.com/mark3labs/mcp-go/mcp"

	"example.com/broker/internal/access"
	brokererrors "example.com/broker/internal/errors"
	"example.com/broker/internal/gateway/gitlabproxy"
)

var saveNoteTool = &servedTool{
	action:         access.ActionUseTools,
	defersApproval: true,
	handle:         saveNote,
	spec: newToolSpec("save_note", "Save note",
		protocol.ToolAnnotation{DestructiveHint: new(false), IdempotentHint: new(false), OpenWorldHint: new(false)},
		"Comments on a merge request or an issue of the session's project. "+
			"Send one of url, merge_request_iid and work_item_iid.",
		protocol.WithString("body", protocol.Required(),
			protocol.Description("Markdown. No line may begin with / and a word, which would be a quick action.")),
		protocol.WithString("url", protocol.Description("The URL of the merge request or issue.")),
		protocol.WithString("project_id", sessionProjectDescription),
		protocol.WithInteger("merge_request_iid", mergeRequestIIDDescription),
		protocol.WithInteger("work_item_iid", issueIIDDescription),
		protocol.WithBoolean("internal", protocol.Description("Show it only to the project's members.")),
		protocol.WithString("discussion_id", protocol.Description("The discussion to reply in.")),
		protocol.WithString("method", protocol.Description("Only create: a session cannot change a note.")),
		protocol.WithBoolean("resolved", protocol.Description("Not available to a session.")),
	),
}

func saveNote(ctx context.Context, call *toolCall) (*protocol.CallToolResult, error) {
	args := call.args
	note := gitlabproxy.Note{
		Body:       args.readString("body"),
		Internal:   args.readBool("internal"),
		Discussion: stripGlobalIDPrefix(args.readString("discussion_id")),
	}
	resolvesDiscussion := args.readBool("resolved")
	updatesNote := args.isPresent("method") && !strings.HasPrefix(args.readString("method"), "create")
	target := args.readNoteable(call.config.GitLabProxy.GetGitLabURL(), gitlabproxy.MergeRequest, gitlabproxy.Issue)
	note.NoteableType, note.IID = target.noteableType, target.iid

	client, err := call.newGitLabClient(target.project)
	if err != nil {
		return nil, err
	}
	if resolvesDiscussion || updatesNote {
		return nil, brokererrors.NewForbiddenRequest("change a note or resolve a discussion")
	}
	gitLabCall, err := client.BuildNoteCall(note)
	if err != nil {
		return nil, err
	}
	responses, err := call.sendGitLabCalls(ctx, client, gitLabCall)
	if err != nil {
		return nil, err
	}
	result, err := newJSONResult(responses[0].body)
	if errors.Is(err, errResultTooLarge) { // a refusal would make the agent create the note again
		return protocol.NewToolResultText("The note was created. It is too large to repeat in this result."), nil
	}
	return result, err
}

// stripGlobalIDPrefix returns the last path segment of id. GitLab's own tool accepts a global ID, such as
// "gid://gitlab/Discussion/abc", whose last segment is the ID in the REST API.
func stripGlobalIDPrefix(id string) string {
	if _, restID, found := strings.CutLast(id, "/"); found {
		return restID
	}
	return id
}
