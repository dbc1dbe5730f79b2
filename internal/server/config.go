package server

import (
	"log/slog"
	"net"
	"net/url"
	"time"

	brokererrors "example.com/broker/internal/errors"
	"example.com/broker/internal/platform/limit"
	"example.com/broker/internal/session"
)

// Config holds the settings of a replica. The caller has validated them.
type Config struct {
	Listener  net.Listener
	PublicURL *url.URL
	// OperatorContact is added to the guidance that sends a caller to the operator. It may be empty.
	OperatorContact string
	// Certificate enables TLS. If it is nil, the broker serves cleartext HTTP/1.1 and HTTP/2.
	Certificate *Certificate
	// MetricsListener, if set, enables Prometheus metrics.
	MetricsListener net.Listener

	DatabaseURL string
	// Secret encrypts the signing keys and the console's cookies. PreviousSecret, if set, also decrypts signing keys.
	Secret, PreviousSecret string
	// AdminToken authenticates the bootstrap admin. It may be empty.
	AdminToken string

	ConcurrencyLimits limit.ConcurrencyLimits
	SessionLimits     session.Limits
	// MCPCallsPerMinute also limits each session's requests to the GitLab proxy.
	MCPCallsPerMinute int
	// ClientTimeout is how long a client may take to send a request, or may stall in a streaming one.
	ClientTimeout time.Duration
	// ShutdownDelay is how long Stop keeps serving after the readiness probe begins to fail.
	ShutdownDelay time.Duration
	// RetentionPeriod is the age at which old data is deleted. Zero keeps everything.
	RetentionPeriod time.Duration

	GitLab GitLabConfig
	SignIn SignInConfig
	Orbit  OrbitConfig
	// InstanceID, if set, replaces the instance ID in the database.
	InstanceID string
	// WorkflowServiceURL is the address of the Duo Workflow Service. It may be nil.
	WorkflowServiceURL *url.URL

	Version string
	Logger  *slog.Logger
}

// getDeployment returns the settings on which the remedies of refusals depend.
func (c Config) getDeployment() brokererrors.Deployment {
	deployment := brokererrors.Deployment{PublicURL: c.PublicURL.String(), OperatorContact: c.OperatorContact}
	if c.GitLab.URL != nil {
		deployment.GitLabURL = c.GitLab.URL.String()
	}
	return deployment
}
