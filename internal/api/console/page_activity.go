package console

import (
	"cmp"
	"slices"
	"time"

	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/internal/access"
	"example.com/broker/internal/admin"
	"example.com/broker/internal/directory"
)

// activityPage is the data of activity.html.
type activityPage struct {
	Halts                    []directory.Halt
	StartChart, RefusalChart hourlyChart
	// RefusalsSince is the time at which this replica began to count refusals.
	RefusalsSince time.Time
	// RefusalsByReason is ordered by descending count.
	RefusalsByReason []reasonCount
	CanHalt          bool
}

type reasonCount struct {
	Reason brokerv1.Reason
	Count  int64
}

// hourlyChart is a bar chart with one bar for each hour.
type hourlyChart struct {
	Bars                 []chartBar
	TotalCount, MaxCount int64
}

type chartBar struct {
	HourStart time.Time
	Count     int64
}

func (c *hourlyChart) addBar(hourStart time.Time, count int64) {
	c.Bars = append(c.Bars, chartBar{HourStart: hourStart, Count: count})
	c.TotalCount += count
	c.MaxCount = max(c.MaxCount, count)
}

// GetBarHeight returns the height of bar as a percentage of the highest bar.
func (c hourlyChart) GetBarHeight(bar chartBar) int64 {
	return getBarHeightPercent(bar.Count, c.MaxCount)
}

// getBarHeightPercent returns amount as a percentage of maxAmount. A nonzero amount has a minimum height, so that it
// is visible.
func getBarHeightPercent(amount, maxAmount int64) int64 {
	const minVisiblePercent = 3
	if amount == 0 {
		return 0
	}
	return max(100*amount/maxAmount, minVisiblePercent)
}

func (c *console) showActivity(r *pageRequest) error {
	overview, err := c.config.Activity.GetOverview(r.getContext(), r.caller)
	if err != nil {
		return err
	}
	canHalt := r.caller.Authorize(access.ActionAdminister) == nil
	return c.renderPage(r, pageActivity, newActivityPage(overview, canHalt), nil)
}

func newActivityPage(overview admin.ActivityOverview, canHalt bool) activityPage {
	page := activityPage{Halts: overview.Halts, RefusalsSince: overview.RefusalsSince, CanHalt: canHalt}
	countsByReason := map[brokerv1.Reason]int64{}
	for _, hour := range overview.Hours {
		var refusalCount int64
		for reason, count := range hour.RefusalCounts {
			countsByReason[reason] += count
			refusalCount += count
		}
		page.StartChart.addBar(hour.From, hour.StartCount)
		page.RefusalChart.addBar(hour.From, refusalCount)
	}
	for reason, count := range countsByReason {
		page.RefusalsByReason = append(page.RefusalsByReason, reasonCount{Reason: reason, Count: count})
	}
	slices.SortFunc(page.RefusalsByReason, func(a, b reasonCount) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Reason, b.Reason))
	})
	return page
}
