package main

import (
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"google.golang.org/protobuf/types/known/timestamppb"

	"example.com/broker/client"
	brokerv1 "example.com/broker/gen/broker/v1"
	"example.com/broker/internal/access"
	"example.com/broker/internal/platform/text"
)

type usageCommand struct {
	By      string  `default:"user" enum:"user,project,flow,model,day" help:"user, project, flow, model or day."`
	Project string  `placeholder:"PATH" xor:"target" help:"Only this project. A Maintainer must give it."`
	Group   string  `placeholder:"PATH" xor:"target" help:"Only this group and its subgroups. An Owner must give it or --project."`
	Since   dayFlag `placeholder:"TIME" help:"The first day in UTC, such as 2027-01-01 or 168h. The default is all time."`
	Until   dayFlag `placeholder:"TIME" help:"Only before this date in UTC. A time of day is rounded up to midnight."`
	CSV     bool    `name:"csv" help:"Print the rows as CSV, without the total."`
	rpcFlags
}

// dayFlag is a timeFlag in which a date is in UTC, as the days of a usage report are.
type dayFlag struct{ timeFlag }

func (f *dayFlag) UnmarshalText(value []byte) error {
	if date, err := time.Parse(time.DateOnly, string(value)); err == nil {
		f.timestamp = timestamppb.New(date)
		return nil
	}
	return f.timeFlag.UnmarshalText(value)
}

// Validate is called by kong after it has parsed the flags.
func (c *usageCommand) Validate() error {
	if c.CSV && c.JSON {
		return errors.New("--csv and --json cannot be used together")
	}
	return nil
}

func (c *usageCommand) Run(ctx context.Context, broker *client.Client) error {
	response, err := broker.Sessions.ListUsage(ctx, &brokerv1.ListUsageRequest{
		By:      brokerv1.UsageDimension(brokerv1.UsageDimension_value["USAGE_DIMENSION_"+strings.ToUpper(c.By)]),
		Project: c.Project,
		Group:   c.Group,
		Since:   c.Since.timestamp,
		Until:   c.Until.timestamp,
	})
	if err != nil {
		return err
	}
	if count := response.GetOmittedRowCount(); count > 0 {
		fmt.Fprintf(os.Stderr, "%d more rows are omitted. Narrow the report with --group, --since or --until.\n", count)
	}
	if c.CSV {
		return writeUsageCSV(os.Stdout, c.By, response.GetRows())
	}
	return c.printResponse(response, func(p *printer) { p.printUsageReport(c.By, response) })
}

func (p *printer) printUsageReport(dimension string, report *brokerv1.ListUsageResponse) {
	if len(report.GetRows()) == 0 {
		p.printLine("There is no usage to show.")
		return
	}
	table := [][]string{{
		strings.ToUpper(dimension), "SESSIONS", "RUN TIME", "INPUT", "CACHE READ", "CACHE WRITE", "OUTPUT", "COST (USD)",
	}}
	for _, row := range report.GetRows() {
		name := row.GetName()
		if name == "" {
			name = "(no model)"
		}
		table = append(table, formatUsageCells(name, row))
	}
	p.printTable(append(table, formatUsageCells("(total)", report.GetTotal())))
}

func formatUsageCells(name string, row *brokerv1.UsageRow) []string {
	usage := row.GetUsage()
	return []string{
		name,
		text.FormatThousands(row.GetSessionCount()),
		text.FormatHours(row.GetRunTime().GetSeconds()),
		text.FormatThousands(usage.GetInputTokens()),
		text.FormatThousands(usage.GetCacheReadTokens()),
		text.FormatThousands(usage.GetCacheWriteTokens()),
		text.FormatThousands(usage.GetOutputTokens()),
		access.Microusd(usage.GetCostMicrousd()).FormatUSD(),
	}
}

// writeUsageCSV writes a header and rows to output. The first column has the name dimension.
func writeUsageCSV(output io.Writer, dimension string, rows []*brokerv1.UsageRow) error {
	records := [][]string{{
		dimension, "id", "sessions", "run_time_seconds", "input_tokens", "cache_read_tokens", "cache_write_tokens",
		"output_tokens", "cost_usd",
	}}
	for _, row := range rows {
		usage, id := row.GetUsage(), ""
		if row.GetId() != 0 {
			id = formatID(row.GetId())
		}
		record := []string{escapeSpreadsheetCell(row.GetName()), id}
		for _, count := range []int64{
			row.GetSessionCount(), row.GetRunTime().GetSeconds(), usage.GetInputTokens(), usage.GetCacheReadTokens(),
			usage.GetCacheWriteTokens(), usage.GetOutputTokens(),
		} {
			record = append(record, strconv.FormatInt(count, 10))
		}
		records = append(records, append(record, access.Microusd(usage.GetCostMicrousd()).FormatUSD()))
	}
	return csv.NewWriter(output).WriteAll(records)
}

// escapeSpreadsheetCell returns value on one line, with an apostrophe wherever a spreadsheet could begin a formula.
// That is at the start, and after each semicolon, at which the spreadsheets of many locales split a line instead.
func escapeSpreadsheetCell(value string) string {
	const formulaPrefixes = `=+-@＝＋－＠"`
	parts := strings.Split(cellSeparatorReplacer.Replace(sanitizeForTerminal(value)), ";")
	for i, part := range parts {
		first, _ := utf8.DecodeRuneInString(strings.TrimLeftFunc(part, unicode.IsSpace))
		if strings.ContainsRune(formulaPrefixes, first) {
			parts[i] = "'" + part
		}
	}
	return strings.Join(parts, ";")
}
