package identity

import (
	"crypto/cipher"
	"encoding/base64"
	"encoding/json"
	"time"
)

// EncryptedCodec encodes a value with authenticated encryption and an expiry, for storage in a cookie or a URL. Every
// replica that has the same Secret can decode it.
type EncryptedCodec[T any] struct {
	// Secret is BROKER_SECRET.
	Secret string
	// Purpose is an input of the key derivation, so that a value encoded for one purpose is invalid for any other.
	Purpose  string
	Lifetime time.Duration
}

type encryptedPayload[T any] struct {
	Value     T
	ExpiresAt time.Time
}

func (c EncryptedCodec[T]) newAEAD() (cipher.AEAD, error) {
	return newAEAD(c.Purpose + "\x00" + c.Secret)
}

// Encode encrypts value, and returns it in URL-safe base64.
func (c EncryptedCodec[T]) Encode(value T) (string, error) {
	aead, err := c.newAEAD()
	if err != nil {
		return "", err
	}
	plaintext, err := json.Marshal(encryptedPayload[T]{Value: value, ExpiresAt: time.Now().Add(c.Lifetime)})
	return base64.RawURLEncoding.EncodeToString(aead.Seal(nil, nil, plaintext, nil)), err
}

// Decode returns the value in encoded. ok is false if encoded has expired, or has another Secret or Purpose.
func (c EncryptedCodec[T]) Decode(encoded string) (value T, ok bool) {
	aead, err := c.newAEAD()
	if err != nil {
		return value, false
	}
	ciphertext, err := base64.RawURLEncoding.DecodeString(encoded)
	if err != nil {
		return value, false
	}
	plaintext, err := aead.Open(nil, nil, ciphertext, nil)
	if err != nil {
		return value, false
	}
	var payload encryptedPayload[T]
	if json.Unmarshal(plaintext, &payload) != nil || !time.Now().Before(payload.ExpiresAt) {
		return value, false
	}
	return payload.Value, true
}
