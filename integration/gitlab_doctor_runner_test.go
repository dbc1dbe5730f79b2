package integration

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"

	"example.com/broker/integration/brokertest"
	"example.com/broker/internal/platform/gitlab/gitlabtest"
)

const gitLabRunnerUserID = 902

func TestDoctor_AgreesWithGitLabOnRunnerRef(t *testing.T) {
	t.Parallel()
	fixture := brokertest.NewGitLabFixture(t)
	const memberGroupID, otherGroupID = 60, 10
	fixture.GitLab.PutGroup(gitlabtest.Group{ID: memberGroupID, Path: "pipeline-accounts"})
	fixture.GitLab.PutMember("pipeline-accounts",
		gitlabtest.Member{UserID: gitLabRunnerUserID, Level: gitlabtest.Developer})
	fixture.GitLab.SetProtected(brokertest.RunnerProjectID, "main", true, gitlabtest.Maintainer)
	testCases := []struct {
		name      string
		grant     gitlabtest.MergeGrant
		isAllowed bool
	}{
		{"pipeline account", gitlabtest.MergeGrant{UserID: gitLabRunnerUserID}, true},
		{"its group", gitlabtest.MergeGrant{GroupID: memberGroupID}, true},
		{"all Developers", gitlabtest.MergeGrant{Level: gitlabtest.Developer}, true},
		{"another user", gitlabtest.MergeGrant{UserID: gitLabDeveloperID}, false},
		{"another group", gitlabtest.MergeGrant{GroupID: otherGroupID}, false},
		{"Maintainers", gitlabtest.MergeGrant{Level: gitlabtest.Maintainer}, false},
	}
	for _, testCase := range testCases {
		t.Run(testCase.name, func(t *testing.T) {
			fixture := fixture.WithBroker(fixture.ForTest(t))
			fixture.GitLab.SetMergeGrants(brokertest.RunnerProjectID, "main", testCase.grant)

			doctor := brokertest.StartCommand(t, fixture.Deployment.Env, "doctor")
			sessionID := fixture.QueueSession("goal")

			if testCase.isAllowed {
				assert.Regexp(t, `ok +runner ref main`, doctor.RequireSuccess())
				fixture.WaitForPipeline(sessionID)
				return
			}
			doctor.RequireExitCode(brokertest.ExitFailure)
			assert.Regexp(t, `failed +runner ref main +runner may neither push nor merge`, doctor.Stdout.String())
			fixture.WaitForStatus(sessionID, brokertest.StatusFailed)
		})
	}

	t.Run("unreadable rules", func(t *testing.T) {
		overrideGitLabRoute(fixture, "/protected_branches",
			newStaticHandler(http.StatusForbidden, "application/json", `{"message": "403 Forbidden"}`))
		report := brokertest.StartCommand(t, fixture.Deployment.Env, "doctor").RequireSuccess()
		assert.Regexp(t, `warning +runner ref main +cannot tell whether runner may run pipelines`, report)
	})
}
