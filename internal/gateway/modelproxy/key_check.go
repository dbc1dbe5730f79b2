package modelproxy

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	"example.com/broker/internal/access"
)

const (
	// ModelListPath is the endpoint of both APIs that lists the models. It requires a key, and is not billed.
	ModelListPath = "/v1/models"
	// anthropicVersion is the value of a header that Anthropic's API requires in every request.
	anthropicVersion = "2023-06-01"
	keyCheckTimeout  = 10 * time.Second
)

// CheckKey requests ModelListPath from provider with key, and returns the status of the response. It follows no
// redirect, and ignores the body, which may quote the key.
func CheckKey(ctx context.Context, provider *access.ModelProvider, key string) (status int, err error) {
	ctx, cancel := context.WithTimeout(ctx, keyCheckTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, provider.URL+ModelListPath, nil)
	if err != nil {
		return 0, err
	}
	request.Close = true
	SetKey(request.Header, provider.API, key)
	if provider.API == access.ModelAPIAnthropic {
		request.Header.Set("Anthropic-Version", anthropicVersion)
	}
	response, err := newTransport().RoundTrip(request)
	if err != nil {
		return 0, maskKeyInError(err, key)
	}
	_ = response.Body.Close()
	return response.StatusCode, nil
}

// maskKeyInError returns err, or a masked copy of its text if that contains key. The error of the transport quotes a
// malformed response.
func maskKeyInError(err error, key string) error {
	if err == nil || !strings.Contains(err.Error(), key) {
		return err
	}
	return errors.New(strings.ReplaceAll(err.Error(), key, maskedKey))
}
