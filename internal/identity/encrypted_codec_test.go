package identity

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEncryptedCodec_RequiresSameSecretAndPurposeBeforeExpiry(t *testing.T) {
	t.Parallel()
	decoder := EncryptedCodec[string]{"secret", "cookie", time.Hour}
	for encoder, isDecodable := range map[EncryptedCodec[string]]bool{
		decoder:                            true,
		{"another", "cookie", time.Hour}:   false,
		{"secret", "link", time.Hour}:      false,
		{"secret", "cookie", -time.Second}: false,
	} {
		encoded, err := encoder.Encode("token")
		require.NoError(t, err)
		value, ok := decoder.Decode(encoded)
		assert.Equal(t, isDecodable, ok, encoder)
		assert.Equal(t, isDecodable, value == "token", encoder)
	}
}
