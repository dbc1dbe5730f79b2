package main

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"example.com/broker/internal/session"
)

const (
	minRetentionPeriod      = 24 * time.Hour
	maxOperatorContactBytes = 200
)

type serveCommand struct {
	Listen          string        `default:"127.0.0.1:8080" help:"Listen address for HTTP/1.1 and HTTP/2."`
	PublicURL       string        `placeholder:"URL" help:"URL that clients use, and the issuer of session tokens. Must be the same on all replicas. Defaults to the URL of --listen."`
	MetricsListen   string        `placeholder:"ADDRESS" help:"Listen address for Prometheus metrics at /metrics, without TLS or authentication."`
	TLSCert         string        `name:"tls-cert" placeholder:"FILE" help:"PEM certificate chain. Enables TLS, and is reloaded when the file changes."`
	TLSKey          string        `name:"tls-key" placeholder:"FILE" help:"PEM private key for --tls-cert."`
	ShutdownDelay   time.Duration `default:"0s" help:"Time to keep serving after SIGTERM, while /readyz fails."`
	Retention       time.Duration `default:"0s" help:"Retention period for ended sessions, expired or revoked tokens, and audit events; 24h or more. 0s disables deletion."`
	OperatorContact string        `placeholder:"TEXT" help:"How users reach an operator, such as a chat channel or an email address. Shown in each refusal that needs one, also to unauthenticated callers."`
	upstreamFlags

	InstanceID         string `group:"Duo Workflow Service" placeholder:"ID" help:"Subject of the tokens for the Duo Workflow Service. Defaults to an ID that is generated at the first startup."`
	WorkflowServiceURL string `group:"Duo Workflow Service" placeholder:"URL" help:"URL of the Duo Workflow Service, returned by /connection-config: https://host:port, or http://host:port for cleartext."`

	StartsPerMinute       int           `group:"Limits" default:"60" help:"Rate limit for session starts, per user and replica."`
	MCPCallsPerMinute     int           `group:"Limits" name:"mcp-calls-per-minute" default:"600" help:"Rate limit for MCP calls, per user or session and per replica. A session has an equal limit for GitLab proxy requests."`
	ActiveSessionsPerUser int32         `group:"Limits" default:"100" help:"Maximum active sessions per user, across all replicas."`
	ClaimTimeout          time.Duration `group:"Limits" default:"30m" help:"Maximum time that a run stays queued."`
	HeartbeatTimeout      time.Duration `group:"Limits" default:"2m" help:"Maximum time between two reports of a job."`
	WaitTimeout           time.Duration `group:"Limits" default:"168h" help:"Maximum time that a session waits for input."`
	MaxLogBytes           int64         `group:"Limits" default:"16777216" help:"Maximum size of the log of a session. A longer log keeps its start and its end."`
	MaxRequests           int           `group:"Limits" default:"1024" help:"Maximum in-flight requests per replica. Excess requests are refused immediately."`
	MaxConnections        int           `group:"Limits" default:"8192" help:"Maximum open connections per replica, at about 30 KiB each. Excess connections are closed immediately."`
	MaxWaits              int           `group:"Limits" default:"5000" help:"Maximum open streams and long polls per replica."`
	MaxWaitsPerCaller     int           `group:"Limits" default:"2000" help:"Maximum open streams and long polls of one user, service or session, per replica."`
	ClientTimeout         time.Duration `group:"Limits" default:"30s" help:"Timeout for reading a request, and idle timeout of a client during a stream, a Git push or an apply."`

	loggingFlags
}

func (*serveCommand) Help() string {
	return `Two secrets are read from environment variables, or from the file whose path is in the same variable with
the suffix _FILE. Each must have 32 characters or more. With the embedded Postgres, a secret that is not set is
generated and stored in --data-dir.

    BROKER_SECRET       encrypts the signing keys
    BROKER_ADMIN_TOKEN  is the bootstrap admin token, for "broker apply"

To change BROKER_SECRET, set BROKER_PREVIOUS_SECRET to the old value. The standard OTEL_ variables enable tracing.`
}

// Validate returns an error for the first flag that is out of range. kong calls it after parsing.
func (c *serveCommand) Validate() error {
	rangeErr := cmp.Or(
		checkMinimum("--starts-per-minute", c.StartsPerMinute, 1),
		checkMinimum("--mcp-calls-per-minute", c.MCPCallsPerMinute, 1),
		checkMinimum("--active-sessions-per-user", c.ActiveSessionsPerUser, 1),
		checkMinimum("--claim-timeout", c.ClaimTimeout, time.Second),
		checkMinimum("--heartbeat-timeout", c.HeartbeatTimeout, time.Second),
		checkMinimum("--wait-timeout", c.WaitTimeout, time.Second),
		checkMinimum("--max-log-bytes", c.MaxLogBytes, session.MinLogBytes),
		checkMinimum("--max-connections", c.MaxConnections, 1),
		checkMinimum("--max-requests", c.MaxRequests, 1),
		checkMinimum("--max-waits", c.MaxWaits, 1),
		checkMinimum("--max-waits-per-caller", c.MaxWaitsPerCaller, 1),
		checkMinimum("--client-timeout", c.ClientTimeout, time.Second),
		checkMinimum("--shutdown-delay", c.ShutdownDelay, 0),
	)
	if rangeErr != nil {
		return rangeErr
	}
	if c.Retention != 0 && c.Retention < minRetentionPeriod {
		return fmt.Errorf("--retention must be 24h or more (2160h is 90 days), or 0s to disable deletion, got %s",
			c.Retention)
	}
	if contact := c.OperatorContact; len(contact) > maxOperatorContactBytes || !utf8.ValidString(contact) ||
		strings.ContainsFunc(contact, unicode.IsControl) {
		return fmt.Errorf("--operator-contact must be one line of at most %d bytes", maxOperatorContactBytes)
	}
	hasCertificate, hasKey := c.TLSCert != "", c.TLSKey != ""
	if hasCertificate != hasKey {
		return errors.New("--tls-cert and --tls-key must be set together")
	}
	return nil
}
