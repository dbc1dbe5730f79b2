package gitlab

import (
	"context"
	"errors"
	"strconv"

	"github.com/golang-jwt/jwt/v5"
)

// ErrInvalidIDToken reports an ID token that has expired, or that GitLab did not sign for the expected audience.
var ErrInvalidIDToken = errors.New("invalid ID token")

// JobMismatchError reports a valid ID token of a CI job that cannot belong to a pipeline that the broker created.
type JobMismatchError struct {
	// Mismatch describes the job. It completes the phrase "a CI job".
	Mismatch string
}

func (e *JobMismatchError) Error() string { return "a CI job " + e.Mismatch }

// jobClaims are the claims of a CI job's ID token. GitLab encodes all of them as strings.
type jobClaims struct {
	jwt.RegisteredClaims
	PipelineID   int64  `json:"pipeline_id,string"`
	ProjectID    string `json:"project_id"`
	JobProjectID string `json:"job_project_id"`
	Source       string `json:"pipeline_source"`
	Ref          string `json:"ref"`
	RefType      string `json:"ref_type"`
	RefProtected string `json:"ref_protected"`
}

// VerifyIDToken verifies that GitLab signed token for audience, and returns the pipeline ID of the token's CI job. It
// returns ErrInvalidIDToken for an invalid token, joined with the cause, such as an *IssuerMismatchError. It returns a
// *JobMismatchError unless the job runs in the runner project, on its protected ref, in a pipeline that was created
// through the API.
func (c *RunnerClient) VerifyIDToken(ctx context.Context, token, audience string) (pipelineID int64, err error) {
	issuer, err := c.issuerCache.getIssuer(ctx)
	if err != nil {
		return 0, err
	}
	var claims jobClaims
	if err := issuer.verifyToken(token, audience, c.CIIssuerURL, &claims); err != nil || claims.PipelineID <= 0 {
		return 0, errors.Join(ErrInvalidIDToken, err)
	}
	projectID, err := c.GetProjectID(ctx)
	if err != nil {
		return 0, err
	}
	if err := claims.checkOrigin(strconv.FormatInt(projectID, 10), c.Ref); err != nil {
		return 0, err
	}
	return claims.PipelineID, nil
}

// checkOrigin returns a *JobMismatchError unless the job runs in projectID, on the protected branch ref, in a pipeline
// that was created through the API.
func (c *jobClaims) checkOrigin(projectID, ref string) error {
	isInProject := c.ProjectID == projectID && (c.JobProjectID == "" || c.JobProjectID == projectID)
	switch {
	case !isInProject:
		return &JobMismatchError{Mismatch: "outside the runner project"}
	case c.Ref != ref || c.RefType != "branch":
		return &JobMismatchError{Mismatch: "on a ref other than the runner ref"}
	case c.RefProtected != "true":
		return &JobMismatchError{Mismatch: "on a ref that is not protected"}
	case c.Source != "api":
		return &JobMismatchError{Mismatch: "whose pipeline was not created through the API"}
	}
	return nil
}
