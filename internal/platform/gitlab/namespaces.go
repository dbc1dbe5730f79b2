package gitlab

import (
	"context"
	"net/http"
	"path"
	"regexp"
	"strconv"
	"strings"
)

// Project is a GitLab project.
type Project struct {
	ID         int64  `json:"id"`
	Path       string `json:"path_with_namespace"`
	Visibility string `json:"visibility"`
	Archived   bool   `json:"archived"`
	// MarkedForDeletion is the date on which the deletion was requested, or the empty string.
	MarkedForDeletion string `json:"marked_for_deletion_on"`
	Namespace         struct {
		ID int64 `json:"id"`
		// Kind is "group", or "user" for a personal project.
		Kind string `json:"kind"`
	} `json:"namespace"`
}

func (p Project) hasRequiredFields() bool { return p.ID > 0 && strings.Contains(p.Path, "/") }

// IsPersonal reports whether p is in the namespace of a user, and not in a group.
func (p Project) IsPersonal() bool { return p.Namespace.Kind == "user" }

// projectReferencePattern matches a numeric project ID or a full project path. No other value is sent to GitLab.
var projectReferencePattern = regexp.MustCompile(`^([1-9]\d{0,17}|\w[\w.-]*(/\.?\w[\w.-]*)+)$`)

// FindProject returns the project that reference names by numeric ID, full path or former path.
func (c *CachingClient) FindProject(ctx context.Context, reference string) (project Project, found bool, err error) {
	// Validate before building the cache key, because ToLower maps some non-ASCII letters to ASCII.
	if !projectReferencePattern.MatchString(reference) {
		return Project{}, false, nil
	}
	return c.projects.findOrLoad(ctx, strings.ToLower(reference), func(ctx context.Context) (Project, bool, error) {
		return c.fetchProject(ctx, reference)
	})
}

// fetchProject reads the project that reference names from GitLab. For a former path, GitLab redirects to the URL with
// the project's ID. Only the ID is taken from that URL, so that the token is never sent to another host.
func (c *CachingClient) fetchProject(ctx context.Context, reference string) (Project, bool, error) {
	request := c.newRequest("project", "/api/v4/projects/"+EscapePathSegment(reference))
	project, found, err := c.lookUpResource[Project](ctx, request)
	if statusErr := AsStatusError(err); statusErr.Status == http.StatusMovedPermanently {
		if id, parseErr := strconv.ParseInt(path.Base(statusErr.Location), 10, 64); parseErr == nil {
			reference = strconv.FormatInt(id, 10)
			project, found, err = c.lookUpResource[Project](ctx, c.newRequest("project", FormatProjectPath(id)))
		}
	}
	if found && reference != strconv.FormatInt(project.ID, 10) && !strings.EqualFold(reference, project.Path) {
		return Project{}, false, newWrongResourceError("project")
	}
	return project, found, err
}

// IsProjectHierarchyVisible reports whether the token of c can read projectID and all the groups above it.
func (c *CachingClient) IsProjectHierarchyVisible(ctx context.Context, projectID int64) (bool, error) {
	project, found, err := c.FindProject(ctx, strconv.FormatInt(projectID, 10))
	if !found || project.IsPersonal() {
		return found, err
	}
	ancestors, err := c.ListAncestors(ctx, project)
	return len(ancestors) > 0, err
}

// Namespace identifies a project or a group. Exactly one of its fields is set.
type Namespace struct{ ProjectID, GroupID int64 }

// formatPath returns the prefix of the REST routes of n.
func (n Namespace) formatPath() string {
	if n.GroupID != 0 {
		return "/api/v4/groups/" + strconv.FormatInt(n.GroupID, 10)
	}
	return FormatProjectPath(n.ProjectID)
}

// findParentID returns the ID of the group directly above namespace, or 0 if there is none or it is not visible.
func (c *CachingClient) findParentID(ctx context.Context, namespace Namespace) (int64, error) {
	if namespace.GroupID != 0 {
		group, _, err := c.FindGroupByID(ctx, namespace.GroupID)
		return group.ParentID, err
	}
	project, _, err := c.FindProject(ctx, strconv.FormatInt(namespace.ProjectID, 10))
	if project.IsPersonal() {
		return 0, err
	}
	return project.Namespace.ID, err
}
