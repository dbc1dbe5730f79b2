package settings

import (
	"context"

	"example.com/broker/internal/access"
	"example.com/broker/internal/identity"
	"example.com/broker/internal/platform/postgres/store"
)

// ResolveManaged returns the chain that starts with t, if caller is a Maintainer of that project, an Owner of that
// group, or an admin. A target that is hidden from caller is reported as missing. action is that of AuthorizeManager.
func (t Target) ResolveManaged(
	ctx context.Context, caller *identity.Caller, action string,
) (access.SettingsChain, error) {
	resolved, err := t.resolve(ctx, caller)
	if err != nil {
		return nil, err
	}
	return resolved.chain, caller.AuthorizeManager(resolved.chain[0], resolved.level, action)
}

// NewAuditEvent returns the event for action by caller on chain[0], which the managers of chain can read.
func NewAuditEvent(caller *identity.Caller, action string, chain access.SettingsChain) store.InsertAuditEventsParams {
	event := store.InsertAuditEventsParams{Action: action, Actor: caller.String()}
	if user := caller.User; user != nil {
		event.UserID, event.Username = user.ID, user.Username
	}
	if len(chain) > 0 && chain[0].Kind == access.NamespaceProject {
		event.ProjectID, event.ProjectPath = chain[0].ID, chain[0].Path
		return event
	}
	for _, group := range chain {
		event.GroupIds = append(event.GroupIds, group.ID)
	}
	return event
}
