package gitlab

import (
	"context"
	"fmt"
	"net/url"
	"strconv"

	brokererrors "example.com/broker/internal/errors"
)

const (
	groupProjectsPerPage = 100
	// maxGroupProjects bounds the requests of one listing.
	maxGroupProjects = 5000
)

// ListGroupProjectIDs returns the IDs of the projects in groupID and its subgroups. It excludes the projects that are
// only shared with the group. The caller must not modify the result.
func (c *CachingClient) ListGroupProjectIDs(ctx context.Context, groupID int64) ([]int64, error) {
	return c.projectIDsByGroup.getOrLoad(ctx, groupID, func(ctx context.Context) ([]int64, error) {
		var projectIDs []int64
		for pageNumber := 1; len(projectIDs) <= maxGroupProjects; pageNumber++ {
			request := c.newRequest("group projects", "/api/v4/groups/"+strconv.FormatInt(groupID, 10)+"/projects")
			request.Query = url.Values{
				"include_subgroups": {"true"}, "with_shared": {"false"}, "simple": {"true"},
				"order_by": {"id"}, "sort": {"asc"},
				"per_page": {strconv.Itoa(groupProjectsPerPage)}, "page": {strconv.Itoa(pageNumber)},
			}
			projects, _, err := c.lookUpResource[[]Project](ctx, request)
			if err != nil {
				return nil, err
			}
			for _, project := range projects {
				projectIDs = append(projectIDs, project.ID)
			}
			if len(projects) < groupProjectsPerPage {
				return projectIDs, nil
			}
		}
		return nil, brokererrors.NewInvalidField("group",
			fmt.Sprintf("has more than %d projects; name one of its subgroups or projects", maxGroupProjects))
	})
}
