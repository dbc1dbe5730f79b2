package access

import (
	"slices"

	brokererrors "example.com/broker/internal/errors"
)

// Action is a kind of call, and the kinds of caller that may make it. Access to a particular project or session is
// checked separately.
type Action struct {
	// description and requirement complete the guidance "... cannot <description>. That requires <requirement>".
	description, requirement string
	// isWrite excludes tokens with the scope read_api.
	isWrite                                  bool
	allowsUsers, allowsJobs, allowsPipelines bool
	// servicePermissions allows a service that has any one of them.
	servicePermissions []Permission
}

// The actions.
var (
	ActionStart = &Action{
		description: "start a session", requirement: "a person's token, or a service that can delegate",
		isWrite: true, allowsUsers: true, servicePermissions: []Permission{PermissionDelegate},
	}
	ActionListFlows = &Action{
		description: "list or explain flows", requirement: "a person's token, an admin, or a service that can delegate",
		allowsUsers: true, servicePermissions: []Permission{PermissionDelegate, PermissionAdmin},
	}
	ActionRead = &Action{
		description: "read sessions", requirement: "a person's token, an admin, or a service that can delegate",
		allowsUsers: true, allowsJobs: true,
		servicePermissions: []Permission{PermissionDelegate, PermissionAnswer, PermissionAdmin},
	}
	ActionAnswer = &Action{
		description: "answer a session", requirement: "the owner's token, or a service that can answer",
		isWrite: true, allowsUsers: true, servicePermissions: []Permission{PermissionAnswer},
	}
	ActionCancel = &Action{
		description: "cancel a session", requirement: "a person's token, an admin, or a service that can delegate",
		isWrite: true, allowsUsers: true, servicePermissions: []Permission{PermissionDelegate, PermissionAdmin},
	}
	ActionClaim = &Action{
		description: "claim a session", requirement: "a service that can work, or whoever started a caller flow",
		isWrite: true, allowsUsers: true, allowsPipelines: true,
		servicePermissions: []Permission{PermissionWork, PermissionDelegate},
	}
	ActionClaimNext = &Action{
		description: "claim runs from the queue", requirement: "a service that can work",
		servicePermissions: []Permission{PermissionWork},
	}
	ActionReport = &Action{
		description: "report on a run", requirement: "that run's session token",
		allowsJobs: true,
	}
	ActionAppendLog = &Action{
		description: "append to a run's log", requirement: "that run's session token",
		allowsJobs: true,
	}
	ActionUseTools = &Action{
		description: "use a session's tools", requirement: "a session token",
		allowsJobs: true,
	}
	ActionUseModels = &Action{
		description: "call a model provider", requirement: "a session token",
		allowsJobs: true,
	}
	ActionIntrospect = &Action{
		description: "check session tokens", requirement: "a service that can introspect",
		servicePermissions: []Permission{PermissionIntrospect},
	}
	ActionAdminister = &Action{
		description: "manage the broker", requirement: "an admin's token",
		servicePermissions: []Permission{PermissionAdmin},
	}
	ActionAudit = &Action{
		description: "read the audit trail", requirement: "an admin, or a service that can audit",
		servicePermissions: []Permission{PermissionAdmin, PermissionAudit},
	}
	ActionUseWritingTool = &Action{
		description: "use a tool that may write", requirement: "a person's token or a session token",
		isWrite: true, allowsUsers: true, allowsJobs: true,
	}
	ActionUseMCP = &Action{
		description: "use MCP", requirement: "a person's token or a session token",
		allowsUsers: true, allowsJobs: true,
	}
	ActionUseConsole = &Action{
		description:        "sign in to the console",
		requirement:        "a person's token, or a service that can read sessions or the audit trail",
		allowsUsers:        true,
		servicePermissions: []Permission{PermissionDelegate, PermissionAnswer, PermissionAdmin, PermissionAudit},
	}
)

// Authorize returns a refusal unless this kind of caller may perform action. Every service method calls it first.
func (c Caller) Authorize(action *Action) error {
	switch {
	case c.User != nil:
		return c.authorizeUser(action)
	case c.Job != nil:
		return c.authorizeJob(action)
	case c.Service != nil:
		if !c.hasServicePermission(action) {
			return action.newRefusal("The service " + c.Service.Name)
		}
		return nil
	case c.PipelineID != 0:
		if !action.allowsPipelines {
			return action.newRefusal("A CI job's ID token")
		}
		return nil
	}
	return brokererrors.NewMissingToken()
}

func (c Caller) authorizeUser(action *Action) error {
	if refusal := c.User.checkUserState(); refusal != nil {
		return refusal
	}
	if !action.allowsUsers {
		return action.newRefusal("A person's token")
	}
	switch {
	case c.Scope == ScopeAPI:
		return nil
	case c.Scope == ScopeReadAPI && !action.isWrite:
		return nil
	case c.Scope == ScopeMCP && c.Source == SourceMCP:
		return nil
	case c.Scope == ScopeMCP:
		return brokererrors.NewInsufficientScope(string(c.Scope), "be used outside MCP")
	}
	return brokererrors.NewInsufficientScope(string(c.Scope), action.description)
}

func (c Caller) authorizeJob(action *Action) error {
	if c.Job.IsLogWriter && action != ActionAppendLog {
		return action.newRefusal("A token that was accepted only for the log")
	}
	// RunService.Report handles Job.Err itself, because a final report needs only a live run.
	if c.Job.Err != nil && action != ActionReport {
		return c.Job.Err
	}
	if !action.allowsJobs {
		return action.newRefusal("A session token")
	}
	return nil
}

// hasServicePermission reports whether the caller is a service with one of the permissions of action.
func (c Caller) hasServicePermission(action *Action) bool {
	return slices.ContainsFunc(action.servicePermissions, c.HasPermission)
}

// newRefusal refuses the action to tokenKind, which is the subject of the guidance.
func (a *Action) newRefusal(tokenKind string) error {
	return brokererrors.NewTokenNotAllowed(tokenKind, a.description, a.requirement)
}
