package modelproxy

import (
	"net/http"
	"slices"
	"strings"

	"example.com/broker/internal/access"
	brokererrors "example.com/broker/internal/errors"
)

// PathPrefix is followed by the name of a provider, and then by the path of an endpoint.
const PathPrefix = "/models/"

// endpoint is one operation of a provider that a job may call with POST.
type endpoint struct {
	api  access.ModelAPI
	path string
	// isFree reports that the provider does not bill the operation.
	isFree bool
	// streamsUsageOnRequest reports that a stream has no usage unless stream_options asks for it.
	streamsUsageOnRequest bool
}

// endpoints is the allowlist. Everything else of a provider, such as files and batches, is shared by all who use its
// key, or is billed outside a response.
var endpoints = []endpoint{
	{api: access.ModelAPIAnthropic, path: "/v1/messages"},
	{api: access.ModelAPIAnthropic, path: "/v1/messages/count_tokens", isFree: true},
	{api: access.ModelAPIOpenAI, path: "/v1/responses"},
	{api: access.ModelAPIOpenAI, path: "/v1/responses/compact"},
	{api: access.ModelAPIOpenAI, path: "/v1/chat/completions", streamsUsageOnRequest: true},
}

// splitPath returns the provider's name and the endpoint's path from the URL of r.
func splitPath(r *http.Request) (providerName, endpointPath string) {
	providerName, endpointPath, _ = strings.Cut(strings.TrimPrefix(r.URL.EscapedPath(), PathPrefix), "/")
	return providerName, "/" + endpointPath
}

// findEndpoint returns the endpoint of api that method and path address, or a refusal that lists the endpoints.
func findEndpoint(api access.ModelAPI, method, path string) (endpoint, error) {
	var allowedPaths []string
	for _, candidate := range endpoints {
		if candidate.api != api {
			continue
		}
		if method == http.MethodPost && path == candidate.path {
			return candidate, nil
		}
		allowedPaths = append(allowedPaths, candidate.path)
	}
	return endpoint{}, brokererrors.NewForbiddenRequest(
		"call a model provider other than with POST to " + strings.Join(allowedPaths, ", "))
}

// guessAPI returns the API whose error format the client of r expects. It does not depend on the provider, because the
// request may not be authenticated.
func guessAPI(r *http.Request) access.ModelAPI {
	_, path := splitPath(r)
	isAnthropicPath := slices.ContainsFunc(endpoints, func(candidate endpoint) bool {
		return candidate.api == access.ModelAPIAnthropic && candidate.path == path
	})
	if isAnthropicPath || r.Header.Get("Anthropic-Version") != "" {
		return access.ModelAPIAnthropic
	}
	return access.ModelAPIOpenAI
}
