package server

import (
	"log/slog"
	"net/url"
	"os"
	"strings"
	"time"

	"example.com/broker/internal/directory"
	brokererrors "example.com/broker/internal/errors"
	"example.com/broker/internal/gateway/orbit"
	"example.com/broker/internal/platform/gitlab"
	"example.com/broker/internal/tool"
)

// GitLabConfig configures the connection to GitLab. If URL is nil, the broker uses its built-in directory.
type GitLabConfig struct {
	URL *url.URL
	// Token reads users, projects and roles.
	Token       string
	OAuthAppIDs []string
	CacheMaxAge time.Duration
	// LookupsPerMinute and CommitEmailHostname are documented at gitlab.DirectoryConfig.
	LookupsPerMinute    int
	CommitEmailHostname string
	// RunnerProject, if set, enables gitlab_ci flows. RunnerToken creates their pipelines on the branch RunnerRef.
	RunnerProject, RunnerRef, RunnerToken string
	// CIIssuerURL is documented at gitlab.RunnerClient.
	CIIssuerURL string
}

// SignInConfig identifies the OAuth application with which users sign in to the console through GitLab. If AppID is
// empty, they can sign in only with a token.
type SignInConfig struct {
	AppID, AppSecret string
}

// gitLabClients holds the clients of one GitLab instance. Each is nil unless it is configured.
type gitLabClients struct {
	http          *gitlab.Client
	directory     *gitlab.CachingClient
	runnerProject *gitlab.RunnerClient
}

// newClients returns the clients that c configures. It makes no request.
func (c GitLabConfig) newClients() gitLabClients {
	if c.URL == nil {
		return gitLabClients{}
	}
	client := gitlab.NewClient(c.URL)
	clients := gitLabClients{http: client, directory: gitlab.NewDirectoryClient(client, gitlab.DirectoryConfig{
		Token: c.Token, MaxAge: c.CacheMaxAge,
		LookupsPerMinute: c.LookupsPerMinute, CommitEmailHostname: c.CommitEmailHostname,
	})}
	if c.RunnerProject != "" {
		clients.runnerProject = gitlab.NewRunnerClient(client, c.RunnerToken, c.RunnerProject, c.RunnerRef, c.CacheMaxAge)
		clients.runnerProject.CIIssuerURL = c.CIIssuerURL
	}
	return clients
}

func (c gitLabClients) getDirectoryOptions(deployment brokererrors.Deployment) directory.Options {
	return directory.Options{
		GitLab: c.directory, GetAccountToken: readSetupSecret, HasRunnerProject: c.runnerProject != nil,
		Deployment: deployment,
	}
}

// readSetupSecret returns a secret that the setup file names: the value of the environment variable variableName, or
// else the content of the file whose path is in variableName_FILE. It returns "" if there is neither. It reads the file
// on each call, so that a rotated secret needs no restart.
func readSetupSecret(variableName string) string {
	secret := os.Getenv(variableName)
	if path := os.Getenv(variableName + "_FILE"); secret == "" && path != "" {
		content, _ := os.ReadFile(path) // Each user of a secret reports that it is missing.
		secret = strings.TrimPrefix(string(content), "\ufeff")
	}
	return strings.TrimSpace(secret)
}

// OrbitConfig configures the connection to Orbit. If Address is nil, Orbit's tools are unavailable.
type OrbitConfig struct {
	Address          *url.URL
	Secret           string
	OrganizationID   int64
	QueriesPerMinute int
	RefreshInterval  time.Duration
}

// newClient returns the client that c configures. c.Address must be set. It makes no request.
func (c OrbitConfig) newClient(instanceID string, logger *slog.Logger) (*orbit.Client, error) {
	return orbit.NewClient(orbit.Config{
		Address: c.Address, Secret: c.Secret, OrganizationID: c.OrganizationID, InstanceID: instanceID,
		IsReservedName: tool.IsReservedName, RefreshInterval: c.RefreshInterval, Logger: logger,
	})
}
