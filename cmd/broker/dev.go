package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"

	"example.com/broker/client"
	"example.com/broker/internal/runner/sandbox"
	"example.com/broker/internal/runner/worker"
	"example.com/broker/internal/server"
)

type devCommand struct {
	Server serveCommand `embed:""`
	isolationFlags
}

func (*devCommand) Help() string {
	return `Prints API tokens, example requests and console sign-in links. Unless --database-url or --data-dir is set,
the data is stored in the subdirectory dev of the default --data-dir, separate from the data of "broker serve".
The example setup is applied only to an empty database, so what you apply persists across restarts.

Jobs run in a sandbox if this machine can build one, and otherwise as with --trust-jobs.

--listen must be a loopback address. --gitlab-url and --tls-cert are not supported.`
}

func (c *devCommand) Run(ctx context.Context) error {
	if err := c.checkFlags(); err != nil {
		return err
	}
	c.Server.DataDir = cmp.Or(c.Server.DataDir, filepath.Join(getDefaultDataDir(), "dev"))
	return c.Server.runServer(ctx, serverOptions{
		logger:          c.Server.newLogger(),
		generateSecrets: true,
		onReady:         c.runExample,
	})
}

// checkFlags returns an error if a flag is invalid, or is valid only for `broker serve`.
func (c *devCommand) checkFlags() error {
	if err := c.Server.Validate(); err != nil {
		return err
	}
	host, _, _ := net.SplitHostPort(c.Server.Listen)
	isLoopback := host == "localhost" || net.ParseIP(host).IsLoopback()
	switch {
	case !isLoopback:
		return fmt.Errorf(`--listen must be a loopback address, got %q: "broker dev" prints tokens and runs jobs; `+
			`use "broker serve" for other addresses`, c.Server.Listen)
	case c.Server.GitlabURL != "":
		return errors.New(`"broker dev" defines its own users and does not support --gitlab-url; use "broker serve"`)
	case c.Server.TLSCert != "":
		return errors.New(`"broker dev" does not support --tls-cert; use "broker serve"`)
	}
	return nil
}

// runExample prepares the setup of the server that config describes, prints the startup banner, and runs a
// worker until ctx is canceled.
func (c *devCommand) runExample(ctx context.Context, config server.Config) error {
	brokerURL := getLocalURL(c.Server.Listen, config.Listener.Addr())
	adminClient := client.New(nil, brokerURL, config.AdminToken)
	isSetupModified, err := c.prepareSetup(ctx, adminClient)
	if err != nil {
		return err
	}
	tokens, err := createExampleTokens(ctx, adminClient)
	if err != nil {
		return err
	}
	devWorker, isolation, err := c.createWorker(ctx, worker.Config{
		URL: brokerURL, Token: tokens[devWorkerService], Logger: config.Logger,
	})
	if err != nil {
		return err
	}
	defer devWorker.Close()
	banner := startupBanner{
		URL: brokerURL, Tokens: tokens, Isolation: isolation, IsSetupModified: isSetupModified, serverSecret: config.Secret,
	}
	if err := startupBannerTemplate.Execute(os.Stdout, banner); err != nil {
		return err
	}
	return devWorker.Run(ctx, ctx)
}

// createWorker returns a worker for config, and its isolation. Unless a flag demands a sandbox, a machine that cannot
// build one gets a worker that trusts its jobs.
func (c *devCommand) createWorker(
	ctx context.Context,
	config worker.Config,
) (*worker.Worker, sandbox.Isolation, error) {
	var err error
	if config.Workspace, err = c.buildWorkspaceConfig(sandbox.IsolationSandbox, defaultMaxConcurrentJobs); err != nil {
		return nil, "", err
	}
	config.Workspace.PrivateFiles = nil // BROKER_TOKEN_FILE is not the token of this worker.
	devWorker, err := worker.New(ctx, config)
	if errors.Is(err, sandbox.ErrSandboxUnavailable) && c.Isolation == "" && len(c.Mount) == 0 {
		config.Logger.Info("running jobs without a sandbox", "cause", err)
		config.Workspace.Isolation = getIsolationForTrustedJobs()
		devWorker, err = worker.New(ctx, config)
	}
	return devWorker, config.Workspace.Isolation, err
}
