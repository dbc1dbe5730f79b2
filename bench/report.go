package main

import (
	"context"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/shirou/gopsutil/v4/cpu"
	"github.com/shirou/gopsutil/v4/mem"
)

// emptyCell is printed in place of a value that does not apply.
const emptyCell = "-"

// columnMetrics lists the metrics that have a column in the result table. The others are shown in the last column.
var columnMetrics = []metric{metricRate, metricP50, metricP99, metricMemory}

// printResultTable writes one row per workload to out, with the medians of its rounds and the outcome of its targets.
func printResultTable(out io.Writer, workloads []workload, rounds roundResults) error {
	medians := map[string]result{}
	for name, results := range rounds {
		medians[name] = computeMedianResult(results)
	}
	rows := [][]string{
		{"Workload", "Requests/s", "p50 (ms)", "p99 (ms)", "Peak memory (MiB)", "Ratio to Hydra", "Other metrics; targets"},
	}
	for _, workload := range workloads {
		cells := []string{workload.name}
		for _, metric := range columnMetrics {
			cell := emptyCell
			if value, found := medians[workload.name][metric]; found {
				cell = metric.formatNumber(value)
			}
			cells = append(cells, cell)
		}
		rows = append(rows, append(cells, formatHydraRatio(workload, medians), formatNotes(workload, medians)))
	}
	return printTable(out, rows)
}

// printTable writes rows to out. The first and the last column are left-aligned, and the others right-aligned.
func printTable(out io.Writer, rows [][]string) error {
	// A tabwriter aligns all columns the same way, so the first column is padded to a constant width.
	firstColumnWidth := 0
	for _, cells := range rows {
		firstColumnWidth = max(firstColumnWidth, len(cells[0]))
	}
	writer := tabwriter.NewWriter(out, 0, 0, 2, ' ', tabwriter.AlignRight)
	for _, cells := range rows {
		lastIndex := len(cells) - 1
		middleCells := strings.Join(cells[1:lastIndex], "\t")
		fmt.Fprintf(writer, "%-*s\t%s\t  %s\n", firstColumnWidth, cells[0], middleCells, cells[lastIndex])
	}
	return writer.Flush()
}

// formatHydraRatio returns the rate of workload as a multiple of the rate of the Hydra workload that its targets refer
// to, or emptyCell if medians has none.
func formatHydraRatio(workload workload, medians map[string]result) string {
	for _, target := range workload.targets {
		reference, found := medians[target.referenceWorkload]
		if found && isHydraWorkload(target.referenceWorkload) {
			return fmt.Sprintf("%.1fx", medians[workload.name][metricRate]/reference[metricRate])
		}
	}
	return emptyCell
}

// formatNotes returns the metrics of workload that have no column, followed by the outcome of its targets.
func formatNotes(workload workload, medians map[string]result) string {
	actual := medians[workload.name]
	var notes []string
	for _, metric := range actual.listMetrics() {
		if !slices.Contains(columnMetrics, metric) {
			notes = append(notes, metric.name+" "+metric.formatValue(actual[metric]))
		}
	}
	for _, target := range workload.targets {
		notes = append(notes, target.formatOutcome(actual, medians))
	}
	return strings.Join(notes, "; ")
}

// describeEnvironment returns the header of the report: the hardware, the software versions and the options of env.
func describeEnvironment(ctx context.Context, env *environment) (string, error) {
	cpuModel := "unknown processor"
	if processors, _ := cpu.InfoWithContext(ctx); len(processors) > 0 {
		cpuModel = processors[0].ModelName
	}
	memory, err := mem.VirtualMemoryWithContext(ctx)
	if err != nil {
		return "", err
	}
	postgresVersion, err := env.getAdminDatabase().queryValue[string](ctx, "SHOW server_version")
	if err != nil {
		return "", err
	}
	return strings.Join([]string{
		fmt.Sprintf("%s, %d cores, %.0f GiB, %s/%s, %s",
			cpuModel, runtime.NumCPU(), float64(memory.Total)/(1<<30), runtime.GOOS, runtime.GOARCH, runtime.Version()),
		fmt.Sprintf("PostgreSQL %s over a Unix socket, fsync and synchronous_commit on", postgresVersion),
		"Load generator, server and Postgres share the machine.",
		fmt.Sprintf("Connections: %d. Rounds: %d of %s, medians shown.",
			env.options.Connections, env.options.Rounds, env.options.getRoundDuration()),
	}, "\n"), nil
}
