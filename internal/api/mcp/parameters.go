package mcp

import (
	"fmt"
	"strings"

	protocol "github.com/mark3labs/mcp-go/mcp"

	"example.com/broker/internal/directory"
	"example.com/broker/internal/platform/pagination"
)

// The parameters that several tools share.
var (
	projectIDDescription = protocol.Description("The project's numeric id or full path, such as acme/web/shop.")
	projectURLParameter  = protocol.WithString("url", protocol.Description("The project's URL, instead of project_id."))
	workflowIDParameter  = protocol.WithInteger("workflow_id", protocol.Required(),
		protocol.Description("The session's id."))
	pageSizeParameter = protocol.WithInteger("first", protocol.Min(1), protocol.Max(pagination.MaxSize),
		protocol.Description("How many to return. Defaults to 20."))
	pageCursorParameter = protocol.WithString("after", protocol.Description("The endCursor of the previous page."))
)

// readProject returns the project reference in the argument url or project_id. conflictMessage is GitLab's message for
// a call that has both arguments.
func (a *arguments) readProject(conflictMessage string) string {
	projectID := a.readString("project_id")
	if !a.isPresent("url") {
		return projectID
	}
	if projectID != "" {
		a.addViolationMessage(conflictMessage)
	}
	rawURL := a.readString("url")
	a.violations.CheckProjectField("url", rawURL)
	// The directory resolves the forms without a scheme, such as git@example.com:acme/shop.git.
	if _, isProject := directory.ParseProjectURL(rawURL, nil); !isProject && strings.Contains(rawURL, "://") {
		a.violations.Add("url", "does not name a project")
		return ""
	}
	return rawURL
}

// readPageRequest returns the page that the arguments first and after select.
func (a *arguments) readPageRequest() pagination.Request {
	size := a.readInteger("first")
	if size < 0 || size > pagination.MaxSize {
		a.violations.Add("first", fmt.Sprintf("is invalid: it must be from 1 to %d", pagination.MaxSize))
		size = 0
	}
	return pagination.Request{Size: int32(size), Token: a.readString("after")}
}
