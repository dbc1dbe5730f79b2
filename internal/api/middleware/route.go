// Package middleware serves a table of routes. For every request, it assigns a request ID, and applies the admission,
// deadlines, body limit and authentication that the request's Route declares. It also logs and sends refusals.
package middleware

import (
	"cmp"
	"context"
	"net/http"

	"example.com/broker/internal/access"
	brokererrors "example.com/broker/internal/errors"
	"example.com/broker/internal/identity"
)

// Route declares one HTTP endpoint and every policy that applies to it. With only Pattern and Handler set, a route is
// public, counts as an ordinary request, has the server's fixed deadlines, and accepts a body of 16 KiB.
type Route struct {
	// Pattern is a pattern of http.ServeMux.
	Pattern string
	// MatchesRawPrefix makes Pattern a prefix of the escaped path, which is matched if no other route is. The handler
	// then receives paths with dot segments, which http.ServeMux would redirect.
	MatchesRawPrefix bool
	// Name identifies the route in logs, metrics and traces. It defaults to Pattern.
	Name string

	Admission Admission
	// Streaming replaces the fixed deadlines of the request with an idle timeout on each read and write.
	Streaming bool
	Body      BodyPolicy

	// Wrap, if set, wraps the authentication and the handler, for checks and headers that must come first.
	Wrap func(next http.Handler) http.Handler
	// Authenticate identifies the caller before the body is read. It is nil for a public route.
	Authenticate Authenticator
	// ExpectsAnonymousRequests keeps requests without credentials out of the log, because they are the normal first
	// step of the route's clients. They are still refused.
	ExpectsAnonymousRequests bool
	// OmitsJobRefusals keeps the refusals of a job out of its session's timeline and the audit trail.
	OmitsJobRefusals bool
	// Action, if set, is authorized before the body is read. The services authorize each call regardless.
	Action *access.Action

	Handler Handler
	// WriteRefusal sends a refusal in the route's protocol. It defaults to WriteJSONRefusal.
	WriteRefusal RefusalWriter
}

// Handler serves a request. caller is nil on a public route. If it returns an error, it must not have written anything.
type Handler func(w http.ResponseWriter, r *http.Request, caller *identity.Caller) error

// Authenticator returns the caller that the credentials of r identify.
type Authenticator func(r *http.Request) (*identity.Caller, error)

// RefusalWriter sends refusal as the response to r. caller is nil unless the request was authenticated.
type RefusalWriter func(w http.ResponseWriter, r *http.Request, caller *identity.Caller, refusal *brokererrors.Refusal)

// Admission selects the concurrency limit that counts a route's requests.
type Admission int

const (
	// AdmissionRequest counts toward --max-requests, until the handler calls limit.MarkLongRunning.
	AdmissionRequest Admission = iota
	// AdmissionAnonymousStream counts toward the stream limits of one caller that all anonymous clients share.
	AdmissionAnonymousStream
	// AdmissionExempt is never refused for load. It is for health checks.
	AdmissionExempt
)

// UnlimitedBody is the BodyPolicy.MaxBytes of a route whose handler streams the body and never holds it in memory.
const UnlimitedBody = -1

// BodyPolicy limits the request body of a route.
type BodyPolicy struct {
	// MaxBytes is the size after which a read returns *http.MaxBytesError. It defaults to smallBodyBytes.
	MaxBytes int64
	// ReservesMemory counts a large body toward the replica's shared limit. Set it only on an authenticated route, so
	// that an anonymous client cannot exhaust that limit.
	ReservesMemory bool
	// IsDiscardedAfterDecoding releases the reservation when the request becomes long-running.
	IsDiscardedAfterDecoding bool
}

// GetName returns the name of the route in logs, metrics and traces.
func (r *Route) GetName() string { return cmp.Or(r.Name, r.Pattern) }

// NewBearerAuthenticator returns an Authenticator that passes the bearer token of a request, and source, to
// authenticate, which is a method of identity.Authenticator.
func NewBearerAuthenticator(
	authenticate func(context.Context, string, access.Source) (*identity.Caller, error), source access.Source,
) Authenticator {
	return func(r *http.Request) (*identity.Caller, error) {
		return authenticate(r.Context(), identity.ExtractBearerToken(r.Header), source)
	}
}

// GetCallerName returns the name of caller for the log. caller may be nil.
func GetCallerName(caller *identity.Caller) string {
	if caller == nil {
		return access.Caller{}.String()
	}
	return caller.String()
}
