package main

import (
	"context"
	"fmt"
	"os"

	"example.com/broker/internal/runner/sandbox"
	"example.com/broker/internal/runner/worker"
)

const defaultMaxConcurrentJobs = 4

type workerCommand struct {
	Jobs int `default:"${jobs}" help:"Maximum number of concurrent jobs."`
	isolationFlags
	connectionFlags
	loggingFlags
}

func (*workerCommand) Help() string {
	return `BROKER_TOKEN must be the token of a service with the permission "work". The default isolation is "sandbox".
A worker that cannot provide the isolation exits before it claims a run.

On SIGTERM or Ctrl-C, the worker stops claiming runs, and exits when its jobs have ended. A second signal terminates
the jobs.`
}

func (c *workerCommand) Validate() error {
	if c.Jobs < 1 || c.Jobs > sandbox.MaxJobs {
		return fmt.Errorf("--jobs must be from 1 to %d, got %d", sandbox.MaxJobs, c.Jobs)
	}
	_, err := c.buildWorkspaceConfig(sandbox.IsolationSandbox, c.Jobs)
	return err
}

func (c *workerCommand) Run(ctx context.Context) (err error) {
	logger := c.newLogger()
	config := worker.Config{Logger: logger}
	if config.URL, config.Token, err = c.loadURLAndToken(); err != nil {
		return err
	}
	if config.Workspace, err = c.buildWorkspaceConfig(sandbox.IsolationSandbox, c.Jobs); err != nil {
		return err
	}
	jobWorker, err := worker.New(ctx, config)
	if err != nil {
		return err
	}
	defer jobWorker.Close()
	logger.Info("working", "url", config.URL, "jobs", c.Jobs, "isolation", config.Workspace.Isolation)
	unregisterShutdownLog := context.AfterFunc(ctx, func() {
		logger.Info("stopped claiming runs; waiting for the running jobs")
	})
	defer unregisterShutdownLog()
	return jobWorker.Run(ctx, context.WithoutCancel(ctx))
}

type jobCommand struct {
	Session int64 `required:"" placeholder:"ID" help:"ID of the session for which the pipeline was created."`
	isolationFlags
	connectionFlags
	loggingFlags
}

func (*jobCommand) Help() string {
	return `BROKER_TOKEN must be the ID token of the CI job, with the public URL of the broker as its audience. The
default isolation is "user", which keeps CI_JOB_TOKEN from the command of the flow. Exits with 1 unless that command
succeeds.`
}

func (c *jobCommand) Validate() error {
	_, err := c.buildWorkspaceConfig(sandbox.IsolationUser, 1)
	return err
}

func (c *jobCommand) Run(ctx context.Context) (err error) {
	config := worker.Config{Logger: c.newLogger(), LogCopyWriter: os.Stdout}
	if config.URL, config.Token, err = c.loadURLAndToken(); err != nil {
		return err
	}
	if config.Workspace, err = c.buildWorkspaceConfig(sandbox.IsolationUser, 1); err != nil {
		return err
	}
	if jobToken := os.Getenv("CI_JOB_TOKEN"); jobToken != "" && !c.TrustJobs {
		config.WithheldSecrets = []string{jobToken}
		config.Workspace.PrivateFiles = append(config.Workspace.PrivateFiles, worker.ProtectCIJobFiles(jobToken)...)
	}
	jobWorker, err := worker.New(ctx, config)
	if err != nil {
		return err
	}
	defer jobWorker.Close()
	return jobWorker.RunSession(ctx, c.Session)
}
