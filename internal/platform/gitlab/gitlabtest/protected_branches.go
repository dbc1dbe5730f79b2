package gitlabtest

import (
	"maps"
	"slices"
)

// MergeGrant allows merges into a protected branch. At most one field is set. The zero value allows nobody.
type MergeGrant struct {
	// Level is the lowest access level that may merge.
	Level           int
	UserID, GroupID int64
}

// SetMergeGrants replaces the permissions to merge into the protected branch of projectID. It does not change who may
// push.
func (g *GitLab) SetMergeGrants(projectID int64, branch string, grants ...MergeGrant) {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	g.mustFindProject(projectID).mergeGrants[branch] = grants
}

func (p *project) listMergeGrants(branch string) []MergeGrant {
	if grants, found := p.mergeGrants[branch]; found {
		return grants
	}
	return []MergeGrant{{Level: p.pushLevels[branch]}}
}

// canRunPipeline reports whether the user of r may push to branch or merge into it, as GitLab requires for a pipeline.
func (g *GitLab) canRunPipeline(r *apiRequest, branch string) bool {
	if r.project.canPush(r.accessLevel, branch) {
		return true
	}
	return !r.project.Archived && slices.ContainsFunc(r.project.listMergeGrants(branch), func(grant MergeGrant) bool {
		if grant.GroupID != 0 {
			_, isMember := mustFind(g.groups, "group", grant.GroupID).members[r.user.ID]
			return isMember
		}
		return grant.UserID == r.user.ID || (grant.Level > 0 && r.accessLevel >= grant.Level)
	})
}

type branchAccessJSON struct {
	AccessLevel int    `json:"access_level"`
	UserID      *int64 `json:"user_id"`
	GroupID     *int64 `json:"group_id"`
}

// toJSON reports the level Maintainer for a grant to a user or group, as GitLab does. That level has no effect.
func (m MergeGrant) toJSON() branchAccessJSON {
	if m.UserID == 0 && m.GroupID == 0 {
		return branchAccessJSON{AccessLevel: m.Level}
	}
	return branchAccessJSON{AccessLevel: Maintainer, UserID: toNullable(m.UserID), GroupID: toNullable(m.GroupID)}
}

type protectedBranchJSON struct {
	Name              string             `json:"name"`
	PushAccessLevels  []branchAccessJSON `json:"push_access_levels"`
	MergeAccessLevels []branchAccessJSON `json:"merge_access_levels"`
}

func listProtectedBranches(r *apiRequest) *response {
	p := r.project
	return r.newPageResponse(mapSlice(slices.Sorted(maps.Keys(p.pushLevels)), func(name string) protectedBranchJSON {
		return protectedBranchJSON{
			Name:              name,
			PushAccessLevels:  []branchAccessJSON{{AccessLevel: p.pushLevels[name]}},
			MergeAccessLevels: mapSlice(p.listMergeGrants(name), MergeGrant.toJSON),
		}
	}))
}
