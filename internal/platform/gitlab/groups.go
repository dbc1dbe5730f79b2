package gitlab

import (
	"context"
	"errors"
	"net/url"
	"strconv"
	"strings"
)

// maxGroupDepth is the depth of the deepest subgroup that GitLab allows.
const maxGroupDepth = 21

var errGroupCycle = errors.New("the cached ancestors of a group form a cycle")

// Group is a GitLab group.
type Group struct {
	ID       int64  `json:"id"`
	FullPath string `json:"full_path"`
	// ParentID is 0 for a top-level group.
	ParentID int64 `json:"parent_id"`
	// MarkedForDeletion is the date on which the deletion of this group itself was requested, or the empty string.
	MarkedForDeletion string `json:"marked_for_deletion_on"`
}

func (g Group) hasRequiredFields() bool { return g.ID > 0 && g.FullPath != "" }

// FindGroup returns the group with the given fullPath. GitLab reads a path of only digits as an ID, so that only
// FindGroupByID finds such a group.
func (c *CachingClient) FindGroup(ctx context.Context, fullPath string) (group Group, found bool, err error) {
	return c.groupsByPath.findOrLoad(ctx, fullPath, func(ctx context.Context) (Group, bool, error) {
		group, found, err := c.fetchGroup(ctx, fullPath)
		if !found || !strings.EqualFold(group.FullPath, fullPath) {
			return Group{}, false, err
		}
		return group, true, nil
	})
}

// FindGroupByID returns the group with the given id.
func (c *CachingClient) FindGroupByID(ctx context.Context, id int64) (group Group, found bool, err error) {
	return c.groupsByID.findOrLoad(ctx, id, func(ctx context.Context) (Group, bool, error) {
		group, found, err := c.fetchGroup(ctx, strconv.FormatInt(id, 10))
		if found && group.ID != id {
			return Group{}, false, newWrongResourceError("group")
		}
		return group, found, err
	})
}

func (c *CachingClient) fetchGroup(ctx context.Context, reference string) (Group, bool, error) {
	request := c.newRequest("group", "/api/v4/groups/"+EscapePathSegment(reference))
	request.Query = url.Values{"with_projects": {"false"}}
	return c.lookUpResource[Group](ctx, request)
}

// ListAncestors returns the groups above project, nearest first. The result is empty if project is in a personal
// namespace, or if one of the groups is not visible. It follows IDs and not paths, because GitLab reads a path of only
// digits as an ID, and because anyone can take over a path after its group is renamed.
func (c *CachingClient) ListAncestors(ctx context.Context, project Project) ([]Group, error) {
	if project.IsPersonal() {
		return nil, nil
	}
	if project.Namespace.ID == 0 {
		return nil, NewUnavailableError(errMissingFields)
	}
	return c.ListGroupWithAncestors(ctx, project.Namespace.ID)
}

// ListGroupWithAncestors returns groupID followed by the groups above it, or nothing if one of them is not visible.
func (c *CachingClient) ListGroupWithAncestors(ctx context.Context, groupID int64) ([]Group, error) {
	var ancestors []Group
	for id := groupID; id != 0; id = ancestors[len(ancestors)-1].ParentID {
		if len(ancestors) == maxGroupDepth {
			return nil, NewUnavailableError(errGroupCycle)
		}
		group, found, err := c.FindGroupByID(ctx, id)
		if !found {
			return nil, err
		}
		ancestors = append(ancestors, group)
	}
	return ancestors, nil
}
