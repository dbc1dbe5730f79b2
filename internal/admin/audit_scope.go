package admin

import (
	"context"

	"example.com/broker/internal/access"
	brokererrors "example.com/broker/internal/errors"
	"example.com/broker/internal/identity"
	"example.com/broker/internal/settings"
)

// auditScope is the project or the group outside of which a query must return no event. The zero value is unrestricted.
type auditScope struct {
	projectID, groupID int64
}

// resolveScope returns the scope of f. A user must name a project that they maintain, or a group that they own.
func (f AuditFilter) resolveScope(ctx context.Context, caller *identity.Caller) (auditScope, error) {
	if err := caller.Authorize(access.ActionAuditNamespace); err != nil {
		return auditScope{}, err
	}
	const action = "reading its audit trail"
	switch {
	case caller.User == nil && f.Group == "":
		return auditScope{}, nil
	case caller.User == nil:
		if err := (HaltTarget{Group: f.Group}).validate(); err != nil {
			return auditScope{}, err
		}
		group, err := resolveGroup(ctx, caller.View, f.Group)
		if err != nil {
			return auditScope{}, err
		}
		return auditScope{groupID: group.Settings[0].ID}, nil
	case f.Group != "":
		chain, err := settings.Target{Group: f.Group}.ResolveManaged(ctx, caller, action)
		if err != nil {
			return auditScope{}, err
		}
		return auditScope{groupID: chain[0].ID}, nil
	case f.Project != "":
		chain, err := settings.Target{Project: f.Project}.ResolveManaged(ctx, caller, action)
		if err != nil {
			return auditScope{}, err
		}
		return auditScope{projectID: chain[0].ID}, nil
	}
	return auditScope{}, brokererrors.NewTokenNotAllowed("A person's token", "read the whole audit trail",
		"an admin, or a service that can audit (a Maintainer can name their project, and an Owner their group)")
}

// restrictQuery limits query to the events in s. Those of a group are its own, its subgroups', and those of the
// projects that are below it now.
func (s auditScope) restrictQuery(ctx context.Context, caller *identity.Caller, query *auditQuery) error {
	if s.projectID != 0 {
		query.ProjectID, query.recordedProjectPath = s.projectID, ""
	}
	var err error
	if query.GroupID = s.groupID; s.groupID != 0 {
		query.GroupProjectIds, err = caller.View.ListGroupProjectIDs(ctx, s.groupID)
	}
	return err
}
