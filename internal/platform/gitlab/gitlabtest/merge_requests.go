package gitlabtest

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
)

// MergeRequest describes a merge request. Its target project is the project that contains it.
type MergeRequest struct {
	IID      int64
	AuthorID int64
	// SourceProjectID defaults to the target project.
	SourceProjectID int64
	Title           string
	Description     string
	SourceBranch    string
	// TargetBranch defaults to "main".
	TargetBranch string
	// State defaults to "opened".
	State string
}

// AddMergeRequest adds spec to projectID with the next IID, and returns that IID. It does not validate spec, so the
// branches need not exist.
func (g *GitLab) AddMergeRequest(projectID int64, spec MergeRequest) (iid int64) {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	return g.addMergeRequest(g.mustFindProject(projectID), spec).IID
}

func (g *GitLab) addMergeRequest(p *project, spec MergeRequest) *issuable {
	spec.SourceProjectID = cmp.Or(spec.SourceProjectID, p.ID)
	spec.TargetBranch = cmp.Or(spec.TargetBranch, defaultBranch)
	return g.addIssuable(&p.mergeRequests, kindMergeRequest, spec)
}

// ListMergeRequests returns the merge requests of projectID, oldest first.
func (g *GitLab) ListMergeRequests(projectID int64) []MergeRequest {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	return mapSlice(g.mustFindProject(projectID).mergeRequests, func(i *issuable) MergeRequest { return i.MergeRequest })
}

// resolveMergeRequest returns a handler that sets r.issuable to the merge request in the path, and calls next.
func resolveMergeRequest(next apiHandler) apiHandler {
	return func(r *apiRequest) *response { return handleIssuable(r, r.project.mergeRequests, next) }
}

type mergeRequestJSON struct {
	issuableJSON
	SourceProjectID int64   `json:"source_project_id"`
	TargetProjectID int64   `json:"target_project_id"`
	SourceBranch    string  `json:"source_branch"`
	TargetBranch    string  `json:"target_branch"`
	SHA             *string `json:"sha"`
	Draft           bool    `json:"draft"`
}

func (g *GitLab) buildMergeRequestJSON(p *project, i *issuable) mergeRequestJSON {
	sha, _ := p.repository.findBranchHead(i.SourceBranch)
	return mergeRequestJSON{
		issuableJSON: g.buildIssuableJSON(p, i), SourceProjectID: i.SourceProjectID, TargetProjectID: p.ID,
		SourceBranch: i.SourceBranch, TargetBranch: i.TargetBranch, SHA: toNullable(sha),
		Draft: strings.HasPrefix(strings.ToLower(i.Title), "draft:"),
	}
}

func (g *GitLab) listMergeRequests(r *apiRequest) *response {
	return r.newPageResponse(mapSlice(r.filterIssuables(r.project.mergeRequests), func(i *issuable) mergeRequestJSON {
		return g.buildMergeRequestJSON(r.project, i)
	}))
}

func (g *GitLab) getMergeRequest(r *apiRequest) *response {
	return newOKResponse(g.buildMergeRequestJSON(r.project, r.issuable))
}

func (g *GitLab) createMergeRequest(r *apiRequest) *response {
	if rejection := r.requireParams("title", "source_branch", "target_branch"); rejection != nil {
		return rejection
	}
	p := r.project
	if !r.matchesFilter("target_project_id", formatInt(p.ID)) {
		return newUnprocessableResponse("Source project is not a fork of the target project")
	}
	spec := MergeRequest{
		AuthorID: r.user.ID, SourceProjectID: p.ID, Title: r.params.Get("title"),
		SourceBranch: r.params.Get("source_branch"), TargetBranch: r.params.Get("target_branch"),
	}
	if rejection := p.validateMergeRequest(spec); rejection != nil {
		return rejection
	}
	spec.Description, _ = g.extractQuickActions(r.params.Get("description"))
	return newJSONResponse(http.StatusCreated, g.buildMergeRequestJSON(p, g.addMergeRequest(p, spec)))
}

// validateMergeRequest returns nil if spec can be created in p, and an error response otherwise.
func (p *project) validateMergeRequest(spec MergeRequest) *response {
	switch {
	case strings.TrimSpace(spec.Title) == "":
		return newInvalidFieldResponse("title", "can't be blank")
	case spec.SourceBranch == spec.TargetBranch:
		return newUnprocessableResponse("You can't use same project/branch for source and target")
	case !p.repository.hasBranch(spec.SourceBranch):
		return newUnprocessableResponse(`Source branch "` + spec.SourceBranch + `" does not exist`)
	case !p.repository.hasBranch(spec.TargetBranch):
		return newUnprocessableResponse(`Target branch "` + spec.TargetBranch + `" does not exist`)
	}
	for _, existing := range p.mergeRequests {
		hasSameSource := existing.SourceProjectID == p.ID && existing.SourceBranch == spec.SourceBranch
		if existing.State == stateOpened && hasSameSource && existing.TargetBranch == spec.TargetBranch {
			return newMessageResponse(http.StatusConflict, []string{
				"Another open merge request already exists for this source branch: !" + formatInt(existing.IID),
			})
		}
	}
	return nil
}

func (g *GitLab) updateMergeRequest(r *apiRequest) *response {
	paramNames := []string{"title", "description", "target_branch", "state_event"}
	if !slices.ContainsFunc(paramNames, r.params.Has) {
		return newErrorResponse(http.StatusBadRequest,
			strings.Join(paramNames, ", ")+" are missing, at least one parameter must be provided")
	}
	if r.params.Has("title") && strings.TrimSpace(r.params.Get("title")) == "" {
		return newErrorResponse(http.StatusBadRequest, "title is empty")
	}
	mergeRequest := r.issuable
	mergeRequest.Title = cmp.Or(r.params.Get("title"), mergeRequest.Title)
	mergeRequest.TargetBranch = cmp.Or(r.params.Get("target_branch"), mergeRequest.TargetBranch)
	switch r.params.Get("state_event") {
	case "close":
		mergeRequest.State = "closed"
	case "reopen":
		mergeRequest.State = stateOpened
	}
	if r.params.Has("description") {
		mergeRequest.Description, _ = g.extractQuickActions(r.params.Get("description"))
	}
	return g.getMergeRequest(r)
}

func listMergeRequestDiffs(r *apiRequest) *response {
	sourceID, hasSource := r.project.repository.findBranchHead(r.issuable.SourceBranch)
	targetID, hasTarget := r.project.repository.findBranchHead(r.issuable.TargetBranch)
	if !hasSource || !hasTarget {
		return getEmptyPage(r)
	}
	return r.newPageResponse(r.project.repository.listDiffs("--merge-base", targetID, sourceID))
}

func listMergeRequestCommits(r *apiRequest) *response {
	revisionRange := "refs/heads/" + r.issuable.TargetBranch + "..refs/heads/" + r.issuable.SourceBranch
	return r.newPageResponse(r.project.repository.listCommits(revisionRange, "--"))
}

func (g *GitLab) listMergeRequestPipelines(r *apiRequest) *response {
	r.params.Set("ref", r.issuable.SourceBranch)
	return g.listPipelines(r)
}

type approvalsJSON struct {
	Approved   bool       `json:"approved"`
	ApprovedBy []userJSON `json:"approved_by"`
}

func getApprovals(*apiRequest) *response {
	return newOKResponse(approvalsJSON{ApprovedBy: []userJSON{}})
}
