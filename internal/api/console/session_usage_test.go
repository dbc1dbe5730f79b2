package console

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"example.com/broker/internal/session"
)

func testSessionUsage(t *testing.T, c *console) {
	current := newTestSession(session.StatusRunning)
	assert.NotContains(t, renderSession(t, c, session.Details{Session: current}), "Model usage")

	current.Usage.Tokens.Output = 1234567 // a model whose price is 0 has tokens and no cost
	html := renderSession(t, c, session.Details{Session: current})
	assert.Contains(t, html, "0.00 USD")
	assert.Contains(t, html, "<dt>Output</dt><dd>1,234,567 tokens</dd>")
}
