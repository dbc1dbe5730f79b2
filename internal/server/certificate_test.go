package server

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"log/slog"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// generateKeyPairPEM returns a self-signed certificate for dnsName, followed by its private key.
func generateKeyPairPEM(t *testing.T, dnsName string) []byte {
	t.Helper()
	publicKey, privateKey, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	template := &x509.Certificate{DNSNames: []string{dnsName}}
	certificateDER, err := x509.CreateCertificate(rand.Reader, template, template, publicKey, privateKey)
	require.NoError(t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(privateKey)
	require.NoError(t, err)
	return append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificateDER}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER})...)
}

func TestCertificate_RetriesFailedLoadOfUnmodifiedFiles(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "tls.pem")
		writeFile := func(content []byte, modificationTime int64) {
			require.NoError(t, os.WriteFile(path, content, 0o600))
			require.NoError(t, os.Chtimes(path, time.Time{}, time.Unix(modificationTime, 0)))
		}
		writeFile(generateKeyPairPEM(t, "old.example.com"), 1)
		certificate, err := LoadCertificate(path, path, slog.New(slog.DiscardHandler))
		require.NoError(t, err)
		getDNSName := func() string {
			keyPair, err := certificate.getCurrent(nil)
			require.NoError(t, err)
			return keyPair.Leaf.DNSNames[0]
		}

		writeFile(nil, 2)
		assert.Equal(t, "old.example.com", getDNSName())
		writeFile(generateKeyPairPEM(t, "new.example.com"), 2)
		assert.Equal(t, "old.example.com", getDNSName(), "before certificateRetryInterval")
		time.Sleep(certificateRetryInterval)
		assert.Equal(t, "new.example.com", getDNSName())
	})
}
