package gitlabproxy

import (
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"example.com/broker/internal/access"
	brokererrors "example.com/broker/internal/errors"
	"example.com/broker/internal/identity"
)

// projectsPathPrefix is the prefix of the URL path of every allowed REST route.
const projectsPathPrefix = "/api/v4/projects/"

// The write routes.
const (
	issueNotesRoute        routePattern = "issues/#/notes"
	mergeRequestNotesRoute routePattern = "merge_requests/#/notes"
	mergeRequestsRoute     routePattern = "merge_requests"
	mergeRequestRoute      routePattern = "merge_requests/#"
)

// The request bodies of the write routes. Their fields are the only keys that a job may send.
type (
	createNoteBody struct {
		Body string `json:"body"`
	}
	createMergeRequestBody struct {
		SourceBranch string  `json:"source_branch"`
		TargetBranch string  `json:"target_branch"`
		Title        string  `json:"title"`
		Description  *string `json:"description"`
	}
	updateMergeRequestBody struct {
		Title       string  `json:"title"`
		Description *string `json:"description"`
	}
)

// paginationParameters are the query parameters that select a page.
var paginationParameters = []string{"page", "per_page", "page_token", "cursor"}

// linkPattern captures the URL and the relation of one entry of a Link header.
var linkPattern = regexp.MustCompile(`<([^>]*)>; rel="(\w+)"`)

// ServeREST handles a request to GitLab's REST API from caller. If it returns an error, it has not written a response.
func (p *Proxy) ServeREST(w http.ResponseWriter, r *http.Request, caller *identity.Caller) error {
	if err := caller.Authorize(access.ActionUseTools); err != nil {
		return err
	}
	escapedPath := r.URL.EscapedPath()
	projectReference, segments, err := parseRESTPath(escapedPath)
	if err != nil {
		return err
	}
	client, query, err := p.validateRequest(r, caller, projectReference)
	if err != nil {
		return err
	}
	call, err := buildRESTCall(r, client, segments, query)
	if err != nil {
		return err
	}
	response, err := client.authorizeAndSend(r.Context(), call)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if links := rewriteLinks(response.Header.Get("Link"), p.config.PublicURL+escapedPath, r.URL.Query()); links != "" {
		w.Header().Set("Link", links)
	}
	copyResponse(w, response)
	return nil
}

// parseRESTPath splits escapedPath into the project's ID or path and the segments that follow it, each decoded once.
func parseRESTPath(escapedPath string) (projectReference string, segments []string, err error) {
	relativePath, hasPrefix := strings.CutPrefix(escapedPath, projectsPathPrefix)
	segments = strings.Split(relativePath, "/")
	for index, segment := range segments {
		segments[index], _ = url.PathUnescape(segment) // net/http has already validated the escape sequences
	}
	if !hasPrefix || segments[0] == "" {
		return "", nil, brokererrors.NewForbiddenRequest(
			"use a route of GitLab's API outside " + projectsPathPrefix + "<its own project>")
	}
	return segments[0], segments[1:], nil
}

// buildRESTCall validates r, whose path relative to the project is segments, and returns the equivalent call.
func buildRESTCall(r *http.Request, client *SessionClient, segments []string, query url.Values) (*Call, error) {
	if r.Method == http.MethodGet {
		return client.BuildReadCall(segments, query)
	}
	if len(query) > 0 { // GitLab would merge the query parameters with those of the body
		return nil, brokererrors.NewForbiddenRequest("send a query string with a write")
	}
	return buildWriteCall(r, client, segments)
}

// buildWriteCall selects the write route for r.Method and segments, decodes the body of r, and returns the call.
func buildWriteCall(r *http.Request, client *SessionClient, segments []string) (*Call, error) {
	isNotesPath := issueNotesRoute.matchesPath(segments) || mergeRequestNotesRoute.matchesPath(segments)
	switch {
	case r.Method == http.MethodPost && isNotesPath:
		body, err := readJSONBody[createNoteBody](r)
		if err != nil {
			return nil, err
		}
		note := Note{NoteableType: NoteableType(segments[0]), IID: parseIID(segments[1]), Body: body.Body}
		return client.BuildNoteCall(note)
	case r.Method == http.MethodPost && mergeRequestsRoute.matchesPath(segments):
		body, err := readJSONBody[createMergeRequestBody](r)
		if err != nil {
			return nil, err
		}
		return client.buildCreateMergeRequestCall(mergeRequestParams(body))
	case r.Method == http.MethodPut && mergeRequestRoute.matchesPath(segments):
		body, err := readJSONBody[updateMergeRequestBody](r)
		if err != nil {
			return nil, err
		}
		return client.buildUpdateMergeRequestCall(r.Context(), parseIID(segments[1]), body.Title, body.Description)
	}
	return nil, newUnknownRouteError(r.Method, segments)
}

// parseIID returns the value of segment, which must match idSegmentPattern.
func parseIID(segment string) int64 {
	iid, _ := strconv.ParseInt(segment, 10, 64)
	return iid
}

// rewriteLinks returns linkHeader with each URL replaced by baseURL and query, so that a client that follows a link
// sends its token only to the broker. It keeps only the paginationParameters of GitLab's URLs. It modifies query.
func rewriteLinks(linkHeader, baseURL string, query url.Values) string {
	var links []string
	for _, match := range linkPattern.FindAllStringSubmatch(linkHeader, -1) {
		target, err := url.Parse(match[1])
		if err != nil {
			continue
		}
		targetQuery, relation := target.Query(), match[2]
		for _, name := range paginationParameters {
			query.Del(name)
			if targetQuery.Has(name) {
				query.Set(name, targetQuery.Get(name))
			}
		}
		links = append(links, fmt.Sprintf(`<%s?%s>; rel="%s"`, baseURL, query.Encode(), relation))
	}
	return strings.Join(links, ", ")
}
