package directory

import (
	"context"
	"slices"
)

// ResolveStoredGroup is ResolveGroup for a group that the setup lists. It never asks GitLab, so the result lacks the
// ancestors that only GitLab has.
func (v *View) ResolveStoredGroup(path string) (group *ResolvedGroup, found bool) {
	stored := v.FindGroup(path)
	if stored == nil {
		return nil, false
	}
	return v.resolveGroup(v.listStoredGroups(stored.ID)), true
}

// ListGroupProjectIDs returns the IDs of the projects that are in groupID or below it now.
func (v *View) ListGroupProjectIDs(ctx context.Context, groupID int64) ([]int64, error) {
	if v.UsesGitLab() {
		return v.options.GitLab.ListGroupProjectIDs(ctx, groupID)
	}
	var projectIDs []int64
	for project := range v.projects.byKey.iterateValues() {
		groups := v.listWithAncestors(&project.Namespace)[1:]
		if slices.ContainsFunc(groups, func(group *Namespace) bool { return group.ID == groupID }) {
			projectIDs = append(projectIDs, project.ID)
		}
	}
	return projectIDs, nil
}
