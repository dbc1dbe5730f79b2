package identity

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"strings"
	"time"

	"example.com/broker/internal/access"
	"example.com/broker/internal/directory"
	brokererrors "example.com/broker/internal/errors"
	"example.com/broker/internal/platform/cache"
	"example.com/broker/internal/platform/gitlab"
	"example.com/broker/internal/platform/postgres"
	"example.com/broker/internal/platform/postgres/store"
)

// jwtPrefix is the base64 encoding of `{"`, with which every JWT begins.
const jwtPrefix = "eyJ"

// tokenHash is the SHA-256 hash of a token.
type tokenHash = [sha256.Size]byte

func hashToken(token string) tokenHash { return sha256.Sum256([]byte(token)) }

// apiTokenState is the stored state of an API token, and the revision at which it was read.
type apiTokenState = store.ListTokensByHashRow

// bootstrapAdmin is the caller that presents BROKER_ADMIN_TOKEN. Its name is invalid in a setup file.
var bootstrapAdmin = &access.Service{Name: "(admin)", Permissions: []access.Permission{access.PermissionAdmin}}

// AuthenticatorConfig holds the dependencies of an Authenticator.
type AuthenticatorConfig struct {
	DB        *postgres.DB
	Directory *directory.Cache
	Issuer    *Issuer
	// AdminToken authenticates the bootstrap admin. It may be empty.
	AdminToken string
	// GitLab, if set, verifies users' GitLab tokens. OAuthAppIDs lists the applications whose tokens are accepted.
	GitLab      *gitlab.CachingClient
	OAuthAppIDs []string
	// RunnerProject, if set, verifies the ID tokens of CI jobs.
	RunnerProject *gitlab.RunnerClient
}

// Authenticator maps tokens to callers. It batches the database lookups of concurrent requests.
type Authenticator struct {
	config         AuthenticatorConfig
	adminTokenHash tokenHash
	tokenLookups   *postgres.Batcher[tokenHash, *apiTokenState]
	runLookups     *postgres.Batcher[int64, *runState]
	// tokenCache holds the tokens that recently started a session. The value is nil for a GitLab token.
	tokenCache cache.Cache[tokenHash, *apiTokenState]
}

// NewAuthenticator returns an Authenticator that is usable until ctx is done.
func NewAuthenticator(ctx context.Context, config AuthenticatorConfig) *Authenticator {
	return &Authenticator{
		config:         config,
		adminTokenHash: hashToken(config.AdminToken),
		tokenLookups:   newTokenLookups(ctx, config.DB),
		runLookups:     newRunLookups(ctx, config.DB),
		tokenCache:     newTokenCache(),
	}
}

func newTokenLookups(ctx context.Context, db *postgres.DB) *postgres.Batcher[tokenHash, *apiTokenState] {
	listTokens := func(ctx context.Context, hashes []tokenHash) ([]apiTokenState, error) {
		hashSlices := make([][]byte, len(hashes))
		for i := range hashes {
			hashSlices[i] = hashes[i][:]
		}
		return db.Read(ctx, func(ctx context.Context, queries *store.Queries) ([]apiTokenState, error) {
			return queries.ListTokensByHash(ctx, hashSlices)
		})
	}
	return postgres.NewLookupBatcher(ctx, listTokens, func(row *apiTokenState) tokenHash { return tokenHash(row.Hash) })
}

// Authenticate returns the caller that token identifies, using the current state of the database. It does not authorize
// anything: see access.Caller.Authorize.
func (a *Authenticator) Authenticate(ctx context.Context, token string, source access.Source) (*Caller, error) {
	return a.authenticateCaller(ctx, &Caller{Source: source, token: token})
}

// AuthenticateLogWriter is Authenticate for access.ActionAppendLog. It accepts a session token that has lost access, and
// one whose run ended or expired less than access.LogGracePeriod ago, and refuses that caller every other action.
func (a *Authenticator) AuthenticateLogWriter(
	ctx context.Context,
	token string,
	source access.Source,
) (*Caller, error) {
	return a.authenticateCaller(ctx, &Caller{Source: source, token: token, isLogWriter: true})
}

// authenticateCaller sets the principal and the view of caller from its token, and returns it.
func (a *Authenticator) authenticateCaller(ctx context.Context, caller *Caller) (*Caller, error) {
	token := caller.token
	if token == "" { // checked first, because AdminToken may also be empty
		return nil, brokererrors.NewMissingToken()
	}
	hash := hashToken(token)
	var err error
	switch {
	case subtle.ConstantTimeCompare(hash[:], a.adminTokenHash[:]) == 1:
		caller.Service = bootstrapAdmin
		caller.View, err = a.GetCurrentView(ctx)
	case strings.HasPrefix(token, apiTokenPrefix):
		err = a.authenticateAPIToken(ctx, caller, hash)
	case a.config.RunnerProject != nil && isIDToken(token):
		err = a.authenticateIDToken(ctx, caller)
	case isIDToken(token) && hasPipelineClaim(token):
		err = brokererrors.NewMisconfigured("--gitlab-runner-project is not set, so it cannot verify a CI job's ID token")
	case strings.HasPrefix(token, jwtPrefix):
		err = a.authenticateSessionToken(ctx, caller)
	case a.config.GitLab != nil:
		err = a.authenticateGitLabToken(ctx, caller)
	default:
		err = brokererrors.NewInvalidToken(brokererrors.TokenUnknown)
	}
	if err != nil {
		return nil, err
	}
	return caller, nil
}

// Reauthenticate authenticates the token of caller again, and returns a new Caller that is not cached.
func (a *Authenticator) Reauthenticate(ctx context.Context, caller *Caller) (*Caller, error) {
	current, err := a.Authenticate(ctx, caller.token, caller.Source)
	if err != nil && caller.isCached {
		a.tokenCache.Delete(hashToken(caller.token))
	}
	return current, err
}

// RefreshInPlace is Reauthenticate for a stream or a long poll. It overwrites *caller, because the request keeps that
// pointer until it ends, and an old Caller would keep an outdated copy of the whole directory in memory.
func (a *Authenticator) RefreshInPlace(ctx context.Context, caller *Caller) error {
	current, err := a.Reauthenticate(ctx, caller)
	if err != nil {
		return err
	}
	*caller = *current
	return nil
}

// GetCurrentView returns the directory at the current revision.
func (a *Authenticator) GetCurrentView(ctx context.Context) (*directory.View, error) {
	return a.config.Directory.GetCurrent(ctx)
}

// authenticateAPIToken sets the view and the principal of caller from the stored token with the given hash.
func (a *Authenticator) authenticateAPIToken(ctx context.Context, caller *Caller, hash tokenHash) error {
	state, err := a.tokenLookups.Submit(ctx, hash)
	if errors.Is(err, postgres.ErrNotFound) {
		return brokererrors.NewInvalidToken(brokererrors.TokenUnknown)
	}
	if err != nil {
		return err
	}
	if caller.View, err = a.config.Directory.GetAtRevision(ctx, state.Revision); err != nil {
		return err
	}
	return caller.resolveTokenOwner(ctx, state)
}

// resolveTokenOwner checks that the token in state is valid, and sets its owner in c.View as the principal of c. A
// token whose owner is no longer in the directory counts as revoked.
func (c *Caller) resolveTokenOwner(ctx context.Context, state *apiTokenState) error {
	c.apiToken = state
	newRefusal := brokererrors.NewInvalidToken
	if state.Service != "" {
		newRefusal = brokererrors.NewInvalidServiceToken
	}
	if state.Revoked {
		return newRefusal(brokererrors.TokenRevoked)
	}
	if !time.Now().Before(state.ExpiresAt) {
		return newRefusal(brokererrors.TokenExpired)
	}
	if state.Service != "" {
		c.Service = c.View.FindService(state.Service)
		if c.Service == nil {
			return newRefusal(brokererrors.TokenRevoked)
		}
		return nil
	}
	user, found, err := c.View.FindAccount(ctx, state.UserID)
	if err != nil {
		return err
	}
	if !found || user.IsServiceAccount {
		return newRefusal(brokererrors.TokenRevoked)
	}
	c.User, c.Scope = user, access.TokenScope(state.Scope)
	return nil
}
