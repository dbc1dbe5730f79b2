package identity

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"example.com/broker/internal/access"
	brokererrors "example.com/broker/internal/errors"
	"example.com/broker/internal/platform/cache"
)

const (
	sessionTokenType = "at+jwt"
	// scopeFormat is the scope of a session token. Its arguments are the owner's ID and the session's ID.
	scopeFormat = "ai_workflows mcp user:%d duo_workflow:%d"
	// maxSessionTokenBytes is several times the size of a valid token. A larger one is refused before it is hashed.
	maxSessionTokenBytes = 4096
	maxVerifiedTokens    = 20_000
)

// Lease holds the claims that the session row stores: enough to recognize the current token, and to sign it again.
type Lease struct {
	TokenID   string
	Level     access.Level
	ExpiresAt time.Time
}

// NewLease returns the lease for a new run under grant. It expires after the timeout of the flow version.
func NewLease(grant *access.Grant) Lease {
	expiresAt := time.Now().Add(grant.GetVersion().Timeout).Truncate(time.Second)
	return Lease{TokenID: rand.Text(), Level: grant.GetLevel(), ExpiresAt: expiresAt}
}

// IsExpired reports whether ExpiresAt has passed.
func (l Lease) IsExpired() bool { return !time.Now().Before(l.ExpiresAt) }

// Credentials are the session token of a run and the identities for its git commits.
type Credentials struct {
	Token     string
	ExpiresAt time.Time
	// Author is the service account, and Committer is the session's owner.
	Author, Committer *access.Account
}

// Issuer signs session tokens and verifies their signatures.
type Issuer struct {
	publicURL string
	keys      *KeyManager
	parser    *jwt.Parser
	// verifiedClaims caches the result of signature verification, which cannot change. Whether a token is still
	// authorized is never cached.
	verifiedClaims cache.Cache[tokenHash, *Claims]
}

// NewIssuer returns an Issuer that uses publicURL as the issuer and the audience of its tokens.
func NewIssuer(publicURL string, keys *KeyManager) *Issuer {
	return &Issuer{
		publicURL: publicURL,
		keys:      keys,
		parser: jwt.NewParser(jwt.WithValidMethods([]string{jwt.SigningMethodES256.Alg()}), jwt.WithStrictDecoding(),
			jwt.WithExpirationRequired(), jwt.WithIssuer(publicURL), jwt.WithAudience(publicURL),
			jwt.WithLeeway(access.LogGracePeriod)), // verifyToken applies the exact expiry
		verifiedClaims: cache.New[tokenHash](cache.Options[*Claims]{MaxEntries: maxVerifiedTokens}),
	}
}

// Signer signs tokens with the keys of one revision. It performs no I/O.
type Signer struct {
	publicURL string
	keySet    *keySet
}

// GetSigner returns the Signer for revision, which the caller must have just read. Call it before writing a run to the
// database, so that no I/O can fail between the commit and the response.
func (i *Issuer) GetSigner(ctx context.Context, revision int64) (Signer, error) {
	keys, err := i.keys.cache.GetAtRevision(ctx, revision)
	return Signer{publicURL: i.publicURL, keySet: keys}, err
}

// IssueCredentials signs the token of the run of sessionID that holds lease.
func (s Signer) IssueCredentials(grant *access.Grant, sessionID int64, lease Lease) (*Credentials, error) {
	now := time.Now()
	leaseStart := lease.ExpiresAt.Add(-grant.GetVersion().Timeout)
	token := jwt.NewWithClaims(es256, &Claims{
		Issuer:      s.publicURL,
		Audience:    s.publicURL,
		Subject:     strconv.FormatInt(grant.GetServiceAccount().ID, 10),
		ID:          lease.TokenID,
		IssuedAt:    min(now.Unix(), leaseStart.Unix()),
		ExpiresAt:   lease.ExpiresAt.Unix(),
		ClientID:    "flow:" + strconv.FormatInt(grant.GetFlow().ID, 10),
		Scope:       fmt.Sprintf(scopeFormat, grant.GetOwner().ID, sessionID),
		ProjectID:   grant.GetProject().ID,
		AccessLevel: min(grant.GetLevel(), lease.Level),
	})
	key := s.keySet.selectSessionKey(now)
	token.Header["typ"], token.Header["kid"] = sessionTokenType, key.id
	signedToken, err := token.SignedString(key.sessionKey)
	if err != nil {
		return nil, fmt.Errorf("sign the token of session %d: %w", sessionID, err)
	}
	return &Credentials{
		Token: signedToken, ExpiresAt: lease.ExpiresAt, Author: grant.GetServiceAccount(), Committer: grant.GetOwner(),
	}, nil
}

// verifyToken returns the claims of token if this broker signed it, and it has not been expired for gracePeriod, which
// is at most access.LogGracePeriod. The claims are shared, so the caller must not modify them.
func (i *Issuer) verifyToken(ctx context.Context, token string, gracePeriod time.Duration) (*Claims, error) {
	if len(token) > maxSessionTokenBytes {
		return nil, brokererrors.NewInvalidToken(brokererrors.TokenInvalidSignature)
	}
	hash := hashToken(token)
	claims, found := i.verifiedClaims.Get(hash)
	if !found {
		var err error
		if claims, err = i.parseToken(ctx, token); err != nil {
			return nil, err
		}
		i.verifiedClaims.Set(hash, claims)
	}
	if time.Now().Add(-gracePeriod).Unix() >= claims.ExpiresAt {
		return nil, brokererrors.NewExpiredSessionToken()
	}
	return claims, nil
}

// parseToken verifies the signature and the registered claims of token, and extracts the session ID from its scope.
func (i *Issuer) parseToken(ctx context.Context, token string) (*Claims, error) {
	claims := &Claims{}
	var keyLookupErr error
	_, err := i.parser.ParseWithClaims(token, claims, func(parsed *jwt.Token) (any, error) {
		keyID, _ := parsed.Header["kid"].(string)
		publicKey, found, err := i.keys.findPublicKey(ctx, keyID)
		keyLookupErr = err
		if !found || parsed.Header["typ"] != sessionTokenType {
			return nil, jwt.ErrTokenUnverifiable
		}
		return publicKey, nil
	})
	switch {
	case keyLookupErr != nil:
		return nil, keyLookupErr
	case errors.Is(err, jwt.ErrTokenExpired):
		return nil, brokererrors.NewExpiredSessionToken()
	case err != nil:
		return nil, brokererrors.NewInvalidToken(brokererrors.TokenInvalidSignature)
	}
	var ownerID int64
	if _, err := fmt.Sscanf(claims.Scope, scopeFormat, &ownerID, &claims.sessionID); err != nil {
		return nil, brokererrors.NewInvalidToken(brokererrors.TokenInvalidSignature)
	}
	return claims, nil
}
