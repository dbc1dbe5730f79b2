package gitlab

import (
	"context"
	"fmt"
	"time"
)

// projectNotFoundMessage is GitLab's response to a member lookup if the project was deleted or hidden after it was
// cached. That says nothing about the member, so it is an outage until the cached project expires.
const projectNotFoundMessage = "404 Project Not Found"

// member is a user's effective membership of a project or a group, whether direct or inherited.
type member struct {
	User
	AccessLevel *int32 `json:"access_level"`
	ExpiresOn   string `json:"expires_at"`
	// MembershipState is "active" or "awaiting". It is empty if GitLab omits it.
	MembershipState string `json:"membership_state"`
}

func (m member) hasRequiredFields() bool { return m.ID > 0 && m.State != "" && m.AccessLevel != nil }

// isApproved reports whether the user is active, and the membership is not awaiting approval.
func (m member) isApproved() bool {
	return m.IsActive() && (m.MembershipState == "" || m.MembershipState == stateActive)
}

type memberKey struct {
	namespace Namespace
	userID    int64
}

// GetAccessLevel returns the highest access level of userID in namespace. It returns 0 if the user is not a member or
// is not active, or if the membership is awaiting approval.
//
// GitLab reports the expiry date of the nearest membership, until it deletes that membership some minutes after the
// date. If the date is reached, the result is therefore the level in the parent group.
func (c *CachingClient) GetAccessLevel(ctx context.Context, namespace Namespace, userID int64) (int32, error) {
	for range maxGroupDepth + 1 {
		membership, found, err := c.findMember(ctx, namespace, userID)
		if !found || !membership.isApproved() {
			return 0, err
		}
		if !isDateReached(membership.ExpiresOn) {
			return *membership.AccessLevel, nil
		}
		parentID, err := c.findParentID(ctx, namespace)
		if parentID == 0 {
			return 0, err
		}
		namespace = Namespace{GroupID: parentID}
	}
	return 0, NewUnavailableError(errGroupCycle)
}

func (c *CachingClient) findMember(ctx context.Context, namespace Namespace, userID int64) (member, bool, error) {
	key := memberKey{namespace: namespace, userID: userID}
	return c.members.findOrLoad(ctx, key, func(ctx context.Context) (member, bool, error) {
		kind := "project member"
		if namespace.GroupID != 0 {
			kind = "group member"
		}
		path := fmt.Sprintf("%s/members/all/%d", namespace.formatPath(), userID)
		membership, err := c.lookUpJSON[member](ctx, c.newRequest(kind, path))
		switch {
		case isNotFound(err) && AsStatusError(err).Message != projectNotFoundMessage:
			return member{}, false, nil
		case err == nil && membership.ID != userID:
			return member{}, false, newWrongResourceError(kind)
		}
		return membership, err == nil, err
	})
}

// isDateReached reports whether date, an ISO 8601 date or timestamp, is today or earlier. GitLab expires memberships
// at 00:00 UTC on their expiry date. The empty date is never reached.
func isDateReached(date string) bool {
	if date == "" {
		return false
	}
	dateOnly := date[:min(len(date), len(time.DateOnly))]
	return dateOnly <= time.Now().UTC().Format(time.DateOnly)
}
