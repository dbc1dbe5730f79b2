package integration

import (
	"net/http"
	"strconv"
	"testing"

	"github.com/golang-jwt/jwt/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/integration/brokertest"
)

// claimWithIDToken claims the session sessionID, authenticating with idToken.
func claimWithIDToken(fixture brokertest.GitLabFixture, idToken string, sessionID int64) error {
	request := &brokerv1.ClaimSessionRequest{SessionId: sessionID}
	_, err := fixture.NewClient(idToken).Runs.ClaimSession(fixture.Context(), request)
	return err
}

// signPipelineIDToken waits for the pipeline of the session sessionID and returns a valid ID token of its job.
func signPipelineIDToken(fixture brokertest.GitLabFixture, sessionID int64) string {
	fixture.T.Helper()
	return fixture.GitLab.SignIDToken(fixture.WaitForPipeline(sessionID).ID, fixture.URL, nil)
}

func TestCIClaim_RequiresIDTokenOfRunPipeline(t *testing.T) {
	t.Parallel()
	fixture := brokertest.NewGitLabFixture(t)
	sessionID := fixture.QueueSession("goal")
	otherSessionID := fixture.QueueSession("goal")
	pipelineID := fixture.WaitForPipeline(sessionID).ID
	validToken := signPipelineIDToken(fixture, sessionID)
	signWithClaim := func(name string, value any) string {
		return fixture.GitLab.SignIDToken(pipelineID, fixture.URL, func(claims jwt.MapClaims) { claims[name] = value })
	}

	const notAllowed, unauthenticated = brokerv1.Reason_TOKEN_NOT_ALLOWED, brokerv1.Reason_UNAUTHENTICATED
	testCases := []struct {
		name     string
		token    string
		expected brokerv1.Reason
	}{
		{"other pipeline", signPipelineIDToken(fixture, otherSessionID), notAllowed},
		{"other project_id", signWithClaim("project_id", "7"), notAllowed},
		{"other job_project_id", signWithClaim("job_project_id", "7"), notAllowed},
		{"other ref", signWithClaim("ref", "feature"), notAllowed},
		{"tag", signWithClaim("ref_type", "tag"), notAllowed},
		{"unprotected ref", signWithClaim("ref_protected", "false"), notAllowed},
		{"other pipeline_source", signWithClaim("pipeline_source", "web"), notAllowed},
		{"other issuer", signWithClaim("iss", "https://elsewhere.example"), unauthenticated},
		{"expired", signWithClaim("exp", 1), unauthenticated},
		{"other audience", fixture.GitLab.SignIDToken(pipelineID, "https://vault.example", nil), unauthenticated},
		{"invalid signature", validToken + "AAAA", unauthenticated},
		{"personal access token", fixture.GetToken("developer"), notAllowed},
	}
	for _, testCase := range testCases {
		t.Run(testCase.name, func(t *testing.T) {
			brokertest.RequireReason(t, claimWithIDToken(fixture, testCase.token, sessionID), testCase.expected)
		})
	}

	t.Run("valid token without session ID", func(t *testing.T) {
		brokertest.RequireReason(t, claimWithIDToken(fixture, validToken, 0), notAllowed)
	})
	t.Run("valid token for another RPC", func(t *testing.T) {
		request := &brokerv1.GetSessionRequest{SessionId: sessionID}
		_, err := fixture.NewClient(validToken).Sessions.GetSession(t.Context(), request)
		brokertest.RequireReason(t, err, notAllowed)
	})
	t.Run("valid token claims once", func(t *testing.T) {
		require.NoError(t, claimWithIDToken(fixture, validToken, sessionID))
		newToken := fixture.GitLab.SignIDToken(pipelineID, fixture.URL, nil)
		for _, token := range []string{validToken, newToken} {
			brokertest.RequireReason(t, claimWithIDToken(fixture, token, sessionID), brokerv1.Reason_SESSION_ALREADY_CLAIMED)
		}
	})
}

func TestCIClaim_TreatsEmptyKeySetAsOutage(t *testing.T) {
	t.Parallel()
	fixture := brokertest.NewGitLabFixture(t)
	sessionID := fixture.QueueSession("goal")
	idToken := signPipelineIDToken(fixture, sessionID)
	overrideGitLabRoute(fixture, "/oauth/discovery/keys", newStaticHandler(http.StatusOK, "application/json", "{}"))

	err := claimWithIDToken(fixture, idToken, sessionID)

	brokertest.RequireReason(t, err, brokerv1.Reason_DEPENDENCY_UNAVAILABLE)
}

func TestCIClaim_IsRetryableUntilPipelineIsRecorded(t *testing.T) {
	t.Parallel()
	fixture := brokertest.NewGitLabFixture(t)
	pipelineCreated := make(chan struct{})
	responseReleased := make(chan struct{})
	fixture.GitLab.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		next.ServeHTTP(w, r)
		if !isPipelineCreation(r) {
			return
		}
		close(pipelineCreated)
		// The response stays buffered until the interceptor returns.
		select {
		case <-responseReleased:
		case <-r.Context().Done():
		}
	})
	sessionID := fixture.QueueSession("echo ran")
	<-pipelineCreated

	idToken := fixture.GitLab.SignIDToken(fixture.ListPipelines(sessionID)[0].ID, fixture.URL, nil)
	refusal := brokertest.RequireReason(t, claimWithIDToken(fixture, idToken, sessionID), brokerv1.Reason_RUN_NOT_READY)
	assert.True(t, refusal.Retryable)

	job := fixture.RunCLI(idToken, "job", "--trust-jobs", "--session", strconv.FormatInt(sessionID, 10))
	close(responseReleased)
	job.RequireSuccess()
	assert.Equal(t, "ran", fixture.GetSession(sessionID).Message)
}
