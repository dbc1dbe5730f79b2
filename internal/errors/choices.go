package errors

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// This file has the sentences that follow a template and list what the caller can choose from. They are not part of
// the template, because a list can be empty.

// The limits that bound the length of the guidance.
const (
	maxListedChoices               = 20
	maxListedDescriptionCharacters = 120
)

// FlowSummary is a flow that a refusal suggests. Description may be empty.
type FlowSummary struct{ Name, Description string }

// WithStartableFlows returns a copy of r that suggests flows, which the caller could start instead.
func (r Refusal) WithStartableFlows(flows []FlowSummary) *Refusal {
	names, entries := make([]string, len(flows)), make([]string, len(flows))
	for i, flow := range flows {
		names[i], entries[i] = flow.Name, flow.Name+formatDescription(flow.Description)
	}
	sentence := "No other flow can start there."
	if len(flows) > 0 {
		sentence = "You can also choose another flow that can start there: " + joinChoices(entries) + "."
	}
	return r.withChoices(sentence, "startable_flows", names)
}

// formatDescription returns description as a quoted line in parentheses, or the empty string if it is blank.
func formatDescription(description string) string {
	line := strings.Join(strings.Fields(description), " ")
	if line == "" {
		return ""
	}
	if runes := []rune(line); len(runes) > maxListedDescriptionCharacters {
		line = string(runes[:maxListedDescriptionCharacters]) + "…"
	}
	return fmt.Sprintf(" (%q)", line)
}

// WithReleasedVersions returns a copy of r that names the released versions of its flow.
func (r Refusal) WithReleasedVersions(versions []string) *Refusal {
	sentence := "The flow has no released version."
	if len(versions) > 0 {
		sentence = "Its released versions: " + joinChoices(versions) + "."
	}
	return r.withChoices(sentence, "released_versions", versions)
}

// SessionSummary is a session that a refusal names.
type SessionSummary struct {
	ID              int64
	Status, Project string
}

// WithActiveSessions returns a copy of r that names sessions, which count toward the session limit. The caller must be
// allowed to read each of them. If sessions is empty, it adds nothing.
func (r Refusal) WithActiveSessions(sessions []SessionSummary) *Refusal {
	if len(sessions) == 0 {
		return &r
	}
	sessionIDs, entries := make([]string, len(sessions)), make([]string, len(sessions))
	for i, session := range sessions {
		sessionIDs[i] = strconv.FormatInt(session.ID, 10)
		entries[i] = fmt.Sprintf("session %d (%s in %s)", session.ID, session.Status, session.Project)
	}
	return r.withChoices("The open sessions include "+joinChoices(entries)+".", "active_sessions", sessionIDs)
}

// HasChoices reports whether the guidance already has one of these sentences.
func (r *Refusal) HasChoices() bool { return r.choices != "" }

// withChoices returns a copy of r with sentence after its template, and with values as the metadata entry key.
func (r Refusal) withChoices(sentence, key string, values []string) *Refusal {
	r.choices = sentence
	r.metadata = append(slices.Clip(r.metadata), newEntry(key, cmp.Or(joinChoices(values), "none")))
	return &r
}

// joinChoices returns up to maxListedChoices of choices, separated by commas, and the number of the others.
func joinChoices(choices []string) string {
	if omittedCount := len(choices) - maxListedChoices; omittedCount > 0 {
		choices = append(slices.Clip(choices[:maxListedChoices]), fmt.Sprintf("and %d more", omittedCount))
	}
	return strings.Join(choices, ", ")
}
