package server

import (
	"crypto/tls"
	"log/slog"
	"os"
	"sync"
	"time"
)

// certificateRetryInterval is the minimum interval between two attempts to load unmodified files that failed to load.
const certificateRetryInterval = 5 * time.Second

// Certificate is a TLS key pair that is reloaded when its files change, so that a renewal needs no restart.
type Certificate struct {
	certFile, keyFile string
	logger            *slog.Logger

	mu      sync.Mutex
	keyPair *tls.Certificate
	// modificationTimes holds those of certFile and keyFile at the last attempt to load them.
	modificationTimes [2]int64
	// retryAt is the time at which to repeat a failed load. It is zero after a successful load.
	retryAt time.Time
}

// LoadCertificate reads the PEM certificate chain in certFile and the private key in keyFile.
func LoadCertificate(certFile, keyFile string, logger *slog.Logger) (*Certificate, error) {
	certificate := &Certificate{certFile: certFile, keyFile: keyFile, logger: logger}
	return certificate, certificate.reloadIfModified()
}

// getCurrent implements tls.Config.GetCertificate. It keeps the previous key pair if the files are invalid, as they are
// when only one of the two has been replaced.
func (c *Certificate) getCurrent(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.reloadIfModified(); err != nil {
		c.logger.Warn("the TLS files have changed and cannot be used, so the previous certificate stays", "cause", err)
	}
	return c.keyPair, nil
}

func (c *Certificate) reloadIfModified() error {
	modificationTimes := [2]int64{getModificationTime(c.certFile), getModificationTime(c.keyFile)}
	isRetryDue := !c.retryAt.IsZero() && !time.Now().Before(c.retryAt)
	if c.keyPair != nil && modificationTimes == c.modificationTimes && !isRetryDue {
		return nil
	}
	c.modificationTimes = modificationTimes
	keyPair, err := tls.LoadX509KeyPair(c.certFile, c.keyFile)
	if err != nil {
		c.retryAt = time.Now().Add(certificateRetryInterval)
		return err
	}
	c.keyPair, c.retryAt = &keyPair, time.Time{}
	return nil
}

// getModificationTime returns the modification time of path in Unix nanoseconds, or 0 if it is unreadable.
func getModificationTime(path string) int64 {
	info, err := os.Stat(path)
	if err != nil {
		return 0
	}
	return info.ModTime().UnixNano()
}
