package orbit

import (
	"context"
	"fmt"

	"golang.org/x/sync/errgroup"

	"example.com/broker/internal/access"
	"example.com/broker/internal/directory"
	brokererrors "example.com/broker/internal/errors"
)

const (
	// maxGitLabLookups limits the resources that one query checks in GitLab, so that it cannot exhaust the rate limit
	// on which every session start depends. GitLab.com allows 400 lookups per minute.
	maxGitLabLookups     = 100
	maxConcurrentLookups = 8
	// inMemoryBatchSize is the number of resources that one goroutine checks in the built-in directory, where a lookup
	// costs less than starting a goroutine.
	inMemoryBatchSize = 256
)

// resourceAuthorizer decides which projects and groups a caller may read.
type resourceAuthorizer struct {
	view   *directory.View
	userID int64
	// sessionProjectID is the only project that a session may read, or 0 for a user. Authenticating the session token
	// has already checked the roles of the owner and of the service account in that project.
	sessionProjectID int64
}

// readCheck reports whether the caller may read the resource with the given id.
type readCheck func(ctx context.Context, id int64) (bool, error)

// checkPermission implements PermissionCheck. It supports only projects and groups, because the directory cannot
// determine which project or group owns a resource of another type.
func (a resourceAuthorizer) checkPermission(
	ctx context.Context, resourceType, ability string, ids []int64,
) (authorized map[int64]bool, isSupported bool, err error) {
	isSession := a.sessionProjectID != 0
	var canRead readCheck
	switch {
	case resourceType == "project" && (ability == "read_code" || ability == "read_project"):
		canRead = a.canReadProject
	case resourceType == "group" && ability == "read_group" && !isSession:
		canRead = a.canReadGroup
	default:
		return nil, false, nil
	}

	batchSize := inMemoryBatchSize
	if a.view.UsesGitLab() && !isSession {
		if len(ids) > maxGitLabLookups {
			return nil, false, brokererrors.NewInvalidField("query", fmt.Sprintf(
				"matches %d %ss, and at most %d can be checked with GitLab: narrow it, or lower its limit",
				len(ids), resourceType, maxGitLabLookups))
		}
		batchSize = 1 // each lookup is a request to GitLab
	}
	authorized, err = checkConcurrently(ctx, ids, batchSize, canRead)
	return authorized, true, err
}

// checkConcurrently returns the result of canRead for each of ids, or the first error. It runs at most
// maxConcurrentLookups goroutines at a time, each of which checks batchSize IDs.
func checkConcurrently(ctx context.Context, ids []int64, batchSize int, canRead readCheck) (map[int64]bool, error) {
	results := make([]bool, len(ids))
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(maxConcurrentLookups)
	for start := 0; start < len(ids); start += batchSize {
		group.Go(func() error {
			err := groupCtx.Err()
			for index := start; index < min(start+batchSize, len(ids)) && err == nil; index++ {
				results[index], err = canRead(groupCtx, ids[index])
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	authorized := make(map[int64]bool, len(ids))
	for index, id := range ids {
		authorized[id] = results[index]
	}
	return authorized, nil
}

// canReadProject reports whether projectID is the session's project or, for a user, a project whose plan includes Orbit
// and in which the user is Reporter or higher.
func (a resourceAuthorizer) canReadProject(ctx context.Context, projectID int64) (bool, error) {
	if a.sessionProjectID != 0 {
		return projectID == a.sessionProjectID, nil
	}
	project, found, err := a.view.FindProjectByID(ctx, projectID)
	if err != nil || !found || !project.Group.Plan.Includes(access.OrbitPlan) {
		return false, err
	}
	level, err := a.view.GetProjectLevel(ctx, project, a.userID)
	return level >= access.Reporter, err
}

// canReadGroup reports whether the user is Guest or higher in groupID, and its plan includes Orbit.
func (a resourceAuthorizer) canReadGroup(ctx context.Context, groupID int64) (bool, error) {
	role, err := a.view.GetGroupRole(ctx, groupID, a.userID)
	return role.Level >= access.Guest && role.TopGroup.Plan.Includes(access.OrbitPlan), err
}
