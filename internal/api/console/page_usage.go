package console

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"example.com/broker/internal/access"
	"example.com/broker/internal/admin"
	brokererrors "example.com/broker/internal/errors"
	"example.com/broker/internal/platform/text"
	"example.com/broker/internal/settings"
)

const (
	defaultUsageDayCount = 30
	usageRowsPerPage     = 200
)

// usagePage is the data of usage.html.
type usagePage struct {
	Form    usageForm
	Refusal *brokererrors.Refusal
	// RequiresTarget is set if the caller is a user who has named no project or group. MaintainedProjects then holds
	// suggestions.
	RequiresTarget     bool
	MaintainedProjects []string

	Chart                usageChart
	Table, TableByDay    usageTable
	OmittedRowCount      int64
	HasRepeatingSessions bool
}

// usageForm holds the values of the filter form. From and To are inclusive dates in UTC.
type usageForm struct{ By, Metric, Project, Group, From, To string }

// usageOption is an option of a select element.
type usageOption struct{ Value, Label string }

var usageDimensionOptions = []usageOption{
	{Value: string(admin.UsageByUser), Label: "Person"},
	{Value: string(admin.UsageByProject), Label: "Project"},
	{Value: string(admin.UsageByFlow), Label: "Flow"},
	{Value: string(admin.UsageByModel), Label: "Model"},
}

// ListDimensions returns the options of the field By.
func (usageForm) ListDimensions() []usageOption { return usageDimensionOptions }

// ListMetrics returns the options of the field Metric.
func (usageForm) ListMetrics() []usageMetric { return usageMetrics }

// usageTable is a formatted report. Heading is that of its first column.
type usageTable struct {
	Heading string
	Rows    []usageCells
	Total   usageCells
}

// usageCells is a formatted admin.UsageRow.
type usageCells struct{ Name, Sessions, RunTime, Tokens, Input, CacheRead, CacheWrite, Output, Cost string }

// showUsage responds with the usage report that the query selects.
func (c *console) showUsage(r *pageRequest) error {
	if err := r.caller.Authorize(access.ActionReadUsage); err != nil {
		return err
	}
	page := usagePage{Form: readUsageForm(r, time.Now().UTC())}
	if r.caller.User != nil && page.Form.Project == "" && page.Form.Group == "" {
		page.RequiresTarget, page.MaintainedProjects = true, c.listMaintainedProjects(r)
	} else {
		page.Refusal = c.recordRefusal(r, c.loadUsage(r, &page))
	}
	return c.renderPage(r, pageUsage, page, page.Refusal)
}

// readUsageForm returns the query of r with its defaults.
func readUsageForm(r *pageRequest, now time.Time) usageForm {
	to := cmp.Or(r.getQueryValue("to"), now.Format(time.DateOnly))
	if lastDay, err := time.Parse(time.DateOnly, to); err == nil {
		now = lastDay
	}
	return usageForm{
		By:      cmp.Or(r.getQueryValue("by"), usageDimensionOptions[0].Value),
		Metric:  cmp.Or(r.getQueryValue("chart"), usageMetrics[0].Value),
		Project: r.getQueryValue("project"),
		Group:   r.getQueryValue("group"),
		From:    cmp.Or(r.getQueryValue("from"), now.AddDate(0, 0, 1-defaultUsageDayCount).Format(time.DateOnly)),
		To:      to,
	}
}

// loadUsage validates page.Form, and sets the chart and the tables of page.
func (c *console) loadUsage(r *pageRequest, page *usagePage) error {
	form := page.Form
	var violations brokererrors.Violations
	dimensionIndex := slices.IndexFunc(usageDimensionOptions, func(o usageOption) bool { return o.Value == form.By })
	if dimensionIndex < 0 {
		violations.Add("by", "must be user, project, flow or model")
	}
	metricIndex := slices.IndexFunc(usageMetrics, func(metric usageMetric) bool { return metric.Value == form.Metric })
	if metricIndex < 0 {
		violations.Add("chart", "must be cost, tokens, sessions or run_time")
	}
	firstDay, lastDay := parseDate(&violations, "from", form.From), parseDate(&violations, "to", form.To)
	if len(violations) == 0 && lastDay.Before(firstDay) {
		violations.Add("to", "must not be before from")
	}
	if err := violations.ToError(); err != nil {
		return err
	}

	request := admin.UsageRequest{
		By: admin.UsageDimension(form.By), Target: settings.Target{Project: form.Project, Group: form.Group},
		Since: &firstDay, Until: new(lastDay.AddDate(0, 0, 1)),
	}
	report, err := c.config.Admin.ListUsage(r.getContext(), r.caller, request)
	if err != nil {
		return err
	}
	request.By = admin.UsageByDay
	reportByDay, err := c.config.Admin.ListUsage(r.getContext(), r.caller, request)
	if err != nil {
		return err
	}
	page.setTable(usageDimensionOptions[dimensionIndex], report)
	page.Chart = newUsageChart(usageMetrics[metricIndex], firstDay, lastDay, reportByDay.Rows)
	page.TableByDay = newUsageTable("Day", reportByDay)
	return nil
}

// setTable sets p.Table to the first rows of report.
func (p *usagePage) setTable(dimension usageOption, report admin.UsageReport) {
	rowCount := min(len(report.Rows), usageRowsPerPage)
	p.OmittedRowCount = int64(report.OmittedRowCount + len(report.Rows) - rowCount)
	p.HasRepeatingSessions = dimension.Value == string(admin.UsageByModel)
	report.Rows = report.Rows[:rowCount]
	p.Table = newUsageTable(dimension.Label, report)
}

func newUsageTable(heading string, report admin.UsageReport) usageTable {
	table := usageTable{Heading: heading, Total: formatUsageRow(report.Total)}
	table.Total.Name = "Total"
	for _, row := range report.Rows {
		table.Rows = append(table.Rows, formatUsageRow(row))
	}
	return table
}

func formatUsageRow(row admin.UsageRow) usageCells {
	return usageCells{
		Name:       row.Name,
		Sessions:   text.FormatThousands(row.SessionCount),
		RunTime:    formatRunTime(row.RunTimeMilliseconds),
		Tokens:     text.FormatThousands(countTokens(row)),
		Input:      text.FormatThousands(row.InputTokens),
		CacheRead:  text.FormatThousands(row.CacheReadTokens),
		CacheWrite: text.FormatThousands(row.CacheWriteTokens),
		Output:     text.FormatThousands(row.OutputTokens),
		Cost:       formatRoundedCost(int64(row.Cost)),
	}
}

func countTokens(row admin.UsageRow) int64 {
	return row.InputTokens + row.CacheReadTokens + row.CacheWriteTokens + row.OutputTokens
}

func formatRunTime(milliseconds int64) string {
	return text.FormatHours(milliseconds / time.Second.Milliseconds())
}

// formatRoundedCost returns microusd rounded to cents. It distinguishes a cost below half a cent from none.
func formatRoundedCost(microusd int64) string {
	const centsPerUSD, cent = 100, int64(access.USD) / 100
	cents := (microusd + cent/2) / cent
	if cents == 0 && microusd > 0 {
		return "< $0.01"
	}
	return fmt.Sprintf("$%s.%02d", text.FormatThousands(cents/centsPerUSD), cents%centsPerUSD)
}
