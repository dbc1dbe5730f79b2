package admin

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"example.com/broker/internal/access"
	"example.com/broker/internal/directory"
	brokererrors "example.com/broker/internal/errors"
	"example.com/broker/internal/identity"
	"example.com/broker/internal/settings"
)

// HaltTarget names what a halt covers: a group with its subgroups, a project, a flow, the sessions of a user, or
// everything if all fields are empty.
type HaltTarget struct {
	Group, Project, Flow, User string
}

// NewHaltTarget returns the target with scope and name. An unknown scope yields the target of everything.
func NewHaltTarget(scope directory.HaltScope, name string) HaltTarget {
	return map[directory.HaltScope]HaltTarget{
		directory.HaltGroup: {Group: name}, directory.HaltProject: {Project: name},
		directory.HaltFlow: {Flow: name}, directory.HaltUser: {User: name},
	}[scope]
}

// resolvedTarget is a HaltTarget that one caller may halt.
type resolvedTarget struct {
	caller *identity.Caller
	// halt is what the caller would store, without a reason.
	halt directory.Halt
	// chain starts with the target. It is empty unless that is a project or a group of the directory.
	chain access.SettingsChain
}

// resolve looks up t, and requires that caller may halt it.
func (t HaltTarget) resolve(ctx context.Context, caller *identity.Caller) (resolvedTarget, error) {
	if err := caller.Authorize(access.ActionHalt); err != nil {
		return resolvedTarget{}, err
	}
	if caller.User != nil && t.Group == "" && t.Project == "" {
		return resolvedTarget{}, brokererrors.NewTokenNotAllowed("A person's token",
			"halt or resume anything but their own project or group", "an admin's token")
	}
	if err := t.validate(); err != nil {
		return resolvedTarget{}, err
	}
	if caller.User != nil {
		return t.resolveForManager(ctx, caller)
	}
	halt, chain, err := t.resolveForOperator(ctx, caller.View)
	halt.Authority = directory.HaltByOperator
	return resolvedTarget{caller: caller, halt: halt, chain: chain}, err
}

func (t HaltTarget) validate() error {
	var violations brokererrors.Violations
	violations.CheckName("group", t.Group)
	violations.CheckProject(t.Project)
	violations.CheckName("flow", t.Flow)
	violations.CheckName("user", t.User)
	if brokererrors.CountTrue(t.Group != "", t.Project != "", t.Flow != "", t.User != "") > 1 {
		violations.Add("group", "project, flow and user exclude each other: give at most one")
	}
	return violations.ToError()
}

// resolveForManager resolves t with the authority of the highest group above it that the user caller owns, if any.
func (t HaltTarget) resolveForManager(ctx context.Context, caller *identity.Caller) (resolvedTarget, error) {
	chain, err := settings.Target{
		Project: t.Project,
		Group:   t.Group,
	}.ResolveManaged(
		ctx,
		caller,
		"halting or resuming it",
	)
	if err != nil {
		return resolvedTarget{}, err
	}
	halt := directory.NewNamespaceHalt(chain[0])
	halt.Authority = directory.HaltByMaintainer
	if chain[0].Kind == access.NamespaceGroup {
		halt.Authority, halt.OwnerGroupID = directory.HaltByOwner, chain[0].ID
	}
	for _, ancestor := range chain[1:] {
		isOwner, err := isGroupOwner(ctx, caller, ancestor.Path)
		if err != nil {
			return resolvedTarget{}, err
		}
		if !isOwner { // roles are inherited, so the caller owns no higher group either
			break
		}
		halt.Authority, halt.OwnerGroupID = directory.HaltByOwner, ancestor.ID
	}
	return resolvedTarget{caller: caller, halt: halt, chain: chain}, nil
}

func isGroupOwner(ctx context.Context, caller *identity.Caller, path string) (bool, error) {
	group, found, err := caller.View.ResolveGroup(ctx, path)
	if err != nil || !found {
		return false, err
	}
	level, err := caller.View.GetGroupLevel(ctx, group, caller.User.ID)
	return level >= access.Owner, err
}

// resolveForOperator returns the halt of t in view, and the chain of a project or a group.
func (t HaltTarget) resolveForOperator(
	ctx context.Context, view *directory.View,
) (directory.Halt, access.SettingsChain, error) {
	switch {
	case t.Group != "":
		group, err := resolveGroup(ctx, view, t.Group)
		if err != nil {
			return directory.Halt{}, nil, err
		}
		return directory.NewNamespaceHalt(group.Settings[0]), group.Settings, nil
	case t.Project != "":
		project, found, err := view.FindProject(ctx, t.Project)
		if !found {
			return directory.Halt{}, nil, newUnknownNameError(err, "project", t.Project)
		}
		return directory.NewNamespaceHalt(project.Settings[0]), project.Settings, nil
	case t.Flow != "":
		flow := view.FindFlow(t.Flow)
		if flow == nil {
			return directory.Halt{}, nil, newUnknownNameError(nil, "flow", t.Flow)
		}
		return directory.Halt{Scope: directory.HaltFlow, TargetID: flow.ID, Name: flow.Name}, nil, nil
	case t.User != "":
		user, found, err := view.FindAccountByName(ctx, t.User)
		if !found {
			return directory.Halt{}, nil, newUnknownNameError(err, "user", t.User)
		}
		if user.IsServiceAccount {
			rule := fmt.Sprintf("%q is a service account, which owns no session; halt its flows", t.User)
			return directory.Halt{}, nil, brokererrors.NewInvalidField("user", rule)
		}
		return directory.Halt{Scope: directory.HaltUser, TargetID: user.ID, Name: user.Username}, nil, nil
	}
	return directory.Halt{Scope: directory.HaltEverything}, nil, nil
}

// resolveGroup returns the group at path. A group that the setup lists is found even during an outage of GitLab.
func resolveGroup(ctx context.Context, view *directory.View, path string) (*directory.ResolvedGroup, error) {
	group, found, err := view.ResolveGroup(ctx, path)
	if !found {
		group, found = view.ResolveStoredGroup(path)
	}
	if !found {
		return nil, newUnknownNameError(err, "group", path)
	}
	return group, nil
}

// newUnknownNameError returns lookupErr, or else the violation of field by a name that the lookup did not find.
func newUnknownNameError(lookupErr error, field, name string) error {
	if lookupErr != nil {
		return lookupErr
	}
	return brokererrors.NewInvalidField(field, fmt.Sprintf("%q is not in the directory", name))
}

// resolveExisting is resolve, but for an operator it also accepts the name that an active halt recorded. A halt can
// therefore be lifted after its target is renamed or removed, and during an outage of GitLab.
func (t HaltTarget) resolveExisting(ctx context.Context, caller *identity.Caller) (resolvedTarget, error) {
	resolved, err := t.resolve(ctx, caller)
	if err == nil || caller.Authorize(access.ActionAdminister) != nil {
		return resolved, err
	}
	index := slices.IndexFunc(caller.View.Halts, t.hasRecordedName)
	if index < 0 {
		return resolved, err
	}
	halt := caller.View.Halts[index]
	halt.Authority = directory.HaltByOperator
	return resolvedTarget{caller: caller, halt: halt}, nil
}

// hasRecordedName reports whether t consists of exactly the name that halt recorded.
func (t HaltTarget) hasRecordedName(halt directory.Halt) bool {
	recorded := NewHaltTarget(halt.Scope, halt.Name)
	return strings.EqualFold(t.Group, recorded.Group) && strings.EqualFold(t.Project, recorded.Project) &&
		strings.EqualFold(t.Flow, recorded.Flow) && strings.EqualFold(t.User, recorded.User)
}

// isOutrankedBy reports whether halt was created with more authority than the caller has over the target.
func (t resolvedTarget) isOutrankedBy(halt directory.Halt) bool {
	return halt.GetRank(t.chain) > t.halt.GetRank(t.chain)
}

// authorizeResume refuses the caller unless it may lift halt, which is a halt of the target.
func (t resolvedTarget) authorizeResume(halt directory.Halt) error {
	switch {
	case !t.isOutrankedBy(halt):
		return nil
	case halt.Authority == directory.HaltByOwner:
		return brokererrors.NewGroupRoleTooLow("lifting the halt of one of its Owners",
			t.chain[halt.GetRank(t.chain)].Path, "below "+access.Owner.String(), access.Owner.String())
	}
	return brokererrors.NewTokenNotAllowed("A person's token", "lift a halt by an operator", "an admin's token")
}

// filterVisibleHalts returns those of halts that the caller may know. For a user, they must cover the whole target.
func (t resolvedTarget) filterVisibleHalts(halts []directory.Halt) []directory.Halt {
	if t.caller.User == nil {
		return halts
	}
	return slices.DeleteFunc(slices.Clone(halts), func(halt directory.Halt) bool {
		return !t.caller.View.HaltCoversNamespace(halt, t.chain)
	})
}
