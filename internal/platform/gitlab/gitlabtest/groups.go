package gitlabtest

import (
	"path"
	"strings"
)

// Group describes a private group.
type Group struct {
	ID int64
	// Path is the full path.
	Path              string
	MarkedForDeletion bool
}

type group struct {
	Group
	namespace
	// bannedUserIDs is set only for a top-level group.
	bannedUserIDs map[int64]bool
}

// BanUser bans userID from the top-level group at groupPath. The user can then read none of its projects, although the
// members routes still return their memberships.
func (g *GitLab) BanUser(groupPath string, userID int64) {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	target := mustFind(g.groupsByPath, "group", strings.ToLower(groupPath))
	if target.bannedUserIDs == nil {
		target.bannedUserIDs = map[int64]bool{}
	}
	target.bannedUserIDs[userID] = true
}

// isBanned reports whether userID is banned from a group above n.
func (n *namespace) isBanned(userID int64) bool {
	return n.parent != nil && (n.parent.bannedUserIDs[userID] || n.parent.isBanned(userID))
}

// PutGroup adds the group that spec describes, or changes the ID of the group at spec.Path. The parent must exist.
func (g *GitLab) PutGroup(spec Group) {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	g.putGroup(spec)
}

func (g *GitLab) putGroup(spec Group) *group {
	key := strings.ToLower(spec.Path)
	stored, found := g.groupsByPath[key]
	if !found {
		stored = &group{}
		if parentPath := path.Dir(key); parentPath != "." {
			stored.parent = mustFind(g.groupsByPath, "group", parentPath)
		}
	}
	delete(g.groups, stored.ID)
	stored.Group = spec
	g.groups[spec.ID] = stored
	g.groupsByPath[key] = stored
	return stored
}

// ensureGroup returns the group at fullPath. It creates the group and its ancestors if they do not exist.
func (g *GitLab) ensureGroup(fullPath string) *group {
	if stored, found := g.groupsByPath[strings.ToLower(fullPath)]; found {
		return stored
	}
	if parentPath := path.Dir(fullPath); parentPath != "." {
		g.ensureGroup(parentPath)
	}
	return g.putGroup(Group{ID: g.generateID(), Path: fullPath})
}

// resolveGroup returns a handler that sets r.group from the path and calls next, if the user can see that group.
func (g *GitLab) resolveGroup(next apiHandler) apiHandler {
	return func(r *apiRequest) *response {
		match, found := findByReference(g.groups, g.groupsByPath, r.PathValue("group"))
		if !found || !g.canSeeGroup(r.user.ID, match) {
			return newNotFoundResponse("Group")
		}
		r.group = match
		return next(r)
	}
}

// findByReference looks reference up in byID if it is a number, and in byPath otherwise.
func findByReference[T any](byID map[int64]*T, byPath map[string]*T, reference string) (entry *T, found bool) {
	if id := parseIntOrZero(reference); id != 0 {
		entry, found = byID[id]
	} else {
		entry, found = byPath[strings.ToLower(reference)]
	}
	return entry, found
}

// canSeeGroup reports whether userID is a member of target, or of any subgroup or project under it, and is
// not banned.
func (g *GitLab) canSeeGroup(userID int64, target *group) bool {
	if target.bannedUserIDs[userID] || target.isBanned(userID) {
		return false
	}
	if target.getMemberLevel(userID) >= Guest {
		return true
	}
	for _, subgroup := range g.groups {
		if subgroup.isDescendantOf(target) && subgroup.getMemberLevel(userID) >= Guest {
			return true
		}
	}
	for _, p := range g.projects {
		if p.isDescendantOf(target) && p.getMemberLevel(userID) >= Guest {
			return true
		}
	}
	return false
}

type namespaceJSON struct {
	ID       int64  `json:"id"`
	Name     string `json:"name"`
	Path     string `json:"path"`
	FullPath string `json:"full_path"`
	ParentID *int64 `json:"parent_id"`
	Kind     string `json:"kind,omitempty"`
	WebURL   string `json:"web_url"`
}

func (g *GitLab) buildNamespaceJSON(source *group, kind string) namespaceJSON {
	name := path.Base(source.Path)
	result := namespaceJSON{
		ID: source.ID, Name: name, Path: name, FullPath: source.Path, Kind: kind, WebURL: g.URL + "/groups/" + source.Path,
	}
	if source.parent != nil {
		result.ParentID = &source.parent.ID
	}
	return result
}

type groupJSON struct {
	namespaceJSON
	MarkedForDeletionOn *string `json:"marked_for_deletion_on"`
}

func (g *GitLab) getGroup(r *apiRequest) *response {
	result := groupJSON{namespaceJSON: g.buildNamespaceJSON(r.group, "")}
	if r.group.MarkedForDeletion {
		result.MarkedForDeletionOn = formatNullableDate(getTimestamp())
	}
	return newOKResponse(result)
}
