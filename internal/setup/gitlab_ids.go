package setup

import (
	"slices"
	"strconv"
	"strings"

	"example.com/broker/internal/access"
	"example.com/broker/internal/directory"
)

// NamespaceReference is the ID and the path that an entry of a group or a project states.
type NamespaceReference struct {
	Kind access.NamespaceKind
	// ID is 0 if it is omitted or invalid.
	ID   int64
	Path string
}

// GitLabNamespace is what GitLab has for a NamespaceReference.
type GitLabNamespace struct {
	// IDAtPath is the ID of the group or project whose current path is the stated one, or 0.
	IDAtPath int64
	// CurrentPath is the path of the group or project that has the stated ID, or else had the stated path. It may be empty.
	CurrentPath string
}

// ListNamespaces returns the references of the groups and projects of f that have a valid path.
func (f *File) ListNamespaces() []NamespaceReference {
	var references []NamespaceReference
	for kind, entry := range f.iterateNamespaces {
		if path := entry.Path.value; len(path) <= maxStringBytes && pathFormat.pattern.MatchString(path) {
			references = append(references, entry.getReference(kind))
		}
	}
	return references
}

// iterateNamespaces yields the kind and the entry of each group and project of f.
func (f *File) iterateNamespaces(yield func(access.NamespaceKind, *namespaceEntry) bool) {
	for i := range f.Groups {
		if !yield(access.NamespaceGroup, &f.Groups[i].Namespace) {
			return
		}
	}
	for i := range f.Projects {
		if !yield(access.NamespaceProject, &f.Projects[i].Namespace) {
			return
		}
	}
}

func (e *namespaceEntry) getReference(kind access.NamespaceKind) NamespaceReference {
	id, err := strconv.ParseInt(e.ID.value, 10, 64)
	if err != nil || id < 0 {
		id = 0
	}
	return NamespaceReference{Kind: kind, ID: id, Path: e.Path.value}
}

// bindGitLabIDs checks the groups and projects of file against GitLab, and sets the IDs that they omit.
func (r *resolver) bindGitLabIDs(file *File) {
	for kind, entry := range file.iterateNamespaces {
		reference := entry.getReference(kind)
		actual, isLookedUp := r.options.GitLabNamespaces[reference]
		line := entry.Path.line
		switch {
		case !isLookedUp:
		case actual.IDAtPath == 0 && actual.CurrentPath != "":
			r.validator.addProblem(line, "GitLab has no %s with the path %q; the %s that this entry identifies is %q",
				kind, reference.Path, kind, actual.CurrentPath)
		case actual.IDAtPath == 0:
			r.validator.addProblem(line, "GitLab has no %s %q that BROKER_GITLAB_TOKEN can read", kind, reference.Path)
		case !entry.ID.isSet():
			entry.ID = scalar{value: strconv.FormatInt(actual.IDAtPath, 10), line: line}
		case reference.ID != actual.IDAtPath:
			r.validator.addProblem(line, "the %s %q has the id %d in GitLab, not %s; correct the id or omit it",
				kind, reference.Path, actual.IDAtPath, entry.ID.value)
		}
	}
}

// removeReplacedNamespaces removes each stored group and project that file does not define, if file gives its path to
// another ID. GitLab has confirmed that ID, so the stored one is wrong or outdated.
func (r *resolver) removeReplacedNamespaces(file *File) {
	idsByPath := map[NamespaceReference]int64{}
	isDefined := map[NamespaceReference]bool{}
	for kind, entry := range file.iterateNamespaces {
		reference := entry.getReference(kind)
		idsByPath[NamespaceReference{Kind: kind, Path: strings.ToLower(reference.Path)}] = reference.ID
		isDefined[NamespaceReference{Kind: kind, ID: reference.ID}] = true
	}
	findReplacement := func(kind access.NamespaceKind, stored *directory.Namespace) int64 {
		if isDefined[NamespaceReference{Kind: kind, ID: stored.ID}] {
			return 0
		}
		return idsByPath[NamespaceReference{Kind: kind, Path: strings.ToLower(r.stored.GetFullPath(stored))}]
	}
	for id, project := range r.stored.Projects {
		if findReplacement(access.NamespaceProject, &project.Namespace) != 0 {
			delete(r.result.Projects, id)
		}
	}
	for id, group := range r.stored.Groups {
		if newID := findReplacement(access.NamespaceGroup, &group.Namespace); newID != 0 {
			delete(r.result.Groups, id)
			redirectGroupReferences(r.result, id, newID)
		}
	}
}

// redirectGroupReferences replaces each of entries that refers to the group oldID with a copy that refers to newID.
func redirectGroupReferences(entries *directory.Entries, oldID, newID int64) {
	for id, group := range entries.Groups {
		if group.ParentID == oldID {
			entries.Groups[id] = new(*group)
			entries.Groups[id].ParentID = newID
		}
	}
	for id, project := range entries.Projects {
		if project.ParentID == oldID {
			entries.Projects[id] = new(*project)
			entries.Projects[id].ParentID = newID
		}
	}
	for id, flow := range entries.Flows {
		if flow.PublisherID == oldID {
			entries.Flows[id] = new(*flow)
			entries.Flows[id].PublisherID = newID
		}
	}
	for name, service := range entries.Services {
		if !service.HasGroup(oldID) {
			continue
		}
		groupIDs := slices.Clone(service.GroupIDs)
		for index := slices.Index(groupIDs, oldID); index >= 0; index = slices.Index(groupIDs, oldID) {
			groupIDs[index] = newID
		}
		entries.Services[name] = new(*service)
		entries.Services[name].GroupIDs = groupIDs
	}
}
