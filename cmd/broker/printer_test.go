package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	brokerv1 "example.com/broker/gen/broker/v1"
)

func TestPrintLine_RemovesTerminalControls(t *testing.T) {
	t.Parallel()
	var p printer
	p.printLine("%s", "a\x1b[31mb\r\n\tc\u202Ed")
	assert.Equal(t, "a\uFFFD[31mb\n\tc\uFFFDd\n", p.buffer.String())
}

func TestPrintTable_KeepsEachRowOnOneLine(t *testing.T) {
	t.Parallel()
	var p printer
	p.printTable([][]string{{"ID", "GOAL", "NOTE"}, {"100", "a\nb\tc", ""}})
	assert.Equal(t, "ID   GOAL   NOTE\n100  a b c\n", p.buffer.String())
}

func TestPrintList_OmitsHeaderWithoutRows(t *testing.T) {
	t.Parallel()
	var p printer
	p.printList("tokens", []string{"ID"}, nil)
	assert.Equal(t, "There are no tokens to show.\n", p.buffer.String())
}

func TestPrintJSON_PrintsCompactLineWithDefaultValues(t *testing.T) {
	t.Parallel()
	var p printer
	require.NoError(t, p.printJSON(&brokerv1.Artifact{Kind: "note"}))
	assert.JSONEq(t, `{"kind": "note", "title": "", "url": ""}`, p.buffer.String())
	assert.Regexp(t, `^\S+\n$`, p.buffer.String())
}

func TestPrintJSON_EscapesAllControlCharacters(t *testing.T) {
	t.Parallel()
	var p printer
	require.NoError(t, p.printJSON(&brokerv1.Artifact{Title: "\x1b[2J\u009b2J\x7f\u202e€"}))
	assert.Contains(t, p.buffer.String(), `"\u001b[2J\u009b2J\u007f\u202e€"`)
}
