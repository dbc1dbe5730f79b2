package identity

import (
	"crypto/x509"
	"encoding/json"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/broker/internal/platform/postgres"
	"example.com/broker/internal/platform/postgres/postgrestest"
)

const (
	testSecret = "a secret of thirty-two characters"
	day        = 24 * time.Hour
)

var postgresServer postgrestest.Server

func TestMain(m *testing.M) { postgrestest.Run(m, &postgresServer) }

func openTestDB(t *testing.T) *postgres.DB {
	t.Helper()
	db, err := postgres.Open(t.Context(), postgresServer.NewDatabase(t))
	require.NoError(t, err)
	t.Cleanup(db.Close)
	return db
}

// newTestKeyManager returns the KeyManager of one replica on db.
func newTestKeyManager(t *testing.T, db *postgres.DB) *KeyManager {
	t.Helper()
	keys, err := NewKeyManager(t.Context(), db, testSecret, "")
	require.NoError(t, err)
	return keys
}

// getActiveKey returns the key that signs session tokens now.
func getActiveKey(t *testing.T, keys *KeyManager) signingKey {
	t.Helper()
	ring, err := keys.cache.GetCurrent(t.Context())
	require.NoError(t, err)
	return ring.selectSessionKey(time.Now())
}

// listPublishedKeyIDs returns the IDs of the ES256 keys in the JWKS, newest first.
func listPublishedKeyIDs(t *testing.T, keys *KeyManager) []string {
	t.Helper()
	body, err := keys.GetJWKS(t.Context())
	require.NoError(t, err)
	var keySet struct{ Keys []map[string]string }
	require.NoError(t, json.Unmarshal(body, &keySet))
	var keyIDs []string
	for _, key := range keySet.Keys {
		assert.NotContains(t, key, "d", "the JWKS must not contain a private key")
		if key["alg"] == "ES256" {
			keyIDs = append(keyIDs, key["kid"])
		}
	}
	return keyIDs
}

// backdateKeys moves the timestamps of the stored keys back by duration, as if that much time had passed.
func backdateKeys(t *testing.T, keys *KeyManager, duration time.Duration) {
	t.Helper()
	_, err := keys.db.Pool.Exec(t.Context(), `
		WITH backdated AS (
			UPDATE signing_keys SET created_at = created_at - $1::interval, signs_from = signs_from - $1::interval
		)
		UPDATE revision SET number = number + 1`, duration)
	require.NoError(t, err)
}

func maintainKeysAfter(t *testing.T, keys *KeyManager, duration time.Duration) {
	t.Helper()
	backdateKeys(t, keys, duration)
	require.NoError(t, keys.MaintainKeys(t.Context()))
}

func TestKeyManager_StoresKeysEncrypted(t *testing.T) {
	t.Parallel()
	keys := newTestKeyManager(t, openTestDB(t))
	var stored []byte
	require.NoError(t, keys.db.Pool.QueryRow(t.Context(), "SELECT sealed_key FROM signing_keys").Scan(&stored))
	privateScalar, err := getActiveKey(t, keys).sessionKey.Bytes()
	require.NoError(t, err)

	assert.NotContains(t, string(stored), string(privateScalar))
	_, err = x509.ParsePKCS8PrivateKey(stored)
	assert.Error(t, err)
}

func TestKeyManager_RequiresSameSecret(t *testing.T) {
	t.Parallel()
	db := openTestDB(t)
	firstKey := getActiveKey(t, newTestKeyManager(t, db))

	_, err := NewKeyManager(t.Context(), db, testSecret+"!", "")
	require.ErrorContains(t, err, "BROKER_SECRET does not decrypt")

	restarted := newTestKeyManager(t, db)
	assert.Equal(t, []string{firstKey.id}, listPublishedKeyIDs(t, restarted))
	assert.True(t, firstKey.sessionKey.Equal(getActiveKey(t, restarted).sessionKey))
}

func TestRotateKeys_PublishesOnEveryReplicaBeforeSigning(t *testing.T) {
	t.Parallel()
	db := openTestDB(t)
	keys, otherReplica := newTestKeyManager(t, db), newTestKeyManager(t, db)
	oldKeyID := getActiveKey(t, keys).id
	newKeyID, err := keys.RotateKeys(t.Context(), "ops", time.Now().Add(time.Hour))
	require.NoError(t, err)

	assert.Equal(t, []string{newKeyID, oldKeyID}, listPublishedKeyIDs(t, otherReplica))
	assert.Equal(t, oldKeyID, getActiveKey(t, otherReplica).id)
	backdateKeys(t, keys, time.Hour)
	assert.Equal(t, newKeyID, getActiveKey(t, otherReplica).id)
}

func TestMaintainKeys_RotatesAndRetiresAfterLastTokenExpires(t *testing.T) {
	t.Parallel()
	keys := newTestKeyManager(t, openTestDB(t))
	oldKeyID := getActiveKey(t, keys).id

	maintainKeysAfter(t, keys, 28*day)
	require.Equal(t, []string{oldKeyID}, listPublishedKeyIDs(t, keys))

	maintainKeysAfter(t, keys, day)
	keyIDs := listPublishedKeyIDs(t, keys)
	require.Len(t, keyIDs, 2)
	maintainKeysAfter(t, keys, 23*time.Hour)
	assert.Equal(t, oldKeyID, getActiveKey(t, keys).id, "the new key must not sign during its first day")
	maintainKeysAfter(t, keys, time.Hour)
	assert.Equal(t, keyIDs[0], getActiveKey(t, keys).id)

	maintainKeysAfter(t, keys, day)
	assert.Equal(t, keyIDs, listPublishedKeyIDs(t, keys), "the last token of the old key has only just expired")
	maintainKeysAfter(t, keys, time.Hour)
	assert.Equal(t, keyIDs[:1], listPublishedKeyIDs(t, keys))
}

func TestMaintainKeys_CreatesOneKeyForConcurrentCallsAfterDowntime(t *testing.T) {
	t.Parallel()
	keys := newTestKeyManager(t, openTestDB(t))
	oldKeyID := getActiveKey(t, keys).id
	backdateKeys(t, keys, 365*day)
	var replicas sync.WaitGroup
	for range 4 {
		replicas.Go(func() { assert.NoError(t, keys.MaintainKeys(t.Context())) })
	}
	replicas.Wait()

	assert.Len(t, listPublishedKeyIDs(t, keys), 2)
	assert.Equal(t, oldKeyID, getActiveKey(t, keys).id)
}

func TestSelectWorkflowKey_WaitsOneDayAfterPublication(t *testing.T) {
	t.Parallel()
	keys := newTestKeyManager(t, openTestDB(t))
	oldKeyID := getActiveKey(t, keys).id
	newKeyID, err := keys.RotateKeys(t.Context(), "ops", time.Now())
	require.NoError(t, err)
	require.Equal(t, newKeyID, getActiveKey(t, keys).id)

	ring := keys.cache.GetCached()
	assert.Equal(t, oldKeyID, ring.selectWorkflowKey(time.Now().Add(23*time.Hour)).id)
	assert.Equal(t, newKeyID, ring.selectWorkflowKey(time.Now().Add(25*time.Hour)).id)
}
