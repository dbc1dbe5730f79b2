package main

import (
	"fmt"
	"io"
	"strings"
)

const comparisonLegend = `
Comparison with the baseline %s
Baseline and Current are medians. Change is the median of the per-round ratios current/baseline, and Range spans those
ratios. WORSE marks a rate more than %[2]g%% lower, or another metric more than %[2]g%% higher. Worse rounds counts the
rounds beyond that threshold. The first metric of each workload is its primary metric.

`

// printComparison writes the comparisons with the binary at baselinePath to out: a table, then a list of regressions.
func printComparison(out io.Writer, baselinePath string, comparisons []workloadComparison) error {
	fmt.Fprintf(out, comparisonLegend, baselinePath, thresholdPercent)
	rows := [][]string{{"Workload", "Metric", "Baseline", "Current", "Change", "Range", "Worse rounds", "Verdict"}}
	var primaryRegressions, otherRegressions, notes []string
	for _, comparison := range comparisons {
		name := comparison.workload.name
		if comparison.workload.bypassesBroker {
			notes = append(notes, name+" runs the working tree's SQL for both binaries, so its change in latency is noise.")
		}
		for index, compared := range comparison.metrics {
			rows = append(rows, formatComparisonRow(name, compared))
			if compared.change == nil || compared.change.kind != changeRegression {
				continue
			}
			regression := fmt.Sprintf("%s: %s %+.1f%% (worse in %d of %d rounds)", name, compared.metric.name,
				compared.change.medianPercent, compared.change.regressedRoundCount, compared.change.roundCount)
			if index == 0 {
				primaryRegressions = append(primaryRegressions, regression)
			} else {
				otherRegressions = append(otherRegressions, regression)
			}
		}
	}
	if err := printTable(out, rows); err != nil {
		return err
	}
	printRegressions(out, "Primary", primaryRegressions)
	printRegressions(out, "Other", otherRegressions)
	for _, note := range notes {
		fmt.Fprintf(out, "\nNote: %s\n", note)
	}
	return nil
}

// formatComparisonRow returns the table cells for one metric of the workload workloadName.
func formatComparisonRow(workloadName string, compared metricComparison) []string {
	cells := []string{
		workloadName,
		compared.metric.name,
		compared.metric.formatValue(compared.baselineMedian),
		compared.metric.formatValue(compared.currentMedian),
	}
	change := compared.change
	if change == nil {
		return append(cells, emptyCell, emptyCell, emptyCell, "not compared")
	}
	verdicts := map[changeKind]string{changeWithinThreshold: "ok", changeRegression: "WORSE", changeImprovement: "better"}
	return append(cells,
		fmt.Sprintf("%+.1f%%", change.medianPercent),
		fmt.Sprintf("%+.1f%% to %+.1f%%", change.minPercent, change.maxPercent),
		fmt.Sprintf("%d/%d", change.regressedRoundCount, change.roundCount),
		verdicts[change.kind],
	)
}

// printRegressions writes regressions to out, one per line, under a heading for the metrics of category.
func printRegressions(out io.Writer, category string, regressions []string) {
	list := " none"
	if len(regressions) > 0 {
		list = "\n  " + strings.Join(regressions, "\n  ")
	}
	fmt.Fprintf(out, "\n%s metrics more than %g%% worse:%s\n", category, thresholdPercent, list)
}
