package session

import (
	"context"
	"slices"
	"time"

	"example.com/broker/internal/access"
	"example.com/broker/internal/identity"
	"example.com/broker/internal/platform/postgres/store"
)

const (
	maxMaintainedProjects = 20
	// maxGitLabProjectCandidates limits the projects in which a role is looked up, if each lookup is a call to GitLab.
	maxGitLabProjectCandidates = 20
	maintainedProjectsTimeout  = 2 * time.Second
)

// ListMaintainedProjects returns the sorted paths of the most recently used projects in which caller may list
// everyone's sessions, or nothing for a service. If a lookup fails, it returns the paths found so far with the error.
func (s *Service) ListMaintainedProjects(ctx context.Context, caller *identity.Caller) ([]string, error) {
	if err := caller.Authorize(access.ActionRead); err != nil || caller.User == nil {
		return nil, err
	}
	projectIDs, err := s.store.db.Read(ctx, func(ctx context.Context, queries *store.Queries) ([]int64, error) {
		return queries.ListProjectsWithSessions(ctx)
	})
	if err != nil {
		return nil, err
	}
	if caller.View.UsesGitLab() {
		projectIDs = projectIDs[:min(len(projectIDs), maxGitLabProjectCandidates)]
	}

	lookupCtx, cancel := context.WithTimeout(ctx, maintainedProjectsTimeout)
	defer cancel()
	var paths []string
	for _, projectID := range projectIDs {
		var membership access.ProjectMembership
		membership, err = caller.View.LoadMembership(lookupCtx, caller.User, formatID(projectID))
		if err != nil || len(paths) == maxMaintainedProjects {
			break
		}
		if membership.Level >= access.Maintainer && caller.CanSeeProject(membership) {
			paths = append(paths, membership.Project.Path)
		}
	}
	slices.Sort(paths)
	return paths, err
}
