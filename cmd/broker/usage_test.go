package main

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEscapeSpreadsheetCell_KeepsFormulasText(t *testing.T) {
	t.Parallel()
	for value, expected := range map[string]string{
		"": "", "large-1": "large-1", "a=b": "a=b",
		"=1+1": "'=1+1", "+1": "'+1", "-1": "'-1", "@SUM(A1)": "'@SUM(A1)", "＝1": "'＝1",
		"\t=1": "' =1", "\r=1": "'=1", "large\n=1": "large =1", "large;=1": "large;'=1", `large;"=1`: `large;'"=1`,
		"large\x1b[2J": "large\uFFFD[2J",
	} {
		assert.Equal(t, expected, escapeSpreadsheetCell(value), "%q", value)
	}
}

func TestDayFlag_ParsesDateInUTC(t *testing.T) {
	t.Parallel()
	for value, expected := range map[string]time.Time{
		"2027-01-31":                time.Date(2027, time.January, 31, 0, 0, 0, 0, time.UTC),
		"2027-01-31T09:00:00+02:00": time.Date(2027, time.January, 31, 7, 0, 0, 0, time.UTC),
	} {
		var actual dayFlag
		require.NoError(t, actual.UnmarshalText([]byte(value)))
		assert.Equal(t, expected, actual.timestamp.AsTime())
	}
}
