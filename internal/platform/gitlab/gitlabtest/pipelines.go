package gitlabtest

import (
	"cmp"
	"encoding/json"
	"maps"
	"net/http"
	"time"
)

// maxInputBytes is the length of the longest value of a pipeline input.
const maxInputBytes = 1023

// Pipeline is a CI pipeline. No runner executes it: a test simulates the job with SignIDToken and SetPipelineStatus.
type Pipeline struct {
	ID        int64
	ProjectID int64
	UserID    int64
	Ref       string
	Name      string
	Status    string
	Source    string
	WebURL    string
	Inputs    map[string]string
}

type pipeline struct {
	Pipeline
	iid int
	sha string
	// isAutoCancelable is false if the CI configuration of sha disables auto-cancel.
	isAutoCancelable bool
	// jobIDs is ordered oldest first.
	jobIDs     []int64
	createdAt  time.Time
	startedAt  time.Time
	finishedAt time.Time
}

// ListPipelines returns the pipelines of projectID, oldest first.
func (g *GitLab) ListPipelines(projectID int64) []Pipeline {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	return mapSlice(g.mustFindProject(projectID).pipelines, func(stored *pipeline) Pipeline {
		clone := stored.Pipeline
		clone.Inputs = maps.Clone(stored.Inputs)
		return clone
	})
}

// SetPipelineStatus sets the status of pipelineID and of its jobs.
func (g *GitLab) SetPipelineStatus(pipelineID int64, status string) {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	mustFind(g.pipelines, "pipeline", pipelineID).setStatus(status, g.readClock())
}

// LimitPipelines allows perMinute new pipelines per minute for each project, user and commit. GitLab.com allows 25. The
// default, 0, means no limit. A request above the limit gets the status 400, not 429.
func (g *GitLab) LimitPipelines(perMinute int) {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	g.maxPipelinesPerMinute = perMinute
}

// LimitActiveJobs allows each project jobCount jobs in pipelines that have not ended. GitLab.com allows 500 on the Free
// plan. The default, 0, means no limit. A request above the limit gets the status 400.
func (g *GitLab) LimitActiveJobs(jobCount int) {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	g.maxActiveJobs = jobCount
}

func (p *pipeline) setStatus(status string, now time.Time) {
	p.Status = status
	p.finishedAt = time.Time{}
	switch status {
	case "running":
		p.startedAt = now
	case "success", "failed", "canceled", "skipped":
		p.finishedAt = now
	}
}

type basicPipelineJSON struct {
	ID        int64     `json:"id"`
	IID       int       `json:"iid"`
	ProjectID int64     `json:"project_id"`
	SHA       string    `json:"sha"`
	Ref       string    `json:"ref"`
	Name      string    `json:"name,omitempty"`
	Status    string    `json:"status"`
	Source    string    `json:"source"`
	WebURL    string    `json:"web_url"`
	CreatedAt time.Time `json:"created_at"`
}

type pipelineJSON struct {
	basicPipelineJSON
	User       basicUserJSON `json:"user"`
	StartedAt  *time.Time    `json:"started_at"`
	FinishedAt *time.Time    `json:"finished_at"`
}

func (p *pipeline) toBasicJSON() basicPipelineJSON {
	return basicPipelineJSON{
		ID: p.ID, IID: p.iid, ProjectID: p.ProjectID, SHA: p.sha, Ref: p.Ref, Name: p.Name, Status: p.Status,
		Source: p.Source, WebURL: p.WebURL, CreatedAt: p.createdAt,
	}
}

func (g *GitLab) buildPipelineJSON(p *pipeline) pipelineJSON {
	return pipelineJSON{
		basicPipelineJSON: p.toBasicJSON(), User: g.buildBasicUserJSON(p.UserID),
		StartedAt: toNullable(p.startedAt), FinishedAt: toNullable(p.finishedAt),
	}
}

// createPipeline behaves as if the CI configuration of every project declared the single input session_id, and named
// the pipeline after it.
func (g *GitLab) createPipeline(r *apiRequest) *response {
	if rejection := r.requireParams("ref"); rejection != nil {
		return rejection
	}
	spec := Pipeline{ProjectID: r.project.ID, UserID: r.user.ID, Ref: r.params.Get("ref"), Source: "api"}
	sha, hasBranch := r.project.repository.findBranchHead(spec.Ref)
	hasVariables := cmp.Or(r.params.Get("variables"), "[]") != "[]"
	inputsErr := json.Unmarshal([]byte(cmp.Or(r.params.Get("inputs"), "null")), &spec.Inputs)
	switch {
	case !hasBranch:
		return newInvalidFieldResponse("base", "Reference not found")
	case !g.canRunPipeline(r, spec.Ref):
		return newInvalidFieldResponse("base", "You do not have sufficient permission to run a pipeline on '"+spec.Ref+
			"'. Please select a different branch or contact your administrator for assistance.")
	case hasVariables && r.accessLevel < Maintainer:
		return newInvalidFieldResponse("base", "Insufficient permissions to set pipeline variables")
	case inputsErr != nil:
		return newInvalidFieldResponse("base", "Inputs must be strings")
	case g.isPipelineLimitReached(r.project, r.user.ID, sha):
		return newInvalidFieldResponse("base", "Too many pipelines created in the last minute. Try again later.")
	case g.isActiveJobLimitReached(r.project):
		return newInvalidFieldResponse("base",
			"Project exceeded the allowed number of jobs in active pipelines. Retry later.")
	}
	for name, value := range spec.Inputs {
		if name != "session_id" {
			return newInvalidFieldResponse("base",
				"Given inputs not defined in the `spec` section of the included configuration file")
		}
		if len(value) > maxInputBytes {
			return newInvalidFieldResponse("base", "`session_id` input: provided value is too long")
		}
		if !r.project.ciConfig.inputs[name].allowsValue(value) {
			return newInvalidFieldResponse("base", "`session_id` input: provided value does not match required RegEx pattern")
		}
		spec.Name = "Duo session " + value
	}
	g.cancelRedundantPipelines(r.project, spec.Ref, sha)
	created := g.buildPipelineJSON(g.addPipeline(r.project, spec, sha))
	created.Name = "" // GitLab returns the name only from reads.
	return newJSONResponse(http.StatusCreated, created)
}

// addPipeline adds spec to p as a pending pipeline of the commit sha, with one job.
func (g *GitLab) addPipeline(p *project, spec Pipeline, sha string) *pipeline {
	spec.ID = g.generateID()
	spec.Status = "pending"
	spec.WebURL = g.getWebURL(p) + "/-/pipelines/" + formatInt(spec.ID)
	added := &pipeline{
		Pipeline: spec, iid: len(p.pipelines) + 1, sha: sha, jobIDs: []int64{g.generateID()}, createdAt: g.readClock(),
		isAutoCancelable: p.ciConfig.Workflow.AutoCancel.OnNewCommit != "none",
	}
	g.pipelines[added.ID] = added
	p.pipelines = append(p.pipelines, added)
	return added
}

// isPipelineLimitReached reports whether userID has reached the limit of LimitPipelines for the commit sha of p.
func (g *GitLab) isPipelineLimitReached(p *project, userID int64, sha string) bool {
	if g.maxPipelinesPerMinute <= 0 {
		return false
	}
	recentPipelines := filterSlice(p.pipelines, func(existing *pipeline) bool {
		return existing.UserID == userID && existing.sha == sha && g.readClock().Sub(existing.createdAt) < time.Minute
	})
	return len(recentPipelines) >= g.maxPipelinesPerMinute
}

// isActiveJobLimitReached reports whether p has reached the limit of LimitActiveJobs. Each pipeline counts as one job.
func (g *GitLab) isActiveJobLimitReached(p *project) bool {
	activePipelines := filterSlice(p.pipelines, func(existing *pipeline) bool { return existing.finishedAt.IsZero() })
	return g.maxActiveJobs > 0 && len(activePipelines) >= g.maxActiveJobs
}

// cancelRedundantPipelines applies GitLab's auto-cancel for a new pipeline of the commit sha on ref. It cancels the
// pipelines of other commits whose job has not started, even if that job is not interruptible.
func (g *GitLab) cancelRedundantPipelines(p *project, ref, sha string) {
	for _, existing := range p.pipelines {
		if existing.isAutoCancelable && existing.Status == "pending" && existing.Ref == ref && existing.sha != sha {
			existing.setStatus("canceled", g.readClock())
		}
	}
}

func (g *GitLab) listPipelines(r *apiRequest) *response {
	matches := filterSlice(r.project.pipelines, func(p *pipeline) bool {
		return r.matchesFilter("name", p.Name) &&
			r.matchesFilter("source", p.Source) &&
			r.matchesFilter("ref", p.Ref) &&
			r.matchesFilter("status", p.Status) &&
			r.matchesFilter("sha", p.sha) &&
			r.matchesFilter("username", g.users[p.UserID].Username)
	})
	return r.newPageResponse(mapSlice(r.applySortOrder(matches), (*pipeline).toBasicJSON))
}

// resolvePipeline returns a handler that sets r.pipeline from the path, and calls next.
func (g *GitLab) resolvePipeline(next apiHandler) apiHandler {
	return func(r *apiRequest) *response {
		match, found := g.pipelines[r.getPathID("pipeline")]
		if !found || match.ProjectID != r.project.ID {
			return newRecordNotFoundResponse()
		}
		r.pipeline = match
		return next(r)
	}
}

func (g *GitLab) getPipeline(r *apiRequest) *response {
	return newOKResponse(g.buildPipelineJSON(r.pipeline))
}

// cancelPipeline cancels r.pipeline. It returns 200 even if the pipeline has already ended.
func (g *GitLab) cancelPipeline(r *apiRequest) *response {
	if !g.canRunPipeline(r, r.pipeline.Ref) {
		return newForbiddenResponse("")
	}
	if r.pipeline.finishedAt.IsZero() {
		r.pipeline.setStatus("canceled", g.readClock())
	}
	return g.getPipeline(r)
}
