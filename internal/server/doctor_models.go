package server

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"

	"example.com/broker/internal/access"
	"example.com/broker/internal/directory"
	"example.com/broker/internal/gateway/modelproxy"
)

// checkModelProviders checks each model provider in entries, in the order of their names.
func checkModelProviders(ctx context.Context, findings *findingList, entries *directory.Entries) {
	for _, name := range slices.Sorted(maps.Keys(entries.ModelProviders)) {
		checkModelProvider(ctx, findings, entries.ModelProviders[name])
	}
}

// checkModelProvider checks that the key of provider is set, and that provider accepts it.
func checkModelProvider(ctx context.Context, findings *findingList, provider *access.ModelProvider) {
	subject, variableName := "model provider "+provider.Name, provider.KeyVariable
	key := readSetupSecret(variableName)
	if key == "" {
		findings.addFailure(subject, variableName+" is not set",
			fmt.Sprintf("Set %s, or %[1]s_FILE to the path of a readable file, on every replica.", variableName))
		return
	}
	status, err := modelproxy.CheckKey(ctx, provider, key)
	unverifiedDetail := fmt.Sprintf("the key is not verified, because GET %s%s responds with status %d",
		provider.URL, modelproxy.ModelListPath, status)
	switch {
	case err != nil:
		findings.addError(subject, err, "Check the provider's url, and that this machine can reach it.")
	case status == http.StatusOK:
		findings.addOK(subject, "it accepts the key in "+variableName)
	case status == http.StatusUnauthorized:
		findings.addFailure(subject, "it rejects the key in "+variableName,
			"Create a new key at the provider, and set it on every replica.")
	case status/100 == 3:
		findings.addFailure(subject, "its url responds with a redirect", "Set url to the target of the redirect.")
	case status == http.StatusForbidden: // A restricted key may call a model, and yet not list the models.
		findings.addWarning(subject, unverifiedDetail, "Check the permissions of the key in "+variableName+".")
	case status == http.StatusNotFound: // A compatible server may lack the endpoint.
		findings.addWarning(subject, unverifiedDetail, "Check the provider's url, which must not end with /v1.")
	default:
		findings.addWarning(subject, unverifiedDetail, "Check the provider's status page, and try again.")
	}
}
