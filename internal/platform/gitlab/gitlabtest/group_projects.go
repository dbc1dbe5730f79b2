package gitlabtest

import (
	"maps"
	"slices"
)

type simpleProjectJSON struct {
	ID                int64  `json:"id"`
	PathWithNamespace string `json:"path_with_namespace"`
}

// listGroupProjects responds with the projects of r.group that the user can see, ordered by ID.
func (g *GitLab) listGroupProjects(r *apiRequest) *response {
	includesSubgroups := r.params.Get("include_subgroups") == "true"
	var projects []simpleProjectJSON
	for _, id := range slices.Sorted(maps.Keys(g.projects)) {
		p := g.projects[id]
		isInGroup := p.parent == r.group || (includesSubgroups && p.isDescendantOf(r.group))
		if isInGroup && p.getAccessLevel(r.user.ID) >= Guest {
			projects = append(projects, simpleProjectJSON{ID: p.ID, PathWithNamespace: p.Path})
		}
	}
	return r.newPageResponse(r.applySortOrder(projects))
}
