package identity

import (
	"crypto"
	"crypto/sha256"
	"fmt"

	"github.com/golang-jwt/jwt/v5"
	"golang.org/x/crypto/cryptobyte"
	"golang.org/x/crypto/cryptobyte/asn1"
)

// deterministicES256 is ES256 with the nonce derived from the key and the message (RFC 6979). Go computes that faster
// than a signature with a random nonce.
type deterministicES256 struct{ *jwt.SigningMethodECDSA }

var es256 = deterministicES256{jwt.SigningMethodES256}

// Sign returns the JWS signature of signingString. key must be an ECDSA private key.
func (m deterministicES256) Sign(signingString string, key any) ([]byte, error) {
	signer, ok := key.(crypto.Signer)
	if !ok {
		return nil, jwt.ErrInvalidKeyType
	}
	hash := sha256.Sum256([]byte(signingString))
	encoded, err := signer.Sign(nil, hash[:], crypto.SHA256)
	if err != nil {
		return nil, err
	}
	// Convert the ASN.1 encoding to that of JWS: r and s, each left-padded to KeySize bytes.
	var r, s []byte
	input := cryptobyte.String(encoded)
	if !input.ReadASN1(&input, asn1.SEQUENCE) || !input.ReadASN1Integer(&r) || !input.ReadASN1Integer(&s) {
		return nil, fmt.Errorf("parse ECDSA signature of %d bytes: expected an ASN.1 SEQUENCE of the integers r and s",
			len(encoded))
	}
	signature := make([]byte, 2*m.KeySize)
	copy(signature[m.KeySize-len(r):], r)
	copy(signature[2*m.KeySize-len(s):], s)
	return signature, nil
}
