package main

import (
	"context"
	"os"
	"strings"
	"time"

	"example.com/broker/client"
	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/internal/platform/logtext"
	"example.com/broker/internal/runner/worker"
)

// reportRetryTimeout is how long `broker session report` retries transient errors.
const reportRetryTimeout = time.Minute

type reportSessionCommand struct {
	Status      statusFlag   `default:"running" help:"New status: running, finished, failed, input_required, plan_approval_required or idle. Every status except running ends the run."`
	Message     string       `short:"m" xor:"message" placeholder:"TEXT" help:"Progress message, question or result."`
	MessageFile textFileFlag `xor:"message" placeholder:"FILE" help:"File with the message, or - for stdin."`
	Artifact    []string     `sep:"none" placeholder:"KIND,URL,TITLE" help:"Artifact that the job created. KIND is merge_request, work_item or note. Repeatable."`
	rpcFlags
}

func (*reportSessionCommand) Help() string {
	return `BROKER_TOKEN must be the session token, which identifies the session. A worker sets BROKER_TOKEN and
BROKER_URL for each job.`
}

func (c *reportSessionCommand) Run(ctx context.Context, broker *client.Client) error {
	request := c.buildRequest(readJobSecrets())
	// A report is idempotent, and a restart of the broker should not fail the job.
	retryCtx, cancel := context.WithTimeout(ctx, reportRetryTimeout)
	defer cancel()
	response, err := client.Retry(retryCtx, func() (*brokerv1.ReportSessionResponse, error) {
		return broker.Runs.ReportSession(retryCtx, request)
	})
	if err != nil {
		return err
	}
	// The standard output of a job is its result, so this command prints nothing without --json.
	return c.printResponse(response, func(*printer) {})
}

// buildRequest returns the report that the flags describe, with secrets masked.
func (c *reportSessionCommand) buildRequest(secrets []string) *brokerv1.ReportSessionRequest {
	sanitizeText := func(text string) string {
		// A script may have truncated text inside a multi-byte character, and protobuf requires valid UTF-8.
		return strings.ToValidUTF8(logtext.MaskSecrets(text, secrets), "\uFFFD")
	}
	request := &brokerv1.ReportSessionRequest{
		Status:  brokerv1.SessionStatus(c.Status),
		Message: sanitizeText(c.Message + string(c.MessageFile)), // The flags are mutually exclusive.
	}
	for _, artifact := range c.Artifact {
		kind, urlAndTitle, _ := strings.Cut(sanitizeText(artifact), ",")
		url, title, _ := strings.Cut(urlAndTitle, ",")
		request.Artifacts = append(request.Artifacts, &brokerv1.Artifact{Kind: kind, Url: url, Title: title})
	}
	return request
}

// readJobSecrets returns the values of the environment variables that the worker has marked as secret.
func readJobSecrets() []string {
	var secrets []string
	for variableName := range strings.FieldsSeq(os.Getenv(worker.SecretNamesVariable)) {
		secrets = append(secrets, os.Getenv(variableName))
	}
	return secrets
}
