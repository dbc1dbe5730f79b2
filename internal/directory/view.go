package directory

import (
	"context"
	"strconv"

	"example.com/broker/internal/access"
	brokererrors "example.com/broker/internal/errors"
	"example.com/broker/internal/platform/gitlab"
)

// Options describe the external systems that the operator has configured.
type Options struct {
	// GitLab, if set, replaces the database as the source of users, projects and roles.
	GitLab *gitlab.CachingClient
	// GetAccountToken returns the service account token in the environment variable with the given name.
	GetAccountToken func(variableName string) string
	// HasRunnerProject reports whether the broker can create CI pipelines.
	HasRunnerProject bool
	// Deployment selects the remedies of refusals.
	Deployment brokererrors.Deployment
}

// View is the indexed directory at one revision. It is immutable, and shared between requests. The views of successive
// revisions share the data that has not changed.
type View struct {
	index
	Revision int64
	Halts    []Halt

	withdrawnVersions []versionKey

	options Options
	backend backend
	memo    *memo
}

// backend looks up users, projects and roles. The methods of View with the same names document it.
type backend interface {
	FindAccount(ctx context.Context, id int64) (account *access.Account, found bool, err error)
	FindAccountByName(ctx context.Context, username string) (account *access.Account, found bool, err error)
	FindProject(ctx context.Context, reference string) (project *ResolvedProject, found bool, err error)
	ResolveGroup(ctx context.Context, path string) (group *ResolvedGroup, found bool, err error)
	GetProjectLevel(ctx context.Context, project *ResolvedProject, accountID int64) (access.Level, error)
	// GetGroupLevel returns the role of accountID in groupID. groups has those of the group and its ancestors that the
	// setup lists.
	GetGroupLevel(ctx context.Context, groupID int64, groups []*Namespace, accountID int64) (access.Level, error)
}

// NewView indexes entries, which must not be modified afterwards.
func NewView(entries *Entries, options Options) *View {
	return (&View{index: newIndex(entries), options: options}).clone()
}

// clone returns a copy of v that shares its tables, and has no derived values yet.
func (v *View) clone() *View {
	view := *v
	view.memo = &memo{}
	if view.UsesGitLab() {
		view.backend = newGitLabBackend(&view)
	} else {
		view.backend = databaseBackend{view: &view}
	}
	return &view
}

// WithEntries returns a view of entries that has the options and the self-service settings of v, and no halts.
func (v *View) WithEntries(entries *Entries) *View {
	view := NewView(entries, v.options)
	view.selfService, view.withdrawnVersions = v.selfService, v.withdrawnVersions
	return view
}

// UsesGitLab reports whether users, projects and roles come from GitLab. If so, each lookup may be an API call.
func (v *View) UsesGitLab() bool { return v.options.GitLab != nil }

// FindAccount returns the user or service account with the given id.
func (v *View) FindAccount(ctx context.Context, id int64) (account *access.Account, found bool, err error) {
	return v.backend.FindAccount(ctx, id)
}

// FindAccountByName returns the user or service account with the given username.
func (v *View) FindAccountByName(
	ctx context.Context,
	username string,
) (account *access.Account, found bool, err error) {
	return v.backend.FindAccountByName(ctx, username)
}

// FindProject returns the project that reference names in any form that NormalizeProjectReference accepts.
func (v *View) FindProject(ctx context.Context, reference string) (project *ResolvedProject, found bool, err error) {
	if reference, err = v.NormalizeProjectReference(reference); err != nil {
		return nil, false, err
	}
	return v.backend.FindProject(ctx, reference)
}

// FindProjectByID returns the project with the given id.
func (v *View) FindProjectByID(ctx context.Context, id int64) (project *ResolvedProject, found bool, err error) {
	return v.backend.FindProject(ctx, strconv.FormatInt(id, 10))
}

// GetProjectLevel returns the highest role of accountID in project and in the groups above it.
func (v *View) GetProjectLevel(ctx context.Context, project *ResolvedProject, accountID int64) (access.Level, error) {
	return v.backend.GetProjectLevel(ctx, project, accountID)
}

// ResolveGroup returns the group with the given full path. Unlike FindGroup, it also finds a subgroup that only GitLab
// has.
func (v *View) ResolveGroup(ctx context.Context, path string) (group *ResolvedGroup, found bool, err error) {
	return v.backend.ResolveGroup(ctx, path)
}

// GetGroupLevel returns the highest role of accountID in group and in the groups above it. A user whom GitLab has
// banned from the group has none.
func (v *View) GetGroupLevel(ctx context.Context, group *ResolvedGroup, accountID int64) (access.Level, error) {
	groupID := group.Settings[0].ID
	level, err := v.backend.GetGroupLevel(ctx, groupID, group.namespaces, accountID)
	if err != nil || level == access.NoAccess || !v.UsesGitLab() {
		return level, err
	}
	if isHidden, err := v.options.GitLab.IsGroupHiddenFromRequester(ctx, groupID, accountID); err != nil || isHidden {
		return access.NoAccess, err
	}
	return level, nil
}
