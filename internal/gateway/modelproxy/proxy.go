// Package modelproxy is the model gateway: it forwards the model requests of a job to its provider, with the key that
// only the broker has, and charges their usage to the session. It does not translate between APIs, and stores neither
// prompts nor responses.
package modelproxy

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"example.com/broker/internal/access"
	brokererrors "example.com/broker/internal/errors"
	"example.com/broker/internal/identity"
	"example.com/broker/internal/platform/limit"
	"example.com/broker/internal/usage"
)

// Config holds the dependencies of a Proxy.
type Config struct {
	Authenticator *identity.Authenticator
	Ledger        *usage.Ledger
	// GetKey returns the secret in the environment variable with the given name, or "".
	GetKey func(variableName string) string
	// OnResponse, if set, is called for each request that was sent to a provider. status is 0 if there was no response.
	OnResponse func(providerName string, status int, charge usage.Charge)
}

// Proxy serves the model requests of all sessions. It is safe for concurrent use.
type Proxy struct {
	config     Config
	transport  http.RoundTripper
	bodyMemory bodyMemory
}

// New returns a Proxy that uses the dependencies in config.
func New(config Config) *Proxy {
	return &Proxy{config: config, transport: newTransport(), bodyMemory: bodyMemory{bytesBySession: map[int64]int64{}}}
}

// ServeModelRequest handles a request under PathPrefix from the job caller. If it returns an error, it has not written
// a response.
func (p *Proxy) ServeModelRequest(w http.ResponseWriter, r *http.Request, caller *identity.Caller) error {
	if err := caller.Authorize(access.ActionUseModels); err != nil {
		return err
	}
	current := &exchange{proxy: p, writer: w, request: r, caller: caller}
	if err := current.resolveTarget(); err != nil {
		return err
	}
	if err := limit.MarkLongRunning(r.Context(), caller.GetLimitKey()); err != nil {
		return err
	}
	body, releaseBody, err := p.bodyMemory.readBody(r, caller.Job.SessionID)
	if err != nil {
		return err
	}
	defer releaseBody()
	if body, err = current.checkBody(body); err != nil {
		return err
	}

	// upstreamCtx outlives the job's connection, so that a response that is about to end can still state its usage.
	upstreamCtx, cancelUpstream := context.WithCancelCause(context.WithoutCancel(r.Context()))
	defer cancelUpstream(nil)
	stopWatching := current.watchAccess(upstreamCtx, cancelUpstream)
	defer stopWatching()
	return current.forward(upstreamCtx, body, releaseBody)
}

// resolveTarget sets the provider, the endpoint and the key from the URL of the request.
func (e *exchange) resolveTarget() (err error) {
	grant := e.caller.Job.Grant
	providerName, endpointPath := splitPath(e.request)
	e.provider = e.caller.View.FindModelProvider(grant.GetVersion().ModelProvider)
	if e.provider == nil || !strings.EqualFold(e.provider.Name, providerName) {
		return brokererrors.NewOtherModelProvider(grant.GetFlow().Name, fmt.Sprintf("%.64s", providerName))
	}
	if e.endpoint, err = findEndpoint(e.provider.API, e.request.Method, endpointPath); err != nil {
		return err
	}
	if e.key = e.proxy.config.GetKey(e.provider.KeyVariable); e.key == "" {
		return brokererrors.NewMisconfigured(
			fmt.Sprintf("%s, the key of the model provider %s, is missing", e.provider.KeyVariable, e.provider.Name))
	}
	return nil
}

// checkBody sets the summary and the price, and returns the body to send. It refuses a model without a price, and
// network access that the sandbox of the job would not allow.
func (e *exchange) checkBody(body []byte) (_ []byte, err error) {
	if e.summary, err = summarizeRequest(body); err != nil {
		return nil, err
	}
	var hasPrice bool
	if e.price, hasPrice = e.provider.FindPrice(e.summary.model); !hasPrice {
		return nil, brokererrors.NewModelWithoutPrice(e.provider.Name, e.summary.model, e.provider.ListModelNames())
	}
	allowsAnyHost := slices.Contains(e.caller.Job.Grant.GetVersion().AllowedHosts, access.AnyHost)
	if e.summary.networkFeature != "" && !allowsAnyHost {
		return nil, brokererrors.NewProviderNetworkAccess(e.summary.networkFeature)
	}
	if e.summary.isStream && e.endpoint.streamsUsageOnRequest {
		return e.summary.requestStreamUsage(body)
	}
	return body, nil
}
