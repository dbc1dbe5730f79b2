package setup

import (
	"cmp"
	"slices"
	"strings"

	"example.com/broker/internal/directory"
)

// maxGroupDepth is GitLab's limit: a top-level group and 20 levels of subgroups.
const maxGroupDepth = 21

// pendingGroup is a group that has only its ID, slug and parent, and the entry from which to populate the rest.
type pendingGroup struct {
	group *directory.Group
	entry *groupEntry
}

// pendingProject is the equivalent of pendingGroup for a project.
type pendingProject struct {
	project *directory.Project
	entry   *projectEntry
}

// groupsByParentID maps a group's ID to its subgroups, and 0 to the top-level groups.
type groupsByParentID map[int64][]*directory.Group

func isTopLevelPath(path string) bool { return !strings.Contains(path, "/") }

// getPathDepth returns the number of segments in path.
func getPathDepth(path string) int { return strings.Count(path, "/") + 1 }

// buildHierarchy adds groupEntries and projectEntries to the result with only their IDs, slugs and parents, and indexes
// all groups by path. It returns them in file order, for populateNamespaces.
func (r *resolver) buildHierarchy(
	groupEntries []groupEntry, projectEntries []projectEntry,
) ([]pendingGroup, []pendingProject) {
	groupLines, projectLines := linesByID{}, linesByID{}
	groups := r.addGroups(groupEntries, groupLines)
	projects := r.addProjects(projectEntries, projectLines)
	// After a problem a group may be missing, and the full paths cannot be computed without it.
	if r.validator.countProblems() == 0 {
		r.checkProjectPaths(groupLines, projectLines)
	}
	return groups, projects
}

// addGroups adds entries to the result and their IDs to idLines, and builds groupIDsByPath.
func (r *resolver) addGroups(entries []groupEntry, idLines linesByID) []pendingGroup {
	var groups []pendingGroup
	for i, entry := range entries {
		if id := r.validator.parseNamespaceID("group", idLines, entry.Namespace); id != 0 {
			group := &directory.Group{ID: id}
			groups = append(groups, pendingGroup{group: group, entry: &entries[i]})
			delete(r.result.Groups, id)
		}
	}

	// A retained group, which the file does not define, moves with its parent.
	retainedGroups := groupsByParentID{}
	for _, group := range r.result.Groups {
		retainedGroups[group.ParentID] = append(retainedGroups[group.ParentID], group)
	}
	r.groupIDsByPath = map[string]int64{}
	for _, topGroup := range retainedGroups[0] {
		r.indexGroup(topGroup.ID, scalar{value: topGroup.Slug}, retainedGroups)
	}

	parentsFirst := slices.SortedStableFunc(slices.Values(groups), func(a, b pendingGroup) int {
		return cmp.Compare(getPathDepth(a.entry.Namespace.Path.value), getPathDepth(b.entry.Namespace.Path.value))
	})
	for _, pending := range parentsFirst {
		group, path := pending.group, pending.entry.Namespace.Path
		if r.attachToParent(&group.Namespace, path) {
			r.result.Groups[group.ID] = group
			r.indexGroup(group.ID, path, retainedGroups)
		}
	}
	return groups
}

// indexGroup adds the group with the given id and path, and its descendants in retainedGroups, to groupIDsByPath.
func (r *resolver) indexGroup(id int64, path scalar, retainedGroups groupsByParentID) {
	normalizedPath := directory.NormalizeName(path.value)
	if otherID := r.groupIDsByPath[normalizedPath]; otherID != 0 {
		r.validator.addProblem(path.line, "groups %d and %d both have the path %q", otherID, id, path.value)
	}
	if getPathDepth(path.value) > maxGroupDepth {
		r.validator.addProblem(
			path.line,
			"path of a group must have at most %d segments, got %q",
			maxGroupDepth,
			path.value,
		)
	}
	r.groupIDsByPath[normalizedPath] = id
	for _, child := range retainedGroups[id] {
		r.indexGroup(child.ID, scalar{value: path.value + "/" + child.Slug, line: path.line}, retainedGroups)
	}
}

// addProjects adds entries to the result and their IDs to idLines. It also returns the invalid projects, so that their
// other keys are validated.
func (r *resolver) addProjects(entries []projectEntry, idLines linesByID) []pendingProject {
	var projects []pendingProject
	for i, entry := range entries {
		id := r.validator.parseNamespaceID("project", idLines, entry.Namespace)
		project := &directory.Project{ID: id}
		projects = append(projects, pendingProject{project: project, entry: &entries[i]})
		if id == 0 {
			continue
		}
		path := entry.Namespace.Path
		if isTopLevelPath(path.value) {
			r.validator.addProblem(path.line, "path of a project must have the form group/project, got %q", path.value)
		} else if r.attachToParent(&project.Namespace, path) {
			r.result.Projects[id] = project
		}
	}
	return projects
}

// checkProjectPaths records a problem for each project that has the full path of another project or of a group.
func (r *resolver) checkProjectPaths(groupLines, projectLines linesByID) {
	getPath := func(project *directory.Project) string { return r.result.GetFullPath(&project.Namespace) }
	for path, projectID := range r.validator.indexByName("path", r.result.Projects, projectLines, getPath) {
		if groupID := r.groupIDsByPath[path]; groupID != 0 {
			line := cmp.Or(projectLines[projectID], groupLines[groupID])
			r.validator.addProblem(line, "project %d and group %d both have the path %q", projectID, groupID, path)
		}
	}
}

// parseNamespaceID validates the ID and path of entry, and adds the ID to idLines. It returns 0 if the ID is invalid or
// the path is missing.
func (v *validator) parseNamespaceID(kind string, idLines linesByID, entry namespaceEntry) int64 {
	id := v.parseID(kind, idLines, entry.ID, entry.Path)
	v.parseString("path", entry.Path, pathFormat)
	if !v.checkRequired(kind, "path", entry.Path, entry.ID) {
		return 0
	}
	return id
}

// attachToParent sets the slug and parent of namespace from its full path. It returns false if the parent is unknown.
func (r *resolver) attachToParent(namespace *directory.Namespace, path scalar) bool {
	parentPath, _, hasParent := strings.CutLast(path.value, "/")
	if !hasParent {
		namespace.Slug = path.value
		return true
	}
	// GitLab knows the intermediate subgroups, so the parent is the nearest ancestor in the setup, and the slug can have
	// several segments.
	if r.isGitLabDirectory() {
		parentPath = r.findNearestKnownGroupPath(parentPath)
	}
	namespace.Slug = strings.TrimPrefix(path.value, parentPath+"/")
	namespace.ParentID = r.resolveGroupID("path", scalar{value: parentPath, line: path.line})
	return namespace.ParentID != 0
}

// findNearestKnownGroupPath returns the longest prefix of path that is in groupIDsByPath, or else its first segment.
func (r *resolver) findNearestKnownGroupPath(path string) string {
	for !isTopLevelPath(path) && r.groupIDsByPath[directory.NormalizeName(path)] == 0 {
		path, _, _ = strings.CutLast(path, "/")
	}
	return path
}
