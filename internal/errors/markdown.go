package errors

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	brokerv1 "example.com/broker/gen/broker/v1"
)

// Template is the guidance of one variant of a reason.
type Template struct {
	Reason  brokerv1.Reason
	Variant Variant
	// Text has placeholders of the form ${key}.
	Text string
}

// ListTemplates returns the template of each variant of each reason, ordered by reason and variant.
func ListTemplates() []Template {
	var templates []Template
	for _, reason := range slices.Sorted(maps.Keys(reasonTable)) {
		guidance := reasonTable[reason].guidance
		for _, variant := range slices.Sorted(maps.Keys(guidance)) {
			templates = append(templates, Template{Reason: reason, Variant: variant, Text: guidance[variant].text})
		}
	}
	return templates
}

// FormatMarkdownTable returns reasonTable as a Markdown table with one row for each variant of each reason.
func FormatMarkdownTable() string {
	var table strings.Builder
	table.WriteString("| Reason | Code | Retryable | Fixed by | Guidance |\n|---|---|---|---|---|\n")
	for _, template := range ListTemplates() {
		refusal := newRefusal(template.Reason, template.Variant)
		guidance := os.Expand(template.Text, formatMarkdownPlaceholder)
		if template.Variant != VariantDefault {
			guidance = "*When " + variantConditions[template.Variant] + ":* " + guidance
		}
		fmt.Fprintf(&table, "| `%s` | `%s` | %t | `%s` | %s |\n", template.Reason, refusal.GetCode(),
			refusal.IsRetryable(), refusal.GetResponsibleParty(), strings.ReplaceAll(guidance, "\n", " "))
	}
	return table.String()
}

func formatMarkdownPlaceholder(key string) string {
	switch key {
	case "Ask", "ask":
		return key + " *who* to"
	case "how":
		return " *where*"
	}
	return "`" + key + "`"
}
