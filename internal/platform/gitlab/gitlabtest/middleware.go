package gitlabtest

import (
	"context"
	"net/http"
	"time"
)

// Request is the record of a request that reached the fake, whether or not it was served.
type Request struct {
	Method string
	// Path is URL-escaped and excludes the query.
	Path   string
	Query  string
	Header http.Header
	// UserID is the authenticated user, or 0.
	UserID int64
}

// requestRecordKey is the context key of a request's *Request.
type requestRecordKey struct{}

type injectedRateLimit struct {
	remainingCount int
	retryAfter     time.Duration
}

// ListRequests returns the requests since the last call of ResetRequests, oldest first.
func (g *GitLab) ListRequests() []Request {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	return mapSlice(g.requests, func(record *Request) Request {
		clone := *record
		clone.Header = record.Header.Clone()
		return clone
	})
}

// ResetRequests deletes the recorded requests.
func (g *GitLab) ResetRequests() {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	g.requests = nil
}

// Intercept passes every request to interceptor, which can simulate outages, delays, and malformed or lost responses.
// interceptor may call the methods of g. A nil interceptor removes the previous one.
func (g *GitLab) Intercept(interceptor func(w http.ResponseWriter, r *http.Request, next http.Handler)) {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	g.interceptor = interceptor
}

// InjectRateLimit makes the next requestCount requests fail with the plain-text 429 response of GitLab's general rate
// limit. The Retry-After header is retryAfter, rounded up to whole seconds.
func (g *GitLab) InjectRateLimit(requestCount int, retryAfter time.Duration) {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	g.rateLimit = injectedRateLimit{remainingCount: requestCount, retryAfter: retryAfter}
}

// applyMiddleware returns a handler that records each request, and passes it through the interceptor and the injected
// rate limit to router.
func (g *GitLab) applyMiddleware(router http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		record := &Request{Method: r.Method, Path: r.URL.EscapedPath(), Query: r.URL.RawQuery, Header: r.Header.Clone()}
		g.mutex.Lock()
		g.requests = append(g.requests, record)
		interceptor := g.interceptor
		g.mutex.Unlock()

		w.Header().Set("Date", g.readClock().Format(http.TimeFormat))
		next := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if retryAfter, isLimited := g.consumeRateLimit(); isLimited {
				newRateLimitResponse(retryAfter).writeTo(w)
				return
			}
			w.Header().Set("Set-Cookie", "_gitlab_session="+generateHex(16)+"; path=/; HttpOnly")
			router.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), requestRecordKey{}, record)))
		})
		if interceptor == nil {
			next(w, r)
			return
		}
		interceptor(w, r, next)
	})
}

// recordUser stores userID in the record of r. The caller must hold the mutex.
func recordUser(r *http.Request, userID int64) {
	r.Context().Value(requestRecordKey{}).(*Request).UserID = userID
}

// consumeRateLimit counts one request against InjectRateLimit, and reports whether that request must be rejected.
func (g *GitLab) consumeRateLimit() (retryAfter time.Duration, isLimited bool) {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	if g.rateLimit.remainingCount <= 0 {
		return 0, false
	}
	g.rateLimit.remainingCount--
	return g.rateLimit.retryAfter, true
}

func newRateLimitResponse(retryAfter time.Duration) *response {
	seconds := int64((retryAfter + time.Second - 1) / time.Second)
	resetAt := time.Now().Add(time.Duration(seconds) * time.Second)
	return newTextResponse(http.StatusTooManyRequests, "Retry later\n").
		setHeader("Retry-After", formatInt(seconds)).
		setHeader("RateLimit-Name", "throttle_authenticated_api").
		setHeader("RateLimit-Limit", "2000").
		setHeader("RateLimit-Remaining", "0").
		setHeader("RateLimit-Reset", formatInt(resetAt.Unix())).
		setHeader("RateLimit-ResetTime", resetAt.UTC().Format(http.TimeFormat))
}
