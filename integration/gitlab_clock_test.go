package integration

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/integration/brokertest"
)

func TestGitLabCI_ToleratesClockOffset(t *testing.T) {
	t.Parallel()
	fixture := brokertest.NewGitLabFixture(t)
	// Each response to a pipeline creation is lost, so the broker must find the pipeline by its name and creation time.
	fixture.GitLab.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if isPipelineCreation(r) {
			next.ServeHTTP(httptest.NewRecorder(), r)
			next = newStaticHandler(http.StatusBadGateway, "text/plain", "")
		}
		next.ServeHTTP(w, r)
	})
	for _, offset := range []time.Duration{20 * time.Second, -20 * time.Second, 4 * time.Minute, -4 * time.Minute} {
		fixture.GitLab.SetClockOffset(offset)
		sessionID := fixture.QueueSession("goal")

		assert.NoError(t, claimWithIDToken(fixture, signPipelineIDToken(fixture, sessionID), sessionID), offset)
		assert.Len(t, fixture.ListPipelines(sessionID), 1, offset)
	}
}

func TestCIClaim_NamesExcessiveClockOffset(t *testing.T) {
	t.Parallel()
	fixture := brokertest.NewGitLabFixture(t)
	fixture.GitLab.SetClockOffset(time.Hour)
	sessionID := fixture.QueueSession("goal")

	err := claimWithIDToken(fixture, signPipelineIDToken(fixture, sessionID), sessionID)

	brokertest.RequireReason(t, err, brokerv1.Reason_UNAUTHENTICATED)
	assert.ErrorContains(t, err, "GitLab's clock is ahead")
}

func TestDoctor_ReportsClockOffset(t *testing.T) {
	t.Parallel()
	fixture := brokertest.NewGitLabFixture(t)

	fixture.GitLab.SetClockOffset(-2 * time.Minute)
	report := brokertest.StartCommand(t, fixture.Deployment.Env, "doctor").RequireSuccess()
	assert.Regexp(t, `warning +GitLab's clock +it is \w+ behind`, report)

	fixture.GitLab.SetClockOffset(time.Hour)
	doctor := brokertest.StartCommand(t, fixture.Deployment.Env, "doctor")
	doctor.RequireExitCode(brokertest.ExitFailure)
	assert.Regexp(t, `failed +GitLab's clock +it is \w+ ahead of`, doctor.Stdout.String())
}
