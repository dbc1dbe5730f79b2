package rpc

import (
	"context"
	"fmt"
	"runtime/debug"

	"connectrpc.com/connect/v2"

	"example.com/broker/gen/broker/v1/brokerv1connect"
	brokererrors "example.com/broker/internal/errors"
	"example.com/broker/internal/identity"
	"example.com/broker/internal/platform/telemetry"
)

// errorInterceptor converts the errors and panics of RPCs to refusals, records them, and returns them as Connect errors.
type errorInterceptor struct {
	authenticator *identity.Authenticator
	refusals      *telemetry.RefusalLog
}

// wrap is the connect.ServerInterceptor.
func (i *errorInterceptor) wrap(next connect.ServerFunc) connect.ServerFunc {
	return func(ctx context.Context, spec connect.Spec, stream connect.ServerStream) error {
		err := callWithRecovery(ctx, next, spec, stream)
		if err == nil {
			return nil
		}
		caller := getCaller(ctx)
		// Only the stream returns a *connect.Error directly. A refusal may wrap one, so this must not unwrap err.
		if streamErr, isStreamErr := err.(*connect.Error); isStreamErr { //nolint:errorlint // see above
			switch {
			case brokererrors.IsRefusal(streamErr): // from a codec or from the body limit
				err = i.explainUndecodedRequest(ctx, spec, caller, brokererrors.ToRefusal(streamErr))
			case streamErr.Code() == connect.CodeResourceExhausted:
				err = i.explainUndecodedRequest(
					ctx,
					spec,
					caller,
					brokererrors.NewBodyTooLarge(getMaxMessageBytes(spec.Procedure)),
				)
			default:
				return streamErr // the connection or the framing is broken, and nothing was refused
			}
		}
		return ToConnectError(i.refusals.Record(ctx, spec.Procedure, caller.String(), caller.AddressRefusal(ctx, err)))
	}
}

// callWithRecovery calls handler, and returns a panic as an error with its stack trace.
func callWithRecovery(
	ctx context.Context, handler connect.ServerFunc, spec connect.Spec, stream connect.ServerStream,
) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	return handler(ctx, spec, stream)
}

// explainUndecodedRequest returns the error for a request that refusal stopped before any service received it. A cached
// caller is authenticated first, so that a revoked token gets UNAUTHENTICATED whatever the body contains.
func (i *errorInterceptor) explainUndecodedRequest(
	ctx context.Context, spec connect.Spec, caller *identity.Caller, refusal *brokererrors.Refusal,
) error {
	if caller.IsCached() {
		if _, err := i.authenticator.Reauthenticate(ctx, caller); err != nil {
			refusal = brokererrors.ToRefusal(err)
		}
	}
	if spec.Procedure == brokerv1connect.SessionServiceStartSessionProcedure {
		return brokererrors.WithRequestNotDecoded(refusal)
	}
	return refusal
}
