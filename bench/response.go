package main

import (
	"bytes"
	"fmt"
	"net/http"
)

// response is the result of a call. Its methods search the body for substrings, because decoding it would take CPU time
// from the server.
type response struct {
	statusCode int
	body       []byte
	// err is set if the call failed before the response was complete.
	err error
}

// expectOK returns an error unless the status code is 200 and the body contains all substrings.
func (r response) expectOK(substrings ...string) error {
	return r.expectStatus(http.StatusOK, substrings...)
}

// expectStatus returns an error unless the status code is expectedCode and the body contains all substrings.
func (r response) expectStatus(expectedCode int, substrings ...string) error {
	if r.err != nil {
		return r.err
	}
	if r.statusCode != expectedCode {
		return fmt.Errorf("expected status %d, got %d: %.2000s", expectedCode, r.statusCode, r.body)
	}
	for _, substring := range substrings {
		if !bytes.Contains(r.body, []byte(substring)) {
			return fmt.Errorf("expected %.200q in the response, got %.2000q", substring, r.body)
		}
	}
	return nil
}

// expectOccurrences returns an error unless the status code is 200 and substring occurs expectedCount times.
func (r response) expectOccurrences(substring string, expectedCount int) error {
	if err := r.expectOK(); err != nil {
		return err
	}
	actualCount := bytes.Count(r.body, []byte(substring))
	if actualCount != expectedCount {
		return fmt.Errorf("expected %d occurrences of %q in the response, got %d: %.2000q",
			expectedCount, substring, actualCount, r.body)
	}
	return nil
}

// extractField returns the value of the first JSON string field called name, if the status code is 200. The value must
// contain no escape sequences.
func (r response) extractField(name string) (string, error) {
	prefix := `"` + name + `":"`
	if err := r.expectOK(prefix); err != nil {
		return "", err
	}
	_, remainder, _ := bytes.Cut(r.body, []byte(prefix))
	value, _, _ := bytes.Cut(remainder, []byte(`"`))
	return string(value), nil
}

// formatJSONField returns the string field name with value, as it appears in a response.
func formatJSONField(name, value string) string {
	return `"` + name + `":"` + value + `"`
}
