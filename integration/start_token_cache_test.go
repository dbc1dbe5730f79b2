package integration

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/integration/brokertest"
)

// StartSession authenticates from a cache of the tokens that recently started a session. These tests change the state
// through one replica, and check that a replica that has cached the token never responds from stale data.

func TestTokenCache_RefusesEveryRequestOfRevokedToken(t *testing.T) {
	t.Parallel()
	firstReplica := brokertest.NewBroker(t)
	secondReplica := firstReplica.StartReplica()
	for name, body := range map[string]string{
		"start":             `{"project": "7", "goal": "Again."}`,
		"dry run":           `{"project": "7", "goal": "g", "validateOnly": true}`,
		"idempotent replay": `{"project": "7", "flow": "triage", "goal": "First.", "requestId": "first"}`,
		"missing project":   `{"project": "acme/missing", "goal": "g"}`,
		"no goal":           `{"project": "7"}`,
		"invalid JSON":      `{`,
		"oversized body":    strings.Repeat(" ", mebibyte+1),
	} {
		t.Run(name, func(t *testing.T) {
			broker, cachingReplica := firstReplica.ForTest(t), secondReplica.ForTest(t)
			token := broker.CreateToken(&brokerv1.CreateTokenRequest{User: "developer"})
			_, err := cachingReplica.NewClient(token).Sessions.StartSession(t.Context(), &brokerv1.StartSessionRequest{
				Project: "7", Flow: brokertest.CallerFlow, Goal: "First.", RequestId: "first",
			})
			require.NoError(t, err)
			revokeTokens(broker, &brokerv1.RevokeTokensRequest{User: "developer"})

			broker.RequireNoWrites(func() {
				conn := beginUpload(cachingReplica, startProcedure, token, fmt.Sprint("Content-Length: ", len(body)))
				fmt.Fprintf(conn, "%.1000s", body) // The broker does not read an oversized body.
				response := readUploadResponse(t, conn)
				assert.Equal(t, http.StatusUnauthorized, response.StatusCode)
				assert.Contains(t, response.Body, "was revoked")
			})
		})
	}
}

func TestTokenCache_AuthorizesAgainstCurrentDirectory(t *testing.T) {
	t.Parallel()
	broker := brokertest.NewBroker(t)
	cachingReplica := broker.StartReplica()
	for _, validateOnly := range []bool{false, true} {
		startSession := func() error {
			request := &brokerv1.StartSessionRequest{Project: brokertest.ShopPath, Goal: "true", ValidateOnly: validateOnly}
			return brokertest.DiscardResult(startSessionAs(cachingReplica, "developer", request))
		}
		require.NoError(t, startSession())
		for expected, setup := range map[brokerv1.Reason]string{
			brokerv1.Reason_ROLE_TOO_LOW: brokertest.BuildDeveloperRoleSetup("reporter"),
			brokerv1.Reason_USER_BLOCKED: brokertest.BlockedDeveloperSetup,
		} {
			broker.ApplySetup(setup)
			brokertest.RequireReason(t, startSession(), expected)
			broker.ApplySetup(brokertest.BaseSetup)
			require.NoError(t, startSession(), "the refusal %s is not cached either", expected)
		}
	}
}

func TestTokenCache_CountsReauthorizedStartOnceForRateLimit(t *testing.T) {
	t.Parallel()
	broker := brokertest.NewBroker(t, "--starts-per-minute=2")
	cachingReplica := broker.StartReplica()
	cachingReplica.StartRun("developer")

	// The new revision makes the replica authorize the second start twice.
	broker.ApplySetup(brokertest.BuildDeveloperRoleSetup("maintainer"))
	_, err := startSessionAs(cachingReplica, "developer", newCallerFlowRequest())
	assert.NoError(t, err)
}

func TestTokenCache_AppliesHaltAndRevocationToGitLabToken(t *testing.T) {
	t.Parallel()
	fixture := brokertest.NewGitLabFixture(t, brokertest.DisableGitLabCacheFlag)
	cachingReplica := fixture.StartReplica()
	startSession := func() error {
		return brokertest.DiscardResult(startSessionAs(cachingReplica, "developer", newCallerFlowRequest()))
	}
	require.NoError(t, startSession())

	applyHalt(fixture.Broker, &brokerv1.HaltRequest{})
	brokertest.RequireReason(t, startSession(), brokerv1.Reason_HALTED)

	_, err := fixture.NewAdminClient().Admin.Resume(t.Context(), &brokerv1.ResumeRequest{})
	require.NoError(t, err)
	require.NoError(t, startSession())

	fixture.GitLab.RevokeToken(fixture.GetToken("developer"))
	brokertest.RequireReason(t, startSession(), brokerv1.Reason_UNAUTHENTICATED)
}
