package identity

import (
	"time"

	"github.com/golang-jwt/jwt/v5"

	"example.com/broker/internal/access"
)

// Claims are the claims of a session token. As in GitLab, the subject is the service account, and Scope names the user.
type Claims struct {
	registeredClaims
	// ClientID identifies the flow, as "flow:<ID>". RFC 9068 requires it, but verification does not, so that a token
	// from a replica that omits it is valid during an upgrade.
	ClientID    string       `json:"client_id,omitempty"`
	Scope       string       `json:"scope"`
	ProjectID   int64        `json:"project_id"`
	AccessLevel access.Level `json:"access_level"`

	// sessionID is parsed from Scope by verifyToken.
	sessionID int64
}

// registeredClaims implements jwt.Claims. Unlike jwt.RegisteredClaims, it encodes the audience as a string.
type registeredClaims struct {
	Issuer    string `json:"iss"`
	Audience  string `json:"aud"`
	Subject   string `json:"sub"`
	IssuedAt  int64  `json:"iat"`
	ExpiresAt int64  `json:"exp"`
	ID        string `json:"jti"`
}

func (c *registeredClaims) GetIssuer() (string, error) { return c.Issuer, nil }

func (c *registeredClaims) GetSubject() (string, error) { return c.Subject, nil }

func (c *registeredClaims) GetAudience() (jwt.ClaimStrings, error) {
	return jwt.ClaimStrings{c.Audience}, nil
}

func (c *registeredClaims) GetNotBefore() (*jwt.NumericDate, error) {
	return nil, nil //nolint:nilnil // jwt.Claims defines this as an absent claim
}

func (c *registeredClaims) GetIssuedAt() (*jwt.NumericDate, error) {
	return jwt.NewNumericDate(time.Unix(c.IssuedAt, 0)), nil
}

func (c *registeredClaims) GetExpirationTime() (*jwt.NumericDate, error) {
	return jwt.NewNumericDate(time.Unix(c.ExpiresAt, 0)), nil
}
