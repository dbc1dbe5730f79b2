package directory

import (
	"context"

	"example.com/broker/internal/access"
	brokererrors "example.com/broker/internal/errors"
)

// checkConfiguration returns an outage if membership lacks the owner or the project of binding only because this
// replica is misconfigured.
func (v *View) checkConfiguration(
	ctx context.Context, membership access.ProjectMembership, binding SessionBinding,
) error {
	switch {
	case membership.Project == nil:
		return v.CheckMissingProject(ctx, binding.ProjectID, binding.ServiceAccountID)
	case membership.User == nil:
		return v.checkGitLabNotRequired()
	}
	return nil
}

// CheckMissingProject is called if v lacks projectID, the project of a session that runs as serviceAccountID. It
// returns an outage if the cause is the configuration of this replica, and nil if the project was deleted or has left
// the setup.
func (v *View) CheckMissingProject(ctx context.Context, projectID, serviceAccountID int64) error {
	if v.UsesGitLab() {
		return v.checkDirectoryTokenAccess(ctx, projectID, serviceAccountID)
	}
	return v.checkGitLabNotRequired()
}

// checkDirectoryTokenAccess returns an outage if the directory's token cannot read projectID and its groups, although
// the token of serviceAccountID can read the project. GitLab responds with 404 to both a hidden and a deleted project.
func (v *View) checkDirectoryTokenAccess(ctx context.Context, projectID, serviceAccountID int64) error {
	client := v.options.GitLab
	isVisible, err := client.IsProjectHierarchyVisible(ctx, projectID)
	if err != nil || isVisible {
		return err
	}
	account := v.GetStoredAccount(serviceAccountID)
	if account == nil || account.GitLabTokenEnv == "" {
		return nil
	}
	token := v.options.GetAccountToken(account.GitLabTokenEnv)
	if token == "" {
		return brokererrors.NewAccountTokenMisconfigured(account.Username, brokererrors.AccountTokenNotSet)
	}
	exists, err := client.CanReadProject(ctx, token, projectID)
	if err != nil || !exists {
		return err
	}
	return brokererrors.NewMisconfigured("BROKER_GITLAB_TOKEN cannot read the session's project or one of its groups")
}

// checkGitLabNotRequired returns an outage if v uses the built-in directory for a setup that was written for GitLab:
// one that has groups, and neither users nor members. No session can have started from such a setup without GitLab.
func (v *View) checkGitLabNotRequired() error {
	if v.UsesGitLab() || len(v.listGroups()) == 0 {
		return nil
	}
	for account := range v.accounts.byKey.iterateValues() {
		if !account.IsServiceAccount {
			return nil
		}
	}
	for group := range v.groups.byKey.iterateValues() {
		if !group.Members.IsZero() {
			return nil
		}
	}
	for project := range v.projects.byKey.iterateValues() {
		if !project.Members.IsZero() {
			return nil
		}
	}
	return brokererrors.NewMisconfigured("the setup has no users, and --gitlab-url is not set")
}
