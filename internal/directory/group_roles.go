package directory

import (
	"context"
	"slices"
	"strings"

	"example.com/broker/internal/access"
)

// GroupRole is the role of an account in a group of the setup. If Level is NoAccess, the other fields may be unset.
type GroupRole struct {
	Level    access.Level
	TopGroup *access.TopGroup
	// GroupIDs is the path of IDs from the top-level group down to the group.
	GroupIDs []int64
}

// GetGroupRole returns the role of accountID in groupID. The role is NoAccess unless the setup lists the group and all
// its ancestors, because GroupIDs would be incomplete.
func (v *View) GetGroupRole(ctx context.Context, groupID, accountID int64) (GroupRole, error) {
	group := v.GetGroup(groupID)
	if group == nil {
		return GroupRole{}, nil
	}
	groups := v.listWithAncestors(&group.Namespace)
	if slices.ContainsFunc(groups, hasUnlistedParent) {
		return GroupRole{}, nil
	}
	var groupIDs []int64
	for _, ancestor := range slices.Backward(groups) {
		groupIDs = append(groupIDs, ancestor.ID)
	}
	level, err := v.backend.GetGroupLevel(ctx, groupID, groups, accountID)
	return GroupRole{Level: level, TopGroup: v.getTopGroup(groupIDs[0]), GroupIDs: groupIDs}, err
}

// GetParentGroupRole returns the role of accountID in the nearest group above projectID whose ancestors are all listed.
func (v *View) GetParentGroupRole(ctx context.Context, projectID, accountID int64) (GroupRole, error) {
	project, found, err := v.FindProjectByID(ctx, projectID)
	if err != nil || !found {
		return GroupRole{}, err
	}
	groups := project.listGroups()
	index := len(groups) - 1 // the top-level group
	for index > 0 && !hasUnlistedParent(groups[index-1]) {
		index--
	}
	return v.GetGroupRole(ctx, groups[index].ID, accountID)
}

// ListGroupRoles returns the roles of accountID in the groups of the setup. It may omit a role that is only inherited.
func (v *View) ListGroupRoles(ctx context.Context, accountID int64) ([]GroupRole, error) {
	var roles []GroupRole
	for group := range v.groups.byKey.iterateValues() {
		if !v.UsesGitLab() && group.Members.GetLevel(accountID) == access.NoAccess {
			continue
		}
		role, err := v.GetGroupRole(ctx, group.ID, accountID)
		if err != nil {
			return nil, err
		}
		roles = append(roles, role)
	}
	return roles, nil
}

// hasUnlistedParent reports whether the setup omits the group directly above group.
func hasUnlistedParent(group *Namespace) bool { return strings.Contains(group.Slug, "/") }
