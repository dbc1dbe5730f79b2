package orbit

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	brokerv1 "example.com/broker/gen/broker/v1"
	brokererrors "example.com/broker/internal/errors"
	orbitv1 "example.com/broker/internal/gateway/orbit/gen/orbit/v1"
	"example.com/broker/internal/gateway/orbit/orbittest"
)

// assertCommandError checks that err has the fields of expected. expected.Message needs to match only a substring.
func assertCommandError(t *testing.T, expected CommandError, err error) {
	t.Helper()
	var actual *CommandError
	require.ErrorAs(t, err, &actual, expected.Code)
	assert.Equal(t, expected.Code, actual.Code)
	assert.Contains(t, actual.Message, expected.Message)
	assert.Equal(t, expected.Retryable, actual.Retryable, expected.Code)
	assert.Equal(t, expected.RequiresOperator, actual.RequiresOperator, expected.Code)
}

func assertUnavailable(t *testing.T, err error) {
	t.Helper()
	assert.Equal(t, brokerv1.Reason_DEPENDENCY_UNAVAILABLE, brokererrors.GetReason(err), err)
	assert.ErrorContains(t, err, "cannot reach Orbit")
	assert.Error(t, errors.Unwrap(err))
}

func TestExecuteCommand_ClassifiesOrbitErrors(t *testing.T) {
	f := newFixture(t)
	f.fake.PutCommand("permissive", "", anyObjectSchema)
	f.fake.SetRows(newRow("allowed", newProjectResource(1)))
	commands := f.startDiscovery()

	_, err := f.executeCommand(QueryCommand, `{"query":{}}`, nil)
	assertCommandError(t, CommandError{Code: "compile_error", Message: "query_type must be one of traversal"}, err)
	_, err = f.executeCommand("permissive", `{"format":"xml"}`, nil)
	assertCommandError(t, CommandError{Code: "invalid_request", Message: "format is llm or raw"}, err)
	f.fake.RemoveCommand("permissive")
	_, err = f.client.ExecuteCommand(t.Context(), alice, commands.FindCommand("permissive"), nil, nil)
	assertCommandError(t, CommandError{Code: "unknown_command", Message: "List the tools again"}, err)

	for faults, expected := range map[orbittest.Faults]CommandError{
		{NoResult: true}:               {Code: "no_result", Message: "no result", Retryable: true},
		{CreditsExhausted: true}:       {Code: "credits_exhausted", Message: "credits", RequiresOperator: true},
		{QueryError: "timeout"}:        {Code: "timeout", Message: "Narrow the query", Retryable: true},
		{QueryError: "security_error"}: {Code: "security_error", Message: "will not help", RequiresOperator: true},
		{QueryError: "new_error"}:      {Code: "new_error", Message: "The query failed. Try again", Retryable: true},
	} {
		f.fake.SetFaults(faults)
		_, err = f.executeCommand(QueryCommand, traversalQuery, allowProjects(1))
		assertCommandError(t, expected, err)
	}
}

func TestExecuteCommand_RefusesOversizedResult(t *testing.T) {
	f := newFixture(t)
	f.startDiscovery()
	largestText := strings.Repeat("a", 4_190_208-8192-len(`""`))
	f.fake.SetRows(newRow(largestText))
	result, err := f.executeCommand(QueryCommand, traversalQuery, nil)
	require.NoError(t, err)
	assert.Equal(t, len(largestText), len(result.Text)) //nolint:testifylint // assert.Len would print megabytes

	for _, oversizedText := range []string{largestText + "a", strings.Repeat("<", 700_000), strings.Repeat("a", 9<<20)} {
		f.fake.SetRows(newRow(oversizedText))
		_, err = f.executeCommand(QueryCommand, traversalQuery, nil)
		assertCommandError(t, CommandError{Code: "result_too_large", Message: "Ask for fewer rows"}, err)
	}
}

func TestExecuteCommand_ReportsOutageAsUnavailable(t *testing.T) {
	for name, arguments := range map[string]string{QueryCommand: traversalQuery, "get_query_dsl": `{"format":"raw"}`} {
		f := newFixture(t)
		command := f.startDiscovery().FindCommand(name)
		executeWithTimeout := func(client *Client, timeout time.Duration) error {
			ctx, cancel := context.WithTimeout(t.Context(), timeout)
			defer cancel()
			_, err := client.ExecuteCommand(ctx, alice, command, json.RawMessage(arguments), nil)
			return err
		}

		assertUnavailable(t, executeWithTimeout(newTestClient(t, f.fake.URL, wrongSecret), time.Minute))
		f.fake.SetFaults(orbittest.Faults{InvalidResponse: true})
		assertUnavailable(t, executeWithTimeout(f.client, time.Minute))
		f.fake.SetFaults(orbittest.Faults{Delay: time.Minute})
		assertUnavailable(t, executeWithTimeout(f.client, 20*time.Millisecond))

		crashTimer := time.AfterFunc(30*time.Millisecond, f.fake.Stop)
		assertUnavailable(t, executeWithTimeout(f.client, time.Minute))
		assert.False(t, crashTimer.Stop(), "the call must be in flight when Orbit stops")
		assertUnavailable(t, executeWithTimeout(f.client, time.Minute))

		f.fake.SetFaults(orbittest.Faults{})
		require.NoError(t, f.fake.Restart())
		f.waitUntil(func() bool { return executeWithTimeout(f.client, time.Minute) == nil })
	}
}

func TestExecuteCommand_ReportsCrashDuringRedactionAsUnavailable(t *testing.T) {
	f := newFixture(t)
	f.fake.SetRows(newRow("allowed", newProjectResource(1)))
	f.startDiscovery()
	stopOrbit := func(context.Context, string, string, []int64) (map[int64]bool, bool, error) {
		f.fake.Stop()
		return nil, true, nil
	}
	_, err := f.executeCommand(QueryCommand, traversalQuery, stopOrbit)
	assertUnavailable(t, err)
}

func TestFormatQueryResult_ReportsInvalidJSONAsUnavailable(t *testing.T) {
	for _, result := range []*orbitv1.ExecuteQueryResult{
		{},
		{Content: &orbitv1.ExecuteQueryResult_ResultJson{ResultJson: "{"}},
	} {
		_, err := formatQueryResult(result)
		assertUnavailable(t, err)
	}
}
