package main

import (
	"context"
	"fmt"
	"strings"

	"example.com/broker/client"
	brokerv1 "example.com/broker/gen/broker/v1"
)

// maxPrintedEntries limits the entries of one kind in each list of the text output, so that the first import of a large
// setup stays readable.
const maxPrintedEntries = 50

type applyCommand struct {
	Files  []string `name:"file" short:"f" required:"" sep:"none" placeholder:"PATH" predictor:"file" help:"YAML or JSON file, a directory of such files, or - for stdin. Repeatable."`
	DryRun bool     `help:"Print the changes without applying them."`
	Prune  bool     `help:"Remove entries that are not in the files. Sessions and audit events are kept."`
	Force  bool     `help:"Apply even if an omitted key ends open sessions, or live tokens pass to another person."`
	rpcFlags
}

func (*applyCommand) Help() string {
	return `All files are applied as one. Each user, service account, service, flow, group and project in them replaces
the stored entry, including its members. If any entry is invalid, nothing is applied. Requires an admin token.`
}

func (c *applyCommand) Run(ctx context.Context, broker *client.Client) error {
	files, err := readSetupFiles(c.Files)
	if err != nil {
		return err
	}
	stopProgress := startProgress("Waiting for the broker to process the setup")
	request := &brokerv1.ApplyRequest{Files: files, DryRun: c.DryRun, Prune: c.Prune, Force: c.Force}
	response, err := broker.Admin.Apply(ctx, request)
	stopProgress()
	if err != nil {
		return err
	}
	return c.printResponse(response, func(p *printer) { p.printApplyResult(response, request) })
}

// printApplyResult prints the entries, effects and warnings of response, followed by a summary.
func (p *printer) printApplyResult(response *brokerv1.ApplyResponse, request *brokerv1.ApplyRequest) {
	p.printEntries("added", response.GetAdded())
	p.printEntries("changed", response.GetChanged())
	p.printEntries("removed", response.GetRemoved())
	p.printEntries("kept", response.GetKept())
	for _, warning := range response.GetWarnings() {
		var reasons strings.Builder
		for _, reason := range warning.GetReasons() {
			reasons.WriteString(reason.String() + ": ")
		}
		subject := warning.GetFlow() + warning.GetRule() // A warning has only one of the two.
		p.printLine("warning  %s in %s: %s%s", subject, warning.GetPath(), reasons.String(), warning.GetGuidance())
	}
	for _, sessions := range response.GetEndedSessions() {
		p.printLine("ends     %s of %s in %s: %s", formatItemCount(sessions.GetCount(), "open session"),
			sessions.GetFlow(), sessions.GetProject(), sessions.GetReason())
	}
	for _, hazard := range response.GetHazards() {
		p.printLine("hazard   %s", hazard)
	}
	p.printApplySummary(response, request)
}

func (p *printer) printApplySummary(response *brokerv1.ApplyResponse, request *brokerv1.ApplyRequest) {
	p.printLine("%d added, %d changed, %d removed, %d unchanged.",
		len(response.GetAdded()), len(response.GetChanged()), len(response.GetRemoved()), response.GetUnchanged())
	if count := response.GetEndedSessionCount(); count > 0 {
		p.printLine("The change ends %s.", formatItemCount(count, "open session"))
	}
	if count := response.GetUncheckedSessionCount(); count > 0 {
		p.printLine(
			"Its effect on %s is unknown, because GitLab could not be read.",
			formatItemCount(count, "open session"),
		)
	}
	if count := response.GetRevokedTokenCount(); count > 0 {
		p.printLine("The change revokes %s.", formatItemCount(count, "live token"))
	}
	if keptCount := len(response.GetKept()); keptCount > 0 {
		p.printLine("%d kept that the file does not name; --prune would remove them.", keptCount)
	}
	if request.GetDryRun() {
		p.printLine("This was a dry run: nothing was applied.")
	}
	if len(response.GetHazards()) > 0 && !request.GetForce() {
		p.printLine("Because of the hazards above, applying this setup requires --force.")
	}
}

// printEntries prints up to maxPrintedEntries entries of each kind, each prefixed with changeType, and the number omitted.
func (p *printer) printEntries(changeType string, entries []*brokerv1.Entry) {
	countsByKind, omittedCount := map[string]int{}, 0
	for _, entry := range entries {
		if countsByKind[entry.GetKind()]++; countsByKind[entry.GetKind()] > maxPrintedEntries {
			omittedCount++
			continue
		}
		suffix := ""
		if count := entry.GetLiveTokenCount(); count > 0 {
			suffix = " (" + formatItemCount(count, "live token") + ")"
		}
		p.printLine("%-8s %s %s%s", changeType, entry.GetKind(), entry.GetName(), suffix)
		p.printFieldChanges(entry)
	}
	if omittedCount > 0 {
		p.printLine("%-8s %d more, which --json lists", changeType, omittedCount)
	}
}

// printFieldChanges prints a line for each changed field of entry: + for an added value, - for a removed value, and ~ for
// a replaced one.
func (p *printer) printFieldChanges(entry *brokerv1.Entry) {
	const indent = "         "
	for _, change := range entry.GetFields() {
		switch field, oldValue, newValue := change.GetField(), change.GetOldValue(), change.GetNewValue(); {
		case oldValue == "":
			p.printLine(indent+"+ %s: %s", field, newValue)
		case newValue == "":
			p.printLine(indent+"- %s: %s", field, oldValue)
		default:
			p.printLine(indent+"~ %s: %s -> %s", field, oldValue, newValue)
		}
	}
	if count := entry.GetOmittedFieldCount(); count > 0 {
		p.printLine(indent+"  and %s", formatItemCount(count, "more change"))
	}
}

// formatItemCount returns count followed by noun, which is plural unless count is 1.
func formatItemCount(count int32, noun string) string {
	if count != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", count, noun)
}
