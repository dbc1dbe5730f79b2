package server

import (
	"context"
	"fmt"
	"sync"

	"example.com/broker/internal/admin"
	"example.com/broker/internal/api"
	"example.com/broker/internal/api/console"
	"example.com/broker/internal/directory"
	"example.com/broker/internal/gateway/gitlabproxy"
	"example.com/broker/internal/gateway/modelproxy"
	"example.com/broker/internal/gateway/orbit"
	"example.com/broker/internal/identity"
	"example.com/broker/internal/platform/gitlab"
	"example.com/broker/internal/platform/postgres"
	"example.com/broker/internal/platform/postgres/store"
	"example.com/broker/internal/session"
	"example.com/broker/internal/settings"
	"example.com/broker/internal/tool"
	"example.com/broker/internal/usage"
)

// startServices constructs the services and starts the background jobs, from the lowest layer up. They run until the
// cleanup functions are called. It returns the dependencies of the routes.
func (s *Server) startServices(ctx context.Context, instruments instruments) (api.Config, error) {
	config := s.config
	publicURL := config.PublicURL.String()
	servicesCtx, stopServices := context.WithCancel(context.WithoutCancel(ctx))
	var goroutines sync.WaitGroup
	s.addCleanup(goroutines.Wait)
	s.addCleanup(stopServices)

	keys, err := identity.NewKeyManager(servicesCtx, s.db, config.Secret, config.PreviousSecret)
	if err != nil {
		return api.Config{}, err
	}
	instanceID, err := s.getInstanceID(ctx)
	if err != nil {
		return api.Config{}, err
	}
	gitLab := config.GitLab.newClients()
	directoryCache, err := directory.NewCache(servicesCtx, s.db, gitLab.getDirectoryOptions(config.getDeployment()))
	if err != nil {
		return api.Config{}, fmt.Errorf("load the directory: %w", err)
	}

	var orbitGateway *orbit.Gateway
	var orbitTools tool.Source
	if config.Orbit.Address != nil {
		client, err := config.Orbit.newClient(instanceID, config.Logger)
		if err != nil {
			return api.Config{}, err
		}
		goroutines.Go(func() { client.RunDiscovery(servicesCtx) })
		orbitGateway, orbitTools = orbit.NewGateway(client, config.Orbit.QueriesPerMinute), client
	}
	var proxiedTools []tool.NativeName
	if gitLab.http != nil {
		proxiedTools = gitlabproxy.ListProxiedTools()
	}
	tools := tool.NewRegistry(proxiedTools, orbitTools)

	issuer := identity.NewIssuer(publicURL, keys)
	authenticator := identity.NewAuthenticator(servicesCtx, identity.AuthenticatorConfig{
		DB: s.db, Directory: directoryCache, Issuer: issuer, AdminToken: config.AdminToken,
		GitLab: gitLab.directory, OAuthAppIDs: config.GitLab.OAuthAppIDs, RunnerProject: gitLab.runnerProject,
	})
	notifier := postgres.NewNotifier(s.db, config.Logger)
	goroutines.Go(func() { notifier.Run(servicesCtx) })
	sessions := session.NewServices(servicesCtx, session.Config{
		DB: s.db, Notifier: notifier, Authenticator: authenticator, Issuer: issuer, Tools: tools,
		PublicURL: publicURL, InstanceID: instanceID, Limits: config.SessionLimits,
		ShutdownSignal: s.shutdownSignal, OnSessionCreated: instruments.countStart, Logger: config.Logger,
	})
	err = s.startJobs(servicesCtx, jobDependencies{
		runs: sessions.Runs, keys: keys, notifier: notifier, runnerProject: gitLab.runnerProject,
	})
	if err != nil {
		return api.Config{}, fmt.Errorf("start the background jobs: %w", err)
	}

	ledger := usage.NewLedger(servicesCtx, usage.LedgerConfig{
		DB: s.db, LeaseDuration: config.SessionLimits.HeartbeatTimeout, Logger: config.Logger,
	})
	goroutines.Go(func() { ledger.Run(servicesCtx) })

	apiConfig := api.Config{
		ModelProxy: modelproxy.New(modelproxy.Config{
			Authenticator: authenticator, Ledger: ledger, GetKey: readSetupSecret,
			OnResponse: instruments.countModelResponse,
		}),
		PublicURL:          config.PublicURL,
		Version:            config.Version,
		Secret:             config.Secret,
		MCPCallsPerMinute:  config.MCPCallsPerMinute,
		WorkflowServiceURL: config.WorkflowServiceURL,
		Authenticator:      authenticator,
		Keys:               keys,
		Sessions:           sessions,
		Tools:              tools,
		Orbit:              orbitGateway,
		Admin:              admin.NewService(admin.Config{DB: s.db, Keys: keys, Tools: tools, GitLab: gitLab.directory}),
		Settings:           settings.NewService(s.db, tools),
		Activity:           instruments.activity,
		CheckReadiness:     s.checkReadiness,
		Refusals:           instruments.refusals,
		Logger:             config.Logger,
	}
	if gitLab.http != nil {
		apiConfig.GitLabProxy = gitlabproxy.New(gitlabproxy.Config{
			GitLab: gitLab.http, Tools: sessions.Tools, GetAccountToken: readSetupSecret, PublicURL: publicURL,
			RequestsPerMinute: config.MCPCallsPerMinute, Refusals: instruments.refusals, Logger: config.Logger,
		})
	}
	if config.SignIn.AppID != "" {
		app := gitlab.NewOAuthClient(
			gitLab.http,
			config.SignIn.AppID,
			config.SignIn.AppSecret,
			publicURL+console.CallbackPath,
		)
		apiConfig.GitLabSignIn = &identity.GitLabSignIn{App: app, Authenticator: authenticator, DB: s.db}
	}
	return apiConfig, nil
}

// getInstanceID returns the configured instance ID, or else the one that the first migration generated.
func (s *Server) getInstanceID(ctx context.Context) (string, error) {
	if s.config.InstanceID != "" {
		return s.config.InstanceID, nil
	}
	return s.db.Read(ctx, func(ctx context.Context, queries *store.Queries) (string, error) {
		return queries.GetInstanceID(ctx)
	})
}
