package orbit

import (
	"context"
	"encoding/json"
	"errors"
	"strconv"

	"example.com/broker/internal/access"
	brokererrors "example.com/broker/internal/errors"
	"example.com/broker/internal/identity"
	"example.com/broker/internal/platform/limit"
)

var errNoOrbitGroup = brokererrors.NewNoOrbitGroup(string(access.OrbitPlan))

// Gateway authorizes and rate-limits the use of Orbit by the broker's callers.
type Gateway struct {
	client           *Client
	queryRateLimiter *limit.RateLimiter
}

// NewGateway returns a Gateway that uses client. queriesPerMinute limits each user, including the user's sessions.
func NewGateway(client *Client, queriesPerMinute int) *Gateway {
	return &Gateway{client: client, queryRateLimiter: limit.NewRateLimiter(queriesPerMinute, "Orbit queries")}
}

// GetCachedCommands returns the commands that the client has discovered. See Client.GetCachedCommands.
func (g *Gateway) GetCachedCommands() *CommandList { return g.client.GetCachedCommands() }

// UserClient executes commands for a caller that AuthorizeCaller has accepted.
type UserClient struct {
	gateway    *Gateway
	subject    Subject
	authorizer resourceAuthorizer
}

// AuthorizeCaller refuses caller unless it has a group whose plan includes Orbit. It applies both to listing and to
// executing commands.
func (g *Gateway) AuthorizeCaller(ctx context.Context, caller *identity.Caller) (*UserClient, error) {
	if err := caller.Authorize(access.ActionUseMCP); err != nil {
		return nil, err
	}
	if caller.Job != nil {
		return g.authorizeSession(ctx, caller)
	}
	return g.authorizeUser(ctx, caller)
}

// authorizeUser returns a client that searches each group in which caller.User is Reporter or higher and whose plan
// includes Orbit. It refuses a user who has no such group.
func (g *Gateway) authorizeUser(ctx context.Context, caller *identity.Caller) (*UserClient, error) {
	roles, err := caller.View.ListGroupRoles(ctx, caller.User.ID)
	if err != nil {
		return nil, err
	}
	subject := Subject{UserID: caller.User.ID, Username: caller.User.Username}
	refusal := errNoOrbitGroup
	for _, role := range roles {
		switch group := role.TopGroup; {
		case role.Level < access.Reporter:
		case group.Plan.Includes(access.OrbitPlan):
			subject.Paths = append(subject.Paths, TraversalPath{GroupIDs: role.GroupIDs, Level: int32(role.Level)})
		default:
			refusal = brokererrors.NewOrbitPlanRequired(group.Path, string(group.Plan), string(access.OrbitPlan))
		}
	}
	if len(subject.Paths) == 0 {
		return nil, refusal
	}
	authorizer := resourceAuthorizer{view: caller.View, userID: caller.User.ID}
	return &UserClient{gateway: g, subject: subject, authorizer: authorizer}, nil
}

// authorizeSession returns a client that reads only the project of caller.Job. It refuses a session whose group has a
// plan without Orbit.
func (g *Gateway) authorizeSession(ctx context.Context, caller *identity.Caller) (*UserClient, error) {
	grant := caller.Job.Grant
	project, owner := grant.GetProject(), grant.GetOwner()
	if group := project.Group; !group.Plan.Includes(access.OrbitPlan) {
		return nil, brokererrors.NewOrbitPlanRequired(group.Path, string(group.Plan), string(access.OrbitPlan))
	}
	// A traversal path can name only a group, so a session searches the parent group of its project. That requires the
	// owner to have read access to the whole group.
	role, err := caller.View.GetParentGroupRole(ctx, project.ID, owner.ID)
	if err != nil {
		return nil, err
	}
	subject := Subject{UserID: owner.ID, Username: owner.Username, FromSession: true, SessionID: caller.Job.SessionID}
	if role.Level >= access.Reporter {
		subject.Paths = []TraversalPath{{GroupIDs: role.GroupIDs, Level: int32(min(role.Level, grant.GetLevel()))}}
	}
	authorizer := resourceAuthorizer{view: caller.View, userID: owner.ID, sessionProjectID: project.ID}
	return &UserClient{gateway: g, subject: subject, authorizer: authorizer}, nil
}

// AuthorizeCommand refuses QueryCommand if the caller has no group to search or has exceeded the query rate limit. It
// allows every other command.
func (u *UserClient) AuthorizeCommand(command *Command) error {
	if command.Name != QueryCommand {
		return nil
	}
	if len(u.subject.Paths) == 0 {
		return errNoOrbitGroup
	}
	return u.gateway.queryRateLimiter.Consume(strconv.FormatInt(u.subject.UserID, 10))
}

// ExecuteCommand executes command with arguments, and converts a CommandError to a refusal. Call AuthorizeCommand
// first.
func (u *UserClient) ExecuteCommand(ctx context.Context, command *Command, arguments json.RawMessage) (Result, error) {
	result, err := u.gateway.client.ExecuteCommand(ctx, u.subject, command, arguments, u.authorizer.checkPermission)
	if commandErr, ok := errors.AsType[*CommandError](err); ok {
		return Result{}, commandErr.toRefusal()
	}
	return result, err
}
