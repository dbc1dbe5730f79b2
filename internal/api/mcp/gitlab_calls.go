package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	protocol "github.com/mark3labs/mcp-go/mcp"

	"example.com/broker/internal/directory"
	brokererrors "example.com/broker/internal/errors"
	"example.com/broker/internal/gateway/gitlabproxy"
	"example.com/broker/internal/platform/gitlab"
)

// maxGitLabResponseBytes limits the total size of GitLab's responses to one tool call. A result contains them twice, as
// text and as structured content, and must stay within the size that a session's client can read.
const maxGitLabResponseBytes = 1 << 20

// The descriptions of parameters that the GitLab tools share.
var (
	sessionProjectDescription = protocol.Description(
		"The session's own project, by id or full path. It may be left out.")
	mergeRequestIIDDescription = protocol.Description("The merge request's number in the project.")
	issueIIDDescription        = protocol.Description("The issue's number in the project.")
)

// noteableRef identifies a merge request or an issue.
type noteableRef struct {
	// project is empty if the call does not name one.
	project      string
	noteableType gitlabproxy.NoteableType
	iid          int64
}

// readNoteable returns the merge request or issue that the argument url, merge_request_iid or work_item_iid identifies.
// A URL must be below gitLabURL, and must identify one of allowedTypes.
func (a *arguments) readNoteable(gitLabURL *url.URL, allowedTypes ...gitlabproxy.NoteableType) noteableRef {
	project := a.readString("project_id")
	mergeRequestIID := a.readPositiveInteger("merge_request_iid")
	workItemIID := a.readPositiveInteger("work_item_iid")
	if brokererrors.CountTrue(a.isPresent("url"), mergeRequestIID != 0, workItemIID != 0) != 1 {
		a.addViolationMessage("Provide exactly one of: url, or an iid")
	}
	switch {
	case a.isPresent("url"):
		rawURL := a.readString("url")
		a.violations.CheckProjectField("url", rawURL)
		target := parseNoteableURL(rawURL, gitLabURL)
		if target.iid <= 0 || !slices.Contains(allowedTypes, target.noteableType) {
			a.violations.Add("url", "does not name a resource that this tool accepts, on this GitLab instance")
		}
		return target
	case workItemIID != 0:
		return noteableRef{project: project, noteableType: gitlabproxy.Issue, iid: workItemIID}
	default:
		return noteableRef{project: project, noteableType: gitlabproxy.MergeRequest, iid: mergeRequestIID}
	}
}

// parseNoteableURL parses a URL of the form <gitLabURL>/<project>/-/<type>/<iid>[/...], and treats a work item as an
// issue. If rawURL has another form, the iid of the result is 0.
func parseNoteableURL(rawURL string, gitLabURL *url.URL) noteableRef {
	projectURL, _ := directory.ParseProjectURL(rawURL, gitLabURL)
	typeSegment, remainingPath, _ := strings.Cut(projectURL.ResourcePath, "/")
	iidSegment, _, _ := strings.Cut(remainingPath, "/")
	target := noteableRef{project: projectURL.ProjectPath, noteableType: gitlabproxy.NoteableType(typeSegment)}
	if typeSegment == "work_items" {
		target.noteableType = gitlabproxy.Issue
	}
	target.iid, _ = strconv.ParseInt(iidSegment, 10, 64)
	return target
}

// newGitLabClient returns the proxy client of the calling session. project must be empty or name the session's project.
// It fails if the arguments of c have any violation, so read all of them first.
func (c *toolCall) newGitLabClient(project string) (*gitlabproxy.SessionClient, error) {
	c.args.violations.CheckProject(project)
	if err := c.args.violations.ToError(); err != nil {
		return nil, err
	}
	project, err := c.caller.View.NormalizeProjectReference(project)
	if err != nil {
		return nil, err
	}
	return c.config.GitLabProxy.NewSessionClient(c.caller, project)
}

// gitLabResponse is a successful response of GitLab's REST API.
type gitLabResponse struct {
	body json.RawMessage
	// nextPage is the value of the header X-Next-Page.
	nextPage string
}

// gitLabListResult is one page of a GitLab list.
type gitLabListResult struct {
	Items    json.RawMessage `json:"items"`
	PageInfo pageInfo        `json:"pageInfo"`
}

func (r gitLabResponse) toListResult() gitLabListResult {
	return gitLabListResult{Items: r.body, PageInfo: newPageInfo(r.nextPage)}
}

// sendGitLabCalls sends gitLabCalls in order, and returns one response for each. It authorizes them together, so that
// they need at most one approval.
func (c *toolCall) sendGitLabCalls(
	ctx context.Context, client *gitlabproxy.SessionClient, gitLabCalls ...*gitlabproxy.Call,
) ([]gitLabResponse, error) {
	if err := client.AuthorizeCalls(ctx, c.args.formatCanonicalJSON, gitLabCalls...); err != nil {
		return nil, err
	}
	responses := make([]gitLabResponse, len(gitLabCalls))
	remainingBytes := maxGitLabResponseBytes
	for i, gitLabCall := range gitLabCalls {
		httpResponse, err := client.SendCall(ctx, gitLabCall)
		if err != nil {
			return nil, err
		}
		responses[i], err = readGitLabResponse(httpResponse, remainingBytes)
		_ = httpResponse.Body.Close()
		if err != nil {
			return nil, err
		}
		remainingBytes -= len(responses[i].body)
	}
	return responses, nil
}

// readGitLabResponse reads response. It fails for an error status, and for a body that exceeds maxBytes or is not JSON.
func readGitLabResponse(response *http.Response, maxBytes int) (gitLabResponse, error) {
	if response.StatusCode >= http.StatusBadRequest {
		return gitLabResponse{}, brokererrors.NewUpstreamRefused(gitlab.ReadStatusError(response).Error())
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, int64(maxBytes)+1))
	switch {
	case len(body) > maxBytes:
		return gitLabResponse{}, brokererrors.NewUpstreamRefused(fmt.Sprintf(
			"GitLab's response is larger than the %d bytes that a result can hold, so ask for a smaller page",
			maxGitLabResponseBytes))
	case err != nil:
		return gitLabResponse{}, gitlab.NewUnavailableError(fmt.Errorf("read response body: %w", err))
	case !json.Valid(body):
		return gitLabResponse{}, gitlab.NewUnavailableError(errors.New("response body is not valid JSON"))
	}
	return gitLabResponse{body: body, nextPage: response.Header.Get("X-Next-Page")}, nil
}
