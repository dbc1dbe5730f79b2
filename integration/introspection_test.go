package integration

import (
	"encoding/base64"
	"net/http"
	"strings"
	"testing"

	"github.com/golang-jwt/jwt/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/broker/integration/brokertest"
)

func formatBasicCredentials(username, password string) string {
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(username+":"+password))
}

func TestIntrospection_AuthenticatesAsRFC7662Specifies(t *testing.T) {
	t.Parallel()
	broker := brokertest.NewBroker(t)
	sessionToken, serviceToken := broker.StartRun("developer").Token, broker.GetToken("gateway-service")
	introspect := func(authorization string) brokertest.Response {
		return broker.SendRequest(http.MethodPost, "/oauth/introspect", "token="+sessionToken,
			"Content-Type", "application/x-www-form-urlencoded", "Authorization", authorization)
	}

	for name, authorization := range map[string]string{
		"bearer":       "Bearer " + serviceToken,
		"Basic":        formatBasicCredentials("Gateway-Service", serviceToken),
		"form-encoded": formatBasicCredentials("gateway%2Dservice", strings.ReplaceAll(serviceToken, "_", "%5F")),
	} {
		assert.Contains(t, introspect(authorization).Body, `"active":true`, name)
	}

	basic, bearer := []string{`Basic realm="broker"`}, []string{`Bearer error="invalid_token"`}
	chatToken, userToken := broker.GetToken("chat-service"), broker.GetToken("developer")
	for name, test := range map[string]struct {
		authorization, expectedError string
		expectedChallenges           []string
	}{
		"no credentials":            {"", "invalid_token", []string{"Bearer", basic[0]}},
		"bearer without permission": {"Bearer " + chatToken, "invalid_token", bearer},
		"Basic without permission":  {formatBasicCredentials("chat-service", chatToken), "invalid_client", basic},
		"name of another service":   {formatBasicCredentials("chat-service", serviceToken), "invalid_client", basic},
		"name and token swapped":    {formatBasicCredentials(serviceToken, "gateway-service"), "invalid_client", basic},
		"unknown token":             {formatBasicCredentials("gateway-service", "brk_UNKNOWN"), "invalid_client", basic},
		"user":                      {formatBasicCredentials("developer", userToken), "invalid_client", basic},
	} {
		response := introspect(test.authorization)
		assert.Equal(t, http.StatusUnauthorized, response.StatusCode, name)
		assert.Equal(t, test.expectedChallenges, response.Header.Values("WWW-Authenticate"), name)
		assert.Contains(t, response.Body, `"error":"`+test.expectedError+`"`, name)
		assert.NotContains(t, response.Body, serviceToken, name)
	}

	assert.Equal(t, http.StatusBadRequest, broker.IntrospectAs("gateway-service", "").StatusCode)
	assert.Contains(t, broker.SendRequest(http.MethodGet, "/.well-known/openid-configuration", "").Body,
		`"introspection_endpoint_auth_methods_supported":["client_secret_basic","Bearer"]`)
}

func TestSessionToken_HasClaimsOfRFC9068(t *testing.T) {
	t.Parallel()
	broker := brokertest.NewBroker(t)
	run := broker.StartRun("developer")

	claims := jwt.MapClaims{}
	broker.VerifyJWT(run.Token, claims)
	for _, name := range []string{"iss", "exp", "aud", "sub", "client_id", "iat", "jti"} {
		assert.NotEmpty(t, claims[name], name)
	}
	clientID, _ := claims["client_id"].(string)
	require.Regexp(t, `^flow:[1-9]\d*$`, clientID)
	assert.Contains(t, broker.IntrospectAs("gateway-service", run.Token).Body, `"client_id":"`+clientID+`"`)
}
