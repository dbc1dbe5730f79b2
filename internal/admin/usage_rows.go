package admin

import (
	"cmp"
	"slices"
	"time"

	"example.com/broker/internal/access"
	"example.com/broker/internal/platform/postgres/store"
)

// maxUsageRowCount bounds the size of a report.
const maxUsageRowCount = 50_000

// UsageRow holds the totals of one user, project, flow, model or day.
type UsageRow struct {
	// ID is 0 for a model or a day.
	ID int64
	// Name is the latest recorded name, or a date. It is empty for the sessions that used no model.
	Name         string
	SessionCount int64
	// RunTimeMilliseconds is not a time.Duration, which 100 concurrent agents would overflow in three years.
	RunTimeMilliseconds                                          int64
	InputTokens, CacheReadTokens, CacheWriteTokens, OutputTokens int64
	Cost                                                         access.Microusd
}

func (r *UsageRow) addSubtotal(subtotal *store.ListUsageSubtotalsRow) {
	r.SessionCount += subtotal.SessionCount
	r.RunTimeMilliseconds += subtotal.RunTimeMs
	r.InputTokens += subtotal.InputTokens
	r.CacheReadTokens += subtotal.CacheReadTokens
	r.CacheWriteTokens += subtotal.CacheWriteTokens
	r.OutputTokens += subtotal.OutputTokens
	r.Cost += access.Microusd(subtotal.CostMicrousd)
}

// usageKey identifies a row. A user, a project or a flow has only an ID, so that a rename does not split its row.
type usageKey struct {
	id   int64
	name string
}

// listUsageKeys returns the keys of the rows to which subtotal belongs.
func listUsageKeys(dimension UsageDimension, subtotal *store.ListUsageSubtotalsRow) []usageKey {
	if dimension == UsageByDay {
		return []usageKey{{name: subtotal.LastDay.UTC().Format(time.DateOnly)}}
	}
	if len(subtotal.Models) == 0 {
		return []usageKey{{id: subtotal.ID}}
	}
	keys := make([]usageKey, len(subtotal.Models))
	for i, model := range subtotal.Models {
		keys[i].name = model
	}
	return keys
}

// mergeSubtotals returns the rows and the total of a report. It reorders subtotals.
func mergeSubtotals(dimension UsageDimension, subtotals []store.ListUsageSubtotalsRow) UsageReport {
	slices.SortFunc(subtotals, func(a, b store.ListUsageSubtotalsRow) int { // the latest name is assigned last
		return cmp.Or(a.LastDay.Compare(b.LastDay), cmp.Compare(a.Name, b.Name))
	})
	var report UsageReport
	rowsByKey := map[usageKey]UsageRow{}
	for _, subtotal := range subtotals {
		report.Total.addSubtotal(&subtotal)
		for _, key := range listUsageKeys(dimension, &subtotal) {
			row := rowsByKey[key]
			row.ID, row.Name = key.id, cmp.Or(key.name, subtotal.Name)
			row.addSubtotal(&subtotal)
			rowsByKey[key] = row
		}
	}
	for _, row := range rowsByKey {
		// The row without a model is empty if a charge after the end has moved its only session to a model.
		if row != (UsageRow{}) {
			report.Rows = append(report.Rows, row)
		}
	}
	slices.SortFunc(report.Rows, func(a, b UsageRow) int {
		if dimension == UsageByDay {
			return cmp.Compare(a.Name, b.Name)
		}
		return cmp.Or(cmp.Compare(b.Cost, a.Cost), cmp.Compare(b.RunTimeMilliseconds, a.RunTimeMilliseconds),
			cmp.Compare(b.SessionCount, a.SessionCount), cmp.Compare(a.Name, b.Name), cmp.Compare(a.ID, b.ID))
	})
	report.OmittedRowCount = max(len(report.Rows)-maxUsageRowCount, 0)
	report.Rows = report.Rows[:len(report.Rows)-report.OmittedRowCount]
	return report
}
