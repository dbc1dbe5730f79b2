// Package session implements the lifecycle of sessions, in three services:
//
//   - Service, for users and their services: start, read, watch, answer and cancel.
//   - RunService, for runners and jobs: claim, report and expire.
//   - ToolAuthorizer, for the gateways: tool rules and approvals.
//
// Each method that takes a caller authorizes it, so a transport only decodes and encodes. All SQL is in the files
// store*.go.
package session

import (
	"context"
	"log/slog"
	"time"

	"example.com/broker/internal/access"
	brokererrors "example.com/broker/internal/errors"
	"example.com/broker/internal/identity"
	"example.com/broker/internal/platform/limit"
	"example.com/broker/internal/platform/postgres"
	"example.com/broker/internal/tool"
)

// Config holds the dependencies and the settings of the services.
type Config struct {
	DB            *postgres.DB
	Notifier      *postgres.Notifier
	Authenticator *identity.Authenticator
	Issuer        *identity.Issuer
	Tools         *tool.Registry
	Logger        *slog.Logger

	PublicURL string
	// InstanceID identifies the broker to the Duo Workflow Service.
	InstanceID string
	Limits     Limits
	// ShutdownSignal is closed when the replica begins to shut down. That ends every stream and long poll, so that its
	// client reconnects to another replica.
	ShutdownSignal <-chan struct{}
	// OnSessionCreated, if set, is called for each session that this replica inserts.
	OnSessionCreated func(*Session)
}

// Limits holds the operator's limits on sessions.
type Limits struct {
	// StartsPerMinute limits the starts for one user on one replica.
	StartsPerMinute int
	// ActiveSessionsPerUser limits the sessions of one user that have not ended, across all replicas.
	ActiveSessionsPerUser int32
	// ClaimTimeout is how long a run may stay queued.
	ClaimTimeout time.Duration
	// HeartbeatTimeout is how long a job may send no report.
	HeartbeatTimeout time.Duration
	// WaitTimeout is how long a question may stay unanswered.
	WaitTimeout time.Duration
	// MaxLogBytes limits the stored log of one session. It must be MinLogBytes or more.
	MaxLogBytes int64
}

// Services holds the services of one replica, which share one store.
type Services struct {
	Sessions *Service
	Runs     *RunService
	Tools    *ToolAuthorizer
}

// NewServices returns services that are usable until ctx is done.
func NewServices(ctx context.Context, config Config) Services {
	sessions := newSessionStore(ctx, config)
	waiter := &notificationWaiter{
		notifier: config.Notifier, authenticator: config.Authenticator, shutdownSignal: config.ShutdownSignal,
	}
	presence := newWorkerPresence(config.DB, config.Logger)
	runs := &RunService{
		store: sessions, waiter: waiter, authenticator: config.Authenticator, issuer: config.Issuer, limits: config.Limits,
		queue: newClaimQueue(ctx, sessions), presence: presence, logger: config.Logger,
	}
	return Services{
		Sessions: &Service{
			store: sessions, waiter: waiter, authenticator: config.Authenticator, issuer: config.Issuer,
			tools: config.Tools, limits: config.Limits, presence: presence,
			startRateLimiter: limit.NewRateLimiter(config.Limits.StartsPerMinute, "starts"),
		},
		Runs: runs,
		Tools: &ToolAuthorizer{
			store: sessions, issuer: config.Issuer, tools: config.Tools,
			publicURL: config.PublicURL, instanceID: config.InstanceID,
		},
	}
}

// Service starts, reads, watches, answers and cancels sessions.
type Service struct {
	store            *sessionStore
	waiter           *notificationWaiter
	authenticator    *identity.Authenticator
	issuer           *identity.Issuer
	tools            *tool.Registry
	limits           Limits
	presence         *workerPresence
	startRateLimiter *limit.RateLimiter
}

// RunService assigns runs to runners, records the reports of jobs, and ends the runs that time out.
type RunService struct {
	store         *sessionStore
	waiter        *notificationWaiter
	authenticator *identity.Authenticator
	issuer        *identity.Issuer
	limits        Limits
	queue         *claimQueue
	presence      *workerPresence
	logger        *slog.Logger
}

// reauthorizeSession authorizes session again in the directory view of caller. If caller is a service, the project must
// also still be in one of its groups.
func reauthorizeSession(ctx context.Context, caller *identity.Caller, session *Session) error {
	grant, err := caller.View.AuthorizeSession(ctx, session.getBinding())
	if err != nil {
		return err
	}
	if caller.Service != nil && !caller.Service.HasGroup(grant.GetProject().Group.ID) {
		return brokererrors.NewProjectNotFound(session.Project.Path)
	}
	return nil
}

// loadSessionAccess returns the arguments of Caller.CanReadSession for session. It looks up the project only if the
// result depends on it.
func loadSessionAccess(
	ctx context.Context, caller *identity.Caller, session *Session,
) (access.SessionOwnership, access.Level, error) {
	ownership := session.getOwnership()
	dependsOnProject := caller.User != nil ||
		(caller.IsStarter(ownership) && !caller.HasPermission(access.PermissionAdmin))
	if !dependsOnProject {
		return ownership, access.NoAccess, nil
	}
	membership, err := caller.View.LoadMembership(ctx, caller.User, formatID(session.Project.ID))
	if err != nil {
		return ownership, access.NoAccess, err
	}
	if membership.Project != nil {
		ownership.TopGroupID = membership.Project.Group.ID // the project may have moved to another group
		ownership.Visibility = membership.Project.SessionVisibility
	}
	return ownership, membership.Level, nil
}

// canReadSession reports whether caller may read session.
func canReadSession(ctx context.Context, caller *identity.Caller, session *Session) (bool, error) {
	ownership, level, err := loadSessionAccess(ctx, caller, session)
	return err == nil && caller.CanReadSession(ownership, level), err
}

// authorizeRead returns SESSION_NOT_FOUND unless caller may read session, so that a hidden session looks missing.
func authorizeRead(ctx context.Context, caller *identity.Caller, session *Session) error {
	canRead, err := canReadSession(ctx, caller, session)
	if err == nil && !canRead {
		return brokererrors.NewSessionNotFound(session.ID)
	}
	return err
}
