package directory

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"example.com/broker/internal/access"
	brokererrors "example.com/broker/internal/errors"
	"example.com/broker/internal/platform/gitlab"
)

// gitLabBackend is the backend that reads users, projects and roles from GitLab, and combines them with the settings
// that only the setup file has.
type gitLabBackend struct {
	view   *View
	client *gitlab.CachingClient
}

// unlistedProject has the settings of a project that the setup file does not list.
var unlistedProject = &Project{Duo: true}

func newGitLabBackend(view *View) *gitLabBackend {
	return &gitLabBackend{view: view, client: view.options.GitLab}
}

func (b *gitLabBackend) FindAccount(ctx context.Context, id int64) (*access.Account, bool, error) {
	user, found, err := b.client.FindUser(ctx, id)
	if err != nil {
		return nil, false, err
	}
	stored := b.view.GetStoredAccount(id)
	if stored != nil && stored.IsServiceAccount {
		account := *stored
		account.Blocked = stored.Blocked || !found || !user.IsActive()
		account.TokenProblem, err = b.checkAccountToken(ctx, stored)
		return &account, true, err
	}
	if !found {
		return nil, false, nil
	}
	// A stored user predates the switch to GitLab. Their tokens must not authenticate another user with the same ID.
	if stored != nil && NormalizeName(stored.Username) != NormalizeName(user.Username) {
		return nil, false, nil
	}
	return &access.Account{
		ID: id, Username: user.Username, Name: user.Name, Email: b.client.GetEmail(user),
		Blocked: !user.IsActive(), Locked: user.Locked, IsServiceAccount: user.Bot,
	}, true, nil
}

// checkAccountToken returns the problem of the GitLab token of account, or the empty string. It prevents a job from
// acting as another GitLab user. An account that names no token has no problem: it only cannot use the proxy.
func (b *gitLabBackend) checkAccountToken(
	ctx context.Context, account *access.Account,
) (brokererrors.AccountTokenProblem, error) {
	if account.GitLabTokenEnv == "" {
		return "", nil
	}
	token := b.view.options.GetAccountToken(account.GitLabTokenEnv)
	if token == "" {
		return brokererrors.AccountTokenNotSet, nil
	}
	info, err := b.client.GetConfiguredTokenInfo(ctx, token)
	switch {
	case err != nil:
		return "", err
	case info.Status != gitlab.TokenActive:
		return brokererrors.AccountTokenInactive, nil
	case info.UserID != account.ID:
		return brokererrors.AccountTokenOfOtherUser, nil
	}
	return "", nil
}

func (b *gitLabBackend) FindAccountByName(ctx context.Context, username string) (*access.Account, bool, error) {
	id, found, err := b.client.FindUserID(ctx, username)
	if err != nil || !found {
		return nil, false, err
	}
	return b.FindAccount(ctx, id)
}

func (b *gitLabBackend) FindProject(ctx context.Context, reference string) (*ResolvedProject, bool, error) {
	project, found, err := b.client.FindProject(ctx, reference)
	if err != nil || !found {
		return nil, false, err
	}
	ancestors, err := b.client.ListAncestors(ctx, project)
	if err != nil {
		return nil, false, err
	}
	groups, isTopGroupListed := b.locateGroups(ancestors)
	if !isTopGroupListed {
		return nil, false, nil
	}
	isMarkedForDeletion := project.MarkedForDeletion != "" ||
		slices.ContainsFunc(ancestors, func(group gitlab.Group) bool { return group.MarkedForDeletion != "" })
	attributes := access.Project{
		ID:         project.ID,
		Path:       project.Path,
		Visibility: access.Visibility(project.Visibility),
		Archived:   project.Archived || isMarkedForDeletion,
	}
	return b.view.resolveProject(attributes, cmp.Or(b.view.GetProject(project.ID), unlistedProject), groups), true, nil
}

func (b *gitLabBackend) ResolveGroup(ctx context.Context, path string) (*ResolvedGroup, bool, error) {
	group, found, err := b.client.FindGroup(ctx, path)
	if err != nil {
		return nil, false, err
	}
	if stored := b.view.FindGroup(path); !found && stored != nil { // GitLab cannot look up a path of only digits
		group.ID = stored.ID
	}
	ancestors, err := b.client.ListGroupWithAncestors(ctx, group.ID)
	if err != nil {
		return nil, false, err
	}
	groups, isTopGroupListed := b.locateGroups(ancestors)
	if !isTopGroupListed || !strings.EqualFold(groups[0].path, path) {
		return nil, false, nil
	}
	return b.view.resolveGroup(groups), true, nil
}

// locateGroups pairs each of ancestors with its entry in the setup. isTopGroupListed reports whether the last one is a
// top-level group of the setup.
func (b *gitLabBackend) locateGroups(ancestors []gitlab.Group) (groups []groupLocation, isTopGroupListed bool) {
	groups = make([]groupLocation, len(ancestors))
	for i, ancestor := range ancestors {
		stored := b.view.GetGroup(ancestor.ID)
		groups[i] = groupLocation{id: ancestor.ID, path: ancestor.FullPath, stored: stored}
		isTopGroupListed = stored != nil && stored.ParentID == 0
	}
	return groups, isTopGroupListed
}

func (b *gitLabBackend) GetProjectLevel(
	ctx context.Context, project *ResolvedProject, accountID int64,
) (access.Level, error) {
	level, err := b.client.GetAccessLevel(ctx, gitlab.Namespace{ProjectID: project.ID}, accountID)
	if err != nil || level == 0 {
		return access.NoAccess, err
	}
	if isHidden, err := b.client.IsHiddenFromRequester(ctx, project.ID, accountID); err != nil || isHidden {
		return access.NoAccess, err
	}
	return access.Level(level), nil
}

func (b *gitLabBackend) GetGroupLevel(
	ctx context.Context, groupID int64, _ []*Namespace, accountID int64,
) (access.Level, error) {
	level, err := b.client.GetAccessLevel(ctx, gitlab.Namespace{GroupID: groupID}, accountID)
	return access.Level(level), err
}
