package console

import (
	"time"

	"example.com/broker/internal/admin"
	"example.com/broker/internal/platform/text"
)

// usageMetric is a quantity that the chart can display.
type usageMetric struct {
	usageOption
	getAmount    func(admin.UsageRow) int64
	formatAmount func(int64) string
}

var usageMetrics = []usageMetric{
	{usageOption{"cost", "Cost"}, func(row admin.UsageRow) int64 { return int64(row.Cost) }, formatRoundedCost},
	{usageOption{"tokens", "Tokens"}, countTokens, text.FormatThousands},
	{
		usageOption{"sessions", "Sessions"},
		func(row admin.UsageRow) int64 { return row.SessionCount },
		text.FormatThousands,
	},
	{
		usageOption{"run_time", "Run time"},
		func(row admin.UsageRow) int64 { return row.RunTimeMilliseconds },
		formatRunTime,
	},
}

// usageChart is a bar chart that is one unit wide for each day.
type usageChart struct {
	Label, MaxAmount string
	DayCount         int64
	// Bars omits the days without an amount.
	Bars []usageBar
}

type usageBar struct {
	Day, Amount             string
	DayIndex, HeightPercent int64
}

// newUsageChart returns the chart of metric from firstDay to lastDay, inclusive. days are the rows of a report by day.
func newUsageChart(metric usageMetric, firstDay, lastDay time.Time, days []admin.UsageRow) usageChart {
	const secondsPerDay = 24 * 60 * 60
	getDayIndex := func(day time.Time) int64 { return (day.Unix() - firstDay.Unix()) / secondsPerDay }
	var maxAmount int64
	for _, row := range days {
		maxAmount = max(maxAmount, metric.getAmount(row))
	}
	chart := usageChart{
		Label:     metric.Label,
		MaxAmount: metric.formatAmount(maxAmount),
		DayCount:  getDayIndex(lastDay) + 1,
	}
	for _, row := range days {
		amount := metric.getAmount(row)
		if day, err := time.Parse(time.DateOnly, row.Name); err == nil && amount > 0 {
			chart.Bars = append(chart.Bars, usageBar{
				Day: row.Name, Amount: metric.formatAmount(amount),
				DayIndex: getDayIndex(day), HeightPercent: getBarHeightPercent(amount, maxAmount),
			})
		}
	}
	return chart
}
