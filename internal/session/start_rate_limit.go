package session

import (
	"fmt"

	"example.com/broker/internal/directory"
	"example.com/broker/internal/identity"
	"example.com/broker/internal/platform/limit"
)

// startRateLimits charges one start to each rate limit at most once, however often the start is authorized.
type startRateLimits struct {
	limiter *limit.RateLimiter
	// isDryRun checks the limits without consuming a token.
	isDryRun                        bool
	isCallerCharged, isOwnerCharged bool
	callerErr, ownerErr             error
}

// chargeCaller charges a user's own limit, or a service's separate limit for the user onBehalfOf. A service therefore
// cannot exhaust the limit of a user outside its groups.
func (l *startRateLimits) chargeCaller(caller *identity.Caller, onBehalfOf string) error {
	if caller.User != nil {
		return l.chargeOwner(caller.User.Username)
	}
	if !l.isCallerCharged { // the length of onBehalfOf is not validated yet
		l.isCallerCharged, l.callerErr = true, l.chargeKey(fmt.Sprintf("%s %.1024s", caller.String(), onBehalfOf))
	}
	return l.callerErr
}

// chargeOwner charges the limit of the session's owner. For a service, call it after the project check has passed.
func (l *startRateLimits) chargeOwner(username string) error {
	if !l.isOwnerCharged {
		l.isOwnerCharged, l.ownerErr = true, l.chargeKey(username)
	}
	return l.ownerErr
}

func (l *startRateLimits) chargeKey(key string) error {
	if l.isDryRun {
		return l.limiter.Check(directory.NormalizeName(key))
	}
	return l.limiter.Consume(directory.NormalizeName(key))
}
