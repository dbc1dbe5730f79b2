package identity

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/rsa"
	"encoding/json"
	"slices"
	"time"

	"github.com/MicahParks/jwkset"
)

// workflowKeyIDSuffix is appended to the ID of a signingKey to form the key ID of its workflowKey.
const workflowKeyIDSuffix = "-workflow"

// signingKey holds two private keys that are rotated together.
type signingKey struct {
	id string
	// sessionKey signs session tokens, and workflowKey signs tokens for the Duo Workflow Service.
	sessionKey           *ecdsa.PrivateKey
	workflowKey          *rsa.PrivateKey
	createdAt, signsFrom time.Time
}

// keySet holds the signing keys of one revision. It is immutable.
type keySet struct {
	// keys is ordered newest first, and is never empty.
	keys []signingKey
	jwks []byte
}

// newKeySet returns a keySet of keys, which must be ordered newest first.
func newKeySet(keys []signingKey) (*keySet, error) {
	var published jwkset.JWKSMarshal
	for _, key := range keys {
		sessionJWK, err := newPublicJWK(key.id, jwkset.AlgES256, key.sessionKey)
		if err != nil {
			return nil, err
		}
		workflowJWK, err := newPublicJWK(key.id+workflowKeyIDSuffix, jwkset.AlgRS256, key.workflowKey)
		if err != nil {
			return nil, err
		}
		published.Keys = append(published.Keys, sessionJWK.Marshal(), workflowJWK.Marshal())
	}
	jwks, err := json.Marshal(published)
	return &keySet{keys: keys, jwks: jwks}, err
}

func newPublicJWK(keyID string, algorithm jwkset.ALG, privateKey crypto.Signer) (jwkset.JWK, error) {
	metadata := jwkset.JWKMetadataOptions{KID: keyID, ALG: algorithm, USE: jwkset.UseSig}
	return jwkset.NewJWKFromKey(privateKey.Public(), jwkset.JWKOptions{Metadata: metadata})
}

// selectSessionKey returns the key that signs session tokens at the time now.
func (s *keySet) selectSessionKey(now time.Time) signingKey {
	return s.selectNewestKey(func(key signingKey) bool { return !key.signsFrom.After(now) })
}

// selectWorkflowKey returns the key that signs workflow tokens at the time now. The key must have been published for
// keyPublicationLeadTime, because the Duo Workflow Service caches the JWKS that long.
func (s *keySet) selectWorkflowKey(now time.Time) signingKey {
	return s.selectNewestKey(func(key signingKey) bool {
		return !key.signsFrom.After(now) && now.Sub(key.createdAt) >= keyPublicationLeadTime
	})
}

// selectNewestKey returns the newest key for which isEligible is true, or the oldest key if there is none.
func (s *keySet) selectNewestKey(isEligible func(signingKey) bool) signingKey {
	if index := slices.IndexFunc(s.keys, isEligible); index >= 0 {
		return s.keys[index]
	}
	return s.keys[len(s.keys)-1]
}

// findPublicKey returns the key that verifies the session tokens with the given keyID.
func (s *keySet) findPublicKey(keyID string) (publicKey *ecdsa.PublicKey, found bool) {
	for _, key := range s.keys {
		if key.id == keyID {
			return &key.sessionKey.PublicKey, true
		}
	}
	return nil, false
}
