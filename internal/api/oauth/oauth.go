// Package oauth serves the standard endpoints with which other services verify a session token: discovery, the JWKS, and
// token introspection.
package oauth

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"example.com/broker/internal/api/middleware"
	brokererrors "example.com/broker/internal/errors"
	"example.com/broker/internal/identity"
)

const (
	jwksPath          = "/.well-known/jwks.json"
	introspectionPath = "/oauth/introspect"
	maxFormBytes      = 16 << 10
)

// Config holds the dependencies of the endpoints.
type Config struct {
	PublicURL     string
	Keys          *identity.KeyManager
	Authenticator *identity.Authenticator
}

// ListRoutes returns the routes of the endpoints.
func ListRoutes(config Config) []middleware.Route {
	return []middleware.Route{
		{Pattern: "GET /.well-known/openid-configuration", Handler: config.serveDiscovery},
		{Pattern: "GET " + jwksPath, Handler: config.serveJWKS},
		{
			Pattern:      "POST " + introspectionPath,
			Body:         middleware.BodyPolicy{MaxBytes: maxFormBytes},
			Authenticate: config.authenticateClient,
			Handler:      config.serveIntrospection,
			WriteRefusal: writeIntrospectionRefusal,
		},
	}
}

type discoveryDocument struct {
	Issuer                string `json:"issuer"`
	JWKSURI               string `json:"jwks_uri"`
	IntrospectionEndpoint string `json:"introspection_endpoint"`
	// IntrospectionAuthMethods can include the types of access tokens, according to RFC 8414.
	IntrospectionAuthMethods []string `json:"introspection_endpoint_auth_methods_supported"`
	// SigningAlgorithms is the field from which OpenID Connect libraries read the algorithms.
	SigningAlgorithms []string `json:"id_token_signing_alg_values_supported"`
}

func (c Config) serveDiscovery(w http.ResponseWriter, _ *http.Request, _ *identity.Caller) error {
	middleware.WriteJSON(w, http.StatusOK, discoveryDocument{
		Issuer:                   c.PublicURL,
		JWKSURI:                  c.PublicURL + jwksPath,
		IntrospectionEndpoint:    c.PublicURL + introspectionPath,
		IntrospectionAuthMethods: []string{"client_secret_basic", "Bearer"},
		SigningAlgorithms:        []string{"ES256", "RS256"},
	})
	return nil
}

func (c Config) serveJWKS(w http.ResponseWriter, r *http.Request, _ *identity.Caller) error {
	jwks, err := c.Keys.GetJWKS(r.Context())
	if err != nil {
		return err
	}
	w.Header().Set("Cache-Control", fmt.Sprintf("public, max-age=%.0f", identity.JWKSMaxAge.Seconds()))
	middleware.WriteJSON(w, http.StatusOK, json.RawMessage(jwks))
	return nil
}

// introspectionResponse is the response of RFC 7662. For an inactive token, it contains only Active.
type introspectionResponse struct {
	Active    bool   `json:"active"`
	TokenType string `json:"token_type,omitempty"`
	*identity.Claims
}

func (c Config) serveIntrospection(w http.ResponseWriter, r *http.Request, caller *identity.Caller) error {
	if err := r.ParseForm(); err != nil {
		rule := fmt.Sprintf("must be a URL-encoded form of at most %d bytes", maxFormBytes)
		return brokererrors.NewInvalidField("body", rule)
	}
	var response introspectionResponse
	verified, err := c.Authenticator.IntrospectToken(r.Context(), caller, r.PostForm.Get("token"))
	if err == nil {
		response = introspectionResponse{Active: true, TokenType: "Bearer", Claims: &verified.Claims}
	} else if !errors.Is(err, identity.ErrTokenInactive) {
		return err
	}
	w.Header().Set("Cache-Control", "no-store")
	middleware.WriteJSON(w, http.StatusOK, response)
	return nil
}
