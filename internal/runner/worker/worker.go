// Package worker claims queued runs from a broker, and executes their commands. It uses only the public API.
package worker

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"example.com/broker/client"
	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/internal/runner/sandbox"
	"example.com/broker/internal/runner/sandbox/egress"
)

const (
	// claimWaitTimeout is the long-poll duration of a claim.
	claimWaitTimeout = 25 * time.Second
	// rpcTimeout is the timeout of an RPC, in addition to any long-poll duration that it requests.
	rpcTimeout = 15 * time.Second
	// sessionClaimTimeout is how long RunSession retries its claim.
	sessionClaimTimeout = 5 * time.Minute
	// rpcGracePeriod is how long a claim or a final report may continue after the worker is stopped. Without it, a run
	// whose claim response is in transit would be lost.
	rpcGracePeriod = time.Second
)

// Config configures a Worker.
type Config struct {
	// URL is the base URL of the broker.
	URL string
	// Token authenticates claims. Jobs do not receive it.
	Token string
	// Workspace says how many jobs run at once, and how they are isolated.
	Workspace sandbox.Config
	// WithheldSecrets are values that no job may receive through secret_env, in addition to Token.
	WithheldSecrets []string
	// LogCopyWriter, unless it is nil, also receives the log of each job. It must not block.
	LogCopyWriter io.Writer
	Logger        *slog.Logger
}

// Worker runs jobs on the local machine.
type Worker struct {
	config     Config
	httpClient *http.Client
	// broker authenticates with config.Token.
	broker    *client.Client
	workspace *sandbox.Workspace
}

// New creates the workspace, and verifies that the machine can run a job with the configured isolation. The caller
// must call Close.
func New(ctx context.Context, config Config) (*Worker, error) {
	if err := egress.CheckBrokerURL(config.URL); err != nil && config.Workspace.Isolation == sandbox.IsolationSandbox {
		return nil, err
	}
	workspace, err := sandbox.NewWorkspace(ctx, config.Workspace)
	if err != nil {
		return nil, err
	}
	transport := client.NewTransport()
	transport.MaxIdleConnsPerHost = config.Workspace.MaxConcurrentJobs + 1 // One per job, and one for claims.
	httpClient := &http.Client{Transport: transport}
	return &Worker{
		config:     config,
		httpClient: httpClient,
		broker:     client.New(httpClient, config.URL, config.Token),
		workspace:  workspace,
	}, nil
}

// Close removes the workspace, and releases the slots and idle connections.
func (w *Worker) Close() {
	w.httpClient.CloseIdleConnections()
	w.workspace.Close()
}

// Run claims and executes runs until claimCtx is canceled, the broker refuses a claim, or the machine cannot prepare a
// job. It then waits for the running jobs. Canceling abortCtx stops those jobs.
func (w *Worker) Run(claimCtx, abortCtx context.Context) error {
	var runningJobs sync.WaitGroup
	defer runningJobs.Wait()
	for {
		job, err := w.claimNextJob(claimCtx)
		if err != nil && claimCtx.Err() != nil {
			return nil
		}
		if err != nil {
			return err
		}
		runningJobs.Go(func() { job.run(abortCtx) })
	}
}

// claimNextJob prepares a sandbox, and then waits for a run to execute in it. In this order, a machine that cannot run
// a job does not drain the queue.
func (w *Worker) claimNextJob(ctx context.Context) (*job, error) {
	sandboxJob, err := w.workspace.PrepareJob(ctx)
	if err != nil {
		return nil, err
	}
	for {
		claim, err := w.claimNextRun(ctx)
		if claim.GetSession() != nil {
			return w.newJob(claim, sandboxJob), nil
		}
		if err := cmp.Or(err, ctx.Err()); err != nil {
			sandboxJob.Close()
			return nil, err
		}
	}
}

// RunSession claims and executes the run of the session sessionID. It returns an error unless the command succeeds.
// Canceling ctx stops the job.
func (w *Worker) RunSession(ctx context.Context, sessionID int64) error {
	sandboxJob, err := w.workspace.PrepareJob(ctx)
	if err != nil {
		return err
	}
	claimCtx, cancel := context.WithTimeout(ctx, sessionClaimTimeout)
	defer cancel()
	claim, err := client.Retry(claimCtx, func() (*brokerv1.ClaimSessionResponse, error) {
		return w.broker.Runs.ClaimSession(claimCtx, &brokerv1.ClaimSessionRequest{SessionId: sessionID})
	})
	if err != nil {
		sandboxJob.Close()
		return err
	}
	if succeeded := w.newJob(claim, sandboxJob).run(ctx); !succeeded {
		return fmt.Errorf("the run did not succeed; see %s", claim.GetSession().GetWebUrl())
	}
	return nil
}

// claimNextRun long-polls for a queued run, and retries transient errors until ctx is canceled. The response has no
// session if the long poll timed out.
func (w *Worker) claimNextRun(ctx context.Context) (*brokerv1.ClaimSessionResponse, error) {
	request := &brokerv1.ClaimSessionRequest{
		WaitSeconds: int32(claimWaitTimeout.Seconds()),
		Sandboxed:   w.config.Workspace.Isolation == sandbox.IsolationSandbox,
	}
	hasLoggedFailure := false
	return client.Retry(ctx, func() (*brokerv1.ClaimSessionResponse, error) {
		rpcCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), claimWaitTimeout+rpcTimeout)
		defer cancel()
		unregister := cancelAfterGracePeriod(ctx, cancel)
		defer unregister()

		claim, err := w.broker.Runs.ClaimSession(rpcCtx, request)
		if client.IsTransient(err) && ctx.Err() == nil && !hasLoggedFailure {
			hasLoggedFailure = true
			w.config.Logger.Warn("cannot claim a run; retrying until the broker responds", "url", w.config.URL, "cause", err)
		}
		return claim, err
	})
}

// cancelAfterGracePeriod arranges for cancel to be called rpcGracePeriod after triggerCtx is done. Calling unregister
// before triggerCtx is done prevents that.
func cancelAfterGracePeriod(triggerCtx context.Context, cancel context.CancelFunc) (unregister func() bool) {
	return context.AfterFunc(triggerCtx, func() { time.AfterFunc(rpcGracePeriod, cancel) })
}
