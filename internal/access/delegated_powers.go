package access

import (
	"fmt"

	brokererrors "example.com/broker/internal/errors"
)

// The actions that a Maintainer may perform in their project, and an Owner in their group. AuthorizeManager checks the
// role.
var (
	ActionHalt = &Action{
		description: "halt or resume", requirement: "the token of a Maintainer, an Owner or an admin",
		isWrite: true, allowsUsers: true, servicePermissions: []Permission{PermissionAdmin},
	}
	ActionReadUsage = &Action{
		description: "read usage", requirement: "the token of a Maintainer, an Owner or an admin",
		allowsUsers: true, servicePermissions: []Permission{PermissionAdmin},
	}
	ActionAuditNamespace = &Action{
		description: "read the audit trail", requirement: "a Maintainer, an Owner, an admin, or a service that can audit",
		allowsUsers: true, servicePermissions: []Permission{PermissionAdmin, PermissionAudit},
	}
)

// AuthorizeManager refuses the caller, whose role in namespace is level, unless it is a Maintainer of that project, an
// Owner of that group, or an admin. action is a gerund phrase, such as "halting it". The refusal names namespace, so
// check first that the caller can see it.
func (c Caller) AuthorizeManager(namespace *NamespaceSettings, level Level, action string) error {
	return c.requireLevel(namespace, level, namespace.Kind.GetManagerLevel(), action)
}

// NewMemberRequest returns the request with which the user caller explains target for the member target.OnBehalfOf.
// membership is the caller's own in target.Project.
func NewMemberRequest(caller Caller, target Target, membership ProjectMembership) (*Request, error) {
	if err := caller.Authorize(ActionListFlows); err != nil {
		return nil, err
	}
	if !caller.CanSeeProject(membership) {
		return nil, brokererrors.NewProjectNotFound(target.Project)
	}
	err := caller.AuthorizeManager(membership.Project.Settings[0], membership.Level, "explaining for another member")
	if err != nil {
		return nil, err
	}
	return &Request{caller: caller, action: ActionListFlows, target: target}, nil
}

// Validate returns the invalid fields of t in a request of caller. Call it before looking up the names in t.
func (t Target) Validate(caller Caller) error {
	return (&Request{caller: caller, target: t}).ListViolations().ToError()
}

// IsForOtherMember reports whether NewMemberRequest created r.
func (r *Request) IsForOtherMember() bool { return r.caller.User != nil && r.target.OnBehalfOf != "" }

// CheckMember refuses a request for another member unless membership is that of an active member. The refusal is the
// same for an unknown, a blocked and an unrelated user, so that a Maintainer learns nothing about other people.
func (r *Request) CheckMember(membership ProjectMembership) error {
	if !r.IsForOtherMember() || (membership.User.IsActiveUser() && membership.Level >= Guest) {
		return nil
	}
	rule := fmt.Sprintf("%q is not an active member of the project", r.target.OnBehalfOf)
	return brokererrors.NewInvalidField("user", rule)
}
