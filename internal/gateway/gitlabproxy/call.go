package gitlabproxy

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"example.com/broker/internal/access"
	brokererrors "example.com/broker/internal/errors"
	"example.com/broker/internal/platform/gitlab"
	"example.com/broker/internal/platform/text"
	"example.com/broker/internal/session"
	"example.com/broker/internal/tool"
)

const (
	// restWriteTimeout limits a REST write, which ignores the cancellation of the job's request.
	restWriteTimeout = 2 * time.Minute
	// maxBufferedResponseBytes limits a response body that is read into memory for a responseTransformer.
	maxBufferedResponseBytes = 8 << 20
)

// Call is a validated request to GitLab. SendCall sends it once, and only after AuthorizeCalls has accepted it.
type Call struct {
	request gitlab.Request
	// tools are the tools whose rules apply to the call.
	tools    tool.Call
	minLevel access.Level
	// formatForApproval returns the JSON that the owner must approve if the rule is "ask". It is nil for a call that
	// needs no approval.
	formatForApproval func() string
	// auditDetail describes a write in the audit trail. It is empty for a read.
	auditDetail string
	// transformResponse is nil if the response is streamed unchanged. Every REST write sets it.
	transformResponse responseTransformer
	isAuthorized      bool
}

// responseTransformer validates and converts the JSON body of a successful response.
type responseTransformer func(body []byte) (transformedResponse, error)

// transformedResponse is the result of a responseTransformer.
type transformedResponse struct {
	// body is sent to the job.
	body []byte
	// artifact is the resource that the call created or updated, or nil.
	artifact *session.Artifact
}

// restApproval is the representation of a REST call that its owner approves.
type restApproval struct {
	Method string          `json:"method"`
	Path   string          `json:"path"`
	Query  url.Values      `json:"query,omitempty"`
	Body   json.RawMessage `json:"body,omitempty"`
}

// formatApprovalJSON encodes value for an approval. value must contain only strings, booleans and valid JSON, for which
// encoding cannot fail.
func formatApprovalJSON[T any](value T) string {
	encoded, _ := text.FormatJSON(value)
	return encoded
}

// AuthorizeCalls checks calls against the session's role and tool rules, and marks them as authorized if all pass. If a
// rule is "ask", one approval of the JSON from formatForApproval covers them all. If formatForApproval is nil, "ask"
// allows them.
func (s *SessionClient) AuthorizeCalls(ctx context.Context, formatForApproval func() string, calls ...*Call) error {
	if err := s.checkPermissions(ctx, formatForApproval, calls...); err != nil {
		return err
	}
	for _, call := range calls {
		call.isAuthorized = true
	}
	return nil
}

// checkPermissions performs the checks of AuthorizeCalls without marking calls as authorized.
func (s *SessionClient) checkPermissions(ctx context.Context, formatForApproval func() string, calls ...*Call) error {
	toolCall := session.ToolCall{GetArguments: formatForApproval}
	for _, call := range calls {
		if err := s.grant.RequireLevel(call.minLevel); err != nil {
			return err
		}
		toolCall.Uses = append(toolCall.Uses, call.tools)
	}
	return s.config.Tools.AuthorizeToolCall(ctx, s.caller, toolCall)
}

// authorizeAndSend calls AuthorizeCalls and then SendCall for call.
func (s *SessionClient) authorizeAndSend(ctx context.Context, call *Call) (*http.Response, error) {
	if err := s.AuthorizeCalls(ctx, call.formatForApproval, call); err != nil {
		return nil, err
	}
	return s.SendCall(ctx, call)
}

// SendCall sends call, and returns GitLab's response, which is a success or a client error. The caller must close its
// body. A write is added to the audit trail before it is sent.
func (s *SessionClient) SendCall(ctx context.Context, call *Call) (*http.Response, error) {
	if !call.isAuthorized {
		return nil, fmt.Errorf("send the GitLab call %q: it is not authorized, or was already sent", call.request.Kind)
	}
	call.isAuthorized = false
	if call.auditDetail != "" {
		if err := s.config.Tools.RecordGitLabWrite(ctx, s.caller.Job, s.caller.MaskToken(call.auditDetail)); err != nil {
			return nil, err
		}
	}
	if call.transformResponse == nil {
		return s.sendRequest(ctx, call.request)
	}
	return s.sendAndTransform(ctx, call)
}

// sendAndTransform sends call, and returns the response with its body in memory. If the response is a success, it
// applies call.transformResponse and records the resulting artifact.
func (s *SessionClient) sendAndTransform(ctx context.Context, call *Call) (*http.Response, error) {
	if call.request.IsWrite {
		// The resource that a write creates must become an artifact even if the job disconnects.
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), restWriteTimeout)
		defer cancel()
	}
	response, err := s.sendRequest(ctx, call.request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxBufferedResponseBytes))
	if err != nil {
		return nil, call.request.ClassifyError(true, err)
	}
	if response.StatusCode < http.StatusMultipleChoices {
		transformed, err := call.transformResponse(body)
		if err != nil {
			return nil, call.request.ClassifyError(true, err)
		}
		if transformed.artifact != nil {
			s.recordArtifact(ctx, *transformed.artifact)
		}
		body = transformed.body
	}
	buffered := *response
	buffered.Body, buffered.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	return &buffered, nil
}

// recordArtifact adds artifact to the session. It only logs a failure: the resource already exists in GitLab, and an
// error would make the job create it again.
func (s *SessionClient) recordArtifact(ctx context.Context, artifact session.Artifact) {
	artifact.Title = strings.ReplaceAll(artifact.Title, "\x00", "") // Postgres cannot store NUL
	if err := s.config.Tools.AddArtifact(ctx, s.caller.Job, artifact); err != nil {
		s.config.Logger.WarnContext(ctx, "could not record an artifact",
			"session", s.caller.Job.SessionID, "url", artifact.URL, "cause", brokererrors.ToRefusal(err).Unwrap())
	}
}

// sendRequest sends request with the service account's token. It converts a 401 and a redirect to refusals.
func (s *SessionClient) sendRequest(ctx context.Context, request gitlab.Request) (*http.Response, error) {
	if request.IsFileRequest() {
		if err := s.fileReadLimiter.Consume(s.caller.GetLimitKey()); err != nil {
			return nil, err
		}
	}
	request.Token = s.accountToken
	response, err := s.config.GitLab.Send(ctx, request)
	if err != nil {
		return nil, err
	}
	if err := s.checkResponseStatus(response.StatusCode); err != nil {
		_ = response.Body.Close()
		return nil, err
	}
	return response, nil
}

// checkResponseStatus returns a refusal if a response with statusCode must not be forwarded to the job.
func (s *SessionClient) checkResponseStatus(statusCode int) error {
	isRedirect := statusCode >= http.StatusMultipleChoices && statusCode < http.StatusBadRequest
	switch {
	case statusCode == http.StatusUnauthorized:
		return s.newTokenRejectedError()
	case isRedirect:
		return gitlab.NewUnavailableError(
			errors.New("GitLab responded with a redirect, which the broker neither follows nor forwards"))
	}
	return nil
}
