package gitlabtest

import (
	"net/http"
	"slices"
)

type jobJSON struct {
	ID       int64             `json:"id"`
	Name     string            `json:"name"`
	Status   string            `json:"status"`
	Ref      string            `json:"ref"`
	Pipeline basicPipelineJSON `json:"pipeline"`
	WebURL   string            `json:"web_url"`
}

func (g *GitLab) buildJobJSON(r *apiRequest, jobID int64) jobJSON {
	return jobJSON{
		ID: jobID, Name: "agent", Status: r.pipeline.Status, Ref: r.pipeline.Ref, Pipeline: r.pipeline.toBasicJSON(),
		WebURL: g.getWebURL(r.project) + "/-/jobs/" + formatInt(jobID),
	}
}

func (g *GitLab) listJobs(r *apiRequest) *response {
	jobs := mapSlice(r.pipeline.jobIDs, func(jobID int64) jobJSON { return g.buildJobJSON(r, jobID) })
	return r.newPageResponse(r.applySortOrder(jobs))
}

// resolveJob returns a handler that sets r.pipeline to the pipeline of the job in the path, and calls next.
func resolveJob(next func(r *apiRequest, jobID int64) *response) apiHandler {
	return func(r *apiRequest) *response {
		jobID := r.getPathID("job")
		for _, candidate := range r.project.pipelines {
			if slices.Contains(candidate.jobIDs, jobID) {
				r.pipeline = candidate
				return next(r, jobID)
			}
		}
		return newRecordNotFoundResponse()
	}
}

func (g *GitLab) getJob(r *apiRequest, jobID int64) *response {
	return newOKResponse(g.buildJobJSON(r, jobID))
}

func getJobTrace(_ *apiRequest, jobID int64) *response {
	return newTextResponse(http.StatusOK, "Running job "+formatInt(jobID)+"\n")
}
