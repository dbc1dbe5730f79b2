package gitlabtest

// AddIssue adds an open issue without an author to projectID, and returns its IID.
func (g *GitLab) AddIssue(projectID int64, title, description string) (iid int64) {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	p := g.mustFindProject(projectID)
	return g.addIssuable(&p.issues, kindIssue, MergeRequest{Title: title, Description: description}).IID
}

// resolveIssue returns a handler that sets r.issuable to the issue in the path, and calls next.
func resolveIssue(next apiHandler) apiHandler {
	return func(r *apiRequest) *response { return handleIssuable(r, r.project.issues, next) }
}

type issueJSON struct {
	issuableJSON
	Confidential bool `json:"confidential"`
}

func (g *GitLab) listIssues(r *apiRequest) *response {
	return r.newPageResponse(mapSlice(r.filterIssuables(r.project.issues), func(issue *issuable) issueJSON {
		return issueJSON{issuableJSON: g.buildIssuableJSON(r.project, issue)}
	}))
}

func (g *GitLab) getIssue(r *apiRequest) *response {
	return newOKResponse(issueJSON{issuableJSON: g.buildIssuableJSON(r.project, r.issuable)})
}
