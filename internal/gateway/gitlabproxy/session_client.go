package gitlabproxy

import (
	"strconv"
	"strings"

	"example.com/broker/internal/access"
	brokererrors "example.com/broker/internal/errors"
	"example.com/broker/internal/identity"
	"example.com/broker/internal/platform/gitlab"
	"example.com/broker/internal/platform/limit"
)

// SessionClient builds, authorizes and sends the GitLab calls of one request of a job. It can reach only the session's
// project.
type SessionClient struct {
	config *Config
	caller *identity.Caller
	grant  *access.Grant
	// accountToken is the GitLab token of the session's service account.
	accountToken    string
	fileReadLimiter *limit.RateLimiter
}

// NewSessionClient returns a client for caller, who must have the session token of a live run. projectReference is the
// project ID or path that the job sent. It must identify the session's project, or be empty.
func (p *Proxy) NewSessionClient(caller *identity.Caller, projectReference string) (*SessionClient, error) {
	if err := caller.Authorize(access.ActionUseTools); err != nil {
		return nil, err
	}
	grant := caller.Job.Grant
	if projectReference != "" && !isSessionProject(caller.Job, projectReference) {
		return nil, brokererrors.NewOutsideSessionProject(grant.GetProject().Path)
	}
	account := grant.GetServiceAccount()
	if account.GitLabTokenEnv == "" {
		return nil, brokererrors.NewServiceAccountTokenUnusable(account.Username, brokererrors.AccountTokenNotConfigured)
	}
	return &SessionClient{
		config: &p.config, caller: caller, grant: grant, accountToken: p.config.GetAccountToken(account.GitLabTokenEnv),
		fileReadLimiter: p.fileReadLimiter,
	}, nil
}

// isSessionProject reports whether reference is the ID of the project of job, its current path, or its path at the
// start of the session. It performs no lookup, so that GitLab receives no request about another project.
func isSessionProject(job *access.Job, reference string) bool {
	project := job.Grant.GetProject()
	return reference == strconv.FormatInt(project.ID, 10) ||
		strings.EqualFold(reference, project.Path) ||
		strings.EqualFold(reference, job.ProjectPath)
}

// formatRESTPath returns the escaped URL path of the REST route with the given segments in the session's project.
func (s *SessionClient) formatRESTPath(segments []string) string {
	parts := []string{gitlab.FormatProjectPath(s.grant.GetProject().ID)}
	for _, segment := range segments {
		parts = append(parts, gitlab.EscapePathSegment(segment))
	}
	return strings.Join(parts, "/")
}

// newTokenRejectedError returns the refusal that replaces a 401 from GitLab. A forwarded 401 would tell the job that
// its own token is invalid.
func (s *SessionClient) newTokenRejectedError() error {
	username := s.grant.GetServiceAccount().Username
	return brokererrors.NewServiceAccountTokenUnusable(username, brokererrors.AccountTokenRejected)
}
