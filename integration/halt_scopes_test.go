package integration

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/integration/brokertest"
)

func TestHalt_CoversOnlyItsTarget(t *testing.T) {
	t.Parallel()
	runInBothDirectories(t, func(t *testing.T, broker *brokertest.Broker) {
		replica := broker.StartReplica()
		for _, target := range []struct{ scope, name, otherUser, otherProject string }{
			{"project", brokertest.ShopPath, "developer", "acme/docs"},
			{"group", "acme/web", "developer", "acme/docs"},
			{"user", "developer", "maintainer", brokertest.ShopPath},
		} {
			flag := "--" + target.scope
			output := broker.RunCLI(brokertest.AdminToken, "halt", flag, target.name, "--reason", "incident 7").
				RequireSuccess()
			assert.Contains(t, output, "Halted: "+target.scope+" "+target.name+" (incident 7).")

			refusal := brokertest.RequireReason(t, tryStartInShop(replica), brokerv1.Reason_HALTED)
			assert.Contains(t, refusal.Guidance, "incident 7")
			assert.Contains(t, refusal.Guidance, "broker resume "+flag+" "+target.name)
			require.NoError(t, startCallerFlow(replica, target.otherUser, target.otherProject))

			broker.RunCLI(brokertest.AdminToken, "resume", flag, target.name).RequireSuccess()
			require.NoError(t, tryStartInShop(replica))
		}
	})
}

func TestHalt_RejectsInvalidRequest(t *testing.T) {
	t.Parallel()
	broker := brokertest.NewBroker(t)
	for expected, request := range map[string]*brokerv1.HaltRequest{
		"at most one":            {Project: brokertest.ShopPath, User: "developer"},
		`"acme/none" is not`:     {Project: "acme/none"},
		`"nobody" is not`:        {User: "nobody"},
		"is a service account":   {User: "duo"},
		"one line":               {Reason: "first\nsecond"},
		"at most 200 characters": {Reason: strings.Repeat("x", 201)},
	} {
		_, err := broker.NewAdminClient().Admin.Halt(t.Context(), request)
		assert.Contains(t, brokertest.RequireReason(t, err, brokerv1.Reason_INVALID_ARGUMENT).Guidance, expected)
	}
	assert.Zero(t, broker.CountRows("halts"))
}

func TestHalt_KeepsQueuedRunBeyondClaimTimeout(t *testing.T) {
	t.Parallel()
	for name, request := range map[string]*brokerv1.HaltRequest{
		"user": {User: "developer"}, "project": {Project: brokertest.ShopPath},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			broker := brokertest.NewBroker(t, "--claim-timeout", "10s")
			sessionID := broker.QueueSession("true")
			haltAsOperator(broker, request)
			_, err := broker.ClaimSession("worker-service", sessionID)
			brokertest.RequireReason(t, err, brokerv1.Reason_HALTED)

			broker.ExecSQL("UPDATE sessions SET touched_at = now() - interval '1 hour'")
			brokertest.WaitUntil(t, "the claim timeout restarts", func() bool {
				return broker.CountRows("sessions WHERE status = 'created' AND touched_at > now() - interval '1 minute'") == 1
			})
			resume := &brokerv1.ResumeRequest{User: request.User, Project: request.Project}
			require.NoError(t, brokertest.DiscardResult(broker.NewAdminClient().Admin.Resume(t.Context(), resume)))
			require.NoError(t, brokertest.DiscardResult(broker.ClaimSession("worker-service", sessionID)))
		})
	}
}

func TestHalt_SurvivesNewIDOfItsName(t *testing.T) {
	t.Parallel()
	for _, target := range []struct{ flag, name, oldEntry, newEntry string }{
		{"--flow", "triage", "id: 2, name: triage", "id: 22, name: triage"},
		{"--user", "developer", "id: 101,", "id: 111,"},
		{"--project", brokertest.ShopPath, "id: 7\n", "id: 77\n"},
		{"--group", "acme/web", "id: 11,", "id: 12,"},
	} {
		t.Run(target.flag, func(t *testing.T) {
			t.Parallel()
			broker := brokertest.NewBroker(t)
			broker.RunCLI(brokertest.AdminToken, "halt", target.flag, target.name).RequireSuccess()
			setup := strings.Replace(brokertest.BaseSetup, target.oldEntry, target.newEntry, 1)
			request := &brokerv1.ApplyRequest{Content: []byte(setup), Prune: true}
			_, err := broker.NewAdminClient().Admin.Apply(t.Context(), request)
			require.NoError(t, err)

			brokertest.RequireReason(t, tryStartInShop(broker), brokerv1.Reason_HALTED)
			assert.Contains(t, broker.RunCLI(brokertest.AdminToken, "resume", target.flag, target.name).RequireSuccess(),
				"Nothing is halted")
			require.NoError(t, tryStartInShop(broker))
		})
	}
}

func TestHalt_OfListedGroupWorksDuringGitLabOutage(t *testing.T) {
	t.Parallel()
	fixture := brokertest.NewGitLabFixture(t, brokertest.DisableGitLabCacheFlag)
	haltAsOperator(fixture.Broker, &brokerv1.HaltRequest{Project: brokertest.ShopPath})
	overrideGitLabRoute(fixture, "/api/", newStaticHandler(http.StatusBadGateway, "text/plain", ""))

	haltAsOperator(fixture.Broker, &brokerv1.HaltRequest{Group: "acme"})
	output := fixture.RunCLI(brokertest.AdminToken, "resume", "--project", brokertest.ShopPath).RequireSuccess()
	assert.Equal(t, "Halted: group acme.\n", output)
}

func TestRevokeTokens_PointsToHaltOnlyWithGitLab(t *testing.T) {
	t.Parallel()
	runInBothDirectories(t, func(t *testing.T, broker *brokertest.Broker) {
		broker.GetToken("developer")
		output := broker.RunCLI(brokertest.AdminToken, "token", "revoke", "--user", "developer").RequireSuccess()
		canStillStart := tryStartInShop(broker) == nil
		assert.Equal(t, canStillStart, strings.Contains(output, "broker halt --user developer"), output)
	})
}
