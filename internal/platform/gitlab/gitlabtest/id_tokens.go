package gitlabtest

import (
	"cmp"
	"crypto/rand"
	"crypto/rsa"
	"encoding/base64"
	"math/big"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"
)

type signingKey struct {
	id         string
	privateKey *rsa.PrivateKey
}

// signingKeys are published in one JWKS, so that a verifier must select the key by its "kid".
type signingKeys struct{ signIn, ci signingKey }

func generateSigningKeys() signingKeys {
	generateKey := func() signingKey {
		return signingKey{id: generateHex(16), privateKey: mustSucceed(rsa.GenerateKey(rand.Reader, 2048))}
	}
	return signingKeys{signIn: generateKey(), ci: generateKey()}
}

// signClaims returns an RS256 JWT. If editClaims is not nil, it modifies claims first.
func (k signingKey) signClaims(claims jwt.MapClaims, editClaims func(jwt.MapClaims)) string {
	if editClaims != nil {
		editClaims(claims)
	}
	idToken := jwt.NewWithClaims(jwt.SigningMethodRS256, claims)
	idToken.Header["kid"] = k.id
	return mustSucceed(idToken.SignedString(k.privateKey))
}

// SetCIIssuer sets ci_id_tokens.issuer_url, the issuer of the ID tokens of CI jobs. As in GitLab, it changes neither
// the discovery document nor the ID tokens of sign-ins.
func (g *GitLab) SetCIIssuer(issuerURL string) {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	g.ciIssuer = issuerURL
}

// SignIDToken adds a job to pipelineID, and returns the job's RS256 ID token for audience, which is valid for one hour.
// If editClaims is not nil, it modifies the claims before they are signed.
func (g *GitLab) SignIDToken(pipelineID int64, audience string, editClaims func(claims jwt.MapClaims)) string {
	return g.getSigningKeys().ci.signClaims(g.addJob(pipelineID, audience), editClaims)
}

// addJob adds a job to pipelineID, and returns the claims of its ID token for audience.
func (g *GitLab) addJob(pipelineID int64, audience string) jwt.MapClaims {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	pipeline := mustFind(g.pipelines, "pipeline", pipelineID)
	p := g.mustFindProject(pipeline.ProjectID)
	jobID := g.generateID()
	pipeline.jobIDs = append(pipeline.jobIDs, jobID)
	issuedAt := g.readClock()
	return jwt.MapClaims{
		"iss": cmp.Or(g.ciIssuer, g.URL),
		"aud": audience,
		"sub": "project_path:" + p.Path + ":ref_type:branch:ref:" + pipeline.Ref,
		"jti": generateHex(16),
		"iat": issuedAt.Unix(),
		"nbf": issuedAt.Add(-5 * time.Second).Unix(),
		"exp": issuedAt.Add(time.Hour).Unix(),

		"namespace_id":       formatInt(p.parent.ID),
		"namespace_path":     p.parent.Path,
		"project_id":         formatInt(p.ID),
		"project_path":       p.Path,
		"job_project_id":     formatInt(p.ID),
		"user_id":            formatInt(pipeline.UserID),
		"user_login":         g.users[pipeline.UserID].Username,
		"pipeline_id":        formatInt(pipeline.ID),
		"pipeline_source":    pipeline.Source,
		"job_id":             formatInt(jobID),
		"ref":                pipeline.Ref,
		"ref_type":           "branch",
		"ref_path":           "refs/heads/" + pipeline.Ref,
		"ref_protected":      strconv.FormatBool(p.isProtected(pipeline.Ref)),
		"sha":                pipeline.sha,
		"runner_id":          1,
		"runner_environment": "self-hosted",
		"ci_config_ref_uri":  strings.TrimPrefix(g.getWebURL(p), "http://") + "//.gitlab-ci.yml@refs/heads/" + pipeline.Ref,
		"ci_config_sha":      pipeline.sha,
	}
}

type discoveryJSON struct {
	Issuer                string   `json:"issuer"`
	JWKSURI               string   `json:"jwks_uri"`
	AuthorizationEndpoint string   `json:"authorization_endpoint"`
	TokenEndpoint         string   `json:"token_endpoint"`
	UserInfoEndpoint      string   `json:"userinfo_endpoint"`
	ResponseTypes         []string `json:"response_types_supported"`
	SigningAlgorithms     []string `json:"id_token_signing_alg_values_supported"`
}

// getDiscoveryDocument lists the same endpoints as GitLab, although the fake does not serve /oauth/userinfo.
func (g *GitLab) getDiscoveryDocument(*apiRequest) *response {
	return newOKResponse(discoveryJSON{
		Issuer:                g.URL,
		JWKSURI:               g.URL + "/oauth/discovery/keys",
		AuthorizationEndpoint: g.URL + "/oauth/authorize",
		TokenEndpoint:         g.URL + "/oauth/token",
		UserInfoEndpoint:      g.URL + "/oauth/userinfo",
		ResponseTypes:         []string{"code"},
		SigningAlgorithms:     []string{"RS256"},
	})
}

type jwkJSON struct {
	Type      string `json:"kty"`
	ID        string `json:"kid"`
	Use       string `json:"use"`
	Algorithm string `json:"alg"`
	Modulus   string `json:"n"`
	Exponent  string `json:"e"`
}

func (k signingKey) toJSON() jwkJSON {
	return jwkJSON{
		Type: "RSA", ID: k.id, Use: "sig", Algorithm: "RS256",
		Modulus:  base64.RawURLEncoding.EncodeToString(k.privateKey.N.Bytes()),
		Exponent: base64.RawURLEncoding.EncodeToString(big.NewInt(int64(k.privateKey.E)).Bytes()),
	}
}

// serveJWKS returns the public signing keys. It does not hold the mutex, because generating the keys is slow.
func (g *GitLab) serveJWKS(w http.ResponseWriter, _ *http.Request) {
	keys := g.getSigningKeys()
	jwks := map[string][]jwkJSON{"keys": {keys.signIn.toJSON(), keys.ci.toJSON()}}
	newOKResponse(jwks).setHeader("Cache-Control", "max-age=86400, public").writeTo(w)
}
