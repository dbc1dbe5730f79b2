package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"example.com/broker/internal/platform/gitlab"
	"example.com/broker/internal/server"
)

// hostnamePattern matches a DNS name or the empty string.
var hostnamePattern = regexp.MustCompile(`^[a-zA-Z0-9.-]*$`)

// upstreamFlags configure the systems that the broker depends on. `broker serve` connects to these systems, and
// `broker doctor` checks them.
type upstreamFlags struct {
	DatabaseURL string `placeholder:"URL" help:"Connection URL of Postgres 15 or later. If it contains a password, set it through the environment variable. Defaults to an embedded Postgres in --data-dir."`
	DataDir     string `placeholder:"DIR" help:"Directory for the embedded Postgres and the generated secrets. Defaults to /var/lib/broker for root, and to ~/.local/share/broker for other users."`

	GitlabURL                 string        `group:"GitLab" placeholder:"URL" help:"Public URL of GitLab, which becomes the source of users, projects and roles. Requires BROKER_GITLAB_TOKEN."`
	GitlabOauthApps           []string      `group:"GitLab" placeholder:"ID" help:"IDs of the OAuth applications whose access tokens are accepted."`
	GitlabSignInApp           string        `group:"GitLab" placeholder:"ID" help:"ID of the OAuth application for console sign-in with GitLab. Requires BROKER_GITLAB_SIGN_IN_SECRET."`
	GitlabCacheAge            time.Duration `group:"GitLab" default:"25s" help:"Maximum age of a cached GitLab response; at most 30s."`
	GitlabLookupsPerMinute    int           `group:"GitLab" default:"150" help:"Rate limit for the uncached GitLab lookups that one caller causes, per kind of lookup and replica."`
	GitlabCommitEmailHostname string        `group:"GitLab" placeholder:"HOST" help:"GitLab's setting commit_email_hostname, the domain of its no-reply addresses. Defaults to users.noreply. followed by the host of --gitlab-url."`
	GitlabRunnerProject       string        `group:"GitLab" placeholder:"PATH" help:"Project in which the pipelines of gitlab_ci sessions are created. Requires BROKER_GITLAB_RUNNER_TOKEN."`
	GitlabRunnerRef           string        `group:"GitLab" default:"main" help:"Protected branch on which the pipelines of gitlab_ci sessions run."`
	GitlabCIIssuerURL         string        `group:"GitLab" name:"gitlab-ci-issuer-url" placeholder:"URL" help:"GitLab's setting ci_id_tokens.issuer_url, if the ID tokens of CI jobs have a custom issuer."`

	OrbitAddress          string        `group:"Orbit" placeholder:"URL" help:"gRPC URL of Orbit: https://host:port, or http://host:port for cleartext. Requires BROKER_ORBIT_SECRET."`
	OrbitOrganizationID   int64         `group:"Orbit" default:"1" help:"ID of the GitLab organization whose graph is queried."`
	OrbitQueriesPerMinute int           `group:"Orbit" default:"60" help:"Rate limit for Orbit queries, per user and replica."`
	OrbitRefresh          time.Duration `group:"Orbit" default:"10s" help:"Interval at which the list of Orbit commands is reloaded."`
}

// getDataDir returns --data-dir, or the default data directory if the flag is not set.
func (f *upstreamFlags) getDataDir() string { return cmp.Or(f.DataDir, getDefaultDataDir()) }

func getDefaultDataDir() string {
	if os.Geteuid() == 0 {
		return "/var/lib/broker"
	}
	dataHome := cmp.Or(os.Getenv("XDG_DATA_HOME"), filepath.Join(os.Getenv("HOME"), ".local", "share"))
	return filepath.Join(dataHome, "broker")
}

// buildGitLabConfig validates the GitLab flags, and reads the tokens that they require from the environment.
func (f *upstreamFlags) buildGitLabConfig() (config server.GitLabConfig, err error) {
	config = server.GitLabConfig{
		OAuthAppIDs:         f.GitlabOauthApps,
		CacheMaxAge:         f.GitlabCacheAge,
		LookupsPerMinute:    f.GitlabLookupsPerMinute,
		CommitEmailHostname: f.GitlabCommitEmailHostname,
		RunnerProject:       f.GitlabRunnerProject,
		RunnerRef:           f.GitlabRunnerRef,
	}
	if f.GitlabURL != "" {
		if config.URL, err = parseURLFlag("--gitlab-url", f.GitlabURL); err != nil {
			return config, err
		}
	}
	if f.GitlabRunnerProject != "" && f.GitlabURL == "" {
		return config, errors.New("--gitlab-runner-project requires --gitlab-url")
	}
	if config.CIIssuerURL, err = f.parseCIIssuerURL(); err != nil {
		return config, err
	}
	if f.GitlabCacheAge < 0 || f.GitlabCacheAge > gitlab.MaxCacheAge {
		return config, fmt.Errorf("--gitlab-cache-age must be from 0s to %s, got %s", gitlab.MaxCacheAge, f.GitlabCacheAge)
	}
	if err := checkMinimum("--gitlab-lookups-per-minute", f.GitlabLookupsPerMinute, 1); err != nil {
		return config, err
	}
	if !hostnamePattern.MatchString(f.GitlabCommitEmailHostname) {
		return config, fmt.Errorf("--gitlab-commit-email-hostname must be a host name such as noreply.example.com, got %q",
			f.GitlabCommitEmailHostname)
	}
	if config.Token, err = readSecretForFlag(gitLabTokenVariable, "--gitlab-url", f.GitlabURL); err != nil {
		return config, err
	}
	config.RunnerToken, err = readSecretForFlag(runnerTokenVariable, "--gitlab-runner-project", f.GitlabRunnerProject)
	return config, err
}

// parseCIIssuerURL validates --gitlab-ci-issuer-url, and returns it without a trailing slash.
func (f *upstreamFlags) parseCIIssuerURL() (string, error) {
	if f.GitlabCIIssuerURL == "" {
		return "", nil
	}
	if f.GitlabRunnerProject == "" {
		return "", errors.New("--gitlab-ci-issuer-url requires --gitlab-runner-project")
	}
	_, err := parseURLFlag("--gitlab-ci-issuer-url", f.GitlabCIIssuerURL)
	return strings.TrimRight(f.GitlabCIIssuerURL, "/"), err
}

// buildSignInConfig validates --gitlab-sign-in-app, and reads the secret of the application from the environment.
func (f *upstreamFlags) buildSignInConfig() (server.SignInConfig, error) {
	if f.GitlabSignInApp != "" && f.GitlabURL == "" {
		return server.SignInConfig{}, errors.New("--gitlab-sign-in-app requires --gitlab-url")
	}
	secret, err := readSecretForFlag(signInSecretVariable, "--gitlab-sign-in-app", f.GitlabSignInApp)
	return server.SignInConfig{AppID: f.GitlabSignInApp, AppSecret: secret}, err
}

// buildOrbitConfig validates the Orbit flags, and reads the signing secret from the environment.
func (f *upstreamFlags) buildOrbitConfig() (config server.OrbitConfig, err error) {
	config = server.OrbitConfig{
		OrganizationID:   f.OrbitOrganizationID,
		QueriesPerMinute: f.OrbitQueriesPerMinute,
		RefreshInterval:  f.OrbitRefresh,
	}
	err = cmp.Or(
		checkMinimum("--orbit-organization-id", f.OrbitOrganizationID, 1),
		checkMinimum("--orbit-queries-per-minute", f.OrbitQueriesPerMinute, 1),
		checkMinimum("--orbit-refresh", f.OrbitRefresh, time.Nanosecond),
	)
	if err != nil {
		return config, err
	}
	if f.OrbitAddress != "" {
		if config.Address, err = parseURLFlag("--orbit-address", f.OrbitAddress); err != nil {
			return config, err
		}
	}
	config.Secret, err = readSecretForFlag(orbitSecretVariable, "--orbit-address", f.OrbitAddress)
	return config, err
}
