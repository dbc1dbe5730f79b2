package main

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	brokerv1 "example.com/broker/gen/broker/v1"
)

func TestTimeFlag_ParsesDurationsAndDates(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		for input, expected := range map[string]time.Time{
			"2h":                        time.Now().Add(-2 * time.Hour),
			"-90m":                      time.Now().Add(-90 * time.Minute),
			"2027-01-31":                time.Date(2027, 1, 31, 0, 0, 0, 0, time.Local),
			"2027-01-31 09:30:00":       time.Date(2027, 1, 31, 9, 30, 0, 0, time.Local),
			"2027-01-31T09:00:00+02:00": time.Date(2027, 1, 31, 7, 0, 0, 0, time.UTC),
		} {
			var actual timeFlag
			require.NoError(t, actual.UnmarshalText([]byte(input)), input)
			assert.Equal(t, expected.UTC(), actual.timestamp.AsTime(), input)
		}
	})
}

func TestTimeFlag_RejectsOtherText(t *testing.T) {
	t.Parallel()
	for _, input := range []string{"", "yesterday", "2d", "2027-02-30"} {
		assert.ErrorContains(t, new(timeFlag).UnmarshalText([]byte(input)), "is not a time", input)
	}
}

func TestTimeFlag_FormatsDurationAsAbsoluteTime(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) { // The fake clock starts at 2000-01-01T00:00:00Z.
		var since timeFlag
		assert.Empty(t, since.formatArgument("--since"))
		require.NoError(t, since.UnmarshalText([]byte("1h1ns")))
		time.Sleep(time.Minute)
		assert.Equal(t, "--since=1999-12-31T22:59:59.999999999Z", since.formatArgument("--since"))
	})
}

func TestStatusFlag_AcceptsShortAndEnumNames(t *testing.T) {
	t.Parallel()
	for _, input := range []string{"input_required", "Input-Required", "SESSION_STATUS_INPUT_REQUIRED"} {
		var actual statusFlag
		require.NoError(t, actual.UnmarshalText([]byte(input)), input)
		assert.Equal(t, brokerv1.SessionStatus_SESSION_STATUS_INPUT_REQUIRED, brokerv1.SessionStatus(actual), input)
	}
}

func TestStatusFlag_ListsValidNamesInError(t *testing.T) {
	t.Parallel()
	for _, input := range []string{"", "unspecified", "done"} {
		assert.ErrorContains(t, new(statusFlag).UnmarshalText([]byte(input)), "expected one of created, ", input)
	}
}

func TestParseURLFlag_RemovesTrailingSlashes(t *testing.T) {
	t.Parallel()
	actual, err := parseURLFlag("--url", "https://example.com:8443/gitlab//")
	require.NoError(t, err)
	assert.Equal(t, "https://example.com:8443/gitlab", actual.String())
}

func TestParseURLFlag_RejectsInvalidURLWithoutEchoingIt(t *testing.T) {
	t.Parallel()
	for _, input := range []string{
		"", "example.com", "ftp://example.com", "https://", "https://example.com:hunter2",
		"https://ada:hunter2@example.com", "https://example.com?token=hunter2", "https://example.com#hunter2",
	} {
		_, err := parseURLFlag("--url", input)
		require.ErrorContains(t, err, "--url must be", input)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}
