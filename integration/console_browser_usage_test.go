//go:build browser

package integration

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"example.com/broker/integration/brokertest"
)

func TestConsoleUsage_WorksInChromium(t *testing.T) {
	tab := openChromiumTab(startChromium(t), t)
	broker, _ := newUsageFixture(t)
	// The 20 previous days cost from 1 to 20 USD.
	broker.ExecSQL(`INSERT INTO daily_model_usage
		SELECT (now() AT TIME ZONE 'UTC')::date - age, 7, 101, 2, $1, 10, 'acme/web/shop', 'developer', 'triage', 0, 0,
			age * 40000, age * 900000, age * 20000, age * 9000, (1 + age * 7 % 20) * 1000000
		FROM generate_series(1, 20) AS age`, "large"+brokertest.InjectionMarkup)
	tab.signIn(broker.URL, broker.GetToken("maintainer"))

	tab.activateControl("Usage")
	tab.waitForText("Enter a project that you maintain")
	tab.clickControl(brokertest.ShopPath)
	tab.waitForElementCount("svg[role=img] rect", 21)
	assert.Contains(t, tab.getText(".usage-totals"), "$210.02")
	assert.Regexp(t, `^developer\s+2\s+3:00:`, tab.getText("#usage-rows tbody tr"))
	assert.Regexp(t, `^Cost by day from .*, at most \$20\.00 a day$`,
		tab.evaluateExpression[string](`document.querySelector("svg[role=img]").ariaLabel`))
	assert.InDelta(t, 160, tab.evaluateExpression[float64](
		`Math.max(...[...document.querySelectorAll("rect")].map((bar) => bar.getBoundingClientRect().height))`), 2)
	tab.checkLayout("usage")

	tab.setFields("by", "model", "chart", "tokens")
	tab.clickControl("Show")
	tab.waitForText("Tokens by day")
	tab.waitForText(brokertest.InjectionMarkup)
	assert.False(t, tab.evaluateExpression[bool](`"injected" in window`))
	tab.checkLayout("usage-by-model")

	tab.evaluateExpression[bool](`document.querySelector("#usage-by-day").open = true`)
	tab.waitForText("$20.00")
	tab.waitForElementCount("#usage-by-day tbody tr", 21)
}
