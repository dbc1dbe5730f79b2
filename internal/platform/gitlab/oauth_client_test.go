package gitlab

import (
	"net/http"
	"testing"

	"github.com/golang-jwt/jwt/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/internal/platform/gitlab/gitlabtest"
)

// authorizeSignIn starts a sign-in and requests its authorization page. It returns the state and the code.
func authorizeSignIn(t *testing.T, client *OAuthClient) (AuthorizationState, string) {
	t.Helper()
	state, pageURL, err := client.BeginAuthorization(t.Context())
	require.NoError(t, err)
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, pageURL, nil)
	require.NoError(t, err)
	assert.Equal(t, "openid", request.URL.Query().Get("scope"))
	response, err := client.httpClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	callbackURL, err := response.Location()
	require.NoError(t, err)
	assert.Equal(t, state.State, callbackURL.Query().Get("state"))
	return state, callbackURL.Query().Get("code")
}

func TestExchangeCode_VerifiesSignIn(t *testing.T) {
	fake, baseClient := startFakeGitLab(t)
	app := gitlabtest.SignIn{AppID: "app", Secret: "secret", RedirectURI: testAudience + "/callback", UserID: 5}
	client := NewOAuthClient(baseClient, app.AppID, app.Secret, app.RedirectURI)

	t.Run("accepts a code once", func(t *testing.T) {
		fake.PutSignIn(app)
		state, code := authorizeSignIn(t, client)
		userID, err := client.ExchangeCode(t.Context(), state, code)
		require.NoError(t, err)
		assert.Equal(t, app.UserID, userID)

		_, err = client.ExchangeCode(t.Context(), state, code)
		requireReason(t, brokerv1.Reason_INVALID_ARGUMENT, err)
	})

	for _, claim := range []string{"iss", "aud", "sub", "nonce"} {
		t.Run("rejects another "+claim, func(t *testing.T) {
			editedApp := app
			editedApp.Edit = func(claims jwt.MapClaims) { claims[claim] = "other" }
			fake.PutSignIn(editedApp)
			state, code := authorizeSignIn(t, client)
			_, err := client.ExchangeCode(t.Context(), state, code)
			requireReason(t, brokerv1.Reason_INVALID_ARGUMENT, err)
		})
	}

	t.Run("reports an outage for a wrong client secret", func(t *testing.T) {
		rotatedApp := app
		rotatedApp.Secret = "rotated"
		fake.PutSignIn(rotatedApp)
		state, code := authorizeSignIn(t, client)
		_, err := client.ExchangeCode(t.Context(), state, code)
		requireReason(t, reasonUnavailable, err)
	})
}
