package session

import (
	"context"
	"errors"

	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/internal/access"
	brokererrors "example.com/broker/internal/errors"
	"example.com/broker/internal/identity"
	"example.com/broker/internal/platform/postgres"
)

var (
	// errStaleCaller makes Start authenticate the caller again and repeat the attempt.
	errStaleCaller = errors.New("the directory or the caller's token changed during the start")
	// errFailedAfterInsert marks an error after which the session exists.
	errFailedAfterInsert = errors.New("the session was created")
)

// AnnotateRefusedStart converts err, with which the start request of caller failed, to a refusal whose guidance says
// whether a session may exist. A transport calls it if it refuses a start itself. It returns nil if err is nil.
func (s *Service) AnnotateRefusedStart(
	ctx context.Context, caller *identity.Caller, request StartRequest, err error,
) error {
	return annotateStartError(err, request.RequestID, func() bool { return s.isRequestIDUnused(ctx, caller, request) })
}

// annotateStartError converts the err of a start to a refusal whose guidance says whether a session may exist. That
// depends on requestID, because an earlier call with the same ID may have created one. It calls isRequestIDUnused only
// if the guidance depends on the result. It returns nil if err is nil.
func annotateStartError(err error, requestID string, isRequestIDUnused func() bool) error {
	if err == nil {
		return nil
	}
	refusal := brokererrors.ToRefusal(err)
	switch {
	case refusal.Reason == brokerv1.Reason_OUTCOME_UNKNOWN:
		return brokererrors.NewStartOutcomeUnknown(requestID != "", refusal.Unwrap())
	case refusal.HasStartOutcome(), refusal.Reason == brokerv1.Reason_REQUEST_ID_REUSED:
		return refusal
	case errors.Is(err, errFailedAfterInsert):
		return refusal
	case refusal.Reason == brokerv1.Reason_INTERNAL && requestID != "":
		return refusal // its guidance advises against a retry, so advice to keep the request ID would contradict it
	case requestID != "" && !refusal.MayBeDatabaseOutage() && isRequestIDUnused():
		return brokererrors.WithRequestIDUnused(refusal)
	}
	return brokererrors.WithRequestIDUnchecked(refusal, requestID)
}

// isRequestIDUnused reports whether no session that caller started has the ID of request. It is false if a lookup
// fails. Its result does not depend on whether the project or the user in request exists, which must stay hidden.
func (s *Service) isRequestIDUnused(ctx context.Context, caller *identity.Caller, request StartRequest) bool {
	var violations brokererrors.Violations
	request.checkRequestID(&violations)
	if len(violations) > 0 || (caller.User == nil && caller.Service == nil) {
		return true // no start can have succeeded
	}
	owner, err := findRequestedOwner(ctx, caller, request.Target.OnBehalfOf)
	if err != nil {
		return false
	}
	if owner == nil { // an earlier call may have named the user before a rename or a removal
		isUsed, err := s.store.hasRecentServiceRequest(ctx, getServiceName(caller), request.RequestID)
		return err == nil && !isUsed
	}
	_, err = s.store.getSessionByRequestID(ctx, owner.ID, getServiceName(caller), request.RequestID)
	return errors.Is(err, postgres.ErrNotFound)
}

// findRequestedOwner returns the user who would own a session that caller starts. It returns nil if caller is a service
// that may not delegate, or if onBehalfOf is not the name of a user.
func findRequestedOwner(ctx context.Context, caller *identity.Caller, onBehalfOf string) (*access.Account, error) {
	var violations brokererrors.Violations
	violations.CheckName("onBehalfOf", onBehalfOf)
	if !caller.HasPermission(access.PermissionDelegate) || onBehalfOf == "" || len(violations) > 0 {
		return caller.User, nil
	}
	owner, _, err := caller.View.FindAccountByName(ctx, onBehalfOf)
	return owner, err
}
