package console

import (
	"net/http"
	"time"

	"example.com/broker/internal/identity"
)

// encryptedCookie reads and writes a cookie whose value is an encrypted T.
type encryptedCookie[T any] struct {
	name     string
	isSecure bool
	codec    identity.EncryptedCodec[T]
}

// newEncryptedCookie returns a cookie that expires after lifetime. If config.PublicURL uses HTTPS, the cookie is
// Secure, and name gets the prefix __Host-, which prevents other subdomains from setting it.
func newEncryptedCookie[T any](config Config, name string, lifetime time.Duration) encryptedCookie[T] {
	cookie := encryptedCookie[T]{
		name:     name,
		isSecure: config.PublicURL.Scheme == "https",
		codec:    identity.EncryptedCodec[T]{Secret: config.Secret, Purpose: name, Lifetime: lifetime},
	}
	if cookie.isSecure {
		cookie.name = "__Host-" + name
	}
	return cookie
}

// readValue returns the value that r sent. ok is false if the cookie is absent, invalid or expired.
func (c encryptedCookie[T]) readValue(r *http.Request) (value T, ok bool) {
	cookie, err := r.Cookie(c.name)
	if err != nil {
		return value, false
	}
	return c.codec.Decode(cookie.Value)
}

// writeValue adds a header to w that sets the cookie to value.
func (c encryptedCookie[T]) writeValue(w http.ResponseWriter, value T) error {
	encoded, err := c.codec.Encode(value)
	if err != nil {
		return err
	}
	c.addHeader(w, encoded, int(c.codec.Lifetime.Seconds()))
	return nil
}

// deleteValue adds a header to w that deletes the cookie.
func (c encryptedCookie[T]) deleteValue(w http.ResponseWriter) { c.addHeader(w, "", -1) }

func (c encryptedCookie[T]) addHeader(w http.ResponseWriter, encodedValue string, maxAgeSeconds int) {
	http.SetCookie(w, &http.Cookie{
		Name:     c.name,
		Value:    encodedValue,
		Path:     "/",
		MaxAge:   maxAgeSeconds,
		HttpOnly: true,
		Secure:   c.isSecure,
		// Strict would omit the cookie when a user follows a link from another site, or returns from GitLab.
		SameSite: http.SameSiteLaxMode,
	})
}
