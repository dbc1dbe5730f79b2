package integration

import (
	"testing"

	"github.com/stretchr/testify/require"

	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/integration/brokertest"
	"example.com/broker/internal/platform/gitlab/gitlabtest"
)

// delegationSetup changes BaseSetup to the roles that runInBothDirectories describes.
const delegationSetup = `
groups:
  - id: 10
    path: acme
    members: { developer: developer, colleague: owner, reporter: reporter, duo: developer }
    flows: [{ id: 775, flow: triage, version: 1.0.0, service_account: duo, runner: caller }]
  - { id: 11, path: acme/web, members: { reporter: owner } }
  - { id: 20, path: globex, members: { outsider: developer } }
projects:
  - id: 7
    path: acme/web/shop
    members: { maintainer: maintainer }
    flows: [{ id: 773, flow: developer/v1, version: 1.0.0, service_account: duo }]
`

// runInBothDirectories runs fn with the built-in directory and with GitLab, where the setup does not list acme/web. In
// both, maintainer maintains only acme/web/shop, reporter owns acme/web, and colleague owns acme.
func runInBothDirectories(t *testing.T, fn func(t *testing.T, broker *brokertest.Broker)) {
	t.Helper()
	t.Run("built-in", func(t *testing.T) {
		t.Parallel()
		broker := brokertest.NewBroker(t)
		broker.ApplySetup(delegationSetup)
		fn(t, broker)
	})
	t.Run("GitLab", func(t *testing.T) {
		t.Parallel()
		const reporterID, colleagueID, ownerLevel = 102, 105, 50
		fixture := brokertest.NewGitLabFixture(t)
		fixture.GitLab.PutUser(gitlabtest.User{ID: colleagueID, Username: "colleague"})
		fixture.GitLab.PutMember("acme", gitlabtest.Member{UserID: colleagueID, Level: ownerLevel})
		fixture.GitLab.PutMember("acme/web", gitlabtest.Member{UserID: reporterID, Level: ownerLevel})
		token := fixture.GitLab.NewToken(gitlabtest.Token{UserID: colleagueID, Scopes: []string{"api"}})
		fixture.Deployment.Tokens.Store("colleague", token)
		fn(t, fixture.Broker)
	})
}

// startCallerFlow starts brokertest.CallerFlow in project as username.
func startCallerFlow(broker *brokertest.Broker, username, project string) error {
	request := &brokerv1.StartSessionRequest{Project: project, Flow: brokertest.CallerFlow, Goal: "goal"}
	return brokertest.DiscardResult(broker.NewClientAs(username).Sessions.StartSession(broker.Context(), request))
}

// haltAsOperator creates the halt in request with the admin's token.
func haltAsOperator(broker *brokertest.Broker, request *brokerv1.HaltRequest) {
	broker.T.Helper()
	require.NoError(broker.T, brokertest.DiscardResult(broker.NewAdminClient().Admin.Halt(broker.Context(), request)))
}
