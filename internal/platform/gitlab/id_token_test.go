package gitlab

import (
	"errors"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const testAudience = "https://broker.example.com"

func TestVerifyIDToken_ChecksClaims(t *testing.T) {
	fixture := newRunnerFixture(t)
	pipelineID := createPipeline(t, fixture.client, testSessionID).ID
	// verifyWithClaim verifies a token in which claim has the given value, or is missing if value is nil.
	verifyWithClaim := func(claim string, value any) (int64, error) {
		token := fixture.fake.SignIDToken(pipelineID, testAudience, func(claims jwt.MapClaims) {
			claims[claim] = value
			if value == nil {
				delete(claims, claim)
			}
		})
		return fixture.client.VerifyIDToken(t.Context(), token, testAudience)
	}

	t.Run("valid", func(t *testing.T) {
		for _, jobProjectID := range []any{"7", nil} {
			actual, err := verifyWithClaim("job_project_id", jobProjectID)
			require.NoError(t, err)
			assert.Equal(t, pipelineID, actual)
		}
	})

	t.Run("invalid", func(t *testing.T) {
		for _, testCase := range []struct {
			claim string
			value any
		}{
			{"iss", "https://other.example.com"},
			{"iss", nil},
			{"aud", "https://other.example.com"},
			{"exp", time.Now().Add(-MaxClockSkew - time.Minute).Unix()},
			{"exp", nil},
			{"nbf", time.Now().Add(time.Hour).Unix()},
			{"pipeline_id", "0"},
			{"pipeline_id", nil},
		} {
			_, err := verifyWithClaim(testCase.claim, testCase.value)
			assert.ErrorIs(t, err, ErrInvalidIDToken, "%s = %v", testCase.claim, testCase.value)
		}
	})

	t.Run("other job", func(t *testing.T) {
		for _, testCase := range []struct{ claim, value, expectedMismatch string }{
			{"project_id", "8", "outside the runner project"},
			{"job_project_id", "8", "outside the runner project"},
			{"ref", "feature", "on a ref other than the runner ref"},
			{"ref_type", "tag", "on a ref other than the runner ref"},
			{"ref_protected", "false", "on a ref that is not protected"},
			{"pipeline_source", "push", "whose pipeline was not created through the API"},
		} {
			_, err := verifyWithClaim(testCase.claim, testCase.value)
			mismatchErr, ok := errors.AsType[*JobMismatchError](err)
			require.True(t, ok, "%s = %s: %v", testCase.claim, testCase.value, err)
			assert.Equal(t, testCase.expectedMismatch, mismatchErr.Mismatch)
		}
	})

	t.Run("invalid signature", func(t *testing.T) {
		signToken := func() string { return fixture.fake.SignIDToken(pipelineID, testAudience, nil) }
		signedContent, _, _ := strings.CutLast(signToken(), ".")
		_, otherSignature, _ := strings.CutLast(signToken(), ".")
		for _, token := range []string{signedContent + "." + otherSignature, signedContent + ".", "not a JWT"} {
			_, err := fixture.client.VerifyIDToken(t.Context(), token, testAudience)
			assert.ErrorIs(t, err, ErrInvalidIDToken)
		}
	})
}

func TestVerifyIDToken_AcceptsOnlyKnownIssuers(t *testing.T) {
	fixture := newRunnerFixture(t)
	fixture.client.CIIssuerURL = "https://oidc.example.com"
	pipelineID := createPipeline(t, fixture.client, testSessionID).ID
	verifyWithIssuer := func(issuerURL, audience string) error {
		fixture.fake.SetCIIssuer(issuerURL)
		_, err := fixture.client.VerifyIDToken(
			t.Context(),
			fixture.fake.SignIDToken(pipelineID, audience, nil),
			testAudience,
		)
		return err
	}

	for _, issuerURL := range []string{fixture.fake.URL, "https://oidc.example.com", "https://oidc.example.com/"} {
		require.NoError(t, verifyWithIssuer(issuerURL, testAudience), issuerURL)
	}
	var mismatchErr *IssuerMismatchError
	require.ErrorAs(t, verifyWithIssuer("https://oidc.example.com/other", testAudience), &mismatchErr)
	assert.Equal(t, "https://oidc.example.com/other", mismatchErr.Actual)
	assert.NotErrorAs(t, verifyWithIssuer("https://other.example.com", "other"), &mismatchErr,
		"only the issuer of an otherwise valid token is reported")
}

func TestVerifyIDToken_ReportsOutageWithoutKeys(t *testing.T) {
	for name, body := range map[string]string{
		"no issuer":   `{"keys": [{}]}`,
		"no keys":     `{"issuer": "http://gitlab.example.com", "keys": []}`,
		"invalid key": `{"issuer": "http://gitlab.example.com", "keys": [{"kty": "RSA"}]}`,
	} {
		t.Run(name, func(t *testing.T) {
			stub := newStubServer(t, respondWith(http.StatusOK, body))
			client := NewRunnerClient(stub.client, testToken, runnerProjectPath, "main", MaxCacheAge)
			_, err := client.VerifyIDToken(t.Context(), "token", testAudience)
			requireReason(t, reasonUnavailable, err)
			assert.NotErrorIs(t, err, ErrInvalidIDToken)
		})
	}
}
