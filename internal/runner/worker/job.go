package worker

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"slices"
	"strings"
	"time"

	"example.com/broker/client"
	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/internal/access"
	brokererrors "example.com/broker/internal/errors"
	"example.com/broker/internal/platform/logtext"
	"example.com/broker/internal/runner/sandbox"
	"example.com/broker/internal/runner/sandbox/egress"
)

const (
	minHeartbeatInterval = 50 * time.Millisecond
	// logFlushTimeout is how long the final report waits for the log, so that a reader who sees the end of the session
	// normally finds its log complete.
	logFlushTimeout = 5 * time.Second
)

// The causes for which a runner stops a job, other than a refused heartbeat.
var (
	errAborted  = errors.New("its worker was stopped before the job had finished")
	errTimedOut = errors.New("the run has reached the timeout of its flow")
)

// job executes one claimed run.
type job struct {
	claim *brokerv1.ClaimSessionResponse
	// sandbox is closed by run.
	sandbox   *sandbox.Job
	brokerURL string
	// withheldSecrets are the credentials of the runner. They are masked in the output of the command, and secret_env
	// cannot pass them on.
	withheldSecrets []string
	// broker authenticates with the session token of the run.
	broker *client.Client
	logger *slog.Logger
	// log is set by run. It is copied to logCopyWriter, unless that is nil.
	log           *jobLog
	logCopyWriter io.Writer
}

func (w *Worker) newJob(claim *brokerv1.ClaimSessionResponse, sandboxJob *sandbox.Job) *job {
	session := claim.GetSession()
	return &job{
		claim:           claim,
		sandbox:         sandboxJob,
		brokerURL:       w.config.URL,
		logCopyWriter:   w.config.LogCopyWriter,
		withheldSecrets: append([]string{w.config.Token}, w.config.WithheldSecrets...),
		broker:          client.New(w.httpClient, w.config.URL, claim.GetCredentials().GetToken()),
		logger:          w.config.Logger.With("session", session.GetId(), "flow", session.GetFlow()),
	}
}

// run executes the command, and reports its result to the broker. It stops the command if abortCtx is canceled, the
// session token expires, or the broker refuses a heartbeat.
func (j *job) run(abortCtx context.Context) (succeeded bool) {
	tokenExpireTime := j.claim.GetCredentials().GetExpireTime().AsTime()
	leaseCtx, cancelLease := context.WithDeadlineCause(context.WithoutCancel(abortCtx), tokenExpireTime, errTimedOut)
	defer cancelLease()
	runCtx, stopRun := context.WithCancelCause(leaseCtx)
	defer stopRun(nil)
	unregisterAbort := context.AfterFunc(abortCtx, func() { stopRun(errAborted) })
	defer unregisterAbort()
	go j.sendHeartbeats(runCtx, stopRun)

	j.logger.Info("job started")
	j.log = j.startLog(abortCtx)
	defer j.log.stopUpload()
	defer j.log.waitForUpload(abortCtx, access.LogGracePeriod)
	report := j.executeCommand(runCtx)
	j.log.uploader.closeStream()
	// The report must not miss the expiry of the token because of the log, which can be sent after it.
	j.log.waitForUpload(context.WithoutCancel(abortCtx), min(logFlushTimeout, time.Until(tokenExpireTime)/2))
	if stopErr := context.Cause(runCtx); stopErr != nil && !errors.Is(stopErr, errAborted) {
		// No report is needed: the run has already ended, or the broker will detect its timeout.
		j.logger.Info("job stopped", "cause", stopErr)
		return isSuccessReport(report)
	}

	if err := j.sendFinalReport(leaseCtx, abortCtx, report); err != nil {
		j.logger.Warn("could not report the result of the job", "cause", err)
		return false
	}
	j.logger.Info("job ended", "succeeded", isSuccessReport(report))
	return isSuccessReport(report)
}

// sendHeartbeats reports the run as running at the heartbeat interval, until ctx is canceled. It calls stopRun if the
// broker refuses a heartbeat. A transient error does not stop the job.
func (j *job) sendHeartbeats(ctx context.Context, stopRun context.CancelCauseFunc) {
	ticker := time.NewTicker(max(j.claim.GetHeartbeatInterval().AsDuration(), minHeartbeatInterval))
	defer ticker.Stop()
	previousFailed := false
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		err := j.sendReport(ctx, &brokerv1.ReportSessionRequest{Status: brokerv1.SessionStatus_SESSION_STATUS_RUNNING})
		switch {
		case err == nil:
		case !client.IsTransient(err):
			stopRun(err)
		case !previousFailed && ctx.Err() == nil:
			j.logger.Warn("heartbeat failed; the job continues", "cause", err)
		}
		previousFailed = err != nil
	}
}

// sendFinalReport sends report, and retries transient errors until leaseCtx is done, or until rpcGracePeriod after
// abortCtx is canceled. SESSION_ENDED is not an error, because the command may have ended the run itself.
func (j *job) sendFinalReport(leaseCtx, abortCtx context.Context, report *brokerv1.ReportSessionRequest) error {
	reportCtx, cancel := context.WithCancel(leaseCtx)
	defer cancel()
	unregister := cancelAfterGracePeriod(abortCtx, cancel)
	defer unregister()

	_, err := client.Retry(reportCtx, func() (struct{}, error) { return struct{}{}, j.sendReport(reportCtx, report) })
	if refusal := client.RefusalOf(err); refusal != nil && refusal.Reason == brokerv1.Reason_SESSION_ENDED {
		return nil
	}
	return err
}

func (j *job) sendReport(ctx context.Context, report *brokerv1.ReportSessionRequest) error {
	rpcCtx, cancel := context.WithTimeout(ctx, rpcTimeout)
	defer cancel()
	_, err := j.broker.Runs.ReportSession(rpcCtx, report)
	return err
}

// executeCommand runs the command, and returns the report for its result. When it returns, the processes of the command
// have exited and its directory has been removed.
func (j *job) executeCommand(ctx context.Context) *brokerv1.ReportSessionRequest {
	defer j.sandbox.Close()
	if len(j.claim.GetCommand()) == 0 {
		return j.reportRunnerFailure("This version of the flow has no command.")
	}
	secretVariables, err := j.readSecretVariables()
	if err != nil {
		return j.reportRunnerFailure("The command was not started: " + err.Error() + ".")
	}
	environment, err := j.buildEnvironment(secretVariables)
	if err != nil {
		return j.reportLaunchFailure(err)
	}
	policy, err := egress.NewPolicy(j.brokerURL, j.claim.GetAllowedHosts())
	if err != nil {
		return j.reportLaunchFailure(err)
	}
	// The proxy outlives ctx, so that a job can still save its work after SIGTERM.
	proxyCtx, closeProxy := context.WithCancel(context.WithoutCancel(ctx))
	defer closeProxy()

	secrets := j.listSecrets(secretVariables)
	stdout, stderr := newOutputStream(secrets, j.log.writeOutput), newOutputStream(secrets, j.log.writeOutput)
	exit, err := j.sandbox.Run(ctx, sandbox.Command{
		Arguments:   j.claim.GetCommand(),
		Environment: environment,
		Stdout:      stdout,
		Stderr:      stderr,
		Proxy: egress.NewProxy(proxyCtx, policy, func(host string, refusal *brokererrors.Refusal) {
			j.reportBlockedHost(host, refusal, secrets)
		}),
	})
	stdout.flush()
	stderr.flush()
	if err != nil {
		return j.reportLaunchFailure(err)
	}
	stopErr := getStopCause(ctx)
	cause := describeExit(exit, stopErr)
	j.log.writeNotice(cause)
	if !exit.IsSuccess() || errors.Is(stopErr, errAborted) {
		return newFailureReport(formatFailureMessage(cause, stdout, stderr))
	}
	return &brokerv1.ReportSessionRequest{
		Status:  brokerv1.SessionStatus_SESSION_STATUS_FINISHED,
		Message: stdout.formatAnswer(),
	}
}

// getStopCause returns the cause of runCtx, or nil. The supervisor enforces the deadline of runCtx too, so a job can end
// before the timer of runCtx has fired.
func getStopCause(runCtx context.Context) error {
	if deadline, hasDeadline := runCtx.Deadline(); hasDeadline && !time.Now().Before(deadline) {
		<-runCtx.Done()
	}
	return context.Cause(runCtx)
}

// describeExit returns the sentences that say how a job ended. stopErr is nil unless the runner stopped it.
func describeExit(exit sandbox.Exit, stopErr error) string {
	description := "The job ended with " + exit.String() + "."
	if refusal := client.RefusalOf(stopErr); refusal != nil {
		return description + " It was stopped after " + refusal.Reason.String() + ": " + refusal.Guidance
	}
	if stopErr != nil {
		return description + " It was stopped because " + stopErr.Error() + "."
	}
	return description
}

// reportBlockedHost adds refusal, with which the egress proxy refused a connection to host, to the log and the timeline.
func (j *job) reportBlockedHost(host string, refusal *brokererrors.Refusal, secrets []string) {
	// The job chose the host name, and the proxy converted it to lowercase.
	containsSecret := func(secret string) bool {
		return logtext.MaskSecrets(host, []string{strings.ToLower(secret)}) != host
	}
	if slices.ContainsFunc(secrets, containsSecret) {
		j.log.writeNotice(refusal.Reason.String() + ": The sandbox blocked a host whose name contains a secret.")
		return
	}
	j.logger.Info("blocked a connection of the job", "host", host)
	j.log.writeNotice(refusal.Reason.String() + ": " + refusal.Error())
	j.log.uploader.addBlockedHost(host)
}

// reportLaunchFailure logs err, and returns the report for it.
func (j *job) reportLaunchFailure(err error) *brokerv1.ReportSessionRequest {
	j.logger.Error("could not launch the job", "cause", err)
	return j.reportRunnerFailure("The runner could not launch or supervise the command: " + err.Error())
}

// reportRunnerFailure adds message to the log, and returns the report of a run that failed with it.
func (j *job) reportRunnerFailure(message string) *brokerv1.ReportSessionRequest {
	j.log.writeNotice(message)
	return newFailureReport(message)
}

func newFailureReport(message string) *brokerv1.ReportSessionRequest {
	return &brokerv1.ReportSessionRequest{Status: brokerv1.SessionStatus_SESSION_STATUS_FAILED, Message: message}
}

func isSuccessReport(report *brokerv1.ReportSessionRequest) bool {
	return report.GetStatus() == brokerv1.SessionStatus_SESSION_STATUS_FINISHED
}
