package gitlabtest

import (
	"cmp"
	"net/http"
	"path"
	"strings"
)

func (g *GitLab) searchProject(r *apiRequest) *response {
	if rejection := r.requireParams("scope", "search"); rejection != nil {
		return rejection
	}
	scopes := map[string]struct {
		minLevel int
		handler  apiHandler
	}{
		"issues":         {Guest, g.listIssues},
		"work_items":     {Guest, g.listIssues},
		"notes":          {Guest, g.listNotes},
		"merge_requests": {Reporter, g.listMergeRequests},
		"blobs":          {Reporter, searchBlobs},
		"commits":        {Reporter, searchCommits},
		"milestones":     {Guest, getEmptyPage},
		"wiki_blobs":     {Guest, getEmptyPage},
		"users":          {Guest, getEmptyPage},
	}
	scope, found := scopes[r.params.Get("scope")]
	switch {
	case !found:
		return newErrorResponse(http.StatusBadRequest, "scope does not have a valid value")
	case r.accessLevel < scope.minLevel:
		return getEmptyPage(r)
	}
	return scope.handler(r)
}

func getEmptyPage(r *apiRequest) *response { return r.newPageResponse([]struct{}{}) }

type blobMatchJSON struct {
	Basename  string `json:"basename"`
	Path      string `json:"path"`
	Filename  string `json:"filename"`
	Ref       string `json:"ref"`
	Startline int64  `json:"startline"`
	Data      string `json:"data"`
	ProjectID int64  `json:"project_id"`
}

func searchBlobs(r *apiRequest) *response {
	commitID, found := r.findCommitID("ref")
	if !found {
		return getEmptyPage(r)
	}
	grepArgs := []string{"grep", "-z", "-n", "-I", "-i", "-F", "-e", r.params.Get("search"), commitID}
	var matches []blobMatchJSON
	for _, record := range r.project.repository.readRecords("\n", grepArgs...) {
		fields := strings.SplitN(strings.TrimPrefix(record, commitID+":"), "\x00", 3)
		if len(fields) < 3 {
			continue // The record is the start of a file name that contains a newline.
		}
		filePath, lineNumber, line := fields[0], fields[1], fields[2]
		matches = append(matches, blobMatchJSON{
			Basename: strings.TrimSuffix(filePath, path.Ext(filePath)), Path: filePath, Filename: filePath,
			Ref: cmp.Or(r.params.Get("ref"), defaultBranch), Startline: parseIntOrZero(lineNumber), Data: line + "\n",
			ProjectID: r.project.ID,
		})
	}
	return r.newPageResponse(matches)
}

func searchCommits(r *apiRequest) *response {
	commitID, found := r.findCommitID("ref")
	if !found {
		return getEmptyPage(r)
	}
	return r.newPageResponse(filterSlice(r.project.repository.listCommits(commitID), func(commit commitJSON) bool {
		return r.matchesSearch(commit.Message)
	}))
}
