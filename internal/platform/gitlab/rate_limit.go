package gitlab

import (
	"crypto/sha256"
	"mime"
	"net/http"
	"strconv"
	"strings"
	"time"

	"example.com/broker/internal/platform/cache"
)

const (
	defaultRetryAfter = time.Second
	maxRetryAfter     = time.Hour
)

// tokenHash identifies a token in a cache, so that the cache does not retain the token itself.
type tokenHash [sha256.Size]byte

func hashToken(token string) tokenHash { return sha256.Sum256([]byte(token)) }

// rateLimitKey identifies the requests that share one of GitLab's rate limits.
type rateLimitKey struct {
	token tokenHash
	// Exactly one of throttle and kind is set. kind is the Request.Kind of a limit that applies to one endpoint.
	throttle, kind string
}

// GitLab's names, in the header RateLimit-Name, of the limits that apply to many endpoints. Each request with a token
// counts toward one of them.
const (
	throttleAPI      = "throttle_authenticated_api"
	throttleFilesAPI = "throttle_authenticated_files_api"
	throttleGit      = "throttle_authenticated_git_http"
)

// IsFileRequest reports whether r is a request to the repository files API, which has its own rate limit in GitLab.
func (r Request) IsFileRequest() bool {
	return !r.IsGit && strings.Contains(r.Path, "/repository/files/")
}

// getThrottle returns the name of the limit toward which r counts.
func (r Request) getThrottle() string {
	switch {
	case r.IsGit:
		return throttleGit
	case r.IsFileRequest():
		return throttleFilesAPI
	}
	return throttleAPI
}

// rateLimitTracker records the 429 responses of GitLab, so that no request is sent before its Retry-After time.
type rateLimitTracker struct {
	pausedUntil cache.Cache[rateLimitKey, time.Time]
}

func newRateLimitTracker() rateLimitTracker {
	return rateLimitTracker{pausedUntil: cache.New[rateLimitKey](cache.Options[time.Time]{MaxEntries: 10_000})}
}

// checkRequest returns an error if request.Token is paused, either for its throttle or for request.Kind.
func (t rateLimitTracker) checkRequest(request Request) error {
	token := hashToken(request.Token)
	keys := []rateLimitKey{{token: token, throttle: request.getThrottle()}, {token: token, kind: request.Kind}}
	for _, key := range keys {
		if pausedUntil, _ := t.pausedUntil.Get(key); time.Now().Before(pausedUntil) {
			return newRateLimitedError(time.Until(pausedUntil))
		}
	}
	return nil
}

// pauseRequests records that request got a 429 response with the given header, and returns the length of the pause.
func (t rateLimitTracker) pauseRequests(request Request, header http.Header) time.Duration {
	key := rateLimitKey{token: hashToken(request.Token)}
	if isEndpointLimit(request, header) {
		key.kind = request.Kind
	} else {
		key.throttle = request.getThrottle()
	}
	delay := min(parseRetryAfter(header), maxRetryAfter)
	t.pausedUntil.Set(key, time.Now().Add(delay))
	return delay
}

// isEndpointLimit reports whether a 429 response to request, with the given header, pauses only request.Kind. GitLab
// responds in JSON for a per-endpoint limit, and in plain text for a throttle. Requests without a token are unrelated
// to each other, so a limit on one of them says nothing about the others.
func isEndpointLimit(request Request, header http.Header) bool {
	mediaType, _, _ := mime.ParseMediaType(header.Get("Content-Type"))
	name := header.Get("RateLimit-Name")
	isOtherThrottle := name != "" && name != request.getThrottle() && name != throttleAPI
	return mediaType == "application/json" || request.Token == "" || isOtherThrottle
}

// parseRetryAfter parses the Retry-After of header as a number of seconds or an HTTP date. It returns defaultRetryAfter
// if it is neither. A date is compared with the Date of header, because GitLab's clock can differ from the local one.
func parseRetryAfter(header http.Header) time.Duration {
	value := header.Get("Retry-After")
	if seconds, err := strconv.ParseInt(value, 10, 32); err == nil {
		return time.Duration(seconds) * time.Second
	}
	retryAt, err := http.ParseTime(value)
	if err != nil {
		return defaultRetryAfter
	}
	if respondedAt, err := http.ParseTime(header.Get("Date")); err == nil {
		return retryAt.Sub(respondedAt)
	}
	return time.Until(retryAt)
}

// newRateLimitedError returns an outage whose retry delay is the first whole second after delay.
func newRateLimitedError(delay time.Duration) error {
	retryAfter := delay.Truncate(time.Second) + time.Second
	return NewUnavailableError(&StatusError{Status: http.StatusTooManyRequests}).WithRetryAfter(retryAfter)
}
