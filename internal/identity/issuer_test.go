package identity

import (
	"fmt"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestVerifyToken_AcceptsTokenWithoutClientID(t *testing.T) {
	t.Parallel()
	const publicURL = "https://broker.example"
	keys := newTestKeyManager(t, openTestDB(t))
	token := jwt.NewWithClaims(es256, jwt.MapClaims{
		"iss": publicURL, "aud": publicURL, "sub": "900", "jti": "A", "project_id": 7, "access_level": 30,
		"iat": time.Now().Unix(), "exp": time.Now().Add(time.Hour).Unix(), "scope": fmt.Sprintf(scopeFormat, 101, 42),
	})
	key := getActiveKey(t, keys)
	token.Header["typ"], token.Header["kid"] = sessionTokenType, key.id
	signedToken, err := token.SignedString(key.sessionKey)
	require.NoError(t, err)

	claims, err := NewIssuer(publicURL, keys).verifyToken(t.Context(), signedToken, 0)

	require.NoError(t, err)
	assert.EqualValues(t, 42, claims.sessionID)
}
