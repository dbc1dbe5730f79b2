package gitlabproxy

import (
	"cmp"
	"io"
	"net/http"
	"strings"

	brokererrors "example.com/broker/internal/errors"
	"example.com/broker/internal/identity"
)

// GitPathPrefix is the prefix of the URL path of every repository.
const GitPathPrefix = "/git/"

// maxFetchRequestBytes is enough for the "want" and "have" lines of a repository with hundreds of thousands of refs.
const maxFetchRequestBytes = 64 << 20

// ServeGit handles a request of git's smart HTTP protocol from caller. If it returns an error, it has not written a
// response.
func (p *Proxy) ServeGit(w http.ResponseWriter, r *http.Request, caller *identity.Caller) error {
	path := strings.TrimPrefix(r.URL.EscapedPath(), GitPathPrefix)
	projectReference, route, _ := strings.Cut(path, ".git/")
	// An empty reference would select the session's project, so it is replaced by one that matches no project.
	client, query, err := p.validateRequest(r, caller, cmp.Or(projectReference, path, "/"))
	if err != nil {
		return err
	}
	// GitLab may start its response before it has received the whole request. The error is ignored, because HTTP/2 is
	// always full duplex.
	_ = http.NewResponseController(w).EnableFullDuplex()
	defer r.Body.Close() // in full-duplex mode, net/http panics if it has to drain an unread body itself

	isPostWithoutQuery := r.Method == http.MethodPost && len(query) == 0
	switch {
	case route == infoRefsRoute && r.Method == http.MethodGet && len(query) <= 1:
		call, err := client.buildListRefsCall(query.Get("service"), r.Header)
		if err != nil {
			return err
		}
		return forwardGitCall(w, r, client, call)
	case route == uploadPackService && isPostWithoutQuery:
		call := client.buildFetchCall(r.Header, http.MaxBytesReader(w, r.Body, maxFetchRequestBytes))
		return forwardGitCall(w, r, client, call)
	case route == receivePackService && isPostWithoutQuery:
		return p.servePush(w, r, client)
	}
	return brokererrors.NewForbiddenRequest("use a repository route other than fetch and push; LFS is not supported")
}

// servePush handles a request to git-receive-pack. Once it has parsed the commands, it sends a refusal as a git status
// report instead of returning it.
func (p *Proxy) servePush(w http.ResponseWriter, r *http.Request, client *SessionClient) error {
	if r.Header.Get("Content-Encoding") != "" {
		return brokererrors.NewForbiddenRequest("compress a push, because the broker must parse its commands")
	}
	push, err := readPushRequest(r.Body)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/x-git-receive-pack-result")
	isProbe := len(push.commands) == 0
	if isProbe {
		return nil
	}
	call, err := client.buildPushCall(push, r.Header, r.Body)
	if err == nil {
		err = forwardGitCall(w, r, client, call)
	}
	if err != nil {
		refusal := p.config.Refusals.Record(r.Context(), GitPathPrefix, client.caller.String(), err)
		_, _ = io.Copy(io.Discard, r.Body) // git does not read the response until it has sent the whole packfile
		_, _ = w.Write(push.encodeRejection(refusal.Reason.String() + ": " + refusal.Error()))
	}
	return nil
}

// forwardGitCall authorizes and sends call, and streams GitLab's response to w.
func forwardGitCall(w http.ResponseWriter, r *http.Request, client *SessionClient, call *Call) error {
	response, err := client.authorizeAndSend(r.Context(), call)
	if err != nil {
		return classifyBodyError(err, err)
	}
	defer response.Body.Close()
	copyResponse(w, response)
	return nil
}
