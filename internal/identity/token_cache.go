package identity

import (
	"context"
	"time"

	"example.com/broker/internal/access"
	brokererrors "example.com/broker/internal/errors"
	"example.com/broker/internal/platform/cache"
)

const (
	maxCachedTokens = 5_000
	tokenCacheTTL   = time.Minute
)

func newTokenCache() cache.Cache[tokenHash, *apiTokenState] {
	return cache.New[tokenHash](cache.Options[*apiTokenState]{
		MaxEntries: maxCachedTokens,
		GetTTL:     func(*apiTokenState) time.Duration { return tokenCacheTTL },
	})
}

// AuthenticateCached is Authenticate without a database round trip if token was authenticated here within
// tokenCacheTTL. Only StartSession may use it.
//
// The result may be stale, which IsCached indicates: the token may be revoked, and the directory may have changed. The
// INSERT of the session verifies both. Before a cached caller receives any other response, call Reauthenticate.
func (a *Authenticator) AuthenticateCached(ctx context.Context, token string, source access.Source) (*Caller, error) {
	hash := hashToken(token)
	if state, found := a.tokenCache.Get(hash); found {
		caller, err := a.newCachedCaller(ctx, token, source, state)
		if !brokererrors.IsDenial(err) { // a denial may be stale, so it falls through to the database
			return caller, err
		}
	}
	caller, err := a.Authenticate(ctx, token, source)
	switch {
	case err != nil:
		return nil, err
	case caller.apiToken != nil:
		a.tokenCache.Set(hash, new(*caller.apiToken)) // a copy, so that the other rows of its batch can be freed
	case caller.User != nil:
		a.tokenCache.Set(hash, nil)
	}
	return caller, nil
}

// newCachedCaller resolves token in the cached directory. state is nil for a GitLab token.
func (a *Authenticator) newCachedCaller(
	ctx context.Context, token string, source access.Source, state *apiTokenState,
) (*Caller, error) {
	caller := &Caller{
		Source: source, View: a.config.Directory.GetCached(), token: token, isCached: true,
	}
	var err error
	if state != nil {
		err = caller.resolveTokenOwner(ctx, state)
	} else {
		err = a.authenticateGitLabToken(ctx, caller)
	}
	if err != nil {
		return nil, err
	}
	return caller, nil
}

// IsCached reports whether c came from the token cache, so that the database has not confirmed it.
func (c *Caller) IsCached() bool { return c.isCached }

// GetCachedTokenHash returns the hash of the API token that the database must confirm. It is nil if c is not cached, or
// if its token is GitLab's.
func (c *Caller) GetCachedTokenHash() []byte {
	if !c.isCached || c.apiToken == nil {
		return nil
	}
	return c.apiToken.Hash
}
