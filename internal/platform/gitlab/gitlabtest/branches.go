package gitlabtest

import (
	"slices"
	"strings"
)

// SetProtected protects or unprotects the branch with exactly the given name. Users with at least pushLevel may push
// to a protected branch, merge into it and run its pipelines; if pushLevel is 0, nobody may. The branch main is
// initially protected with the level Maintainer.
func (g *GitLab) SetProtected(projectID int64, branch string, isProtected bool, pushLevel int) {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	p := g.mustFindProject(projectID)
	delete(p.mergeGrants, branch)
	if isProtected {
		p.pushLevels[branch] = pushLevel
	} else {
		delete(p.pushLevels, branch)
	}
}

func (p *project) isProtected(branch string) bool {
	_, found := p.pushLevels[branch]
	return found
}

// canPush reports whether a user with accessLevel may push to branch.
func (p *project) canPush(accessLevel int, branch string) bool {
	if accessLevel < Developer || p.Archived {
		return false
	}
	pushLevel, isProtected := p.pushLevels[branch]
	return !isProtected || (pushLevel > 0 && accessLevel >= pushLevel)
}

type branchJSON struct {
	Name               string     `json:"name"`
	Commit             commitJSON `json:"commit"`
	Default            bool       `json:"default"`
	Protected          bool       `json:"protected"`
	CanPush            bool       `json:"can_push"`
	DevelopersCanPush  bool       `json:"developers_can_push"`
	DevelopersCanMerge bool       `json:"developers_can_merge"`
	WebURL             string     `json:"web_url"`
}

func (g *GitLab) buildBranchJSON(r *apiRequest, name string) branchJSON {
	p := r.project
	return branchJSON{
		Name: name, Commit: p.repository.getCommit("refs/heads/" + name), Default: name == defaultBranch,
		Protected: p.isProtected(name), CanPush: p.canPush(r.accessLevel, name),
		DevelopersCanPush:  p.pushLevels[name] == Developer,
		DevelopersCanMerge: slices.Contains(p.listMergeGrants(name), MergeGrant{Level: Developer}),
		WebURL:             g.getWebURL(p) + "/-/tree/" + name,
	}
}

func (g *GitLab) listBranches(r *apiRequest) *response {
	names := r.project.repository.readRecords("\n", "for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads")
	names = filterSlice(names, func(name string) bool { return strings.Contains(name, r.params.Get("search")) })
	return r.newPageResponse(mapSlice(names, func(name string) branchJSON { return g.buildBranchJSON(r, name) }))
}

func (g *GitLab) getBranch(r *apiRequest) *response {
	name := r.PathValue("branch")
	if !r.project.repository.hasBranch(name) {
		return newNotFoundResponse("Branch")
	}
	return newOKResponse(g.buildBranchJSON(r, name))
}
