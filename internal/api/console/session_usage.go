package console

import (
	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"example.com/broker/internal/session"
)

// tokenCountRow is the number of tokens of one kind, with its digits grouped.
type tokenCountRow struct{ Label, Count string }

// HasUsage reports whether a model request of the session has been charged.
func (p sessionPage) HasUsage() bool { return p.Session.Usage != session.Usage{} }

// ListTokenCounts returns the session's token counts, which do not overlap.
func (p sessionPage) ListTokenCounts() []tokenCountRow {
	tokens, printer := p.Session.Usage.Tokens, message.NewPrinter(language.English)
	return []tokenCountRow{
		{Label: "Input", Count: printer.Sprint(tokens.Input)},
		{Label: "Cache read", Count: printer.Sprint(tokens.CacheRead)},
		{Label: "Cache write", Count: printer.Sprint(tokens.CacheWrite)},
		{Label: "Output", Count: printer.Sprint(tokens.Output)},
	}
}
