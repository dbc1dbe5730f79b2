package errors

import (
	"crypto/rand"
	"strconv"
	"time"

	brokerv1 "example.com/broker/gen/broker/v1"
)

// This file has the refusals for rate limits, overload and failures.

// NewRateLimited refuses a caller that exceeded limitPerMinute calls of callKind, such as "starts". delay is rounded up
// to whole seconds.
func NewRateLimited(limitPerMinute int, callKind string, delay time.Duration) *Refusal {
	delay = delay.Truncate(time.Second) + time.Second
	return newRefusal(brokerv1.Reason_RATE_LIMITED, VariantDefault,
		newEntry("limit", strconv.Itoa(limitPerMinute)), newEntry("calls", callKind),
		newEntry("retry_after_seconds", strconv.Itoa(int(delay.Seconds()))),
	).WithRetryAfter(delay)
}

// NewGitLabLookupsLimited refuses a caller that caused more than limitPerMinute lookups of kind, such as "project", in
// GitLab. retryAfter is in whole seconds. It is not a denial, because the broker lacks the data for a decision.
func NewGitLabLookupsLimited(limitPerMinute int, kind string, retryAfter time.Duration) *Refusal {
	return newRefusal(brokerv1.Reason_RATE_LIMITED, VariantGitLabLookups,
		newEntry("limit", strconv.Itoa(limitPerMinute)), newEntry("kind", kind),
		newEntry("retry_after_seconds", strconv.Itoa(int(retryAfter.Seconds()))),
	).WithRetryAfter(retryAfter)
}

// NewMisconfigured reports that this replica cannot decide because of problem, a clause about its own configuration.
// It is an outage and not a denial, so that it ends no session.
func NewMisconfigured(problem string) *Refusal {
	return newRefusal(brokerv1.Reason_DEPENDENCY_UNAVAILABLE, VariantMisconfigured, newEntry("problem", problem))
}

// NewAccountTokenMisconfigured is NewMisconfigured for the GitLab token of serviceAccount, which has problem.
func NewAccountTokenMisconfigured(serviceAccount string, problem AccountTokenProblem) *Refusal {
	return NewMisconfigured("the GitLab token of the service account " + serviceAccount + " " + string(problem))
}

// NewTooManyWaits refuses a caller that already has limit open streams and long polls.
func NewTooManyWaits(limit int) *Refusal {
	return newRefusal(brokerv1.Reason_RATE_LIMITED, VariantTooManyWaits, newEntry("limit", strconv.Itoa(limit))).
		WithRetryAfter(time.Second)
}

// NewOverloaded refuses a request because the replica is at a load limit.
func NewOverloaded() *Refusal {
	return newRefusal(brokerv1.Reason_DEPENDENCY_UNAVAILABLE, VariantOverloaded).WithRetryAfter(time.Second)
}

// NewShuttingDown ends a stream because the replica is shutting down.
func NewShuttingDown() *Refusal {
	return newRefusal(brokerv1.Reason_DEPENDENCY_UNAVAILABLE, VariantShuttingDown)
}

// Dependency names an external system, as the object of "The broker cannot reach".
type Dependency string

// The dependencies. DependencyTimeout is for a timeout that cannot be attributed to one system.
const (
	DependencyDatabase      Dependency = "its database"
	DependencyGitLab        Dependency = "GitLab"
	DependencyOrbit         Dependency = "Orbit"
	DependencyModelProvider Dependency = "the model provider"
	DependencyTimeout       Dependency = "what it needs in time"
)

// NewUnavailable reports that dependency failed with cause, and that nothing was changed.
func NewUnavailable(dependency Dependency, cause error) *Refusal {
	return newDependencyError(brokerv1.Reason_DEPENDENCY_UNAVAILABLE, VariantDefault, dependency, cause)
}

// NewOutcomeUnknown reports that a write to dependency got no response, so that it may have been applied.
func NewOutcomeUnknown(dependency Dependency, cause error) *Refusal {
	return newDependencyError(brokerv1.Reason_OUTCOME_UNKNOWN, VariantDefault, dependency, cause)
}

// NewNonIdempotentOutcomeUnknown is NewOutcomeUnknown for a write that a retry could apply twice.
func NewNonIdempotentOutcomeUnknown(dependency Dependency, cause error) *Refusal {
	return newDependencyError(brokerv1.Reason_OUTCOME_UNKNOWN, VariantNotIdempotent, dependency, cause)
}

// NewStartOutcomeUnknown is NewOutcomeUnknown for the insert of a session. It is retryable only if hasRequestID is set.
func NewStartOutcomeUnknown(hasRequestID bool, cause error) *Refusal {
	variant := VariantStartWithoutRequestID
	if hasRequestID {
		variant = VariantStartWithRequestID
	}
	return newDependencyError(brokerv1.Reason_OUTCOME_UNKNOWN, variant, DependencyDatabase, cause)
}

func newDependencyError(reason brokerv1.Reason, variant Variant, dependency Dependency, cause error) *Refusal {
	return newRefusal(reason, variant, newEntry("dependency", string(dependency))).WithCause(cause)
}

// NewInternal reports the unexpected error cause. The guidance has only a random ID, which locates cause in the log.
func NewInternal(cause error) *Refusal {
	return newRefusal(brokerv1.Reason_INTERNAL, VariantDefault, newEntry("error_id", rand.Text())).WithCause(cause)
}
