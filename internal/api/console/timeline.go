package console

import (
	"strings"
	"time"

	"example.com/broker/internal/platform/text"
	"example.com/broker/internal/session"
)

// timelineEntry is a session.TimelineEvent as a page displays it.
type timelineEntry struct {
	HappenedAt time.Time
	Actor      string
	Title      string
	Detail     string
	// Message is the text that the agent or the owner wrote, and ToolArguments is the JSON of a tool call.
	Message, ToolArguments string
}

func newTimelineEntry(event session.TimelineEvent) timelineEntry {
	entry := describeEvent(event)
	entry.HappenedAt = event.HappenedAt
	entry.Actor = formatActor(event.Actor)
	entry.Message = text.Truncate(entry.Message, session.MaxTimelineCharacters)
	entry.ToolArguments = text.Truncate(entry.ToolArguments, session.MaxTimelineCharacters)
	return entry
}

// describeEvent returns an entry with the fields that depend on event.Action.
func describeEvent(event session.TimelineEvent) timelineEntry {
	switch event.Action {
	case session.TimelineStarted:
		return timelineEntry{Title: "Started", Detail: event.Detail}
	case session.TimelineClaimed:
		return timelineEntry{Title: "Run began"}
	case session.TimelineApprovedToolCall:
		return timelineEntry{Title: "Made the approved call", Detail: event.Detail}
	case session.TimelineGitLabWrite:
		return timelineEntry{Title: "Sent a write to GitLab", Detail: event.Detail}
	case session.TimelineRefused:
		return timelineEntry{Title: "Refused", Detail: event.Detail}
	case session.TimelineRefusalsTruncated:
		return timelineEntry{Title: "Further refusals are not recorded", Detail: event.Detail}
	case session.TimelineEnded:
		// The detail of this event begins with the end reason.
		reason, detail, _ := strings.Cut(event.Detail, " ")
		return timelineEntry{Title: describeEndReason(session.EndReason(reason)), Detail: detail}
	case session.TimelineAsked:
		if event.Exchange != nil {
			return describeQuestion(event.Exchange)
		}
	case session.TimelineAnswered:
		if event.Exchange != nil {
			return describeAnswer(event.Exchange)
		}
	}
	return timelineEntry{Title: string(event.Action), Detail: event.Detail}
}

func describeQuestion(exchange *session.Exchange) timelineEntry {
	switch exchange.Status {
	case session.StatusToolCallApprovalRequired:
		return timelineEntry{Title: "Asked to call " + exchange.Tool, ToolArguments: exchange.Question}
	case session.StatusPlanApprovalRequired:
		return timelineEntry{Title: "Proposed a plan", Message: exchange.Question}
	case session.StatusIdle:
		return timelineEntry{Title: "Replied", Message: exchange.Question}
	default:
		return timelineEntry{Title: "Asked", Message: exchange.Question}
	}
}

func describeAnswer(exchange *session.Exchange) timelineEntry {
	switch {
	case exchange.Status == session.StatusInputRequired || exchange.Status == session.StatusIdle:
		return timelineEntry{Title: "Answered", Message: exchange.Answer}
	case exchange.Approved:
		return timelineEntry{Title: "Approved", Message: exchange.Answer}
	default:
		return timelineEntry{Title: "Rejected", Message: exchange.Answer}
	}
}
