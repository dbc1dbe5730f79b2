package brokertest

import (
	"net/http"
	"net/url"

	"github.com/MicahParks/keyfunc/v3"
	"github.com/golang-jwt/jwt/v5"
	"github.com/stretchr/testify/require"

	brokerv1 "example.com/broker/gen/broker/v1"
)

// Introspection is the response of the token introspection endpoint.
type Introspection struct {
	Active      bool   `json:"active"`
	Sub         string `json:"sub"`
	Scope       string `json:"scope"`
	AccessLevel int    `json:"access_level"`
}

// IntrospectAs posts token to the introspection endpoint as the service serviceName.
func (b *Broker) IntrospectAs(serviceName, token string) Response {
	b.T.Helper()
	return b.SendRequest(http.MethodPost, "/oauth/introspect", "token="+url.QueryEscape(token),
		"Authorization", "Bearer "+b.GetToken(serviceName), "Content-Type", formContentType)
}

// Introspect introspects token as gateway-service.
func (b *Broker) Introspect(token string) Introspection {
	b.T.Helper()
	response := b.IntrospectAs("gateway-service", token)
	require.Equal(b.T, http.StatusOK, response.StatusCode, response.Body)
	return DecodeJSON[Introspection](b.T, response.Body)
}

// AuthorizeToken asks, as gateway-service, whether the session token has at least minimumLevel in project.
func (b *Broker) AuthorizeToken(token, project string, minimumLevel int32) (*brokerv1.AuthorizeResponse, error) {
	request := &brokerv1.AuthorizeRequest{Token: token, Project: project, MinimumAccessLevel: minimumLevel}
	return b.NewClientAs("gateway-service").Identity.Authorize(b.Context(), request)
}

// VerifyJWT verifies token as an external service would, with OpenID discovery and the published keys, and decodes it
// into claims. It checks the issuer and the expiry in addition to options.
func (b *Broker) VerifyJWT(token string, claims jwt.Claims, options ...jwt.ParserOption) *jwt.Token {
	b.T.Helper()
	type discoveryDocument struct {
		Issuer  string `json:"issuer"`
		JWKSURI string `json:"jwks_uri"`
	}
	response := b.SendRequest(http.MethodGet, "/.well-known/openid-configuration", "")
	discovery := DecodeJSON[discoveryDocument](b.T, response.Body)
	keys, err := keyfunc.NewDefaultCtx(b.Context(), []string{discovery.JWKSURI})
	require.NoError(b.T, err)
	options = append(options, jwt.WithIssuer(discovery.Issuer), jwt.WithExpirationRequired())
	parsed, err := jwt.ParseWithClaims(token, claims, keys.Keyfunc, options...)
	require.NoError(b.T, err)
	return parsed
}
