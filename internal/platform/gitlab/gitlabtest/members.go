package gitlabtest

import (
	"strings"
	"time"
)

// GitLab's access levels.
const (
	Guest      = 10
	Reporter   = 20
	Developer  = 30
	Maintainer = 40
	Owner      = 50
)

// Member describes a direct membership of a group or a project. A membership that has expired or is awaiting approval
// grants no access, but the members routes still return it.
type Member struct {
	UserID int64
	Level  int
	// ExpiresAt is zero for a membership that does not expire.
	ExpiresAt time.Time
	// Awaiting marks a membership that is awaiting approval.
	Awaiting bool
}

// namespace has the direct members of a group or a project, and the parent group from which it inherits members.
type namespace struct {
	parent  *group
	members map[int64]Member
}

// PutMember adds member to the group or project at groupOrProjectPath, or replaces the same user's direct membership.
func (g *GitLab) PutMember(groupOrProjectPath string, member Member) {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	target := g.mustFindNamespace(groupOrProjectPath)
	if target.members == nil {
		target.members = map[int64]Member{}
	}
	target.members[member.UserID] = member
}

// RemoveMember removes the direct membership of userID in groupOrProjectPath. Inherited memberships remain.
func (g *GitLab) RemoveMember(groupOrProjectPath string, userID int64) {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	delete(g.mustFindNamespace(groupOrProjectPath).members, userID)
}

func (g *GitLab) mustFindNamespace(fullPath string) *namespace {
	key := strings.ToLower(fullPath)
	if match, found := g.groupsByPath[key]; found {
		return &match.namespace
	}
	return &mustFind(g.projectsByPath, "group or project", key).namespace
}

// listMemberships returns the direct and inherited memberships of userID, nearest first.
func (n *namespace) listMemberships(userID int64) []Member {
	var memberships []Member
	if member, found := n.members[userID]; found {
		memberships = append(memberships, member)
	}
	if n.parent != nil {
		memberships = append(memberships, n.parent.listMemberships(userID)...)
	}
	return memberships
}

// getMemberLevel returns the highest level among the memberships of userID that grant access, or 0.
func (n *namespace) getMemberLevel(userID int64) int {
	level := 0
	for _, member := range n.listMemberships(userID) {
		if !member.Awaiting && !isExpired(member.ExpiresAt) {
			level = max(level, member.Level)
		}
	}
	return level
}

func (n *namespace) isDescendantOf(ancestor *group) bool {
	return n.parent != nil && (n.parent == ancestor || n.parent.isDescendantOf(ancestor))
}

type memberJSON struct {
	basicUserJSON
	AccessLevel     int     `json:"access_level"`
	ExpiresAt       *string `json:"expires_at"`
	MembershipState string  `json:"membership_state"`
}

func (g *GitLab) getGroupMember(r *apiRequest) *response { return g.getMember(r, &r.group.namespace) }

func (g *GitLab) getProjectMember(r *apiRequest) *response {
	return g.getMember(r, &r.project.namespace)
}

// getMember returns the user's nearest membership in target with the highest level of all their memberships, as GitLab
// does.
func (g *GitLab) getMember(r *apiRequest, target *namespace) *response {
	memberships := target.listMemberships(r.getPathID("user"))
	if len(memberships) == 0 {
		return newRecordNotFoundResponse()
	}
	nearest := memberships[0]
	result := memberJSON{
		basicUserJSON:   g.buildBasicUserJSON(nearest.UserID),
		ExpiresAt:       formatNullableDate(nearest.ExpiresAt),
		MembershipState: stateActive,
	}
	for _, member := range memberships {
		result.AccessLevel = max(result.AccessLevel, member.Level)
	}
	if nearest.Awaiting {
		result.MembershipState = "awaiting"
	}
	return newOKResponse(result)
}
