package orbit

import (
	"encoding/base64"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"example.com/broker/internal/access"
)

const (
	minSecretBytes = 32
	tokenLifetime  = 5 * time.Minute
)

// Subject is the user for whom a command is executed.
type Subject struct {
	UserID   int64
	Username string
	// FromSession is set if the caller presented a session token. Orbit does not meter such queries, so the value must
	// never be taken from the request.
	FromSession bool
	// SessionID is zero outside a session.
	SessionID int64
	// Paths are the groups that a query searches. They may overlap, and their number is not limited.
	Paths []TraversalPath
}

// brokerSubject is the subject of the RPCs that are made for no user. Orbit requires a user in every token.
var brokerSubject = Subject{Username: "duo-session-broker"}

// tokenClaims is the payload of the JWT that authenticates an RPC.
type tokenClaims struct {
	jwt.RegisteredClaims
	// Audience shadows the embedded field, which is encoded as an array. Orbit accepts only a string.
	Audience       string      `json:"aud"`
	UserID         int64       `json:"user_id"`
	Username       string      `json:"username"`
	SourceType     string      `json:"source_type"`
	OrganizationID int64       `json:"organization_id"`
	Paths          []pathClaim `json:"group_traversal_ids,omitempty"` // Orbit rejects null
	MinAccessLevel int32       `json:"min_access_level"`
	SessionID      string      `json:"session_id,omitempty"`
	Realm          string      `json:"realm"`
	InstanceID     string      `json:"instance_id,omitempty"`
}

// deriveSigningKey returns the HMAC key for secret as Orbit derives it: the decoded bytes if secret is base64, and
// otherwise the bytes of secret itself.
func deriveSigningKey(secret string) ([]byte, error) {
	secret = strings.TrimSpace(secret)
	if len(secret) < minSecretBytes {
		return nil, fmt.Errorf(
			"the Orbit secret has %d bytes and needs at least %d; use the secret in Orbit's configuration",
			len(secret),
			minSecretBytes,
		)
	}
	decoded, err := base64.StdEncoding.Strict().DecodeString(secret)
	// Go's decoder skips line breaks, which standard base64 does not allow.
	isBase64 := err == nil && !strings.ContainsAny(secret, "\r\n")
	if isBase64 {
		return decoded, nil
	}
	return []byte(secret), nil
}

// signToken returns a JWT for subject that is valid for tokenLifetime.
func (c *Client) signToken(subject Subject) (string, error) {
	now := time.Now()
	pathClaims, _ := buildPathClaims(c.config.OrganizationID, subject.Paths)
	claims := tokenClaims{
		Issuer:         "gitlab",
		Subject:        "user:" + strconv.FormatInt(subject.UserID, 10),
		IssuedAt:       jwt.NewNumericDate(now),
		ExpiresAt:      jwt.NewNumericDate(now.Add(tokenLifetime)),
		Audience:       "gitlab-knowledge-graph",
		UserID:         subject.UserID,
		Username:       subject.Username,
		SourceType:     "mcp",
		OrganizationID: c.config.OrganizationID,
		Paths:          pathClaims,
		MinAccessLevel: int32(access.Reporter),
		Realm:          "self-managed",
		InstanceID:     c.config.InstanceID,
	}
	if subject.FromSession {
		claims.SourceType = "dws" // Duo Workflow Service
	}
	if subject.SessionID != 0 {
		claims.SessionID = strconv.FormatInt(subject.SessionID, 10)
	}
	token, err := jwt.NewWithClaims(jwt.SigningMethodHS256, claims).SignedString(c.signingKey)
	if err != nil {
		return "", fmt.Errorf("sign the Orbit token of user %d: %w", subject.UserID, err)
	}
	return token, nil
}
