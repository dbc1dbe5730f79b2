package modelproxy

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"example.com/broker/internal/access"
	brokererrors "example.com/broker/internal/errors"
	"example.com/broker/internal/identity"
	"example.com/broker/internal/platform/text"
	"example.com/broker/internal/usage"
)

const maskedKey = text.MaskedSecret

// exchange is one request of a job, and its response.
type exchange struct {
	proxy   *Proxy
	writer  http.ResponseWriter
	request *http.Request
	caller  *identity.Caller

	provider *access.ModelProvider
	endpoint endpoint
	key      string
	summary  *requestSummary
	price    access.ModelPrice
}

// outcome is what became of a request that was admitted.
type outcome struct {
	// status is that of the provider's response, or 0.
	status int
	// isBilled reports that the provider may have processed the request.
	isBilled bool
	meter    meter
	// err is the refusal to send if nothing has been written.
	err error
	// isTruncated reports that the job has received only a part of the response.
	isTruncated bool
}

// forward reserves the worst case of the request, relays it and its response, and records the charge. The job sees the
// end of the response only after that. It calls releaseBody when the provider has responded.
func (e *exchange) forward(ctx context.Context, body []byte, releaseBody func()) error {
	ledger := e.proxy.config.Ledger
	var reservationID usage.ReservationID
	if !e.endpoint.isFree {
		var err error
		if reservationID, err = ledger.Reserve(ctx, e.newUsageRequest()); err != nil {
			return e.classifyError(ctx, err)
		}
	}
	startTime := time.Now()
	result := e.relayRequest(ctx, body, releaseBody)

	var charge usage.Charge
	switch {
	case e.endpoint.isFree:
	case result.isBilled:
		charge.Tokens, charge.IsEstimate = result.meter.getTokens(e.summary, time.Since(startTime))
		charge.Cost = e.price.ComputeCost(charge.Tokens)
		ledger.Settle(ctx, reservationID, charge)
	default:
		ledger.Release(ctx, reservationID)
	}
	if onResponse := e.proxy.config.OnResponse; onResponse != nil {
		onResponse(e.provider.Name, result.status, charge)
	}
	if result.isTruncated {
		panic(http.ErrAbortHandler) // The job must not mistake the part for the whole response.
	}
	return result.err
}

func (e *exchange) newUsageRequest() usage.Request {
	maxTokens := e.summary.getMaxTokens()
	return usage.Request{
		SessionID: e.caller.Job.SessionID,
		Grant:     e.caller.Job.Grant,
		Model:     e.summary.model,
		WorstCase: usage.Charge{Tokens: maxTokens, Cost: e.price.ComputeMaxCost(maxTokens.Input, maxTokens.Output)},
	}
}

// relayRequest sends body to the provider, and its response to the job.
func (e *exchange) relayRequest(ctx context.Context, body []byte, releaseBody func()) outcome {
	result := outcome{meter: meter{api: e.provider.API}}
	if result.err = e.request.Context().Err(); result.err != nil {
		return result // The job has disconnected while the request waited for its budget.
	}
	response, wasSent, err := e.sendRequest(ctx, body)
	releaseBody()
	if err != nil {
		result.isBilled, result.err = wasSent, e.classifyError(ctx, err)
		return result
	}
	defer response.Body.Close()
	result.status = response.StatusCode
	result.isBilled = response.StatusCode/100 == 2
	if result.err = e.checkResponse(response); result.err != nil {
		return result
	}

	isEventStream := strings.HasPrefix(response.Header.Get("Content-Type"), "text/event-stream")
	e.writeHeader(response, isEventStream)
	responseBody := &relay{upstream: response.Body, client: e.writer, flushes: isEventStream, key: []byte(e.key)}
	result.meter.readResponse(responseBody, isEventStream)
	if responseBody.isComplete() {
		return result
	}
	if denial, isDenial := errors.AsType[*brokererrors.Refusal](context.Cause(ctx)); isDenial && isEventStream {
		_, _ = e.writer.Write(encodeErrorEvent(denial))
	} else {
		result.isTruncated = true
	}
	return result
}

// checkResponse returns a refusal for a response that reports the operator's mistake, or that the job must not see.
func (e *exchange) checkResponse(response *http.Response) error {
	provider, status := e.provider, response.StatusCode
	encoding := response.Header.Get("Content-Encoding")
	switch {
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		// The body is not passed on, because it may quote a part of the key.
		return brokererrors.NewMisconfigured(fmt.Sprintf(
			"the model provider %s rejects the key in %s with status %d", provider.Name, provider.KeyVariable, status))
	case status/100 == 3:
		// A client would follow the redirect with its session token.
		return brokererrors.NewMisconfigured("the url of the model provider " + provider.Name + " responds with a redirect")
	case encoding != "" && encoding != "identity":
		// Neither the usage nor a copy of the key could be found in it.
		return brokererrors.NewMisconfigured(
			"the model provider " + provider.Name + " responds with a content encoding that was not requested")
	}
	return nil
}

// writeHeader sends the status and the headers of response to the job.
func (e *exchange) writeHeader(response *http.Response, isEventStream bool) {
	header := e.writer.Header()
	for name, values := range cloneEndToEndHeaders(response.Header, droppedResponseHeaders) {
		for index, value := range values {
			values[index] = strings.ReplaceAll(value, e.key, maskedKey)
		}
		header[name] = values
	}
	if isEventStream {
		header.Set("X-Accel-Buffering", "no") // for nginx in front of the broker
	}
	e.writer.WriteHeader(response.StatusCode)
}

// classifyError returns the error to report for err, which ended the wait for the budget or for the provider.
func (e *exchange) classifyError(ctx context.Context, err error) error {
	switch {
	case e.request.Context().Err() != nil:
		return e.request.Context().Err()
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case brokererrors.IsRefusal(err):
		return err
	}
	return brokererrors.NewUnavailable(brokererrors.DependencyModelProvider, err)
}
