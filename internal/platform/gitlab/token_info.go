package gitlab

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"regexp"
	"strings"
	"time"

	"example.com/broker/internal/platform/limit"
)

// The limits on lookups of tokens that GitLab has never reported as active.
const (
	unknownTokensPerSecond           = 5
	unknownTokenBurst                = 100
	maxConcurrentUnknownTokens       = 32
	unknownTokensPerAddressPerMinute = 60
)

// unknownTokenLookupKind names those lookups in a refusal.
const unknownTokenLookupKind = "failed token"

// missingOAuthApp is the TokenInfo.OAuthApp of an OAuth token without an application. It prevents such a token from
// being treated as a personal access token.
const missingOAuthApp = "(none)"

// tokenPattern matches the values that can be a token. No other value is sent to GitLab.
var tokenPattern = regexp.MustCompile(`^[[:graph:]]{8,512}$`)

var errTooManyUnknownTokens = errors.New("the rate limit on lookups of unknown tokens is exceeded")

// TokenStatus tells whether GitLab accepts a token.
type TokenStatus int

const (
	// TokenUnknown is the status of a token that does not exist, has expired or is revoked.
	TokenUnknown TokenStatus = iota
	// TokenActive is the status of a token that GitLab accepts.
	TokenActive
	// TokenUserBlocked is the status of a token whose user is blocked, locked or otherwise disabled.
	TokenUserBlocked
	// TokenScopeInsufficient is the status of a token whose scopes do not allow it to read its own metadata.
	TokenScopeInsufficient
)

// TokenInfo is GitLab's metadata of a token. It does not include the permissions of the token's owner. The fields after
// Message are set only if Status is TokenActive.
type TokenInfo struct {
	Status TokenStatus
	// Message is GitLab's explanation of TokenUserBlocked.
	Message string
	// UserID is 0 if the token belongs to an application and to no user.
	UserID int64
	Scopes []string
	// OAuthApp is the ID of the OAuth application. It is empty for a personal access token.
	OAuthApp string
	// ExpiresAt is zero if the token does not expire.
	ExpiresAt time.Time
}

// GetTokenInfo returns the metadata of a token that a caller of the broker presented. The lookup is authenticated only
// with token itself. Lookups of tokens that GitLab has never reported as active are rate-limited.
func (c *CachingClient) GetTokenInfo(ctx context.Context, token string) (TokenInfo, error) {
	return c.getTokenInfo(ctx, token, false)
}

// GetConfiguredTokenInfo is GetTokenInfo for a token from the broker's configuration. It is not rate-limited.
func (c *CachingClient) GetConfiguredTokenInfo(ctx context.Context, token string) (TokenInfo, error) {
	return c.getTokenInfo(ctx, token, true)
}

func (c *CachingClient) getTokenInfo(ctx context.Context, token string, isConfigured bool) (TokenInfo, error) {
	hash := hashToken(token)
	info, err := c.tokenInfos.getOrLoad(ctx, hash, func(ctx context.Context) (TokenInfo, error) {
		if !tokenPattern.MatchString(token) {
			return TokenInfo{Status: TokenUnknown}, nil
		}
		if _, isKnown := c.knownTokens.Get(hash); isKnown || isConfigured {
			return c.fetchTokenInfo(ctx, token)
		}
		info, err := c.fetchUnknownTokenInfo(ctx, token)
		if info.Status == TokenActive {
			c.knownTokens.Set(hash, struct{}{})
		}
		return info, err
	})
	if err != nil {
		return TokenInfo{}, err
	}
	// A token can expire while its metadata is cached.
	if !info.ExpiresAt.IsZero() && !time.Now().Before(info.ExpiresAt) {
		return TokenInfo{Status: TokenUnknown}, nil
	}
	return info, nil
}

// fetchUnknownTokenInfo is fetchTokenInfo with a limit on the rate of failed authentications. Without that limit, a
// client that guesses tokens could make GitLab ban the broker's IP address. A lower limit for each client address
// prevents one client from exhausting that limit.
func (c *CachingClient) fetchUnknownTokenInfo(ctx context.Context, token string) (TokenInfo, error) {
	acquireCtx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	if c.unknownTokenSemaphore.Acquire(acquireCtx, 1) != nil {
		return TokenInfo{}, newTooManyUnknownTokensError()
	}
	defer c.unknownTokenSemaphore.Release(1)
	clientKey := limit.GetClientKey(ctx)
	if err := c.clientAddressLimiter.checkLookup(clientKey, unknownTokenLookupKind); err != nil {
		return TokenInfo{}, err
	}
	if c.unknownTokenRateLimiter.Tokens() < 1 {
		return TokenInfo{}, newTooManyUnknownTokensError()
	}

	info, err := c.fetchTokenInfo(ctx, token)
	isRejected := err == nil && info.Status != TokenActive
	mayBeBanned := AsStatusError(err).Status == http.StatusForbidden
	if isRejected || mayBeBanned {
		c.unknownTokenRateLimiter.Reserve()
		_ = c.clientAddressLimiter.consumeLookup(clientKey, unknownTokenLookupKind) // the lookup is already done
	}
	return info, err
}

func newTooManyUnknownTokensError() error {
	return NewUnavailableError(errTooManyUnknownTokens).WithRetryAfter(time.Second)
}

type personalTokenResponse struct {
	UserID    int64    `json:"user_id"`
	Scopes    []string `json:"scopes"`
	Active    *bool    `json:"active"`
	ExpiresOn string   `json:"expires_at"`
}

func (r personalTokenResponse) hasRequiredFields() bool { return r.UserID > 0 && r.Active != nil }

func (r personalTokenResponse) toTokenInfo() TokenInfo {
	if !*r.Active {
		return TokenInfo{Status: TokenUnknown}
	}
	expiresAt, _ := time.Parse(time.DateOnly, r.ExpiresOn) // The zero time, if the token does not expire.
	return TokenInfo{Status: TokenActive, UserID: r.UserID, Scopes: r.Scopes, ExpiresAt: expiresAt}
}

// fetchTokenInfo looks token up as a personal access token, and then as an OAuth token if the response allows for one.
func (c *Client) fetchTokenInfo(ctx context.Context, token string) (TokenInfo, error) {
	request := Request{Kind: "token", Path: "/api/v4/personal_access_tokens/self", Token: token}
	response, err := c.fetchJSON[personalTokenResponse](ctx, request)
	if err == nil {
		return response.toTokenInfo(), nil
	}
	statusErr := AsStatusError(err)
	if !statusErr.FromAPI {
		return TokenInfo{}, err
	}
	switch {
	case statusErr.Status == http.StatusUnauthorized:
		return TokenInfo{Status: TokenUnknown}, nil
	case statusErr.Status == http.StatusForbidden && statusErr.Code == "":
		return TokenInfo{Status: TokenUserBlocked, Message: strings.TrimPrefix(statusErr.Message, "403 Forbidden - ")}, nil
	case statusErr.Status == http.StatusForbidden, statusErr.Status == http.StatusBadRequest:
		return c.fetchOAuthTokenInfo(ctx, token)
	}
	return TokenInfo{}, err
}

type oauthTokenResponse struct {
	OwnerID          int64    `json:"resource_owner_id"`
	Scopes           []string `json:"scope"`
	ExpiresInSeconds *int64   `json:"expires_in"`
	Application      struct {
		UID string `json:"uid"`
	} `json:"application"`
}

func (r oauthTokenResponse) hasRequiredFields() bool { return r.Scopes != nil }

func (r oauthTokenResponse) toTokenInfo() TokenInfo {
	info := TokenInfo{
		Status:   TokenActive,
		UserID:   r.OwnerID,
		Scopes:   r.Scopes,
		OAuthApp: cmp.Or(r.Application.UID, missingOAuthApp),
	}
	if r.ExpiresInSeconds != nil {
		info.ExpiresAt = time.Now().Add(time.Duration(*r.ExpiresInSeconds) * time.Second)
	}
	return info
}

// fetchOAuthTokenInfo looks up a token that GitLab recognized, but did not describe as a personal access token. If it
// is not an OAuth token either, it is a personal access token whose scopes are insufficient.
func (c *Client) fetchOAuthTokenInfo(ctx context.Context, token string) (TokenInfo, error) {
	request := Request{Kind: "OAuth token", Path: "/oauth/token/info", Token: token}
	response, err := c.fetchJSON[oauthTokenResponse](ctx, request)
	if err == nil {
		return response.toTokenInfo(), nil
	}
	statusErr := AsStatusError(err)
	isRejected := statusErr.Status == http.StatusUnauthorized || statusErr.Status == http.StatusBadRequest
	if statusErr.FromAPI && isRejected {
		return TokenInfo{Status: TokenScopeInsufficient}, nil
	}
	return TokenInfo{}, err
}
