package errors

import brokerv1 "example.com/broker/gen/broker/v1"

// The functions in this file end the guidance of a refused start with a sentence that says whether a session may exist.

// WithNoSessionStarted converts err to a refusal that says that no session exists for the request.
func WithNoSessionStarted(err error) *Refusal {
	return withStartOutcome(err, "No session was started.")
}

// WithRequestIDUnchecked converts err to the refusal of a start whose requestID was not looked up, so that an earlier
// call may have created a session. If requestID is empty, no such session can exist.
func WithRequestIDUnchecked(err error, requestID string) *Refusal {
	if requestID == "" {
		return WithNoSessionStarted(err)
	}
	return withStartOutcome(err, "This call started nothing, but an earlier one with the same request id may have: "+
		"keep that id when you try again.")
}

// WithRequestIDUnused returns a copy of refusal for a start whose request ID belongs to no session. During an outage,
// an earlier call with that ID may still be in progress, so the retry must keep it.
func WithRequestIDUnused(refusal *Refusal) *Refusal {
	if refusal.Reason == brokerv1.Reason_DEPENDENCY_UNAVAILABLE {
		return withStartOutcome(refusal, "No session was started with this request id; keep it when you try again.")
	}
	return WithNoSessionStarted(refusal)
}

// MayBeDatabaseOutage reports whether r is a failure of the database or a timeout, so that another query is futile.
func (r *Refusal) MayBeDatabaseOutage() bool {
	dependency := Dependency(r.expandPlaceholder("dependency"))
	return dependency == DependencyDatabase || dependency == DependencyTimeout
}

// WithRequestNotDecoded converts err to the refusal of a start whose body was not decoded, so that it is unknown whether
// it had a request ID.
func WithRequestNotDecoded(err error) *Refusal {
	return withStartOutcome(err, "This call started nothing.")
}

// HasStartOutcome reports whether the guidance already ends with one of these sentences.
func (r *Refusal) HasStartOutcome() bool { return r.startOutcome != "" }

func withStartOutcome(err error, sentence string) *Refusal {
	refusal := *ToRefusal(err)
	refusal.startOutcome = sentence
	return &refusal
}
