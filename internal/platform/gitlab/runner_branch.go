package gitlab

import (
	"context"
	"net/url"
	"regexp"
	"strings"
)

// Branch has the head and the protection settings of a branch.
type Branch struct {
	Commit struct {
		SHA string `json:"id"`
	} `json:"commit"`
	Protected bool `json:"protected"`
	// CanPush reports whether the owner of the runner token may push to the branch.
	CanPush            bool `json:"can_push"`
	DevelopersCanMerge bool `json:"developers_can_merge"`
}

func (b Branch) hasRequiredFields() bool { return b.Commit.SHA != "" }

// FindBranch returns the branch c.Ref of the project with the given projectID.
func (c *RunnerClient) FindBranch(ctx context.Context, projectID int64) (branch Branch, found bool, err error) {
	path := FormatProjectPath(projectID) + "/repository/branches/" + EscapePathSegment(c.Ref)
	return c.Find[Branch](ctx, c.newRequest("branch", path))
}

// protectionRule is a rule for the protected branches whose names match Pattern, in which * is a wildcard.
type protectionRule struct {
	Pattern     string       `json:"name"`
	MergeGrants []mergeGrant `json:"merge_access_levels"`
}

func (r protectionRule) matchesBranch(name string) bool {
	expression := "^" + strings.ReplaceAll(regexp.QuoteMeta(r.Pattern), `\*`, ".*") + "$"
	isMatch, _ := regexp.MatchString(expression, name) // A quoted expression is valid.
	return isMatch
}

// mergeGrant allows one user, one group, or else everyone with AccessLevel to merge. The level 0 allows nobody.
type mergeGrant struct {
	UserID      int64 `json:"user_id"`
	GroupID     int64 `json:"group_id"`
	AccessLevel int32 `json:"access_level"`
}

// CanMerge reports whether a protection rule of projectID allows userID to merge into c.Ref. Branch cannot tell,
// because it omits the grants to users and groups.
func (c *RunnerClient) CanMerge(ctx context.Context, projectID, userID int64) (bool, error) {
	request := c.newRequest("protected branches", FormatProjectPath(projectID)+"/protected_branches")
	request.Query = url.Values{"per_page": {"100"}}
	rules, err := c.fetchJSON[[]protectionRule](ctx, request)
	if err != nil {
		return false, err
	}
	for _, rule := range rules {
		if !rule.matchesBranch(c.Ref) {
			continue
		}
		for _, grant := range rule.MergeGrants {
			if isGranted, err := c.isGrantedTo(ctx, grant, projectID, userID); isGranted || err != nil {
				return isGranted, err
			}
		}
	}
	return false, nil
}

// isGrantedTo reports whether grant, from a rule of projectID, applies to userID.
func (c *RunnerClient) isGrantedTo(ctx context.Context, grant mergeGrant, projectID, userID int64) (bool, error) {
	switch {
	case grant.UserID != 0:
		return grant.UserID == userID, nil
	case grant.GroupID != 0:
		level, err := c.GetAccessLevel(ctx, Namespace{GroupID: grant.GroupID}, userID)
		return level > 0, err
	}
	level, err := c.GetAccessLevel(ctx, Namespace{ProjectID: projectID}, userID)
	return grant.AccessLevel > 0 && level >= grant.AccessLevel, err
}
