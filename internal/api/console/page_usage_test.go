package console

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"example.com/broker/internal/admin"
	brokererrors "example.com/broker/internal/errors"
)

func testUsagePage(t *testing.T, c *console) {
	form := usageForm{By: "model", Metric: "cost", From: "2027-01-01", To: "2027-01-10"}
	firstDay := time.Date(2027, time.January, 1, 0, 0, 0, 0, time.UTC)
	days := []admin.UsageRow{{Name: "2027-01-02", Cost: 4_000_000}, {Name: "2027-01-03"}, {Name: "2027-01-10", Cost: 1}}
	report := admin.UsageReport{Rows: make([]admin.UsageRow, usageRowsPerPage+1), OmittedRowCount: 2}
	report.Rows[0] = admin.UsageRow{Name: "<b>large", RunTimeMilliseconds: 3_723_000}
	page := usagePage{Form: form, Chart: newUsageChart(usageMetrics[0], firstDay, firstDay.AddDate(0, 0, 9), days)}
	page.setTable(usageOption{Value: "model", Label: "Model"}, report)

	actual := renderHTML(t, c, pageUsage, page)
	for _, expected := range []string{
		`viewBox="0 -100 10 100"`, `x="1.1" y="-100"`, `x="9.1" y="-3"`, "at most $4.00 a day",
		"&lt;b&gt;large", "1:02:03", "No model", "3 more rows", "under each model",
	} {
		assert.Contains(t, actual, expected)
	}
	assert.NotContains(t, actual, `x="2.1"`)

	assert.Contains(t, renderHTML(t, c, pageUsage, usagePage{Form: form}), "There is no usage")
	page = usagePage{Form: form, RequiresTarget: true, MaintainedProjects: []string{"acme/shop"}}
	assert.Contains(t, renderHTML(t, c, pageUsage, page), `href="?project=acme%2fshop"`)
	page = usagePage{Form: form, Refusal: brokererrors.ToRefusal(brokererrors.NewProjectNotFound("acme/missing"))}
	assert.Contains(t, renderHTML(t, c, pageUsage, page), "acme/missing")
}

func TestFormatRoundedCost_RoundsToCents(t *testing.T) {
	t.Parallel()
	for microusd, expected := range map[int64]string{
		0: "$0.00", 4999: "< $0.01", 5000: "$0.01", 999_999: "$1.00", 1_234_567_890: "$1,234.57",
	} {
		assert.Equal(t, expected, formatRoundedCost(microusd))
	}
}
