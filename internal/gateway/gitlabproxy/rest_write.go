package gitlabproxy

import (
	"encoding/json"
	"regexp"
	"strings"

	"example.com/broker/internal/access"
	brokererrors "example.com/broker/internal/errors"
	"example.com/broker/internal/platform/gitlab"
	"example.com/broker/internal/tool"
)

// restWrite describes a validated POST or PUT request with a JSON body.
type restWrite[Body any] struct {
	method string
	// segments is the path relative to the project.
	segments          []string
	body              Body
	tools             tool.Call
	minLevel          access.Level
	transformResponse responseTransformer
}

// newWriteCall returns the Call that performs write.
func (s *SessionClient) newWriteCall[Body any](write restWrite[Body]) *Call {
	relativePath := strings.Join(write.segments, "/")
	request := gitlab.Request{
		Method:  write.method,
		Kind:    write.method + " " + string(write.tools.GetConfiguredName()),
		Path:    s.formatRESTPath(write.segments),
		IsWrite: true,
	}
	return &Call{
		request:           request.WithJSONBody(write.body),
		tools:             write.tools,
		minLevel:          write.minLevel,
		auditDetail:       write.method + " " + relativePath,
		transformResponse: write.transformResponse,
		formatForApproval: func() string {
			body := json.RawMessage(formatApprovalJSON(write.body))
			return formatApprovalJSON(restApproval{Method: write.method, Path: relativePath, Body: body})
		},
	}
}

// quickActionPattern matches a line that begins with a slash and a word character, after any whitespace or invisible
// characters. It matches more than GitLab's parser, which depends on the GitLab version and the surrounding Markdown.
var quickActionPattern = regexp.MustCompile(`(?m)^[\s\pZ\pC]*/[\pL\w]`)

// checkNoQuickAction refuses markdown that may contain a quick action, such as /merge, which GitLab would execute as
// the service account.
func checkNoQuickAction(markdown string) error {
	normalized := strings.ReplaceAll(markdown, "\r", "") // GitLab also removes carriage returns before parsing
	if quickActionPattern.MatchString(normalized) {
		return brokererrors.NewForbiddenRequest(
			"send a quick action: no line may begin with / and a word, so put such a path in backticks")
	}
	return nil
}
