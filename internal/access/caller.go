package access

import (
	"slices"
	"strconv"
	"time"

	brokererrors "example.com/broker/internal/errors"
)

// Source is the transport on which a call arrived.
type Source string

// The sources. Their values equal those of the Postgres enum "source".
const (
	SourceRPC Source = "rpc"
	SourceMCP Source = "mcp"
)

// TokenScope restricts a user's token.
type TokenScope string

// The token scopes.
const (
	ScopeAPI     TokenScope = "api"
	ScopeReadAPI TokenScope = "read_api"
	ScopeMCP     TokenScope = "mcp"
)

// Caller is an authenticated principal. Exactly one of User, Service, Job and PipelineID is set. The zero value is an
// anonymous caller, for which every action is refused.
type Caller struct {
	Source Source
	User   *Account
	// Scope is the scope of the token of User.
	Scope   TokenScope
	Service *Service
	Job     *Job
	// PipelineID identifies a CI job in the runner project that presented its ID token.
	PipelineID int64
}

// Job is a caller that presented a session token with a valid signature.
type Job struct {
	SessionID int64
	TokenID   string
	ExpiresAt time.Time
	// ProjectPath is the path that the project had when the session started.
	ProjectPath string
	// IsLogWriter reports that the token was checked only for ActionAppendLog. Every other action is refused.
	IsLogWriter bool
	// Grant holds the job's current permissions. It is nil if Err or IsLogWriter is set.
	Grant *Grant
	// Err says why the token is unusable: its run has ended, it has lost access, or the check failed.
	Err error
}

// String returns the caller's name for the log and the audit trail.
func (c Caller) String() string {
	switch {
	case c.User != nil:
		return "user:" + c.User.Username
	case c.Service != nil:
		return "service:" + c.Service.GetIdentity()
	case c.Job != nil:
		return "job"
	case c.PipelineID != 0:
		return "pipeline:" + strconv.FormatInt(c.PipelineID, 10)
	}
	return "anonymous"
}

// GetLimitKey returns the key under which rate and concurrency limits count the caller. Each session has its own key,
// so that a busy agent does not exhaust the limits of its owner.
func (c Caller) GetLimitKey() string {
	if c.Job != nil {
		return "session:" + strconv.FormatInt(c.Job.SessionID, 10)
	}
	return c.String()
}

// HasPermission reports whether the caller is a service with permission.
func (c Caller) HasPermission(permission Permission) bool {
	return c.Service != nil && slices.Contains(c.Service.Permissions, permission)
}

// CanSeeProject reports whether the caller may know that membership.Project exists. If the caller is a user, membership
// must be that user's.
func (c Caller) CanSeeProject(membership ProjectMembership) bool {
	switch {
	case membership.Project == nil:
		return false
	case c.Service != nil:
		return c.HasPermission(PermissionAdmin) || c.Service.HasGroup(membership.Project.Group.ID)
	case c.Job != nil:
		return c.Job.Grant != nil && c.Job.Grant.project.ID == membership.Project.ID
	}
	return membership.IsProjectVisible()
}

// SessionOwnership holds the fields of a session that determine who may access it.
type SessionOwnership struct {
	SessionID, OwnerID, TopGroupID int64
	OwnerUsername                  string
	// StartedBy is the identity of the service that started the session, or empty.
	StartedBy string
	// Visibility is the current setting of the session's project. The empty string stands for SessionVisibilityOwner.
	Visibility SessionVisibility
}

// CanReadSession reports whether the caller may read session. If the caller is a user, level must be their role in the
// session's project. Otherwise level is ignored.
func (c Caller) CanReadSession(session SessionOwnership, level Level) bool {
	return c.CanControlSession(session, level) || (c.User != nil && level >= session.Visibility.GetReaderLevel())
}

// CanControlSession is CanReadSession without the users whom only session.Visibility admits. Those cannot cancel it.
func (c Caller) CanControlSession(session SessionOwnership, level Level) bool {
	switch {
	case c.User != nil:
		return level >= Maintainer || (c.IsOwner(session) && level >= Reporter)
	case c.Job != nil:
		return c.Job.SessionID == session.SessionID
	}
	return c.HasPermission(PermissionAdmin) || c.IsStarter(session)
}

// IsOwner reports whether the caller is the user for whom session runs.
func (c Caller) IsOwner(session SessionOwnership) bool {
	return c.User != nil && c.User.ID == session.OwnerID
}

// IsStarter reports whether the caller is the service that started session, and may still act in its group.
func (c Caller) IsStarter(session SessionOwnership) bool {
	return c.Service != nil && c.Service.GetIdentity() == session.StartedBy && c.Service.HasGroup(session.TopGroupID)
}

// AuthorizeOwnerOrStarter refuses action unless the caller owns or started session. The refusal names the owner, so
// check CanReadSession first.
func (c Caller) AuthorizeOwnerOrStarter(session SessionOwnership, action *Action) error {
	if c.IsOwner(session) || c.IsStarter(session) {
		return nil
	}
	return brokererrors.NewNotOwnerOrStarter(session.SessionID, session.OwnerUsername, action.description)
}

// AuthorizeApprover refuses the approval of a tool call unless the caller owns session. A service can never approve.
func (c Caller) AuthorizeApprover(session SessionOwnership) error {
	if c.IsOwner(session) {
		return nil
	}
	return brokererrors.NewNotApprover(session.SessionID, session.OwnerUsername)
}
