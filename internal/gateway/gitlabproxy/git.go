package gitlabproxy

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"example.com/broker/internal/access"
	brokererrors "example.com/broker/internal/errors"
	"example.com/broker/internal/platform/gitlab"
)

// The routes of git's smart HTTP protocol, relative to a repository. The last two are also the names of its services.
const (
	infoRefsRoute      = "info/refs"
	uploadPackService  = "git-upload-pack"
	receivePackService = "git-receive-pack"
)

// pushApproval is the representation of a push that its owner approves.
type pushApproval struct {
	Commands []pushCommand `json:"push"`
}

// buildListRefsCall returns the call that lists the refs for service, which is the first request of a fetch or a push.
func (s *SessionClient) buildListRefsCall(service string, clientHeader http.Header) (*Call, error) {
	request := s.newGitRequest(http.MethodGet, infoRefsRoute, clientHeader)
	request.Query = url.Values{"service": {service}}
	switch service {
	case uploadPackService:
		return &Call{request: request, tools: fetchTools, minLevel: access.Reporter}, nil
	case receivePackService:
		return &Call{request: request, tools: pushTools, minLevel: access.Developer}, nil
	}
	return nil, brokererrors.NewForbiddenRequest("use a protocol other than git's smart HTTP")
}

// buildFetchCall returns the call that streams body to git-upload-pack. One fetch makes any number of these calls, so
// an approval could not apply to exactly one: a "deny" rule refuses it, and an "ask" rule allows it.
func (s *SessionClient) buildFetchCall(clientHeader http.Header, body io.Reader) *Call {
	request := s.newGitRequest(http.MethodPost, uploadPackService, clientHeader)
	if clientHeader.Get("Content-Encoding") == "gzip" {
		request.Header.Set("Content-Encoding", "gzip")
	}
	request.Body = body
	return &Call{request: request, tools: fetchTools, minLevel: access.Reporter}
}

// buildPushCall validates push, and returns the call that sends its commands and then streams packfile. One forbidden
// command refuses the whole push.
func (s *SessionClient) buildPushCall(push *pushRequest, clientHeader http.Header, packfile io.Reader) (*Call, error) {
	if slices.Contains(push.capabilities, "push-options") {
		return nil, brokererrors.NewForbiddenRequest("send a push option")
	}
	tools := pushTools
	var updates []string
	for _, command := range push.commands {
		branch, err := s.checkPushCommand(command)
		if err != nil {
			return nil, err
		}
		if isZeroObjectID(command.OldID) {
			tools = createBranchTools
		}
		updates = append(updates, fmt.Sprintf("%s %s..%s", branch, command.OldID, command.NewID))
	}
	request := s.newGitRequest(http.MethodPost, receivePackService, clientHeader)
	request.Body = io.MultiReader(bytes.NewReader(push.encodeCommands()), packfile)
	request.IsWrite = true
	return &Call{
		request:           request,
		tools:             tools,
		minLevel:          access.Developer,
		auditDetail:       "push " + strings.Join(updates, ", "),
		formatForApproval: func() string { return formatApprovalJSON(pushApproval{Commands: push.commands}) },
	}, nil
}

// checkPushCommand refuses command unless it creates or updates a branch of the session, and returns that branch.
func (s *SessionClient) checkPushCommand(command pushCommand) (branch string, err error) {
	branch, isBranch := strings.CutPrefix(command.Ref, "refs/heads/")
	if !isBranch {
		return "", brokererrors.NewForbiddenRequest(fmt.Sprintf(
			"push %.100q: it writes only branches, and those begin with %s", command.Ref, s.getBranchPrefix()))
	}
	if isZeroObjectID(command.NewID) {
		return "", brokererrors.NewForbiddenRequest("delete a branch")
	}
	return branch, s.checkBranchName(branch)
}

// isZeroObjectID reports whether objectID is all zeros, which denotes a ref that does not exist.
func isZeroObjectID(objectID string) bool { return strings.Trim(objectID, "0") == "" }

// newGitRequest returns a request to route in the session's repository. It copies only the protocol version from
// clientHeader.
func (s *SessionClient) newGitRequest(method, route string, clientHeader http.Header) gitlab.Request {
	header := http.Header{"Accept-Encoding": {"identity"}} // a packfile is already compressed
	if method == http.MethodPost {
		header.Set("Content-Type", "application/x-"+route+"-request")
	}
	if clientHeader.Get("Git-Protocol") == "version=2" {
		header.Set("Git-Protocol", "version=2")
	}
	return gitlab.Request{
		Method: method, Kind: "git", IsGit: true, Header: header, Path: "/" + s.grant.GetProject().Path + ".git/" + route,
	}
}
