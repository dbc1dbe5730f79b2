package server

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"example.com/broker/internal/access"
	"example.com/broker/internal/directory"
	"example.com/broker/internal/platform/gitlab"
)

const (
	gitLabUnreachableRemedy = "Check --gitlab-url, and that this machine can reach it."
	// expiryWarningPeriod is how long before a token expires the doctor warns about it.
	expiryWarningPeriod = 14 * 24 * time.Hour
	// clockWarningOffset is the difference from GitLab's clock above which the doctor warns.
	clockWarningOffset = time.Minute
)

// gitLabChecker compares the broker's tokens and the stored directory with GitLab.
type gitLabChecker struct {
	config   GitLabConfig
	clients  gitLabClients
	entries  *directory.Entries
	findings *findingList
}

// roleRequirement is the role that user needs in namespace.
type roleRequirement struct {
	subject   string
	namespace gitlab.Namespace
	user      gitlab.User
	level     access.Level
	// outcomeIfLower is OutcomeWarning for a group, because roles in its projects can be sufficient.
	outcomeIfLower Outcome
}

// checkAll runs every check. It stops after the first if BROKER_GITLAB_TOKEN is unusable, because the others use it.
func (c *gitLabChecker) checkAll(ctx context.Context) {
	directoryUser, isUsable := c.checkToken(ctx, "BROKER_GITLAB_TOKEN", c.config.Token, "read_api", "api")
	if !isUsable {
		return
	}
	c.checkClock(ctx)
	accounts := listValuesByID(c.entries.Accounts)
	if slices.ContainsFunc(accounts, func(account *access.Account) bool { return !account.IsServiceAccount }) {
		c.findings.addFailure("setup", "it lists users, whose ids GitLab may have assigned to other users",
			`Apply it without "users", and with --prune.`)
	}
	for _, group := range listValuesByID(c.entries.Groups) {
		c.checkGroup(ctx, group, directoryUser)
	}
	for _, project := range listValuesByID(c.entries.Projects) {
		c.checkProject(ctx, project)
	}
	for _, account := range accounts {
		if account.IsServiceAccount {
			c.checkServiceAccountToken(ctx, account)
			c.checkServiceAccountRoles(ctx, account)
		}
	}
	if c.clients.runnerProject != nil {
		c.checkRunnerProject(ctx, directoryUser)
	}
}

// checkClock checks that GitLab's clock is close enough to the local one for its ID tokens to be valid.
func (c *gitLabChecker) checkClock(ctx context.Context) {
	const subject = "GitLab's clock"
	offset, err := c.clients.http.MeasureClockOffset(ctx)
	detail := fmt.Sprintf("it is %s ahead of this machine's", offset)
	if offset < 0 {
		detail = fmt.Sprintf("it is %s behind this machine's", -offset)
	}
	remedy := fmt.Sprintf("Synchronize both clocks with NTP. ID tokens tolerate a difference of %s.", gitlab.MaxClockSkew)
	switch {
	case err != nil:
		c.findings.addWarning(subject, "GitLab's discovery document did not report the time", remedy)
	case offset.Abs() > gitlab.MaxClockSkew:
		c.findings.addFailure(subject, detail, remedy)
	case offset.Abs() > clockWarningOffset:
		c.findings.addWarning(subject, detail, remedy)
	default:
		c.findings.addOK(subject, "it is within a minute of this machine's")
	}
}

// listValuesByID returns the values of entries in ascending order of their keys.
func listValuesByID[Entry any](entries map[int64]*Entry) []*Entry {
	values := make([]*Entry, 0, len(entries))
	for _, id := range slices.Sorted(maps.Keys(entries)) {
		values = append(values, entries[id])
	}
	return values
}

// checkToken checks that token, the value of the environment variable variableName, is active and has one of scopes.
// If so, it returns the token's owner.
func (c *gitLabChecker) checkToken(
	ctx context.Context, variableName, token string, scopes ...string,
) (owner gitlab.User, isUsable bool) {
	replaceRemedy := fmt.Sprintf("Set it to a service account's personal access token with the scope %s.", scopes[0])
	if token == "" {
		c.findings.addFailure(variableName, "it is not set", replaceRemedy)
		return gitlab.User{}, false
	}
	info, err := c.clients.directory.GetConfiguredTokenInfo(ctx, token)
	hasScope := slices.ContainsFunc(scopes, func(scope string) bool { return slices.Contains(info.Scopes, scope) })
	switch {
	case err != nil:
		c.findings.addError(variableName, err, gitLabUnreachableRemedy)
	case info.Status == gitlab.TokenUserBlocked:
		c.findings.addFailure(variableName, "its user is blocked", "Have the user unblocked in GitLab.")
	case info.Status != gitlab.TokenActive:
		c.findings.addFailure(variableName, "GitLab rejects it: it is unknown, expired, revoked or fine-grained",
			replaceRemedy)
	case !hasScope:
		c.findings.addFailure(variableName, "its scopes are "+strings.Join(info.Scopes, ", "), replaceRemedy)
	default:
		isUsable = true
	}
	if !isUsable {
		return gitlab.User{}, false
	}

	owner, found, err := c.clients.directory.FindUser(ctx, info.UserID)
	switch {
	case err != nil:
		c.findings.addError(variableName, err, gitLabUnreachableRemedy)
	case !found:
		c.findings.addFailure(variableName, "GitLab does not show its user", replaceRemedy)
	default:
		c.reportUsableToken(variableName, info, owner)
	}
	return owner, found && err == nil
}

// reportUsableToken describes the token in variableName, and warns if it expires soon or if owner is not a bot.
func (c *gitLabChecker) reportUsableToken(variableName string, info gitlab.TokenInfo, owner gitlab.User) {
	hasExpiry := !info.ExpiresAt.IsZero()
	expiry := "does not expire"
	if hasExpiry {
		expiry = "expires on " + info.ExpiresAt.Format(time.DateOnly)
	}
	c.findings.addOK(variableName,
		fmt.Sprintf("belongs to %s, has %s, and %s", owner.Username, strings.Join(info.Scopes, ", "), expiry))
	if hasExpiry && time.Until(info.ExpiresAt) <= expiryWarningPeriod {
		c.findings.addWarning(variableName, "it "+expiry, "Create a new one in GitLab, and restart the broker with it.")
	}
	if !owner.Bot {
		c.findings.addWarning(variableName, owner.Username+" is a person",
			"Use a service account, so that the broker never acts with a person's permissions.")
	}
}

// checkGroup checks that group has the same ID in GitLab, and that directoryUser can read it.
func (c *gitLabChecker) checkGroup(ctx context.Context, group *directory.Group, directoryUser gitlab.User) {
	path := c.entries.GetFullPath(&group.Namespace)
	subject := "group " + path
	gitLabGroup, found, err := c.findGroup(ctx, path, group.ID)
	switch {
	case err != nil:
		c.findings.addError(subject, err, gitLabUnreachableRemedy)
	case !found:
		c.findings.addFailure(subject, "GitLab does not show it to "+directoryUser.Username,
			fmt.Sprintf("Check the path, and add %s to the group as a Reporter.", directoryUser.Username))
	case gitLabGroup.ID != group.ID:
		c.findings.addFailure(subject, fmt.Sprintf("its id is %d in GitLab, and %d in the setup", gitLabGroup.ID, group.ID),
			"Give the entry GitLab's id.")
	case group.ParentID == 0:
		c.checkRole(ctx, c.clients.directory, roleRequirement{
			subject: subject, namespace: gitlab.Namespace{GroupID: group.ID},
			user: directoryUser, level: access.Reporter, outcomeIfLower: OutcomeWarning,
		})
	}
}

// findGroup returns the GitLab group at path. It first tries expectedID, because GitLab cannot look up a numeric path.
func (c *gitLabChecker) findGroup(ctx context.Context, path string, expectedID int64) (gitlab.Group, bool, error) {
	group, found, err := c.clients.directory.FindGroupByID(ctx, expectedID)
	if err != nil || strings.EqualFold(group.FullPath, path) {
		return group, found, err
	}
	return c.clients.directory.FindGroup(ctx, path)
}

// checkProject checks that project has the same ID in GitLab.
func (c *gitLabChecker) checkProject(ctx context.Context, project *directory.Project) {
	path := c.entries.GetFullPath(&project.Namespace)
	subject := "project " + path
	gitLabProject, found, err := c.clients.directory.FindProject(ctx, path)
	switch {
	case err != nil:
		c.findings.addError(subject, err, gitLabUnreachableRemedy)
	case !found || gitLabProject.ID != project.ID:
		c.findings.addFailure(subject, fmt.Sprintf("GitLab shows no project with that path and the id %d", project.ID),
			"Give the entry GitLab's id: its flows and rules apply to whichever project has that id.")
	}
}

// checkRole checks requirement using client. It also warns about a role above Developer, which is never needed.
func (c *gitLabChecker) checkRole(ctx context.Context, client *gitlab.CachingClient, requirement roleRequirement) {
	subject, username := requirement.subject, requirement.user.Username
	levelNumber, err := client.GetAccessLevel(ctx, requirement.namespace, requirement.user.ID)
	level := access.Level(levelNumber)
	detail := fmt.Sprintf("the role of %s is %s", username, level)
	switch {
	case err != nil:
		c.findings.addError(subject, err, gitLabUnreachableRemedy)
	case level < requirement.level:
		c.findings.add(requirement.outcomeIfLower, subject, detail,
			fmt.Sprintf("Give %s the role %s there, or in each project that needs it.", username, requirement.level))
	case level > access.Developer:
		c.findings.addWarning(subject, detail,
			fmt.Sprintf("Lower it to %s, which is all that the broker needs.", requirement.level))
	default:
		c.findings.addOK(subject, detail)
	}
}

// checkServiceAccountToken checks that account has a usable GitLab token of its own.
func (c *gitLabChecker) checkServiceAccountToken(ctx context.Context, account *access.Account) {
	variableName := account.GitLabTokenEnv
	if variableName == "" {
		c.findings.addWarning("service account "+account.Username,
			"it has no gitlab_token_env, so its jobs cannot reach GitLab", "Name the variable that holds its token.")
		return
	}
	owner, isUsable := c.checkToken(ctx, variableName, readSetupSecret(variableName), "api")
	if isUsable && owner.ID != account.ID {
		c.findings.addFailure(variableName,
			fmt.Sprintf("it is the token of user %d, and %s has the id %d", owner.ID, account.Username, account.ID),
			"Use the account's own token, and give the account GitLab's id in the setup.")
	}
}

// checkServiceAccountRoles checks that account is a Developer in each group and project that runs a flow as it.
func (c *gitLabChecker) checkServiceAccountRoles(ctx context.Context, account *access.Account) {
	user := gitlab.User{ID: account.ID, Username: account.Username}
	usesAccount := func(consumer access.Consumer) bool { return consumer.AccountID == account.ID }
	for _, group := range listValuesByID(c.entries.Groups) {
		if slices.ContainsFunc(slices.Concat(group.Consumers, group.AvailableConsumers), usesAccount) {
			c.checkRole(ctx, c.clients.directory, roleRequirement{
				subject: "group " + c.entries.GetFullPath(&group.Namespace), namespace: gitlab.Namespace{GroupID: group.ID},
				user: user, level: access.Developer, outcomeIfLower: OutcomeWarning,
			})
		}
	}
	for _, project := range listValuesByID(c.entries.Projects) {
		if slices.ContainsFunc(slices.Concat(project.Consumers, project.AvailableConsumers), usesAccount) {
			c.checkRole(ctx, c.clients.directory, roleRequirement{
				subject:   "project " + c.entries.GetFullPath(&project.Namespace),
				namespace: gitlab.Namespace{ProjectID: project.ID},
				user:      user, level: access.Developer, outcomeIfLower: OutcomeFailed,
			})
		}
	}
}
