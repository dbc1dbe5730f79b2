package identity

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"time"

	"example.com/broker/internal/access"
	"example.com/broker/internal/platform/postgres"
	"example.com/broker/internal/platform/postgres/store"
)

const (
	// keysRevisionTopic identifies the rows of revision_log after which a replica reloads the keys.
	keysRevisionTopic = "keys"
	// JWKSMaxAge is how long a verifier may cache the published keys.
	JWKSMaxAge = time.Minute
	// keyRotationInterval is how long a key signs.
	keyRotationInterval = 30 * 24 * time.Hour
	// keyPublicationLeadTime is how long a scheduled key is published before it signs, for verifiers that cache longer
	// than JWKSMaxAge.
	keyPublicationLeadTime = 24 * time.Hour
	// keyRetirementDelay is how long a key stays published after its successor starts to sign: the longest token
	// lifetime, plus a margin for clock skew.
	keyRetirementDelay = access.MaxRunTimeout + time.Hour

	workflowKeyBits = 2048
	// keysLockName is the advisory lock that serializes changes to the keys. Replicas of different versions share it.
	keysLockName = "broker keys"
)

// KeyManager creates, rotates and caches the signing keys. The database stores them encrypted.
type KeyManager struct {
	db     *postgres.DB
	cipher keyCipher
	cache  *postgres.RevisionCache[*keySet]
}

// NewKeyManager loads the signing keys, and creates the first key if there is none. Keys that were encrypted with
// previousSecret, which may be empty, are encrypted again with secret. It fails if neither secret decrypts a key.
func NewKeyManager(ctx context.Context, db *postgres.DB, secret, previousSecret string) (*KeyManager, error) {
	cipher, err := newKeyCipher(secret, previousSecret)
	if err != nil {
		return nil, err
	}
	manager := &KeyManager{db: db, cipher: cipher}
	err = manager.updateKeys(
		ctx,
		func(ctx context.Context, queries *store.Queries, rows []store.SigningKey) (bool, error) {
			if len(rows) > 0 {
				return false, manager.reencryptKeys(ctx, queries, rows)
			}
			return true, manager.createKey(ctx, queries, store.AuditActorBroker, rand.Text(), time.Now())
		},
	)
	if err != nil {
		return nil, err
	}
	manager.cache, err = postgres.NewRevisionCache(ctx, db, postgres.RevisionSource[*keySet]{
		Topic: keysRevisionTopic,
		Load:  manager.loadKeySet,
		Update: func(previous *keySet, _ int64, payloads [][]byte) (*keySet, bool) {
			return previous, len(payloads) == 0
		},
	})
	return manager, err
}

// GetJWKS returns the current public keys as a JSON Web Key Set.
func (m *KeyManager) GetJWKS(ctx context.Context) ([]byte, error) {
	keys, err := m.cache.GetCurrent(ctx)
	if err != nil {
		return nil, err
	}
	return keys.jwks, nil
}

// findPublicKey returns the key that verifies the session tokens with the given keyID. If the cache lacks keyID, it
// checks the database, because another replica may have just created the key.
func (m *KeyManager) findPublicKey(ctx context.Context, keyID string) (key *ecdsa.PublicKey, found bool, err error) {
	if key, found := m.cache.GetCached().findPublicKey(keyID); found {
		return key, true, nil
	}
	keys, err := m.cache.GetCurrent(ctx)
	if err != nil {
		return nil, false, err
	}
	key, found = keys.findPublicKey(keyID)
	return key, found, nil
}

// RotateKeys publishes a new key that starts to sign at signsFrom, and returns its ID. actor is recorded in the audit
// trail.
func (m *KeyManager) RotateKeys(ctx context.Context, actor string, signsFrom time.Time) (string, error) {
	keyID := rand.Text()
	return keyID, m.updateKeys(
		ctx,
		func(ctx context.Context, queries *store.Queries, _ []store.SigningKey) (bool, error) {
			return true, m.createKey(ctx, queries, actor, keyID, signsFrom)
		},
	)
}

// MaintainKeys deletes the keys whose tokens have all expired, and publishes a successor if the newest key is due for
// rotation.
func (m *KeyManager) MaintainKeys(ctx context.Context) error {
	return m.updateKeys(ctx, func(ctx context.Context, queries *store.Queries, rows []store.SigningKey) (bool, error) {
		retiredIDs, err := queries.DeleteSupersededSigningKeys(ctx, time.Now().Add(-keyRetirementDelay))
		if err != nil {
			return false, err
		}
		for _, keyID := range retiredIDs {
			event := store.InsertAuditEventsParams{
				Action: store.AuditKeyRetired,
				Actor:  store.AuditActorBroker,
				Detail: keyID,
			}
			if err := queries.RecordAuditEvents(ctx, event); err != nil {
				return false, err
			}
		}
		if len(rows) > 0 && time.Since(rows[0].SignsFrom) < keyRotationInterval-keyPublicationLeadTime {
			return len(retiredIDs) > 0, nil
		}
		signsFrom := time.Now().Add(keyPublicationLeadTime)
		return true, m.createKey(ctx, queries, store.AuditActorBroker, rand.Text(), signsFrom)
	})
}

// updateKeys calls update with the stored keys, newest first, in a transaction that holds keysLockName. If update
// reports that it changed the set of keys, updateKeys increments the revision.
func (m *KeyManager) updateKeys(
	ctx context.Context, update func(context.Context, *store.Queries, []store.SigningKey) (changed bool, err error),
) error {
	_, err := m.db.Transact(ctx, func(ctx context.Context, queries *store.Queries) (bool, error) {
		if err := queries.AcquireAdvisoryLock(ctx, keysLockName); err != nil {
			return false, err
		}
		rows, err := queries.ListSigningKeys(ctx)
		if err != nil {
			return false, err
		}
		if changed, err := update(ctx, queries, rows); err != nil || !changed {
			return false, err
		}
		return true, postgres.PublishChange(ctx, queries, keysRevisionTopic, []byte{})
	})
	return err
}

// createKey generates and stores the key keyID, and records the audit event of actor.
func (m *KeyManager) createKey(
	ctx context.Context, queries *store.Queries, actor, keyID string, signsFrom time.Time,
) error {
	sessionKey, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return err
	}
	workflowKey, err := rsa.GenerateKey(rand.Reader, workflowKeyBits)
	if err != nil {
		return err
	}
	encrypted, err := m.cipher.encryptKeyPair(signingKey{id: keyID, sessionKey: sessionKey, workflowKey: workflowKey})
	if err != nil {
		return err
	}
	err = queries.InsertSigningKey(ctx, store.InsertSigningKeyParams{
		ID: keyID, SealedKey: encrypted.sessionKey, SealedWorkflowKey: encrypted.workflowKey, SignsFrom: signsFrom,
	})
	if err != nil {
		return err
	}
	return queries.RecordAuditEvents(ctx, store.InsertAuditEventsParams{
		Action: store.AuditKeyCreated, Actor: actor, Detail: keyID + " signs from " + signsFrom.UTC().Format(time.RFC3339),
	})
}

// reencryptKeys encrypts each of rows with the current secret, unless it already is. The plaintext keys do not change,
// so other replicas need not reload them.
func (m *KeyManager) reencryptKeys(ctx context.Context, queries *store.Queries, rows []store.SigningKey) error {
	for _, row := range rows {
		if m.cipher.usesCurrentSecret(row) {
			continue
		}
		key, err := m.cipher.decryptKeyPair(row)
		if err != nil {
			return err
		}
		encrypted, err := m.cipher.encryptKeyPair(key)
		if err != nil {
			return err
		}
		err = queries.UpdateEncryptedSigningKey(ctx, store.UpdateEncryptedSigningKeyParams{
			ID: row.ID, SealedKey: encrypted.sessionKey, SealedWorkflowKey: encrypted.workflowKey,
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// loadKeySet reads and decrypts the stored keys.
func (m *KeyManager) loadKeySet(ctx context.Context, queries *store.Queries, _ int64) (*keySet, error) {
	keys, err := readSigningKeys(ctx, queries, m.cipher)
	if err != nil {
		return nil, err
	}
	return newKeySet(keys)
}

// readSigningKeys returns the stored keys, newest first, decrypted with cipher.
func readSigningKeys(ctx context.Context, queries *store.Queries, cipher keyCipher) ([]signingKey, error) {
	rows, err := queries.ListSigningKeys(ctx)
	if err != nil {
		return nil, err
	}
	keys := make([]signingKey, len(rows))
	for i, row := range rows {
		if keys[i], err = cipher.decryptKeyPair(row); err != nil {
			return nil, err
		}
	}
	return keys, nil
}

// CheckSecret returns an error unless secret decrypts every signing key in db. It writes nothing.
func CheckSecret(ctx context.Context, db *postgres.DB, secret string) error {
	cipher, err := newKeyCipher(secret, "")
	if err != nil {
		return err
	}
	_, err = db.Read(ctx, func(ctx context.Context, queries *store.Queries) ([]signingKey, error) {
		return readSigningKeys(ctx, queries, cipher)
	})
	return err
}
