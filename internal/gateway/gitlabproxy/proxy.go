// Package gitlabproxy is the only path from a session to GitLab. The git and REST endpoints and the MCP tools all use
// it.
//
// GitLab sees only the service account, so this package alone restricts a session to one project, to one branch prefix,
// and to the lower of the owner's and the service account's roles. It never forwards a job's request verbatim: it
// builds each request from validated fields.
//
// A request takes three steps on a SessionClient: a Build method validates it and returns a Call, AuthorizeCalls checks
// the role and the tool rules, and SendCall sends it.
package gitlabproxy

import (
	"context"
	"log/slog"
	"net/url"

	"example.com/broker/internal/access"
	"example.com/broker/internal/identity"
	"example.com/broker/internal/platform/gitlab"
	"example.com/broker/internal/platform/limit"
	"example.com/broker/internal/platform/telemetry"
	"example.com/broker/internal/session"
)

// fileReadPercent is the share of Config.RequestsPerMinute that a session may spend on the repository files API. With
// the default of 600, a burst and one minute of refill total 480 requests, below the 500 that GitLab.com allows.
const fileReadPercent = 40

// ToolAuthorizer applies the tool rules and records what a job does. *session.ToolAuthorizer implements it.
type ToolAuthorizer interface {
	AuthorizeToolCall(ctx context.Context, caller *identity.Caller, call session.ToolCall) error
	RecordGitLabWrite(ctx context.Context, job *access.Job, detail string) error
	AddArtifact(ctx context.Context, job *access.Job, artifact session.Artifact) error
}

// Config holds the dependencies of a Proxy.
type Config struct {
	GitLab *gitlab.Client
	Tools  ToolAuthorizer
	// GetAccountToken returns the service account token in the environment variable with the given name.
	GetAccountToken func(variableName string) string
	// PublicURL is the broker's base URL, for pagination links and for links to sessions.
	PublicURL string
	// RequestsPerMinute limits each session, so that it cannot exhaust the rate limit of its service account in GitLab.
	RequestsPerMinute int
	Refusals          *telemetry.RefusalLog
	Logger            *slog.Logger
}

// Proxy forwards the requests of all sessions to GitLab. It is safe for concurrent use.
type Proxy struct {
	config      Config
	rateLimiter *limit.RateLimiter
	// fileReadLimiter also limits the requests to the repository files API, for which GitLab has a lower limit.
	fileReadLimiter *limit.RateLimiter
}

// New returns a Proxy that uses the dependencies in config.
func New(config Config) *Proxy {
	return &Proxy{
		config:          config,
		rateLimiter:     limit.NewRateLimiter(config.RequestsPerMinute, "requests to the GitLab proxy"),
		fileReadLimiter: limit.NewRateLimiter(max(1, config.RequestsPerMinute*fileReadPercent/100), "file reads"),
	}
}

// GetGitLabURL returns the base URL of the GitLab instance to which p forwards requests.
func (p *Proxy) GetGitLabURL() *url.URL { return p.config.GitLab.URL }
