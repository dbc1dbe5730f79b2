package identity

import (
	"crypto"
	"crypto/aes"
	"crypto/cipher"
	"crypto/ecdsa"
	"crypto/hkdf"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"errors"
	"fmt"

	"example.com/broker/internal/platform/postgres/store"
)

// hkdfLabel is an input of the key derivation. Changing it would make the stored keys undecryptable.
const hkdfLabel = "broker signing keys"

var errWrongSecret = errors.New("BROKER_SECRET does not decrypt this database's signing keys: " +
	"set the secret that they were stored with, or to change it, give that one as BROKER_PREVIOUS_SECRET")

// newAEAD returns AES-256-GCM with a key that is derived from secret.
func newAEAD(secret string) (cipher.AEAD, error) {
	key, err := hkdf.Key(sha256.New, []byte(secret), nil, hkdfLabel, 32)
	if err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}

// keyCipher encrypts signing keys with BROKER_SECRET. The key's ID is the additional authenticated data.
type keyCipher struct {
	current cipher.AEAD
	// previous is derived from BROKER_PREVIOUS_SECRET, and only decrypts. It may be nil.
	previous cipher.AEAD
}

// encryptedKeyPair holds the two private keys of a signingKey as encrypted PKCS #8.
type encryptedKeyPair struct{ sessionKey, workflowKey []byte }

func newKeyCipher(secret, previousSecret string) (keyCipher, error) {
	current, err := newAEAD(secret)
	if err != nil || previousSecret == "" {
		return keyCipher{current: current}, err
	}
	previous, err := newAEAD(previousSecret)
	return keyCipher{current: current, previous: previous}, err
}

func (c keyCipher) encryptKeyPair(key signingKey) (encryptedKeyPair, error) {
	sessionKey, sessionErr := c.encryptKey(key.id, key.sessionKey)
	workflowKey, workflowErr := c.encryptKey(key.id, key.workflowKey)
	return encryptedKeyPair{sessionKey: sessionKey, workflowKey: workflowKey}, errors.Join(sessionErr, workflowErr)
}

func (c keyCipher) encryptKey(keyID string, privateKey crypto.Signer) ([]byte, error) {
	plaintext, err := x509.MarshalPKCS8PrivateKey(privateKey)
	return c.current.Seal(nil, nil, plaintext, []byte(keyID)), err
}

// usesCurrentSecret reports whether row is encrypted with the current secret.
func (c keyCipher) usesCurrentSecret(row store.SigningKey) bool {
	_, err := c.current.Open(nil, nil, row.SealedKey, []byte(row.ID))
	return err == nil
}

func (c keyCipher) decryptKeyPair(row store.SigningKey) (signingKey, error) {
	sessionKey, err := c.decryptKey[*ecdsa.PrivateKey](row.ID, row.SealedKey)
	if err != nil {
		return signingKey{}, err
	}
	workflowKey, err := c.decryptKey[*rsa.PrivateKey](row.ID, row.SealedWorkflowKey)
	return signingKey{
		id: row.ID, sessionKey: sessionKey, workflowKey: workflowKey, createdAt: row.CreatedAt, signsFrom: row.SignsFrom,
	}, err
}

// decryptKey decrypts ciphertext with the current secret, or else with the previous one.
func (c keyCipher) decryptKey[Key crypto.Signer](keyID string, ciphertext []byte) (Key, error) {
	var zero Key
	plaintext, err := c.current.Open(nil, nil, ciphertext, []byte(keyID))
	if err != nil && c.previous != nil {
		plaintext, err = c.previous.Open(nil, nil, ciphertext, []byte(keyID))
	}
	if err != nil {
		return zero, errWrongSecret
	}
	parsed, err := x509.ParsePKCS8PrivateKey(plaintext)
	if err != nil {
		return zero, fmt.Errorf("parse signing key %s: %w", keyID, err)
	}
	key, ok := parsed.(Key)
	if !ok {
		return zero, fmt.Errorf("signing key %s has the type %T, expected %T", keyID, parsed, zero)
	}
	return key, nil
}
