package gitlab

import (
	"context"
	"net/url"
)

type projectAccessKey struct {
	token     tokenHash
	namespace Namespace
	// projectReference replaces namespace for a project that is named by a path or an ID that is not resolved.
	projectReference string
}

// CanReadProject reports whether GitLab shows projectID to token, which must have the scope api or read_api.
func (c *CachingClient) CanReadProject(ctx context.Context, token string, projectID int64) (bool, error) {
	key := projectAccessKey{token: hashToken(token), namespace: Namespace{ProjectID: projectID}}
	return c.projectAccess.getOrLoad(ctx, key, func(ctx context.Context) (bool, error) {
		request := Request{Kind: "project", Path: FormatProjectPath(projectID), Token: token}
		project, found, err := c.Find[Project](ctx, request)
		if found && project.ID != projectID {
			return false, newWrongResourceError(request.Kind)
		}
		return found, err
	})
}

// IsVisibleToRequester reports whether GitLab shows the project with the path or ID reference to the own token of the
// Requester of ctx. It is false if the requester has no such token.
func (c *CachingClient) IsVisibleToRequester(ctx context.Context, reference string) (bool, error) {
	token := getRequester(ctx).Token
	if token == "" || !projectReferencePattern.MatchString(reference) {
		return false, nil
	}
	key := projectAccessKey{token: hashToken(token), projectReference: reference}
	return c.projectAccess.getOrLoad(ctx, key, func(ctx context.Context) (bool, error) {
		request := Request{Kind: "project", Path: "/api/v4/projects/" + EscapePathSegment(reference), Token: token}
		_, found, err := c.Find[Project](ctx, request)
		return found, err
	})
}

// IsHiddenFromRequester reports whether userID is the Requester of ctx, and GitLab hides projectID from their own
// token. That is the only way to detect a ban from a group, which leaves the user and their memberships unchanged.
func (c *CachingClient) IsHiddenFromRequester(ctx context.Context, projectID, userID int64) (bool, error) {
	requester := getRequester(ctx)
	if requester.Token == "" || requester.UserID != userID {
		return false, nil
	}
	canRead, err := c.CanReadProject(ctx, requester.Token, projectID)
	return err == nil && !canRead, err
}

// IsGroupHiddenFromRequester is IsHiddenFromRequester for groupID.
func (c *CachingClient) IsGroupHiddenFromRequester(ctx context.Context, groupID, userID int64) (bool, error) {
	requester := getRequester(ctx)
	if requester.Token == "" || requester.UserID != userID {
		return false, nil
	}
	key := projectAccessKey{token: hashToken(requester.Token), namespace: Namespace{GroupID: groupID}}
	canRead, err := c.projectAccess.getOrLoad(ctx, key, func(ctx context.Context) (bool, error) {
		_, found, err := c.Find[Group](ctx, Request{
			Kind:  "group",
			Path:  key.namespace.formatPath(),
			Query: url.Values{"with_projects": {"false"}},
			Token: requester.Token,
		})
		return found, err
	})
	return err == nil && !canRead, err
}
