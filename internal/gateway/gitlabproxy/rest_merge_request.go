package gitlabproxy

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"example.com/broker/internal/access"
	brokererrors "example.com/broker/internal/errors"
	"example.com/broker/internal/platform/gitlab"
	"example.com/broker/internal/session"
	"example.com/broker/internal/tool"
)

// mergeRequestParams is the body of a request that creates or updates a merge request.
type mergeRequestParams struct {
	SourceBranch string `json:"source_branch,omitempty"`
	TargetBranch string `json:"target_branch,omitempty"`
	Title        string `json:"title,omitempty"`
	// Description is nil in an update that leaves the description unchanged.
	Description *string `json:"description,omitempty"`
}

// mergeRequestResponse holds the fields that the proxy reads from GitLab's representation of a merge request.
type mergeRequestResponse struct {
	Title           string `json:"title"`
	WebURL          string `json:"web_url"`
	SourceBranch    string `json:"source_branch"`
	SourceProjectID int64  `json:"source_project_id"`
	Author          struct {
		ID int64 `json:"id"`
	} `json:"author"`
}

// buildCreateMergeRequestCall validates params, whose source branch must belong to the session, and returns the call
// that creates the merge request.
func (s *SessionClient) buildCreateMergeRequestCall(params mergeRequestParams) (*Call, error) {
	if err := s.checkBranchName(params.SourceBranch); err != nil {
		return nil, err
	}
	if params.Description == nil {
		params.Description = new("") // every new merge request gets the attribution
	}
	call, err := s.buildMergeRequestCall(http.MethodPost, []string{"merge_requests"}, params, createMergeRequestTools)
	if err != nil {
		return nil, err
	}
	call.auditDetail += " from " + params.SourceBranch
	return call, nil
}

// buildUpdateMergeRequestCall returns the call that sets the title and the description of the merge request iid. An
// empty title or a nil description is left unchanged. It queries GitLab to verify that the session opened iid.
func (s *SessionClient) buildUpdateMergeRequestCall(
	ctx context.Context, iid int64, title string, description *string,
) (*Call, error) {
	segments := []string{"merge_requests", strconv.FormatInt(iid, 10)}
	params := mergeRequestParams{Title: title, Description: description}
	call, err := s.buildMergeRequestCall(http.MethodPut, segments, params, updateMergeRequestTools)
	if err != nil {
		return nil, err
	}
	// The role and a "deny" rule are checked before the lookup. An approval is requested only after it.
	if err := s.checkPermissions(ctx, nil, call); err != nil {
		return nil, err
	}
	if err := s.checkMergeRequestOwnership(ctx, segments); err != nil {
		return nil, err
	}
	return call, nil
}

// checkMergeRequestOwnership fetches the merge request at the path segments, and refuses it unless the session opened
// it.
func (s *SessionClient) checkMergeRequestOwnership(ctx context.Context, segments []string) error {
	request := gitlab.Request{Kind: "GET merge_requests/#", Path: s.formatRESTPath(segments), Token: s.accountToken}
	mergeRequest, found, err := s.config.GitLab.Find[mergeRequestResponse](ctx, request)
	if gitlab.AsStatusError(err).Status == http.StatusUnauthorized {
		return s.newTokenRejectedError()
	}
	if err != nil {
		return err
	}
	if !found || !s.isOpenedBySession(mergeRequest) {
		return brokererrors.NewForbiddenRequest("change a merge request that it did not open")
	}
	return nil
}

// isOpenedBySession reports whether the session's service account opened mergeRequest from a branch of the session.
func (s *SessionClient) isOpenedBySession(mergeRequest mergeRequestResponse) bool {
	return mergeRequest.Author.ID == s.grant.GetServiceAccount().ID &&
		mergeRequest.SourceProjectID == s.grant.GetProject().ID &&
		s.isSessionBranch(mergeRequest.SourceBranch)
}

// buildMergeRequestCall returns the call that sends params to the path segments. It refuses a quick action in the
// description, masks the session token, and adds the attribution.
func (s *SessionClient) buildMergeRequestCall(
	method string, segments []string, params mergeRequestParams, tools tool.Call,
) (*Call, error) {
	params.Title = s.caller.MaskToken(params.Title)
	if params.Description != nil {
		if err := checkNoQuickAction(*params.Description); err != nil {
			return nil, err
		}
		params.Description = new(s.addAttribution(s.caller.MaskToken(*params.Description)))
	}
	return s.newWriteCall(restWrite[mergeRequestParams]{
		method:            method,
		segments:          segments,
		body:              params,
		tools:             tools,
		minLevel:          access.Developer,
		transformResponse: extractMergeRequestArtifact,
	}), nil
}

// addAttribution returns description with a first line that names the session and its owner, because GitLab shows the
// service account as the author. The line comes first, so that no markup in description can hide it.
func (s *SessionClient) addAttribution(description string) string {
	sessionID := s.caller.Job.SessionID
	attribution := fmt.Sprintf("Requested by @%s, in [Duo session %d](%s).",
		s.grant.GetOwner().Username, sessionID, session.FormatWebURL(s.config.PublicURL, sessionID))
	if strings.HasPrefix(description, attribution+"\n") {
		return description
	}
	return strings.TrimSpace(attribution + "\n\n" + description)
}

// extractMergeRequestArtifact returns body unchanged, with the artifact of the merge request that it describes.
func extractMergeRequestArtifact(body []byte) (transformedResponse, error) {
	var mergeRequest mergeRequestResponse
	if err := json.Unmarshal(body, &mergeRequest); err != nil {
		return transformedResponse{}, fmt.Errorf("decode the merge request in the response: %w", err)
	}
	if !strings.HasPrefix(mergeRequest.WebURL, "http") {
		return transformedResponse{}, errors.New(`the merge request in the response has no HTTP URL in "web_url"`)
	}
	artifact := &session.Artifact{Kind: "merge_request", Title: mergeRequest.Title, URL: mergeRequest.WebURL}
	return transformedResponse{body: body, artifact: artifact}, nil
}
