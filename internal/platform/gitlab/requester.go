package gitlab

import (
	"context"

	brokererrors "example.com/broker/internal/errors"
	"example.com/broker/internal/platform/limit"
)

// Requester is the caller of the broker for whom a CachingClient performs the lookups of one context.
type Requester struct {
	// LimitKey identifies the requester in the limit on lookups. If it is empty, the lookups are not counted.
	LimitKey string
	// UserID and Token are set if the requester is a user who presented a GitLab token that can read projects.
	UserID int64
	Token  string
}

type requesterKey struct{}

// WithRequester returns a context whose lookups are performed for requester.
func WithRequester(ctx context.Context, requester Requester) context.Context {
	return context.WithValue(ctx, requesterKey{}, requester)
}

// WithoutLookupLimit returns a context whose lookups are not counted. It is for lookups about a stored session, whose
// number the sessions bound and a caller cannot increase.
func WithoutLookupLimit(ctx context.Context) context.Context {
	requester := getRequester(ctx)
	if requester.LimitKey == "" {
		return ctx
	}
	requester.LimitKey = ""
	return WithRequester(ctx, requester)
}

// getRequester returns the Requester of ctx, or the zero value.
func getRequester(ctx context.Context) Requester {
	requester, _ := ctx.Value(requesterKey{}).(Requester)
	return requester
}

// lookupLimiter limits the requests to GitLab that each key can cause. It counts each kind of request separately, as
// GitLab does for its per-endpoint limits. The zero value, and the empty key, have no limit.
type lookupLimiter struct {
	lookupsPerMinute int
	buckets          *limit.RateLimiter
}

func newLookupLimiter(lookupsPerMinute int) lookupLimiter {
	return lookupLimiter{lookupsPerMinute: lookupsPerMinute, buckets: limit.NewRateLimiter(lookupsPerMinute, "lookups")}
}

// consumeLookup counts one lookup of kind for key. It returns RATE_LIMITED if the limit is reached.
func (l lookupLimiter) consumeLookup(key, kind string) error {
	if l.buckets == nil || key == "" {
		return nil
	}
	return l.convertRefusal(l.buckets.Consume(kind+" "+key), kind)
}

// checkLookup returns the result that consumeLookup would return, without counting a lookup.
func (l lookupLimiter) checkLookup(key, kind string) error {
	if l.buckets == nil || key == "" {
		return nil
	}
	return l.convertRefusal(l.buckets.Check(kind+" "+key), kind)
}

// convertRefusal converts err, which may be nil, from a denial to a failure to decide.
func (l lookupLimiter) convertRefusal(err error, kind string) error {
	if err == nil {
		return nil
	}
	return brokererrors.NewGitLabLookupsLimited(l.lookupsPerMinute, kind, brokererrors.ToRefusal(err).RetryAfter)
}
