package integration

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"example.com/broker/integration/brokertest"
)

const customCIIssuer = "https://oidc.example.com/gitlab"

func TestCIClaim_AcceptsConfiguredIssuer(t *testing.T) {
	t.Parallel()
	fixture := brokertest.NewGitLabFixture(t, "--gitlab-ci-issuer-url="+customCIIssuer+"/")
	fixture.GitLab.SetCIIssuer(customCIIssuer)
	sessionID := fixture.QueueSession("echo ran")

	fixture.StartJob(sessionID).RequireSuccess()

	assert.Equal(t, "ran", fixture.GetSession(sessionID).Message)
}

func TestCIClaim_NamesUnknownIssuer(t *testing.T) {
	t.Parallel()
	fixture := brokertest.NewGitLabFixture(t)
	fixture.GitLab.SetCIIssuer(customCIIssuer)

	job := fixture.StartJob(fixture.QueueSession("goal"))

	job.RequireExitCode(brokertest.ExitRefused)
	assert.Contains(t, job.Stderr.String(), customCIIssuer)
	assert.Contains(t, job.Stderr.String(), "--gitlab-ci-issuer-url")
}

func TestCIIssuerFlag_RejectsInvalidUse(t *testing.T) {
	t.Parallel()
	for expected, flags := range map[string][]string{
		"--gitlab-ci-issuer-url requires --gitlab-runner-project": {"--gitlab-ci-issuer-url=" + customCIIssuer},
		"--gitlab-ci-issuer-url must be an address": {
			"--gitlab-ci-issuer-url=oidc", "--gitlab-url=http://127.0.0.1:1", "--gitlab-runner-project=platform/runner",
		},
	} {
		doctor := brokertest.StartCommand(t, nil, append([]string{"doctor"}, flags...)...)
		doctor.RequireExitCode(brokertest.ExitFailure)
		assert.Contains(t, doctor.Stderr.String(), expected)
	}
}
