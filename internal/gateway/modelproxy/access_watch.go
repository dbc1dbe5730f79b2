package modelproxy

import (
	"context"
	"errors"
	"time"

	"example.com/broker/internal/access"
	brokererrors "example.com/broker/internal/errors"
)

const (
	// accessCheckInterval is how often the session of a request in flight is authorized again.
	accessCheckInterval = time.Second
	// usageGracePeriod is how long a response is still read after the job has disconnected.
	usageGracePeriod = 3 * time.Second
)

var errJobDisconnected = errors.New("the job closed its connection")

// watchAccess calls cancel with the refusal when the session of e loses its access, or usageGracePeriod after the job
// has disconnected. It watches until ctx is done and stop has been called.
func (e *exchange) watchAccess(ctx context.Context, cancel context.CancelCauseFunc) (stop func()) {
	unregister := context.AfterFunc(e.request.Context(), func() {
		time.AfterFunc(usageGracePeriod, func() { cancel(errJobDisconnected) })
	})
	// A timer, unlike a ticker with a goroutine, costs nothing for a request that ends before the first check.
	var checkAccess func()
	checkAccess = func() {
		if ctx.Err() != nil {
			return
		}
		if err := e.reauthorize(ctx); brokererrors.IsDenial(err) { // An outage is no reason to end a response.
			cancel(err)
			return
		}
		time.AfterFunc(accessCheckInterval, checkAccess)
	}
	firstCheck := time.AfterFunc(accessCheckInterval, checkAccess)
	return func() {
		unregister()
		firstCheck.Stop()
	}
}

// reauthorize returns the error that a new request with the same token would get from the token check.
func (e *exchange) reauthorize(ctx context.Context) error {
	caller, err := e.proxy.config.Authenticator.Reauthenticate(ctx, e.caller)
	if err != nil {
		return err
	}
	return caller.Authorize(access.ActionUseModels)
}
