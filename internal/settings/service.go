// Package settings implements the self-service layer: the settings and flows that the setup file leaves to a project's
// Maintainers and a group's Owners. Each method authorizes its caller. Package access resolves the layers.
package settings

import (
	"context"
	"slices"

	"example.com/broker/internal/access"
	"example.com/broker/internal/directory"
	brokererrors "example.com/broker/internal/errors"
	"example.com/broker/internal/identity"
	"example.com/broker/internal/platform/limit"
	"example.com/broker/internal/platform/postgres"
	"example.com/broker/internal/platform/postgres/store"
	"example.com/broker/internal/tool"
)

// changesPerMinute limits each user, because every change makes the concurrent starts of all users authorize again.
const changesPerMinute = 120

// Service reads and changes the self-service settings.
type Service struct {
	db            *postgres.DB
	tools         *tool.Registry
	changeLimiter *limit.RateLimiter
}

// NewService returns a Service that stores settings in db, and accepts rules for the tools of tools.
func NewService(db *postgres.DB, tools *tool.Registry) *Service {
	return &Service{db: db, tools: tools, changeLimiter: limit.NewRateLimiter(changesPerMinute, "changes of settings")}
}

// Target names either a project, by full path, ID or URL, or a group, by full path.
type Target struct {
	Project, Group string
}

// scope is a resolved Target, as one caller sees it.
type scope struct {
	caller *identity.Caller
	target Target
	// chain starts with the target.
	chain access.SettingsChain
	// level is the caller's role in the target. It is NoAccess for a service.
	level access.Level
}

// canManage reports whether the caller may change the settings of the target that are not locked.
func (s scope) canManage() bool { return s.caller.AuthorizeSettingsChange(s.chain[0], s.level) == nil }

// withOwnValues returns s with values as the self-service layer of the target.
func (s scope) withOwnValues(values access.SettingValues) scope {
	own := *s.chain[0]
	own.SelfService = values
	s.chain = slices.Clone(s.chain)
	s.chain[0] = &own
	return s
}

// resolveForRead resolves target, and requires that caller may read its settings.
func resolveForRead(ctx context.Context, caller *identity.Caller, target Target) (scope, error) {
	if err := caller.Authorize(access.ActionReadSettings); err != nil {
		return scope{}, err
	}
	resolved, err := target.resolve(ctx, caller)
	if err != nil {
		return scope{}, err
	}
	return resolved, caller.AuthorizeSettingsRead(resolved.chain[0], resolved.level)
}

// resolveForChange resolves target, and requires that caller may change its settings.
func (s *Service) resolveForChange(ctx context.Context, caller *identity.Caller, target Target) (scope, error) {
	if err := caller.Authorize(access.ActionChangeSettings); err != nil {
		return scope{}, err
	}
	if caller.User != nil {
		if err := s.changeLimiter.Consume(caller.GetLimitKey()); err != nil {
			return scope{}, err
		}
	}
	resolved, err := target.resolve(ctx, caller)
	if err != nil {
		return scope{}, err
	}
	return resolved, caller.AuthorizeSettingsChange(resolved.chain[0], resolved.level)
}

// resolve looks up t and the role of caller in it. A target that is hidden from caller is reported as missing.
func (t Target) resolve(ctx context.Context, caller *identity.Caller) (scope, error) {
	var violations brokererrors.Violations
	violations.CheckProject(t.Project)
	violations.CheckName("group", t.Group)
	if brokererrors.CountTrue(t.Project != "", t.Group != "") != 1 {
		violations.Add("project", "or group must be given, and not both")
	}
	if err := violations.ToError(); err != nil {
		return scope{}, err
	}
	if t.Group != "" {
		return t.resolveGroup(ctx, caller)
	}
	membership, err := caller.View.LoadMembership(ctx, caller.User, t.Project)
	if err != nil {
		return scope{}, err
	}
	if !caller.CanSeeProject(membership) {
		return scope{}, t.newNotFoundError()
	}
	return scope{caller: caller, target: t, chain: membership.Project.Settings, level: membership.Level}, nil
}

func (t Target) resolveGroup(ctx context.Context, caller *identity.Caller) (scope, error) {
	group, found, err := caller.View.ResolveGroup(ctx, t.Group)
	if err != nil {
		return scope{}, err
	}
	if !found {
		return scope{}, t.newNotFoundError()
	}
	resolved := scope{caller: caller, target: t, chain: group.Settings}
	if caller.User == nil {
		return resolved, nil
	}
	if resolved.level, err = caller.View.GetGroupLevel(ctx, group, caller.User.ID); err != nil {
		return scope{}, err
	}
	if resolved.level < access.Guest {
		return scope{}, t.newNotFoundError()
	}
	return resolved, nil
}

func (t Target) newNotFoundError() error {
	if t.Group != "" {
		return brokererrors.NewGroupNotFound(t.Group)
	}
	return brokererrors.NewProjectNotFound(t.Project)
}

// editFunc modifies values, which is a copy of the self-service layer of before, and describes each change for the
// audit trail. It must perform no I/O.
type editFunc func(before scope, values *access.SettingValues) (descriptions []string, err error)

// commitEdit applies edit to the stored self-service layer of resolved in one transaction, and returns the result. It
// writes nothing if edit describes no change.
func (s *Service) commitEdit(ctx context.Context, resolved scope, edit editFunc) (scope, error) {
	return s.db.Transact(ctx, func(ctx context.Context, queries *store.Queries) (scope, error) {
		// The stored entry can be newer than the view, if another change has committed since the caller was authenticated.
		entry, found, err := resolved.caller.View.LockSelfService(ctx, queries, resolved.chain)
		if err != nil {
			return scope{}, err
		}
		if !found {
			return scope{}, resolved.target.newNotFoundError()
		}
		before := resolved.withOwnValues(entry.Values.Clone())
		descriptions, err := edit(before, &entry.Values)
		if err != nil || len(descriptions) == 0 {
			return before, err
		}
		if err := queries.RecordAuditEvents(ctx, resolved.buildAuditEvents(descriptions)...); err != nil {
			return scope{}, err
		}
		return resolved.withOwnValues(entry.Values), directory.PublishSelfService(ctx, queries, entry)
	})
}

// buildAuditEvents returns one event for each of descriptions, which are changes by the caller to the target.
func (s scope) buildAuditEvents(descriptions []string) []store.InsertAuditEventsParams {
	namespace := s.chain[0]
	event := NewAuditEvent(s.caller, store.AuditSettingChanged, s.chain)
	events := make([]store.InsertAuditEventsParams, len(descriptions))
	for i, description := range descriptions {
		events[i] = event
		events[i].Detail = string(namespace.Kind) + " " + namespace.Path + ": " + description
	}
	return events
}
