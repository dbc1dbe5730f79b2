package identity

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"slices"
	"strconv"
	"testing"

	"github.com/golang-jwt/jwt/v5"
	"github.com/stretchr/testify/require"
)

// TestES256_ProducesStandardSignatures signs until both r and s have had a leading zero byte, which ASN.1 omits and a
// JWT must keep.
func TestES256_ProducesStandardSignatures(t *testing.T) {
	t.Parallel()
	key, err := ecdsa.ParseRawPrivateKey(elliptic.P256(), slices.Repeat([]byte{7}, 32))
	require.NoError(t, err)
	var hasPaddedR, hasPaddedS bool
	for i := 0; !hasPaddedR || !hasPaddedS; i++ {
		message := strconv.Itoa(i)
		signature, err := es256.Sign(message, key)
		require.NoError(t, err)
		require.NoError(t, jwt.SigningMethodES256.Verify(message, signature, &key.PublicKey))
		hasPaddedR = hasPaddedR || signature[0] == 0
		hasPaddedS = hasPaddedS || signature[32] == 0
	}
}
