package gitlab

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/MicahParks/keyfunc/v3"
	"github.com/golang-jwt/jwt/v5"

	"example.com/broker/internal/platform/text"
)

// maxIssuerLength is the number of characters of an unknown issuer that an error quotes.
const maxIssuerLength = 200

// issuer is GitLab as the issuer of OpenID Connect ID tokens.
type issuer struct {
	// url is the public URL of the instance, which can differ from Client.URL.
	url  string
	keys keyfunc.Keyfunc
}

// IssuerMismatchError reports an ID token that GitLab signed, and that is valid except for its claim "iss".
type IssuerMismatchError struct {
	Actual string
}

func (e *IssuerMismatchError) Error() string { return fmt.Sprintf("unknown issuer %q", e.Actual) }

// verifyToken checks the signature, audience, time claims and issuer of token, and decodes its payload into claims. The
// issuer must be i.url, or otherIssuerURL if that is not empty.
func (i *issuer) verifyToken(token, audience, otherIssuerURL string, claims jwt.Claims) error {
	_, err := jwt.ParseWithClaims(token, claims, i.keys.Keyfunc,
		jwt.WithValidMethods([]string{jwt.SigningMethodRS256.Alg()}),
		jwt.WithAudience(audience),
		jwt.WithExpirationRequired(),
		jwt.WithLeeway(MaxClockSkew),
	)
	if err != nil {
		return err
	}
	actual, _ := claims.GetIssuer() // jwt.RegisteredClaims returns no error.
	if actual == i.url || (otherIssuerURL != "" && strings.TrimRight(actual, "/") == otherIssuerURL) {
		return nil
	}
	return &IssuerMismatchError{Actual: text.SanitizeLine(actual, maxIssuerLength)}
}

// issuerCache caches the issuer URL and the signing keys of one instance.
type issuerCache struct {
	client    *Client
	responses responseCache[struct{}, *issuer]
}

func newIssuerCache(client *Client, maxAge time.Duration) issuerCache {
	return issuerCache{client: client, responses: newResponseCache[struct{}, *issuer](maxAge)}
}

func (c issuerCache) getIssuer(ctx context.Context) (*issuer, error) {
	return c.responses.getOrLoad(ctx, struct{}{}, c.client.fetchIssuer)
}

type discoveryResponse struct {
	Issuer string `json:"issuer"`
}

func (r discoveryResponse) hasRequiredFields() bool { return r.Issuer != "" }

type jwksResponse struct {
	Keys []json.RawMessage `json:"keys"`
}

func (r jwksResponse) hasRequiredFields() bool { return len(r.Keys) > 0 }

func newDiscoveryRequest() Request {
	return Request{Kind: "discovery", Path: "/.well-known/openid-configuration"}
}

// fetchIssuer reads the discovery document and the JWKS of the instance.
func (c *Client) fetchIssuer(ctx context.Context) (*issuer, error) {
	discovery, err := c.fetchJSON[discoveryResponse](ctx, newDiscoveryRequest())
	if err != nil {
		return nil, err
	}
	jwks, err := c.fetchJSON[jwksResponse](ctx, Request{Kind: "keys", Path: "/oauth/discovery/keys"})
	if err != nil {
		return nil, err
	}
	encodedJWKS, _ := json.Marshal(jwks) // It cannot fail, because jwks was decoded from JSON.
	keys, err := keyfunc.NewJWKSetJSON(encodedJWKS)
	if err != nil {
		return nil, NewUnavailableError(fmt.Errorf("parse GitLab's JWKS: %w", err))
	}
	return &issuer{url: discovery.Issuer, keys: keys}, nil
}
