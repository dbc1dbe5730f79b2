package gitlabtest

import (
	"cmp"
	"net/http"
	"net/url"
	"path"
	"path/filepath"
	"strings"
)

const defaultBranch = "main"

// Project describes a project in a group.
type Project struct {
	ID int64
	// Path is the full path.
	Path string
	// Visibility defaults to "private".
	Visibility        string
	Archived          bool
	MarkedForDeletion bool
}

type project struct {
	Project
	namespace
	repository repository
	// pushLevels has, for each protected branch, the lowest access level that may push to it.
	pushLevels map[string]int
	// mergeGrants has the branches whose permission to merge differs from pushLevels.
	mergeGrants   map[string][]MergeGrant
	ciConfig      ciConfig
	issues        []*issuable
	mergeRequests []*issuable
	notes         []*note
	pipelines     []*pipeline
}

// PutProject adds the project that spec describes or replaces the one with spec.ID, and creates its missing groups.
// After a change of spec.Path, the former path redirects to the project until another project takes it.
//
// The repository has one commit on the protected branch main. It is created on first use, so that thousands of projects
// are cheap.
func (g *GitLab) PutProject(spec Project) {
	spec.Visibility = cmp.Or(spec.Visibility, "private")
	g.mutex.Lock()
	defer g.mutex.Unlock()
	p, found := g.projects[spec.ID]
	if !found {
		p = &project{
			repository:  repository{directory: filepath.Join(g.dataDirectory, formatInt(spec.ID)+".git")},
			pushLevels:  map[string]int{defaultBranch: Maintainer},
			mergeGrants: map[string][]MergeGrant{},
		}
	}
	p.Project = spec
	p.parent = g.ensureGroup(path.Dir(spec.Path))
	g.projects[spec.ID] = p
	g.projectsByPath[strings.ToLower(spec.Path)] = p
}

func (g *GitLab) mustFindProject(id int64) *project { return mustFind(g.projects, "project", id) }

// getAccessLevel returns the effective level of userID, which is 0 for an anonymous or banned user. Every user who can
// see a public or internal project reads it with at least the level Reporter.
func (p *project) getAccessLevel(userID int64) int {
	if p.isBanned(userID) {
		return 0
	}
	isVisibleToNonMember := p.Visibility == "public" || (p.Visibility == "internal" && userID != 0)
	if isVisibleToNonMember {
		return max(p.getMemberLevel(userID), Reporter)
	}
	return p.getMemberLevel(userID)
}

// resolveProject returns a handler that sets r.project from the path and calls next, if the user has minLevel in it.
func (g *GitLab) resolveProject(minLevel int, next apiHandler) apiHandler {
	return func(r *apiRequest) *response {
		if !r.isRead() && r.token == nil {
			return newUnauthorizedResponse()
		}
		reference := r.PathValue("project")
		p, found := findByReference(g.projects, g.projectsByPath, reference)
		if !found || p.getAccessLevel(r.user.ID) < Guest {
			return newNotFoundResponse("Project")
		}
		isFormerPath := parseIntOrZero(reference) == 0 && !strings.EqualFold(reference, p.Path)
		if isFormerPath {
			return newMovedProjectResponse(r, p.ID)
		}
		r.project, r.accessLevel = p, p.getAccessLevel(r.user.ID)
		if r.accessLevel < minLevel || (p.Archived && !r.isRead()) {
			return newForbiddenResponse("")
		}
		return next(r)
	}
}

// newMovedProjectResponse redirects a read of a former path to the same route under projectID, and rejects a write.
func newMovedProjectResponse(r *apiRequest, projectID int64) *response {
	if !r.isRead() {
		return newMessageResponse(http.StatusMethodNotAllowed, "Non GET methods are not allowed for moved projects")
	}
	const projectSegmentIndex = 4 // The segment after /api/v4/projects.
	segments := strings.Split(r.URL.EscapedPath(), "/")
	segments[projectSegmentIndex] = formatInt(projectID)
	location := r.baseURL + strings.Join(segments, "/") + (&url.URL{RawQuery: r.URL.RawQuery}).String()
	return newTextResponse(http.StatusMovedPermanently, "This resource has been moved permanently to "+location).
		setHeader("Location", location)
}

func (g *GitLab) getWebURL(p *project) string { return g.URL + "/" + p.Path }

type projectJSON struct {
	ID                  int64         `json:"id"`
	Name                string        `json:"name"`
	Path                string        `json:"path"`
	PathWithNamespace   string        `json:"path_with_namespace"`
	Namespace           namespaceJSON `json:"namespace"`
	DefaultBranch       string        `json:"default_branch"`
	Visibility          string        `json:"visibility"`
	Archived            bool          `json:"archived"`
	EmptyRepo           bool          `json:"empty_repo"`
	MarkedForDeletionOn *string       `json:"marked_for_deletion_on"`
	HTTPURLToRepo       string        `json:"http_url_to_repo"`
	WebURL              string        `json:"web_url"`
}

func (g *GitLab) getProject(r *apiRequest) *response {
	p := r.project
	result := projectJSON{
		ID: p.ID, Name: path.Base(p.Path), Path: path.Base(p.Path), PathWithNamespace: p.Path,
		Namespace: g.buildNamespaceJSON(p.parent, "group"), DefaultBranch: defaultBranch, Visibility: p.Visibility,
		Archived: p.Archived, HTTPURLToRepo: g.getWebURL(p) + ".git", WebURL: g.getWebURL(p),
	}
	if p.MarkedForDeletion {
		result.MarkedForDeletionOn = formatNullableDate(getTimestamp())
	}
	return newOKResponse(result)
}
