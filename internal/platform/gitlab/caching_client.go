package gitlab

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	brokererrors "example.com/broker/internal/errors"
	"example.com/broker/internal/platform/cache"
)

var errWrongResource = errors.New("the response describes another resource than the requested one")

// CachingClient reads users, projects, groups and memberships with one token, and caches the results. Its Find methods
// return found == false for a resource that does not exist or is not visible to that token.
type CachingClient struct {
	*Client
	token string
	// commitEmailHostname is empty for GitLab's default.
	commitEmailHostname string
	// requesterLimiter limits the cache misses of each Requester.
	requesterLimiter lookupLimiter

	usersByID     responseCache[int64, User]
	usersByName   responseCache[string, User]
	projects      responseCache[string, Project]
	groupsByID    responseCache[int64, Group]
	groupsByPath  responseCache[string, Group]
	projectAccess responseCache[projectAccessKey, bool]
	members       responseCache[memberKey, member]
	tokenInfos    responseCache[tokenHash, TokenInfo]

	projectIDsByGroup responseCache[int64, []int64]
	// userProfiles has the last result of each lookup by ID, the only lookup that returns User.Bot. It does not expire.
	userProfiles cache.Cache[int64, User]

	// knownTokens has the tokens that GitLab has reported as active at least once.
	knownTokens cache.Cache[tokenHash, struct{}]
	// unknownTokenRateLimiter limits the rate of unsuccessful lookups of all other tokens.
	unknownTokenRateLimiter *rate.Limiter
	// clientAddressLimiter limits the share of that rate that one client address can use.
	clientAddressLimiter lookupLimiter
	// unknownTokenSemaphore prevents a burst of lookups from exceeding that rate before the first response arrives.
	unknownTokenSemaphore *semaphore.Weighted
}

// NewCachingClient returns a client that authenticates with token and caches each result for maxAge.
func NewCachingClient(client *Client, token string, maxAge time.Duration) *CachingClient {
	return &CachingClient{
		Client:                  client,
		token:                   token,
		usersByID:               newResponseCache[int64, User](maxAge),
		usersByName:             newResponseCache[string, User](maxAge),
		projects:                newResponseCache[string, Project](maxAge),
		groupsByID:              newResponseCache[int64, Group](maxAge),
		groupsByPath:            newResponseCache[string, Group](maxAge),
		projectAccess:           newResponseCache[projectAccessKey, bool](maxAge),
		members:                 newResponseCache[memberKey, member](maxAge),
		tokenInfos:              newResponseCache[tokenHash, TokenInfo](maxAge),
		projectIDsByGroup:       newResponseCache[int64, []int64](maxAge),
		userProfiles:            cache.New[int64](cache.Options[User]{MaxEntries: maxCacheEntries}),
		knownTokens:             cache.New[tokenHash](cache.Options[struct{}]{MaxEntries: maxCacheEntries}),
		unknownTokenRateLimiter: rate.NewLimiter(unknownTokensPerSecond, unknownTokenBurst),
		unknownTokenSemaphore:   semaphore.NewWeighted(maxConcurrentUnknownTokens),
	}
}

// DirectoryConfig configures the CachingClient through which the callers of the broker cause lookups.
type DirectoryConfig struct {
	Token  string
	MaxAge time.Duration
	// LookupsPerMinute limits the cache misses of one Requester, for each kind of lookup. 0 disables the limit.
	LookupsPerMinute int
	// CommitEmailHostname is GitLab's setting commit_email_hostname. It is empty for the default of that setting.
	CommitEmailHostname string
}

// NewDirectoryClient is NewCachingClient with limits on the lookups of each caller, so that one caller cannot exhaust
// the rate limits that GitLab applies to the whole broker.
func NewDirectoryClient(client *Client, config DirectoryConfig) *CachingClient {
	directory := NewCachingClient(client, config.Token, config.MaxAge)
	directory.commitEmailHostname = config.CommitEmailHostname
	directory.clientAddressLimiter = newLookupLimiter(unknownTokensPerAddressPerMinute)
	if config.LookupsPerMinute > 0 {
		directory.requesterLimiter = newLookupLimiter(config.LookupsPerMinute)
	}
	return directory
}

// lookUpJSON is fetchJSON for a request from newRequest. It counts the request toward the limit of the Requester of
// ctx, and reports a rejection of the token of c as a misconfiguration.
func (c *CachingClient) lookUpJSON[T any](ctx context.Context, request Request) (T, error) {
	var zero T
	if err := c.requesterLimiter.consumeLookup(getRequester(ctx).LimitKey, request.Kind); err != nil {
		return zero, err
	}
	resource, err := c.fetchJSON[T](ctx, request)
	statusErr := AsStatusError(err)
	if statusErr.FromAPI && (statusErr.Status == http.StatusUnauthorized || statusErr.Status == http.StatusForbidden) {
		problem := fmt.Sprintf("GitLab rejects the broker's own token with HTTP %d", statusErr.Status)
		return zero, brokererrors.NewMisconfigured(problem).WithCause(errors.Unwrap(err))
	}
	return resource, err
}

// lookUpResource is lookUpJSON with the results of Find.
func (c *CachingClient) lookUpResource[T any](ctx context.Context, request Request) (T, bool, error) {
	resource, err := c.lookUpJSON[T](ctx, request)
	if isNotFound(err) {
		return resource, false, nil
	}
	return resource, err == nil, err
}

// newWrongResourceError returns the outage for a lookup of kind whose response is about another resource.
func newWrongResourceError(kind string) error {
	return NewUnavailableError(fmt.Errorf("%s: %w", kind, errWrongResource))
}

// newRequest returns a GET request for path, authenticated with the token of c.
func (c *CachingClient) newRequest(kind, path string) Request {
	return Request{Kind: kind, Path: path, Token: c.token}
}
