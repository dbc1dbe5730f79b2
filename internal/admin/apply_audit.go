package admin

import (
	"cmp"
	"fmt"
	"strings"

	"example.com/broker/internal/directory"
	"example.com/broker/internal/platform/text"
	"example.com/broker/internal/setup"
)

const (
	// maxAuditedEntriesPerKind applies separately to the added, changed and removed entries.
	maxAuditedEntriesPerKind = 10
	// maxAuditedEntryLength is in characters.
	maxAuditedEntryLength = 500
)

// formatAuditDetail returns the detail of the audit event for result. It has only the values that cannot be secrets.
func formatAuditDetail(result *ApplyResult) string {
	changes := result.Changes
	summary := fmt.Sprintf("%d added, %d changed, %d removed",
		len(changes.Added), len(changes.Changed), len(changes.Removed))
	if count := result.Sessions.EndedCount; count > 0 {
		summary += fmt.Sprintf(", open sessions ended: %d", count)
	}
	if len(result.Hazards) > 0 {
		summary += ", forced"
	}
	parts := []string{summary}
	appendEntries := func(verb string, labels []directory.EntryLabel) {
		listed := limitPerKind(labels, maxAuditedEntriesPerKind)
		for _, label := range listed {
			part := verb + " " + label.Kind + " " + label.Name + formatAuditedFields(result.Diffs[label])
			parts = append(parts, text.Truncate(part, maxAuditedEntryLength))
		}
		if omittedCount := len(labels) - len(listed); omittedCount > 0 {
			parts = append(parts, fmt.Sprintf("%s %d more", verb, omittedCount))
		}
	}
	appendEntries("removed", changes.Removed)
	appendEntries("changed", changes.Changed)
	appendEntries("added", changes.Added)
	return strings.Join(parts, "; ")
}

// formatAuditedFields returns the fields of diff in parentheses, after a space, or the empty string if it has none.
func formatAuditedFields(diff setup.EntryDiff) string {
	var fields []string
	for _, change := range diff.Fields {
		switch {
		case change.IsAuditable:
			fields = append(fields, change.Field+": "+cmp.Or(change.Old, "none")+" -> "+cmp.Or(change.New, "none"))
		case change.Old == "":
			fields = append(fields, change.Field+" added")
		case change.New == "":
			fields = append(fields, change.Field+" removed")
		default:
			fields = append(fields, change.Field+" changed")
		}
	}
	if diff.OmittedCount > 0 {
		fields = append(fields, fmt.Sprintf("%d more", diff.OmittedCount))
	}
	if len(fields) == 0 {
		return ""
	}
	return " (" + strings.Join(fields, ", ") + ")"
}
