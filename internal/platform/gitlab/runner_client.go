package gitlab

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"
)

// ErrNoRunnerProject reports that the runner project does not exist or is not visible to the runner token.
var ErrNoRunnerProject = errors.New("the runner project does not exist or is not visible to BROKER_GITLAB_RUNNER_TOKEN")

// RunnerClient accesses the runner project, in which the pipelines of sessions run. It uses a separate token, because
// every job in that project can act as the user who created its pipeline.
type RunnerClient struct {
	// CachingClient authenticates with the runner token.
	*CachingClient
	// Reference is the numeric ID or the full path of the runner project.
	Reference string
	// Ref is the protected branch whose .gitlab-ci.yml defines the pipelines.
	Ref string
	// CIIssuerURL is GitLab's setting ci_id_tokens.issuer_url. It is empty for the default, the URL of the instance.
	CIIssuerURL string
	issuerCache issuerCache
}

// NewRunnerClient returns a client that runs pipelines on ref of the project that reference names. It authenticates
// with token, and caches the project and GitLab's signing keys for maxAge.
func NewRunnerClient(client *Client, token, reference, ref string, maxAge time.Duration) *RunnerClient {
	return &RunnerClient{
		CachingClient: NewCachingClient(client, token, maxAge),
		Reference:     reference,
		Ref:           ref,
		issuerCache:   newIssuerCache(client, maxAge),
	}
}

// GetProjectID returns the ID of the runner project. If the project is not found, it returns an outage that wraps
// ErrNoRunnerProject.
func (c *RunnerClient) GetProjectID(ctx context.Context) (int64, error) {
	project, found, err := c.FindProject(ctx, c.Reference)
	if err != nil {
		return 0, err
	}
	if !found {
		return 0, NewUnavailableError(ErrNoRunnerProject)
	}
	return project.ID, nil
}

// Pipeline is a CI pipeline in the runner project.
type Pipeline struct {
	ID        int64     `json:"id"`
	Status    string    `json:"status"`
	WebURL    string    `json:"web_url"`
	SHA       string    `json:"sha"`
	CreatedAt time.Time `json:"created_at"`
	// StartedAt is zero until a job has started. GitLab omits it from lists.
	StartedAt time.Time `json:"started_at"`
	// User is the creator of the pipeline. GitLab omits it from lists.
	User struct {
		ID int64 `json:"id"`
	} `json:"user"`
}

func (p Pipeline) hasRequiredFields() bool { return p.ID > 0 && p.Status != "" }

// HasEnded reports whether p.Status is a terminal status. It returns false for an unrecognized status.
func (p Pipeline) HasEnded() bool {
	return slices.Contains([]string{"success", "failed", "canceled", "skipped"}, p.Status)
}

type createPipelineBody struct {
	Ref    string         `json:"ref"`
	Inputs pipelineInputs `json:"inputs"`
}

// pipelineInputs has only the session ID, because GitLab does not keep inputs secret.
type pipelineInputs struct {
	SessionID string `json:"session_id"`
}

// CreatePipeline creates a pipeline for sessionID on c.Ref of projectID. It is not idempotent.
func (c *RunnerClient) CreatePipeline(ctx context.Context, projectID, sessionID int64) (Pipeline, error) {
	request := c.newRequest("create pipeline", FormatProjectPath(projectID)+"/pipeline")
	request.Method = http.MethodPost
	request.IsWrite = true
	body := createPipelineBody{Ref: c.Ref, Inputs: pipelineInputs{SessionID: strconv.FormatInt(sessionID, 10)}}
	return c.fetchJSON[Pipeline](ctx, request.WithJSONBody(body))
}

// FindSessionPipeline searches for the pipeline of a CreatePipeline call whose response was lost. That pipeline has the
// name of sessionID, belongs to the owner of the runner token, was not created before createdSince, and has an ID
// greater than previousPipelineID, the pipeline of the session's previous run.
func (c *RunnerClient) FindSessionPipeline(
	ctx context.Context, projectID, sessionID int64, createdSince time.Time, previousPipelineID int64,
) (pipeline Pipeline, found bool, err error) {
	runnerToken, err := c.GetConfiguredTokenInfo(ctx, c.token)
	if err != nil {
		return Pipeline{}, false, err
	}
	request := c.newRequest("pipelines", FormatProjectPath(projectID)+"/pipelines")
	request.Query = url.Values{"name": {fmt.Sprintf("Duo session %d", sessionID)}, "source": {"api"}, "ref": {c.Ref}}
	candidates, err := c.fetchJSON[[]Pipeline](ctx, request)
	if err != nil {
		return Pipeline{}, false, err
	}
	for _, candidate := range candidates {
		isTooOld := !candidate.CreatedAt.IsZero() && candidate.CreatedAt.Before(createdSince)
		if candidate.ID <= previousPipelineID || isTooOld {
			continue
		}
		pipeline, found, err := c.FindPipelineByID(ctx, projectID, candidate.ID)
		if err != nil {
			return Pipeline{}, false, err
		}
		if found && pipeline.User.ID == runnerToken.UserID {
			return pipeline, true, nil
		}
	}
	return Pipeline{}, false, nil
}

// FindPipelineByID returns the pipeline with the given pipelineID. It returns found == false for a deleted pipeline.
func (c *RunnerClient) FindPipelineByID(
	ctx context.Context, projectID, pipelineID int64,
) (pipeline Pipeline, found bool, err error) {
	return c.Find[Pipeline](ctx, c.newRequest("pipeline", formatPipelinePath(projectID, pipelineID)))
}

// IsAutoCanceled reports whether GitLab canceled pipeline because of a new commit on c.Ref of projectID. The API does
// not say who canceled a pipeline, so it tests GitLab's conditions: no job has started, and the branch has moved.
func (c *RunnerClient) IsAutoCanceled(ctx context.Context, projectID int64, pipeline Pipeline) (bool, error) {
	if pipeline.Status != "canceled" || !pipeline.StartedAt.IsZero() || pipeline.SHA == "" {
		return false, nil
	}
	branch, found, err := c.FindBranch(ctx, projectID)
	return found && branch.Commit.SHA != pipeline.SHA, err
}

// CancelPipeline cancels pipelineID and returns its resulting state. It succeeds for a pipeline in any status, and
// returns found == false for a deleted pipeline.
func (c *RunnerClient) CancelPipeline(
	ctx context.Context, projectID, pipelineID int64,
) (pipeline Pipeline, found bool, err error) {
	request := c.newRequest("cancel pipeline", formatPipelinePath(projectID, pipelineID)+"/cancel")
	request.Method = http.MethodPost
	return c.Find[Pipeline](ctx, request)
}

func formatPipelinePath(projectID, pipelineID int64) string {
	return fmt.Sprintf("%s/pipelines/%d", FormatProjectPath(projectID), pipelineID)
}
