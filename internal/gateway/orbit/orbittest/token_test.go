package orbittest

import (
	"maps"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The tests of the client depend on the fake to reject the tokens that Orbit rejects.
func TestVerifyToken_AppliesOrbitRules(t *testing.T) {
	const (
		encodedSecret = "MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3ODlhYmNkZWY="
		decodedSecret = "0123456789abcdef0123456789abcdef"
	)
	fake, err := New(encodedSecret)
	require.NoError(t, err)
	defer fake.Close()
	signAndVerify := func(scheme, signingKey string, overrides jwt.MapClaims) error {
		claims := jwt.MapClaims{
			"iss": "gitlab", "aud": "gitlab-knowledge-graph", "sub": "user:7", "iat": 1, "exp": time.Now().Unix(),
			"user_id": 7, "username": "alice", "source_type": "mcp",
		}
		maps.Copy(claims, overrides)
		token, err := jwt.NewWithClaims(jwt.SigningMethodHS256, claims).SignedString([]byte(signingKey))
		require.NoError(t, err)
		_, err = fake.verifyToken(scheme + " " + token)
		return err
	}

	assert.NoError(t, signAndVerify("Bearer", decodedSecret, nil))
	assert.Error(t, signAndVerify("bearer", decodedSecret, nil))
	assert.Error(t, signAndVerify("Bearer", encodedSecret, nil))
	for _, overrides := range []jwt.MapClaims{
		{"aud": []string{"gitlab-knowledge-graph"}},
		{"iss": "broker"},
		{"user_id": "7"},
		{"username": nil},
		{"group_traversal_ids": nil},
		{"exp": time.Now().Unix() - 120},
	} {
		assert.Error(t, signAndVerify("Bearer", decodedSecret, overrides), overrides)
	}
}
