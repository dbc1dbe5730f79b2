package server

import (
	"context"
	"fmt"

	"example.com/broker/internal/access"
	"example.com/broker/internal/platform/gitlab"
)

// checkRunnerProject checks the runner token, the role of its owner, and the branch on which pipelines run. The owner
// should differ from directoryUser and from every service account.
func (c *gitLabChecker) checkRunnerProject(ctx context.Context, directoryUser gitlab.User) {
	const variableName = "BROKER_GITLAB_RUNNER_TOKEN"
	user, isUsable := c.checkToken(ctx, variableName, c.config.RunnerToken, "api")
	if !isUsable {
		return
	}
	if user.ID == directoryUser.ID || c.entries.Accounts[user.ID] != nil {
		c.findings.addWarning(variableName,
			user.Username+" is also used for another purpose, and every job can act as that user through CI_JOB_TOKEN",
			"Use a service account that belongs only to the runner project.")
	}
	client := c.clients.runnerProject
	subject := "runner project " + client.Reference
	projectID, err := client.GetProjectID(ctx)
	if err != nil {
		c.findings.addError(subject, err,
			fmt.Sprintf("Check --gitlab-runner-project, and add %s to it as a Developer.", user.Username))
		return
	}
	c.checkRole(ctx, client.CachingClient, roleRequirement{
		subject: subject, namespace: gitlab.Namespace{ProjectID: projectID},
		user: user, level: access.Developer, outcomeIfLower: OutcomeFailed,
	})
	c.checkRunnerBranch(ctx, projectID, user)
}

// checkRunnerBranch checks that the runner ref is a protected branch of projectID on which user may run pipelines.
func (c *gitLabChecker) checkRunnerBranch(ctx context.Context, projectID int64, user gitlab.User) {
	subject := "runner ref " + c.clients.runnerProject.Ref
	branch, found, err := c.clients.runnerProject.FindBranch(ctx, projectID)
	switch {
	case err != nil:
		c.findings.addError(subject, err, gitLabUnreachableRemedy)
	case !found:
		c.findings.addFailure(subject, "the runner project has no such branch",
			"Push the .gitlab-ci.yml to it, or set --gitlab-runner-ref.")
	case !branch.Protected:
		c.findings.addFailure(subject, "it is not protected, so no job can claim a session", "Protect the branch.")
	default:
		c.checkPipelinePermission(ctx, subject, projectID, branch, user)
	}
}

// checkPipelinePermission checks that user may push to branch or merge into it, as GitLab requires for a pipeline on a
// protected branch.
func (c *gitLabChecker) checkPipelinePermission(
	ctx context.Context, subject string, projectID int64, branch gitlab.Branch, user gitlab.User,
) {
	isAllowed := branch.CanPush || branch.DevelopersCanMerge
	var err error
	if !isAllowed {
		isAllowed, err = c.clients.runnerProject.CanMerge(ctx, projectID, user.ID)
	}
	remedy := fmt.Sprintf(`Add %s to the branch's "Allowed to merge". On GitLab Free, select "Developers + Maintainers".`,
		user.Username)
	switch {
	case err != nil:
		c.findings.addWarning(subject,
			"cannot tell whether "+user.Username+" may run pipelines on it, because its protection rules are unreadable",
			"Start a session to test it. If GitLab refuses the pipeline: "+remedy)
	case !isAllowed:
		c.findings.addFailure(
			subject,
			user.Username+" may neither push nor merge to it, so GitLab refuses pipelines",
			remedy,
		)
	default:
		c.findings.addOK(subject, "it is protected, and "+user.Username+" may run pipelines on it")
	}
}
