package integration

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"example.com/broker/integration/brokertest"
	"example.com/broker/internal/platform/gitlab/gitlabtest"
)

func TestDoctor_ChecksGitLabDeployment(t *testing.T) {
	t.Parallel()
	fixture := brokertest.NewGitLabFixture(t)

	t.Run("valid configuration", func(t *testing.T) {
		report := brokertest.StartCommand(t, fixture.Deployment.Env, "doctor").RequireSuccess()

		assert.NotContains(t, report, "warning")
		assert.Regexp(t, `ok +database +Postgres`, report)
		assert.Regexp(t, `ok +BROKER_GITLAB_TOKEN +belongs to reader, has read_api`, report)
		assert.Regexp(t, `ok +group acme +the role of duo is Developer`, report)
		assert.Regexp(t, `ok +runner ref main +it is protected`, report)
	})

	t.Run("invalid configuration", func(t *testing.T) {
		broker := fixture.ForTest(t)
		fixture.GitLab.SetProtected(brokertest.RunnerProjectID, "main", false, 0)
		broker.ApplySetup("projects: [{ id: 7, path: acme/web/shop }]")
		fixture.GitLab.PutProject(gitlabtest.Project{ID: 77, Path: brokertest.ShopPath})
		expiringToken := fixture.GitLab.NewToken(gitlabtest.Token{
			UserID: gitLabMaintainerID, Scopes: []string{"api"}, ExpiresAt: time.Now().AddDate(0, 0, 3),
		})
		env := slices.Concat(fixture.Deployment.Env, []string{
			"BROKER_ACCOUNT_TOKEN_DUO=" + expiringToken,
			"BROKER_SECRET=" + strings.ToUpper(brokertest.Secret),
		})

		var report string
		broker.RequireNoWrites(func() {
			doctor := brokertest.StartCommand(t, env, "doctor")
			doctor.RequireExitCode(brokertest.ExitFailure)
			report = doctor.Stdout.String()
		})

		assert.Regexp(t, `failed +BROKER_SECRET`, report)
		assert.Regexp(t, `failed +project acme/web/shop`, report)
		assert.Regexp(t, `failed +BROKER_ACCOUNT_TOKEN_DUO +it is the token of user 104`, report)
		assert.Regexp(t, `warning +BROKER_ACCOUNT_TOKEN_DUO +it expires on`, report)
		assert.Regexp(t, `failed +runner ref main +it is not protected.*\n +→ Protect the branch`, report)
		assert.NotContains(t, report, expiringToken)
	})
}
