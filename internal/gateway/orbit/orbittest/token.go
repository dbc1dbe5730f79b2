package orbittest

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
)

const (
	minSecretBytes = 32
	maxClockSkew   = time.Minute
)

// requiredClaims must be present and not null.
var requiredClaims = []string{"iss", "aud", "sub", "iat", "exp", "user_id", "username", "source_type"}

// Claims is the payload of a token. Its types are as strict as Orbit's, so an array in "aud" fails to decode.
type Claims struct {
	Issuer         string      `json:"iss"`
	Audience       string      `json:"aud"`
	Subject        string      `json:"sub"`
	IssuedAt       int64       `json:"iat"`
	ExpiresAt      int64       `json:"exp"`
	UserID         int64       `json:"user_id"`
	Username       string      `json:"username"`
	SourceType     string      `json:"source_type"`
	OrganizationID int64       `json:"organization_id"`
	Admin          bool        `json:"admin"`
	Paths          []GroupPath `json:"group_traversal_ids"`
	MinAccessLevel int32       `json:"min_access_level"`
	SessionID      string      `json:"session_id"`
	Realm          string      `json:"realm"`
	InstanceID     string      `json:"instance_id"`
}

// GroupPath is a traversal path, such as "1/22/", with the user's access levels in that group.
type GroupPath struct {
	Path   string  `json:"path"`
	Levels []int32 `json:"access_levels"`
}

// deriveSigningKey returns the decoded bytes of secret if it is canonical base64, and otherwise secret itself.
func deriveSigningKey(secret string) ([]byte, error) {
	secret = strings.TrimSpace(secret)
	if len(secret) < minSecretBytes {
		return nil, fmt.Errorf("the secret has %d bytes, expected at least %d", len(secret), minSecretBytes)
	}
	decoded, _ := base64.StdEncoding.DecodeString(secret) // invalid input fails the comparison below
	isCanonicalBase64 := base64.StdEncoding.EncodeToString(decoded) == secret
	if isCanonicalBase64 {
		return decoded, nil
	}
	return []byte(secret), nil
}

// authenticateRPC returns the claims of the token in the metadata of ctx, or the status Unauthenticated.
func (o *Orbit) authenticateRPC(ctx context.Context) (Claims, error) {
	claims, err := o.verifyToken(strings.Join(metadata.ValueFromIncomingContext(ctx, "authorization"), ","))
	if err != nil {
		return Claims{}, status.Error(codes.Unauthenticated, err.Error())
	}
	return claims, nil
}

// verifyToken checks the signature and the claims of the bearer token in the header value authorization.
func (o *Orbit) verifyToken(authorization string) (Claims, error) {
	token, isBearer := strings.CutPrefix(authorization, "Bearer ")
	segments := strings.Split(token, ".")
	if !isBearer || len(segments) != 3 {
		return Claims{}, errors.New("the authorization header has no bearer JWT")
	}
	encodedHeader, encodedPayload, signature := segments[0], segments[1], segments[2]
	mac := hmac.New(sha256.New, o.signingKey)
	mac.Write([]byte(encodedHeader + "." + encodedPayload))
	if signature != base64.RawURLEncoding.EncodeToString(mac.Sum(nil)) {
		return Claims{}, errors.New("the signature is invalid")
	}
	var header struct {
		Algorithm string `json:"alg"`
	}
	if err := decodeSegment(encodedHeader, &header); err != nil {
		return Claims{}, err
	}
	if header.Algorithm != "HS256" {
		return Claims{}, fmt.Errorf("alg is %q, expected HS256", header.Algorithm)
	}
	return parseClaims(encodedPayload)
}

// parseClaims decodes and validates the JWT segment encodedPayload.
func parseClaims(encodedPayload string) (Claims, error) {
	var claims Claims
	var rawClaims map[string]json.RawMessage
	if err := errors.Join(decodeSegment(encodedPayload, &claims), decodeSegment(encodedPayload, &rawClaims)); err != nil {
		return Claims{}, err
	}
	for _, name := range requiredClaims {
		if rawClaims[name] == nil || string(rawClaims[name]) == "null" {
			return Claims{}, fmt.Errorf("the claim %s is missing or null", name)
		}
	}
	switch {
	case claims.Issuer != "gitlab" || claims.Audience != "gitlab-knowledge-graph":
		return Claims{}, fmt.Errorf("iss %q or aud %q is not accepted", claims.Issuer, claims.Audience)
	case time.Since(time.Unix(claims.ExpiresAt, 0)) > maxClockSkew:
		return Claims{}, errors.New("the token has expired")
	case string(rawClaims["group_traversal_ids"]) == "null":
		return Claims{}, errors.New("the claim group_traversal_ids is null")
	}
	return claims, nil
}

// decodeSegment decodes the base64url-encoded JSON in segment into target.
func decodeSegment(segment string, target any) error {
	decoded, err := base64.RawURLEncoding.DecodeString(segment)
	if err != nil {
		return err
	}
	return json.Unmarshal(decoded, target)
}
