package integration

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/durationpb"

	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/integration/brokertest"
)

// GitLab's access levels.
const (
	guestAccessLevel      = 10
	developerAccessLevel  = 30
	maintainerAccessLevel = 40
)

const inactiveIntrospection = `{"active": false}`

func TestCompositeIdentity_NamesOwnerAndServiceAccount(t *testing.T) {
	t.Parallel()
	broker := brokertest.NewBroker(t)
	request := newCallerFlowRequest()
	request.OnBehalfOf = "Maintainer"
	response, err := startSessionAs(broker, "chat-service", request)
	require.NoError(t, err)

	t.Run("session", func(t *testing.T) {
		const sql = "SELECT (owner_id, account_id, started_by, source, status)::text FROM sessions"
		assert.Equal(t, []string{"(104,900,chat-service,rpc,running)"}, broker.ForTest(t).QueryColumn[string](sql))
		assert.Equal(t, "maintainer", response.Session.Owner.Username)
		assert.Equal(t, "duo", response.Session.ServiceAccount.Username)
	})

	t.Run("git author and committer", func(t *testing.T) {
		assert.Equal(t, "Duo Developer", response.Credentials.GitAuthor.Name)
		assert.Equal(t, "duo@example.com", response.Credentials.GitAuthor.Email)
		assert.Equal(t, "maintainer", response.Credentials.GitCommitter.Name)
		assert.Equal(t, "maintainer@example.com", response.Credentials.GitCommitter.Email)
	})

	t.Run("token", func(t *testing.T) {
		var claims sessionClaims
		token := broker.ForTest(t).VerifyJWT(response.Credentials.Token, &claims,
			jwt.WithAudience(broker.URL), jwt.WithValidMethods([]string{"ES256"}))
		assert.Equal(t, "at+jwt", token.Header["typ"])
		assert.Equal(t, "900", claims.Subject)
		assert.Equal(t, fmt.Sprintf("ai_workflows mcp user:104 duo_workflow:%d", response.Session.Id), claims.Scope)
		assert.EqualValues(t, brokertest.ShopID, claims.ProjectID)
		assert.Equal(t, developerAccessLevel, claims.AccessLevel, "the service account has the lower role")
		assert.Equal(t, time.Hour, claims.ExpiresAt.Sub(claims.IssuedAt.Time))
	})

	t.Run("owner has the lower role", func(t *testing.T) {
		broker := broker.ForTest(t)
		broker.ApplySetup(brokertest.BuildAcmeSetup("developer: developer, duo: owner", ""))
		assert.Equal(t, developerAccessLevel, parseSessionClaims(t, broker.StartRun("developer").Token).AccessLevel)
	})

	t.Run("source of an MCP start", func(t *testing.T) {
		broker := broker.ForTest(t)
		tools := broker.ConnectMCP(broker.GetToken("developer"))
		result := tools.Call("start_duo_session", `{"project_id": "7", "goal": "Fix it."}`)
		assert.Equal(t, brokerv1.Source_SOURCE_MCP, broker.GetSession(result.WorkflowID).Source)
	})
}

func TestSessionToken_HasMinimumOfIssuedAndCurrentAccessLevel(t *testing.T) {
	t.Parallel()
	broker := brokertest.NewBroker(t)
	developerLevelRun := broker.StartRun("developer")

	// A promotion does not raise the level of an existing token.
	broker.ApplySetup(brokertest.BuildAcmeSetup("developer: owner, duo: maintainer", ""))
	maintainerLevelRun := broker.StartRun("developer")
	assert.Equal(t, developerAccessLevel, broker.Introspect(developerLevelRun.Token).AccessLevel)
	assert.Equal(t, maintainerAccessLevel, broker.Introspect(maintainerLevelRun.Token).AccessLevel)
	_, err := broker.AuthorizeToken(developerLevelRun.Token, brokertest.ShopPath, maintainerAccessLevel)
	brokertest.RequireReason(t, err, brokerv1.Reason_ROLE_TOO_LOW)

	// A demotion lowers it.
	broker.ApplySetup(brokertest.BaseSetup)
	response, err := broker.AuthorizeToken(maintainerLevelRun.Token, "7", developerAccessLevel)
	require.NoError(t, err)
	assert.Equal(t, "developer", response.Owner.Username)
	assert.Equal(t, "duo", response.ServiceAccount.Username)
	assert.EqualValues(t, developerAccessLevel, response.AccessLevel)

	// The token has no level in another project.
	_, err = broker.AuthorizeToken(maintainerLevelRun.Token, "acme/docs", guestAccessLevel)
	brokertest.RequireReason(t, err, brokerv1.Reason_OUTSIDE_SESSION_SCOPE)
}

func TestSessionToken_IsInvalidatedImmediatelyOnAllReplicas(t *testing.T) {
	t.Parallel()
	firstReplica := brokertest.NewBroker(t)
	secondReplica := firstReplica.StartReplica()

	type invalidateFunc func(*brokertest.Broker, brokertest.Run)
	cancelSession := func(broker *brokertest.Broker, run brokertest.Run) {
		require.NoError(broker.T, broker.CancelSession(broker.NewClientAs("developer"), run.SessionID))
	}
	reportStatus := func(status brokerv1.SessionStatus, message string) invalidateFunc {
		return func(broker *brokertest.Broker, run brokertest.Run) {
			require.NoError(broker.T, broker.ReportStatus(run.Token, status, message))
		}
	}
	applySetup := func(setup string) invalidateFunc {
		return func(broker *brokertest.Broker, _ brokertest.Run) { broker.ApplySetup(setup) }
	}
	haltTarget := func(request *brokerv1.HaltRequest) invalidateFunc {
		return func(broker *brokertest.Broker, _ brokertest.Run) {
			applyHalt(broker, request)
			broker.T.Cleanup(func() {
				resume := &brokerv1.ResumeRequest{Group: request.Group, Flow: request.Flow}
				_, err := broker.NewAdminClient().Admin.Resume(context.WithoutCancel(broker.Context()), resume)
				require.NoError(broker.T, err)
			})
			// Applying a setup must not lift the halt.
			changedFlow := brokertest.BuildCallerFlowSetup(brokertest.DefaultFlowKeys + "description: Applied again")
			broker.ApplySetup(brokertest.BaseSetup, changedFlow)
		}
	}

	for _, test := range []struct {
		name       string
		expected   brokerv1.Reason
		invalidate invalidateFunc
	}{
		{"session canceled", brokerv1.Reason_SESSION_ENDED, cancelSession},
		{"run finished", brokerv1.Reason_SESSION_ENDED, reportStatus(brokertest.StatusFinished, "")},
		{"run asked a question", brokerv1.Reason_SESSION_ENDED, reportStatus(brokertest.StatusInputRequired, "?")},
		{"everything halted", brokerv1.Reason_HALTED, haltTarget(&brokerv1.HaltRequest{})},
		{"group halted", brokerv1.Reason_HALTED, haltTarget(&brokerv1.HaltRequest{Group: "acme/web"})},
		{"flow halted", brokerv1.Reason_HALTED, haltTarget(&brokerv1.HaltRequest{Flow: brokertest.CallerFlow})},
		{"owner blocked", brokerv1.Reason_USER_BLOCKED, applySetup(brokertest.BlockedDeveloperSetup)},
		{"owner demoted", brokerv1.Reason_ROLE_TOO_LOW, applySetup(brokertest.BuildDeveloperRoleSetup("reporter"))},
		{"owner removed", brokerv1.Reason_PROJECT_NOT_FOUND, applySetup(brokertest.BuildAcmeSetup("duo: developer", ""))},
		{
			"service account removed", brokerv1.Reason_SERVICE_ACCOUNT_UNAVAILABLE,
			applySetup(brokertest.BuildAcmeSetup("developer: developer", "")),
		},
		{"flow removed", brokerv1.Reason_FLOW_NOT_FOUND, applySetup("projects: [{ id: 7, path: acme/web/shop }]")},
		{
			"flow version withdrawn", brokerv1.Reason_FLOW_VERSION_UNAVAILABLE,
			applySetup(brokertest.BuildCallerFlowSetup("group: acme, versions: [{ version: 1.0.0, draft: true }]")),
		},
	} {
		t.Run(test.name, func(t *testing.T) {
			broker, otherReplica := firstReplica.ForTest(t), secondReplica.ForTest(t)
			broker.ApplySetup(brokertest.BaseSetup)
			run := broker.StartRun("developer")
			require.True(t, otherReplica.Introspect(run.Token).Active)

			test.invalidate(broker, run)

			assert.JSONEq(t, inactiveIntrospection, otherReplica.IntrospectAs("gateway-service", run.Token).Body)
			_, err := otherReplica.AuthorizeToken(run.Token, brokertest.ShopPath, 0)
			brokertest.RequireReason(t, err, test.expected)
			job := otherReplica.NewClient(run.Token)
			_, err = job.Sessions.GetSession(t.Context(), &brokerv1.GetSessionRequest{SessionId: run.SessionID})
			assert.Error(t, err)
		})
	}
}

func TestSessionToken_RejectsForgedAndExpiredTokens(t *testing.T) {
	t.Parallel()
	broker := brokertest.NewBroker(t)
	validToken := broker.StartRun("developer").Token
	otherKey, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)

	broker.ApplySetup(brokertest.BuildCallerFlowSetup("group: acme, versions: [{ version: 1.0.0, timeout: 2s }]"))
	expiredToken := broker.StartRun("developer").Token
	broker.Introspect(expiredToken) // The broker caches the verified signature.
	time.Sleep(time.Until(parseSessionClaims(t, expiredToken).ExpiresAt.Time))

	const invalidSignature = "not signed by this broker"
	for _, test := range []struct{ name, token, expectedGuidance string }{
		{"another key", resignToken(t, validToken, jwt.SigningMethodES256, otherKey), invalidSignature},
		{"alg none", resignToken(t, validToken, jwt.SigningMethodNone, jwt.UnsafeAllowNoneSignatureType), invalidSignature},
		{"alg HS256", resignToken(t, validToken, jwt.SigningMethodHS256, []byte("a guessed key")), invalidSignature},
		{"truncated signature", validToken[:len(validToken)-2], invalidSignature},
		{"expired", expiredToken, "has expired"},
	} {
		t.Run(test.name, func(t *testing.T) {
			broker := broker.ForTest(t)
			assert.False(t, broker.Introspect(test.token).Active)

			err := broker.ReportStatus(test.token, brokertest.StatusFinished, "")
			refusal := brokertest.RequireReason(t, err, brokerv1.Reason_UNAUTHENTICATED)
			assert.Contains(t, refusal.Guidance, test.expectedGuidance)

			_, err = broker.AuthorizeToken(test.token, brokertest.ShopPath, 0)
			refusal = brokertest.RequireReason(t, err, brokerv1.Reason_UNAUTHENTICATED)
			assert.Contains(t, refusal.Guidance, "your own token is fine")
		})
	}
}

// resignToken returns a JWT with the claims, key ID and type of original, signed with method and key.
func resignToken(t *testing.T, original string, method jwt.SigningMethod, key any) string {
	t.Helper()
	parsed, _, err := jwt.NewParser().ParseUnverified(original, jwt.MapClaims{})
	require.NoError(t, err)
	token := jwt.NewWithClaims(method, parsed.Claims)
	token.Header["kid"], token.Header["typ"] = parsed.Header["kid"], parsed.Header["typ"]
	signed, err := token.SignedString(key)
	require.NoError(t, err)
	return signed
}

func TestIntrospection_RevealsOnlySessionTokensOfCallersGroups(t *testing.T) {
	t.Parallel()
	broker := brokertest.NewBroker(t)
	token := broker.StartRun("developer").Token

	assert.False(t, broker.Introspect(broker.GetToken("developer")).Active, "a user's token is not a session token")
	assert.JSONEq(
		t,
		inactiveIntrospection,
		broker.IntrospectAs("foreign-service", token).Body,
		"service of another group",
	)
	assert.Equal(t, http.StatusUnauthorized, broker.IntrospectAs("chat-service", token).StatusCode)
	anonymousResponse := broker.SendRequest(http.MethodPost, "/oauth/introspect", "token="+token)
	assert.Equal(t, http.StatusUnauthorized, anonymousResponse.StatusCode)
}

func TestRotateKeys_KeepsIssuedTokensValid(t *testing.T) {
	t.Parallel()
	broker := brokertest.NewBroker(t)
	otherReplica := broker.StartReplica()
	admin := broker.NewAdminClient().Admin
	getKeyID := func(run brokertest.Run) any { return broker.VerifyJWT(run.Token, &sessionClaims{}).Header["kid"] }
	oldRun := broker.StartRun("developer")

	// By default, a new key is published before it signs.
	scheduledKey, err := admin.RotateKeys(t.Context(), &brokerv1.RotateKeysRequest{})
	require.NoError(t, err)
	assert.Contains(t, otherReplica.SendRequest(http.MethodGet, "/.well-known/jwks.json", "").Body, scheduledKey.KeyId)
	assert.Equal(t, getKeyID(oldRun), getKeyID(otherReplica.StartRun("developer")))

	// With SignAfter 0, it signs immediately.
	immediateKey, err := admin.RotateKeys(t.Context(), &brokerv1.RotateKeysRequest{SignAfter: durationpb.New(0)})
	require.NoError(t, err)
	newRun := broker.StartRun("developer")
	assert.Equal(t, immediateKey.KeyId, getKeyID(newRun))
	assert.True(t, otherReplica.Introspect(newRun.Token).Active)
	assert.True(t, otherReplica.Introspect(oldRun.Token).Active)
}
